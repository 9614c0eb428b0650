"""Shallow counts, as from single cells, on a scale whose mean does not depend on a sample's depth.

The mean of log(count / depth + 1) falls with the depth, so classes of unequal depth differ in every sparse gene.
Dropping reads at random down to one depth would cure that, but add noise. So each count gives way to what such thinning
yields on average. In place of the log stands the harmonic number H(k) = 1 + 1/2 + ... + 1/k, for which that average is
a plain sum: if each of x reads is kept with chance p, it is the sum of (1 - (1 - p)**i) / i for i from 1 to x.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats

#: The common depth is this quantile of the samples' totals.
_COMMON_DEPTH = 0.02
#: The sum also holds for a shallower sample, up to twice its depth, but grows noisy. Its "chance" stops at this.
_MOST_CHANCE = 1.5
#: From this count on, the sum grows like the log.
_LONGEST_SUM = 64
#: Poisson means, and the mean harmonic number under each.
_RATES = np.geomspace(1e-7, 1e9, 2000)
_MEAN_HARMONICS = np.euler_gamma + np.log(_RATES) + special.exp1(_RATES)


@dataclass(frozen=True)
class Thinning:
    """Brings genes x samples of counts to a common depth."""

    #: Per sample, the common depth over its own. The variance of a sparse gene's `logs` is in proportion to it.
    chances: Floats

    @classmethod
    def of(cls, totals: Floats) -> Self:
        """The thinning of samples with these sums of counts."""
        return cls(np.minimum(np.quantile(totals, _COMMON_DEPTH) / totals, _MOST_CHANCE))

    @cached_property
    def _sums(self) -> Floats:
        """Counts from 0 x samples: the mean harmonic number after thinning."""
        reads = np.arange(1, _LONGEST_SUM + 1)[:, None]
        terms = (1 - (1 - self.chances) ** reads) / reads
        return np.vstack([np.zeros(self.chances.size), np.cumsum(terms, axis=0)])

    def harmonics(self, counts: Floats) -> Floats:
        """The mean harmonic number of each count after thinning."""
        summed = np.rint(np.fmin(counts, _LONGEST_SUM)).astype(np.intp)
        beyond = np.log(np.maximum(counts / _LONGEST_SUM, 1))
        return np.take_along_axis(self._sums, summed, axis=0) + beyond

    def logs(self, counts: Floats) -> Floats:
        """The `harmonics`, moved and stretched so that they follow log2 of a gene's rate near its mean."""
        harmonics = self.harmonics(counts)
        means = np.nanmean(harmonics, axis=1, keepdims=True)
        rates = rates_of(means)
        return np.log2(rates) + (harmonics - means) / _slopes(rates)


def rates_of(mean_harmonics: Floats) -> Floats:
    """The Poisson means that have these mean harmonic numbers."""
    return np.exp(np.interp(mean_harmonics, _MEAN_HARMONICS, np.log(_RATES)))


def _slopes(rates: Floats) -> Floats:
    """How fast the mean harmonic number rises with log2 of the rate."""
    return -np.expm1(-rates) * np.log(2)


def rates_from_logs(mean_harmonics: Floats, least: float, logs: Floats) -> Floats:
    """Per gene, the rate that a mean of its `Thinning.logs` stands for, but no less than ``least``."""
    rates = rates_of(mean_harmonics)
    return np.maximum(rates_of(mean_harmonics + (logs - np.log2(rates)) * _slopes(rates)), least)
