"""What batches add to each gene, apart from what the classes and covariates do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import DerivedRows, RowSource, row_blocks
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.design import independent_columns, indicators
from exprkit.core.linear.fit import LinearFit, fit_linear
from exprkit.core.linear.prior import fit_prior

#: An effect is protected where it is found within the batches at this false discovery rate.
_EVIDENT = 0.05
_TINY = 1e-12


def membership(codes: Ints) -> Floats:
    """Samples x the codes that occur, with 1 where a sample has the code. A code of -1 stands for none."""
    return indicators(codes)[:, np.unique(codes) >= 0]


def group_means(x: Floats, codes: Ints) -> Floats:
    """Genes x the codes that occur: the means of the measured values."""
    members = membership(codes)
    return gappy.quotient(np.nan_to_num(x) @ members, ~np.isnan(x) @ members)


def confounded_classes(classes: Ints, batches: Ints) -> Ints:
    """The classes that no chain of shared batches links to the first. A sample with a code of -1 is ignored."""
    known = (classes >= 0) & (batches >= 0)
    codes = np.unique(classes[known])
    present = indicators(classes[known]).T @ indicators(batches[known]) > 0
    linked = np.arange(codes.size) == 0
    for _ in codes:
        linked = present[:, present[linked].any(axis=0)].any(axis=1)
    return codes[~linked]


def _evident_terms(fit: LinearFit) -> Bools:
    """Hypotheses x genes: where a moderated F test finds an effect."""
    variances = np.square(fit.sigma)
    if not (variances > 0).any():
        # Without noise every effect is plain, and without replicates none is.
        return np.broadcast_to(fit.df_residual > 0, fit.joint_df.T.shape)
    prior = fit_prior(variances, fit.df_residual, legacy=True)
    ratios = gappy.quotient(fit.joint_squares.T, fit.joint_df.T * prior.posterior(variances, fit.df_residual))
    error_df = np.minimum(fit.df_residual + prior.df, fit.df_residual.sum())
    return adjust_p(special.fdtrc(fit.joint_df.T, error_df, ratios)) < _EVIDENT


def without_evident(logs: RowSource, batches: Ints, protected: list[Floats]) -> RowSource:
    """The logs less what the protected terms add to the genes in which they are found within the batches.

    Each term is samples x columns, without an intercept. An effect that may be chance stays in: where a term goes
    with the batches, its error would be written into the batches' means, and from there into every sample, held-out
    ones too. It would then pass for a difference between the classes.
    """
    parts = [indicators(batches), *protected]
    design = np.column_stack(parts)
    term_of = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
    kept = independent_columns(design)
    design, term_of = design[:, kept], term_of[kept]
    terms = np.unique(term_of[term_of > 0])
    if not terms.size:
        return logs
    fit = fit_linear(logs, design, hypotheses=[np.eye(term_of.size)[:, term_of == term] for term in terms], n_jobs=1)
    is_evident = _evident_terms(fit).T @ (terms[:, None] == term_of)
    return less_product(logs, np.where(is_evident, np.nan_to_num(fit.solution), 0), gappy.centred(design, axis=0).T)


def less_product(logs: RowSource, per_gene: Floats, per_sample: Floats) -> RowSource:
    """``logs - per_gene @ per_sample``, computed as it is read."""
    return DerivedRows(logs, lambda block, rows: block - per_gene[rows] @ per_sample)


def batch_offsets(logs: RowSource, batches: Ints, protected: list[Floats]) -> Floats:
    """Genes x batches: how far each lies above their mean, `without_evident` effects; 0 where it has no value."""
    rest = without_evident(logs, batches, protected)
    means = np.vstack([group_means(rest[rows], batches) for rows in row_blocks(rest.shape)])
    return np.nan_to_num(gappy.centred(means, axis=1))


@dataclass(frozen=True)
class BatchProfiles:
    """What known batches and classes look like, to find the batch effect in a sample that comes without its batch."""

    centre: Floats
    weights: Floats
    #: Genes x batches, and genes x classes: departures from the centre.
    batches: Floats
    classes: Floats

    @classmethod
    def of(cls, corrected: RowSource, offsets: Floats, classes: Ints) -> Self:
        """Estimate it from corrected genes x samples, the offsets taken from them, and class codes (-1 for none)."""
        centre, variances = np.empty((2, len(offsets)))
        means = []
        for rows in row_blocks(corrected.shape):
            block = corrected[rows]
            centre[rows] = gappy.mean(block, axis=1)
            residuals = block - centre[rows, None]
            variances[rows] = np.nan_to_num(gappy.mean(np.square(residuals), axis=1))
            means.append(np.nan_to_num(group_means(residuals, classes)))
        return cls(centre, 2 / (variances + np.median(variances) + _TINY), offsets, np.vstack(means))

    def mixture(self, sample: Floats) -> Floats:
        """How much of each batch's effect the logs of one sample seem to hold, whatever its class and level."""
        patterns = np.column_stack([self.batches, self.classes, np.ones(sample.size)])
        residuals = sample - self.centre
        weighted = patterns.T * np.where(np.isnan(residuals), 0, self.weights)
        # The ridge says that a sample holds about one batch's worth of each pattern at most.
        system = weighted @ patterns + np.eye(len(weighted))
        return np.linalg.lstsq(system, weighted @ np.nan_to_num(residuals))[0][: self.batches.shape[1]]
