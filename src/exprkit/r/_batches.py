"""Removing batches: limma's ``removeBatchEffect`` and sva's ``ComBat``."""

from typing import Any

import numpy as np
import pandas as pd

from exprkit.attributes import label_text
from exprkit.core.arrays import Floats
from exprkit.core.linear.design import indicators
from exprkit.core.normalise import combat
from exprkit.core.normalise.batch_effects import BatchEffects
from exprkit.errors import check_choice
from exprkit.r._factors import sample_factor
from exprkit.r._limma_arguments import axes, design_matrix, refuse, sample_columns
from exprkit.r._limma_data import log_values
from exprkit.r._matrix import labelled_like, numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices


def _used_levels(values: Any, argument: str, samples: pd.Index) -> pd.Categorical:
    given = sample_factor(values, argument, samples)
    used = given.remove_unused_categories()
    if len(used.categories) < len(given.categories):
        differs_from_r("an_unused_batch_level", f"The levels of {argument} that have no samples are ignored")
    return used


def _values_per_batch(values: Floats, batches: pd.Categorical) -> Floats:
    """Genes x batches, for the genes that have both values and gaps."""
    observed = np.isfinite(values[~np.isfinite(values.sum(axis=1))])
    return observed[observed.any(axis=1)] @ indicators(batches.codes)


@with_notices
def removeBatchEffect(
    x: Any,
    batch: Any = None,
    batch2: Any = None,
    covariates: Any = None,
    design: Any = None,
    group: Any = None,
    *,
    n_jobs: int | None = None,
) -> Any:
    """Subtract the effects of batches and numeric covariates, keeping those of ``design`` or ``group``.

    The result is for plots and clustering. For tests, put the batch into the design of `lmFit` instead.
    """
    original = log_values(x)
    values = numeric_matrix(original, "x", allow_infinite=True)
    samples = axes(original)[1]
    given = {"batch": batch, "batch2": batch2}
    factors = [_used_levels(labels, name, samples) for name, labels in given.items() if labels is not None]
    numbers = None if covariates is None else sample_columns(covariates, "covariates", samples).to_numpy()
    if group is None:
        kept = design_matrix(design, samples).to_numpy()
    else:
        kept = indicators(sample_factor(group, "group", samples).codes)
    if any((_values_per_batch(values, batches) == 0).any() for batches in factors):
        differs_from_r("a_gene_that_lacks_a_batch", "A gene that lacks a batch is put at the mean of its other batches")
    if numbers is not None and (np.abs(numbers.mean(axis=0)) > 1e-12 * np.abs(numbers).max(axis=0)).any():
        differs_from_r("covariates_are_centred", "Samples are moved to the covariates' means, not to 0")
    codes = [batches.codes for batches in factors]
    effects = BatchEffects.fit(values, kept, codes, numbers, n_jobs=n_jobs)
    return labelled_like(effects.apply(values, codes, numbers), original)


@with_notices
def ComBat(
    dat: Any,
    batch: Any,
    mod: Any = None,
    par_prior: bool = True,
    prior_plots: bool = False,
    mean_only: bool = False,
    ref_batch: Any = None,
    *,
    n_jobs: int | None = None,
) -> Any:
    """Give each gene the same location and spread in every batch, by empirical Bayes.

    Parameters
    ----------
    mod
        A design whose effects are kept, as from `model_matrix`.
    par_prior
        False takes the prior from the other genes' estimates, in time that grows with the square of their number.
    mean_only
        Adjust only the locations. A batch of one sample has that effect too.
    ref_batch
        The label of a batch that stays as it is, and that the others are moved to.
    """
    refuse("ComBat", prior_plots=prior_plots)
    original = log_values(dat)
    values, samples = numeric_matrix(original, "dat"), axes(original)[1]
    batches, reference = _used_levels(batch, "batch", samples), None
    if ref_batch is not None:
        check_choice("ref_batch", label_text(ref_batch), list(batches.categories))
        reference = batches.categories.get_loc(label_text(ref_batch))
    design = design_matrix(None, samples) if mod is None else sample_columns(mod, "mod", samples)
    numbers = design.to_numpy()[:, (design != 1).any().to_numpy()]
    fitted = combat.ComBat.fit(
        values, batches.codes, numbers, mean_only=mean_only, reference=reference, parametric=par_prior, n_jobs=n_jobs
    )
    if reference is not None and np.count_nonzero(batches.codes == reference) == 1:
        differs_from_r("combat_to_a_single_sample", "The spread comes from all batches, as the reference has none")
    if fitted.mean_only and par_prior:
        differs_from_r("combat_of_means_counts_the_samples", "A batch's mean is trusted according to its size")
    if len(counts := _values_per_batch(values, batches)):
        differs_from_r("a_gap_leaves_combats_other_genes", "Gaps do not change how the genes' variances are computed")
        if (counts < (1 if fitted.mean_only else 2)).any():
            differs_from_r("combat_of_a_sparse_gene", "Genes with hardly a value in some batch do not stop the call")
    return labelled_like(fitted.apply(values, batches.codes, numbers, n_jobs=n_jobs), original)
