"""Nearest-neighbour averaging."""

from exprkit.core.blocks import RowSource
from exprkit.core.impute.knn import impute_knn
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.estimators.imputers.base import BaseImputer


class KNNImputer(BaseImputer):
    """Fill each gap with the mean of the gene's nearest genes, as R's impute.knn does.

    The fallback, for a gene that is mostly missing or a gap that all its neighbours share, is the sample's mean.

    Parameters
    ----------
    k
        The number of neighbours.
    rowmax
        Genes with a larger share missing take the fallback, and are nobody's neighbour.
    maxp
        Search within R's random blocks of at most this many genes. By default all genes are searched, which is more
        accurate, unless incomplete genes x genes x (samples + 16) exceeds 5e11.
    rows
        ``"samples"`` makes the neighbours samples.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed of the blocks; R's ``rng.seed``.
    n_jobs
        Threads; all cores by default.

    References
    ----------
    Troyanskaya et al. (2001), Bioinformatics 17:520.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> X = ek.datasets.simulate(200, (5, 5), missing=0.05).X
    >>> filled = ek.estimators.KNNImputer(k=10).fit_transform(X)
    >>> int(np.isnan(X).sum()), int(np.isnan(filled).sum())
    (100, 0)
    """

    works_in_blocks = True

    def __init__(
        self,
        *,
        k: int = 10,
        rowmax: float = 0.5,
        maxp: int | None = None,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.rowmax = rowmax
        self.maxp = maxp
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _impute(self, x: RowSource) -> Imputation:
        stream = as_stream(self.random_state)
        return impute_knn(x, stream, k=self.k, rowmax=self.rowmax, maxp=self.maxp, n_jobs=self.n_jobs)
