"""Checking the model's standard errors against probes: observed cells that the fit has not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.impute.mixture.genes import LEAST_DEVIATION, Genes
from exprkit.core.impute.mixture.loss import FLOOR, given_lost, given_seen

#: Probes are this share of the observed cells, up to `_MOST_PROBES`.
_PROBE_SHARE = 0.04
_MOST_PROBES = 5000
#: No cell is more likely than this to be a probe.
_MOST_CHANCE = 0.1
#: A gene's odds of a gap count this many more of its cells as gaps and as values, and this share more as gaps.
_PRIOR_CELLS = 2
_PRIOR_RATE = 0.02
#: Probes say nothing of gaps whose variance is this many times theirs.
_FAR_HARDER = 10

#: Intervals are to hold this share of the probes, and reach this many standard errors.
_COVERAGE = 0.95
_NORMAL_QUANTILE = 1.96
#: The variance of the log of that quantile of normal errors, times their number.
_QUANTILE_VARIANCE = 1.7
#: An error counts as at most this many standard errors.
_WORST_ERROR = 10
#: The probes' verdict is kept between these factors.
_FACTORS = (0.25, 4)
#: The model's standard errors are off by about this share, plus `_DOUBT_PER_SAMPLE` times the samples per gene.
_DOUBT = 0.05
_DOUBT_PER_SAMPLE = 0.4

#: The widening under the limit per unit of heaviness of the tail, up to `_MOST_HEAVINESS`.
_WIDENING = 8
_MOST_HEAVINESS = 0.15
#: With this many samples, half of the widening applies. With fewer, the t distribution's own tails do much of it.
_HALF_SAMPLES = 70


def choose_probes(values: Floats, generator: np.random.Generator) -> Bools:
    """Random observed cells, more of them in genes with many gaps, but never the last of a gene."""
    n_samples = values.shape[1]
    observed = ~np.isnan(values)
    counts = observed.sum(axis=1, keepdims=True)
    odds_of_gap = (n_samples - counts + _PRIOR_CELLS + _PRIOR_RATE * n_samples) / (counts + _PRIOR_CELLS)
    wanted = min(_PROBE_SHARE * counts.sum(), _MOST_PROBES)
    chances = np.minimum(wanted * odds_of_gap / (odds_of_gap * counts).sum(), _MOST_CHANCE)
    probes = observed & (generator.random(values.shape) < chances)
    probes[(probes == observed).all(axis=1)] = False
    return probes


@dataclass(frozen=True)
class Calibration:
    """What the model's standard errors must be multiplied by."""

    #: The factor under which 95% intervals hold 95% of the probes.
    overall: float
    #: How much wider they are under the detection limit. No probe lies there, and it is where the far tail of the
    #: errors ends up, so this follows how much heavier than a normal's the probes' lower tail is.
    under_limit: float

    @classmethod
    def of(
        cls, values: Floats, probes: Bools, mean: Floats, variance: Floats, of_gaps: Floats, curves: Floats | None
    ) -> Self:
        """Estimate it from the model's moments for the probes, its variances for the gaps, and the probes' curves."""
        # Gaps are far harder than probes when a sample is there twice with the same gaps.
        if not mean.size or (of_gaps.size and _FAR_HARDER * np.median(variance) < np.median(of_gaps)):
            return cls(1.0, 0.0)
        if curves is not None:
            mean, variance = given_seen(curves, mean, variance)
        n_genes, n_samples = values.shape
        signed = (values[probes] - mean) / np.sqrt(variance)
        errors = np.clip(np.abs(signed), LEAST_DEVIATION, _WORST_ERROR)
        # The model and the probes each count by their precision.
        doubt = (_DOUBT + _DOUBT_PER_SAMPLE * n_samples / n_genes) ** 2
        trust = doubt / (doubt + _QUANTILE_VARIANCE / errors.size)
        overall = np.clip(np.quantile(errors, _COVERAGE) / _NORMAL_QUANTILE, *_FACTORS) ** trust
        heaviness = np.clip(_heaviness(errors[signed <= np.median(signed)]), 0, _MOST_HEAVINESS)
        return cls(float(overall), float(_WIDENING * heaviness * n_samples / (n_samples + _HALF_SAMPLES)))

    def factors(self, genes: Genes, mean: Floats, variance: Floats, left: Floats) -> Floats:
        """The factors for gaps with these moments, of whose variance related genes leave this share.

        Under the limit a relative's value counts for little: it was seen because it was high.
        """
        if not genes.lost.any():
            return self.overall * np.sqrt(left)
        chance, _, _ = given_lost(genes.curves, mean, variance)
        at_random = genes.curves[:, FLOOR] / chance
        return self.overall * (at_random * np.sqrt(left) + (1 - at_random) * (1 + self.under_limit))


def _heaviness(errors: Floats) -> float:
    """By what share the root mean square of absolute errors exceeds that of normal ones with the same mean."""
    return np.sqrt(2 / np.pi * np.mean(errors**2)) / errors.mean() - 1
