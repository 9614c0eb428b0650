"""``impute::impute.knn``, run by R."""

from typing import Any

from exprkit.core.impute.knn import R_BLOCK, R_SEED
from exprkit.core.rng.stream import Seed, Stream, as_seed
from exprkit.r.shared import KNNImputation, labelled_like, numeric_matrix
from r_reference._session import call, seeded

# impute.knn always calls set.seed. To let it draw from a stream instead, that call is made to do nothing.
_IMPUTE = """function(data, ..., reseed) {
  impute <- impute::impute.knn
  if (!reseed) environment(impute) <- list2env(list(set.seed = function(...) NULL), parent = environment(impute))
  impute(data, ...)$data
}"""


def impute_knn(
    data: Any,
    k: int = 10,
    rowmax: float = 0.5,
    colmax: float = 0.8,
    maxp: int = R_BLOCK,
    rng_seed: Seed = R_SEED,
    *,
    n_jobs: int | None = None,
) -> KNNImputation:
    """`exprkit.r.impute_knn` by R itself, defects included. R uses one thread whatever ``n_jobs`` is."""
    x = numeric_matrix(data, "data")
    seed = R_SEED if rng_seed is None else as_seed(rng_seed)
    used, on_entry = (None, Stream(seed.state.copy())) if isinstance(seed, Stream) else (seed, None)
    with seeded(seed):
        completed = call(_IMPUTE, x, k, rowmax, colmax, maxp, used, reseed=used is not None)
    return KNNImputation(labelled_like(completed, data), used, on_entry)
