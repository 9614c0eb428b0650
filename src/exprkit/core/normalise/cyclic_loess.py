"""Removing each sample's trend against the mean of all: limma's ``normalizeCyclicLoess``, method "fast"."""

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.linear.fit import finite_row_means
from exprkit.core.lowess import Lowess
from exprkit.core.normalise.columns import column_groups
from exprkit.core.parallel import single_threaded_blas, thread_map

_GROUP = 25


@single_threaded_blas()
def _remove_trends(samples: Floats, reference: Floats, span: float, n_jobs: int | None) -> None:
    """Subtract from each row of samples x genes, in place, the lowess of its difference from the reference."""
    genes = np.argsort(reference, kind="stable")[: np.count_nonzero(~np.isnan(reference))]
    if not len(genes):
        return
    levels = reference[genes]
    shared = Lowess.over(levels, span)

    def on_group(group: slice) -> None:
        rows = samples[group]
        differences = np.take(rows, genes, axis=1)
        differences -= levels
        whole = ~np.isnan(differences.sum(axis=1))
        if whole.any():
            trends = shared.smooth(differences if whole.all() else differences[whole])
            for row, trend in zip(np.flatnonzero(whole), trends, strict=True):
                rows[row][genes] -= trend
        for row in np.flatnonzero(~whole):
            if (seen := ~np.isnan(differences[row])).any():
                rows[row][genes[seen]] -= Lowess.over(levels[seen], span).smooth(differences[None, row, seen])[0]

    thread_map(on_group, column_groups(len(samples), _GROUP), n_jobs)


def cyclic_loess(
    x: Floats, *, span: float = 0.7, iterations: int = 3, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """The normalised matrix, and the genes' means that served as the reference of each round. Gaps stay gaps."""
    samples = np.array(x.T, order="C")
    references = np.empty((iterations, len(x)))
    for reference in references:
        reference[:] = finite_row_means(samples.T)
        _remove_trends(samples, reference, span, n_jobs)
    return np.ascontiguousarray(samples.T), references


def to_references(x: Floats, references: Floats, span: float = 0.7, n_jobs: int | None = None) -> Floats:
    """Normalise each sample alone against the references of `cyclic_loess`. A gene that they lack stays as it is."""
    samples = np.array(x.T, order="C")
    for reference in references:
        _remove_trends(samples, reference, span, n_jobs)
    return np.ascontiguousarray(samples.T)
