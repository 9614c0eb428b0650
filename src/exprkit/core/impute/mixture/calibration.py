"""Checking the model's standard errors against probes: observed cells that the fit has not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.impute.mixture.detection import given_lost, given_seen
from exprkit.core.impute.mixture.genes import Genes

#: Probes are this share of the observed cells, up to this many.
_PROBE_SHARE, _MOST_PROBES = 0.04, 5000
#: No cell is more likely than this to be a probe.
_MOST_CHANCE = 0.1
#: Probes say nothing of gaps whose variance is this many times theirs.
_FAR_HARDER = 10
#: The probes' verdict is kept between these factors, and an error counts as at most this many standard errors.
_LEAST_FACTOR, _MOST_FACTOR, _WORST_ERROR = 0.25, 4, 10
#: The model's standard errors are off by about this share, plus this much times the samples per gene.
_DOUBT, _DOUBT_PER_SAMPLE = 0.05, 0.4
#: The variance of the log of the 95% quantile of normal errors, times their number.
_QUANTILE_VARIANCE = 1.7
#: The widening under the limit per unit of heaviness of the tail, the most heaviness that counts, and the number of
#: samples at which half of the widening applies: with fewer, the t distribution's own tails do much of it.
_WIDENING, _MOST_HEAVINESS, _HALF_SAMPLES = 8, 0.15, 70


def choose_probes(values: Floats, generator: np.random.Generator) -> Bools:
    """Random observed cells, more of them in genes with many gaps, but never the last of a gene."""
    observed = ~np.isnan(values)
    counts = observed.sum(axis=1, keepdims=True)
    weights = (values.shape[1] - counts + 2 + 0.02 * values.shape[1]) / (counts + 2)
    wanted = min(_PROBE_SHARE * counts.sum(), _MOST_PROBES)
    chances = np.minimum(wanted * weights / (weights * counts).sum(), _MOST_CHANCE)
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
        """From the model's moments for the probes and its variances for the gaps, and the probes' curves."""
        # Gaps are far harder than probes when a sample is there twice with the same gaps.
        if not mean.size or (of_gaps.size and _FAR_HARDER * np.median(variance) < np.median(of_gaps)):
            return cls(1.0, 0.0)
        if curves is not None:
            mean, variance = given_seen(curves, mean, variance)
        n_genes, n_samples = values.shape
        signed = (values[probes] - mean) / np.sqrt(variance)
        errors = np.clip(np.abs(signed), 1e-6, _WORST_ERROR)
        # The model and the probes each count by their precision.
        doubt = (_DOUBT + _DOUBT_PER_SAMPLE * n_samples / n_genes) ** 2
        trust = doubt / (doubt + _QUANTILE_VARIANCE / errors.size)
        overall = np.clip(np.quantile(errors, 0.95) / 1.96, _LEAST_FACTOR, _MOST_FACTOR) ** trust
        low = errors[signed <= np.median(signed)]
        heaviness = np.clip(np.sqrt(2 / np.pi * np.mean(low**2)) / low.mean() - 1, 0, _MOST_HEAVINESS)
        return cls(float(overall), float(_WIDENING * heaviness * n_samples / (n_samples + _HALF_SAMPLES)))

    def factors(self, genes: Genes, mean: Floats, variance: Floats, left: Floats) -> Floats:
        """The factors for gaps with these moments, of whose variance related genes leave this share.

        Under the limit a relative's value counts for little: it was seen because it was high.
        """
        if not genes.lost.any():
            return self.overall * np.sqrt(left)
        at_random = genes.curves[:, 0] / given_lost(genes.curves, mean, variance)[0]
        return self.overall * (at_random * np.sqrt(left) + (1 - at_random) * (1 + self.under_limit))
