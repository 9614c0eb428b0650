"""Checking the model's standard errors against probes: observed cells that the fit has not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.detection import given_lost, given_seen

#: Probes are this share of the observed cells, up to this many.
_PROBE_SHARE, _MOST_PROBES = 0.04, 5000


def choose_probes(values: Floats, generator: np.random.Generator) -> Bools:
    """Random observed cells, more of them in genes with many gaps, but never the last of a gene."""
    observed = ~np.isnan(values)
    counts = observed.sum(axis=1, keepdims=True)
    weights = (values.shape[1] - counts + 2 + 0.02 * values.shape[1]) / (counts + 2)
    wanted = min(_PROBE_SHARE * counts.sum(), _MOST_PROBES)
    probes = observed & (generator.random(values.shape) < np.minimum(wanted * weights / (weights * counts).sum(), 0.1))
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
    curves: Floats | None

    @classmethod
    def of(
        cls, values: Floats, probes: Bools, mean: Floats, variance: Floats, of_gaps: Floats, curves: Floats | None
    ) -> Self:
        """From the moments that the model gave the probes, and the variances that it gave the gaps."""
        # Probes say nothing of gaps that are far harder, as when a sample is there twice with the same gaps.
        if not mean.size or (of_gaps.size and 10 * np.median(variance) < np.median(of_gaps)):
            return cls(1.0, 0.0, curves)
        if curves is not None:
            mean, variance = given_seen(curves, np.flatnonzero(probes) % values.shape[1], mean, variance)
        signed = (values[probes] - mean) / np.sqrt(variance)
        errors = np.clip(np.abs(signed), 1e-6, 10)
        # Each side counts by its precision. The model is rarely 5% off, unless there are few genes per sample.
        doubt = (0.05 + 0.4 * values.shape[1] / len(values)) ** 2
        trust = doubt / (doubt + 1.7 / errors.size)
        overall = np.clip(np.quantile(errors, 0.95) / 1.96, 0.25, 4) ** trust
        low = errors[signed <= np.median(signed)]
        heaviness = np.clip(np.sqrt(2 / np.pi * np.mean(low**2)) / low.mean() - 1, 0, 0.15)
        # With few samples, the t distribution's own tails do much of this.
        return cls(float(overall), float(8 * heaviness * values.shape[1] / (values.shape[1] + 70)), curves)

    def factors(self, columns: Ints, mean: Floats, variance: Floats, left: Floats) -> Floats:
        """The factors for gaps with these moments, of whose variance related genes leave this share.

        Under the limit a relative's value counts for little: it was seen because it was high.
        """
        if self.curves is None:
            return self.overall * np.sqrt(left)
        at_random = self.curves[columns, 0] / given_lost(self.curves, columns, mean, variance)[0]
        return self.overall * (at_random * np.sqrt(left) + (1 - at_random) * (1 + self.under_limit))
