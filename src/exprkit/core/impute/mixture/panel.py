"""Panels of few genes over many samples, where samples have more to learn from each other than genes have."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Floats, as_floats
from exprkit.core.impute.mixture.impute import impute_mixture
from exprkit.core.impute.result import Imputation
from exprkit.core.scale import Scale

#: The shape of a panel.
_MOST_GENES = 500
_FEWEST_SAMPLES = 60
_SAMPLES_PER_GENE = 3
#: The genes with at most this share of gaps are turned, if they are at least `_FEWEST_GENES`.
_MOST_MISSING = 0.5
_FEWEST_GENES = 10


def is_panel(shape: tuple[int, ...]) -> bool:
    """Whether genes x samples of this shape are such a panel."""
    n_genes, n_samples = shape
    return n_genes <= _MOST_GENES and n_samples >= max(_FEWEST_SAMPLES, _SAMPLES_PER_GENE * n_genes)


def refill_turned(
    x: Floats, result: Imputation, scale: Scale, generator: np.random.Generator, n_jobs: int | None
) -> Imputation:
    """Fill the random gaps of the well measured genes anew, with the samples as the draws from the mixtures."""
    missing = np.isnan(x)
    genes = missing.mean(axis=1) <= _MOST_MISSING
    if result.info["intensity_dependent"] or genes.sum() < _FEWEST_GENES or not missing[genes].any():
        return result
    n_draws = 0 if result.draws is None else len(result.draws)
    turned = impute_mixture(as_floats(x[genes].T), scale, generator, n_draws=n_draws, may_censor=False, n_jobs=n_jobs)
    # The turned matrix lists its gaps sample by sample.
    numbers = np.cumsum(missing).reshape(x.shape) - 1
    served = ~np.asarray(turned.fallback)
    places = numbers[genes].T[missing[genes].T][served]
    merged = {}
    for field in ("fills", "standard_error", "draws"):
        if getattr(result, field) is not None:
            merged[field] = getattr(result, field).copy()
            merged[field][..., places] = getattr(turned, field)[..., served]
    return replace(result, **merged, info=result.info | {"turned": True})
