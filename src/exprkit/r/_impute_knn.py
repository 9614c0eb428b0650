"""``impute::impute.knn``."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Ints, check_count, check_fraction
from exprkit.core.impute import knn
from exprkit.core.rng.stream import Seed, Stream, as_seed, as_stream
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.r._impute_knn_notices import note_departures
from exprkit.r._matrix import labelled_like, numeric_matrix
from exprkit.r._notices import with_notices
from exprkit.r._seed import RandomStream


@dataclass(frozen=True)
class KNNImputation:
    """The result of `impute_knn`."""

    #: The completed matrix; a DataFrame if the input was one.
    data: Any
    #: The seed used, or None if a stream was given.
    rng_seed: int | None
    #: A copy of the stream as it was on entry, or None if a number was given. There is no global state to report.
    rng_state: Stream | None
    #: True for the cells that took their column's mean. R does not tell, so from R it is None.
    fallback: Any = None


def _check_columns(gaps: Ints, rows: int, colmax: float, data: Any) -> None:
    names = np.asarray(data.columns) if isinstance(data, pd.DataFrame) else np.arange(1, len(gaps) + 1)
    if (empty := gaps == rows).any():
        raise InputError(f"These columns have no value at all: {quote_some(names[empty])}. Remove them first.")
    if (poor := gaps > colmax * rows).any():
        raise InputError(
            f"These columns are over {colmax:.0%} missing: {quote_some(names[poor])}. Remove them, or raise colmax."
        )


@with_notices
def impute_knn(
    data: Any,
    k: int = 10,
    rowmax: float = 0.5,
    colmax: float = 0.8,
    maxp: int = knn.R_BLOCK,
    rng_seed: Seed = knn.R_SEED,
    *,
    n_jobs: int | None = None,
) -> KNNImputation:
    """Fill each gap with the mean of the gene's nearest genes, as R's ``impute.knn`` does.

    Parameters
    ----------
    data
        Genes x samples, as an array or DataFrame, with NaN for gaps.
    k
        The number of neighbours.
    rowmax
        Genes with a larger share missing take the column means, with a warning.
    colmax
        A sample with a larger share missing is an error.
    maxp
        The largest block of genes that is searched. Larger ones are split by two-means clustering.
    rng_seed
        The seed of the split. R leaves its global stream where the split ended; to follow a script that goes on
        drawing from there, pass ``set_seed(362436069)`` here and to the later calls.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    The fields ``data``, ``rng_seed`` and ``rng_state`` of R's list, and ``fallback``.
    """
    x = numeric_matrix(data, "data")
    gaps = np.flatnonzero(np.isnan(x))
    _check_columns(np.bincount(gaps % x.shape[1], minlength=x.shape[1]), len(x), check_fraction("colmax", colmax), data)
    seed = knn.R_SEED if rng_seed is None else as_seed(rng_seed)
    on_entry = RandomStream(seed.state.copy()) if isinstance(seed, Stream) else None
    k, maxp = check_count("k", k), check_count("maxp", maxp)
    traces: list[knn.Trace] = []
    result = knn.impute_knn(x, as_stream(seed), k=k, rowmax=rowmax, maxp=maxp, n_jobs=n_jobs, report=traces.append)
    if set_aside := result.info["n_set_aside"]:
        message = f"{set_aside} of {len(x)} rows are over {rowmax:.0%} missing; they were filled with the column means."
        warnings.warn(message, ExprkitWarning, stacklevel=3)
    completed, fallback = x.copy(), np.zeros(x.shape, np.bool_)
    completed.ravel()[gaps] = result.fills
    fallback.ravel()[gaps[result.fallback]] = True
    note_departures(x, completed, fallback, traces[0], k, maxp)
    used = None if isinstance(seed, Stream) else seed
    return KNNImputation(labelled_like(completed, data), used, on_entry, labelled_like(fallback, data))  # type: ignore[arg-type]
