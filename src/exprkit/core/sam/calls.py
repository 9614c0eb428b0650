"""SAM between classes, from a complete matrix to its list of genes."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, check_count, check_fraction
from exprkit.core.rng.stream import Seed, as_stream
from exprkit.core.sam.delta import delta_table, q_values, significant
from exprkit.core.sam.design import Design, classes
from exprkit.core.sam.fit import Fit, fit_array


def call_genes(
    x: Floats, design: Design, *, fdr: float, nperms: int, random_state: Seed, n_jobs: int | None
) -> tuple[Fit, Floats, Bools]:
    """The fit to genes x samples, the q-values, and which genes are significant."""
    fdr = check_fraction("fdr", fdr)
    fit = fit_array(x, design, as_stream(random_state), nperms=nperms, n_jobs=n_jobs)
    table = delta_table(fit)
    q = q_values(fit, table)
    return fit, q, significant(fit.scores, q, table, fit.global_p, fdr)


def significant_genes(X: Floats, y: Ints, *, fdr: float, nperms: int, random_state: Seed, n_jobs: int | None) -> Bools:
    """The significant columns between the classes that have two samples or more; none without two such classes."""
    check_fraction("fdr", fdr)
    check_count("nperms", nperms)
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes > 1) < 2:
        return np.zeros(X.shape[1], dtype=bool)
    usable = sizes[codes] > 1
    labels, codes = np.unique(codes[usable], return_inverse=True)
    x = (X if usable.all() else X[usable]).T
    return call_genes(x, classes(codes, labels), fdr=fdr, nperms=nperms, random_state=random_state, n_jobs=n_jobs)[2]
