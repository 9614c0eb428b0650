"""Neighbour averaging in which filled genes become donors."""

from exprkit.core.arrays import Floats
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.sequential_knn import sequential_knn
from exprkit.estimators.imputers.base import BaseImputer


class SequentialKNNImputer(BaseImputer):
    """Fill genes in order of their number of gaps, from the nearest complete or already filled genes.

    The weights are 1 / Euclidean distance. The fallback, for a gene with under two values, is the sample's mean plus
    the gene's own level.

    Parameters
    ----------
    k
        The number of neighbours.
    rows
        ``"samples"`` makes the neighbours samples.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    n_jobs
        Threads; all cores by default.
    """

    def __init__(
        self,
        *,
        k: int = 10,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.n_jobs = n_jobs

    def _impute(self, x: Floats) -> Imputation:
        return sequential_knn(x, k=self.k, n_jobs=self.n_jobs)
