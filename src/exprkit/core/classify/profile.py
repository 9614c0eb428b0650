"""What training samples looked like, so that a new one can be brought to their level, or be found unlike them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.logs import Log2
from exprkit.core.scale import Scale

#: With fewer genes, a sample's level and shape cannot be told from its class.
ENOUGH_GENES = 20
#: The median absolute value of a standard normal variable.
TYPICAL_DEVIATION = 0.6745
#: Samples of another laboratory lay up to 1.9 times as far as a usual training sample, and shuffled ones beyond 2.2.
FAR = 2.25
#: The limits of level and of distance lie this factor beyond those seen in training.
_MARGIN = 1.5
#: A sample must reach this share of a training sample's SD over the genes, and of its correlation with their means.
_LEAST_LIKENESS = 0.5
_TINY = 1e-9

OTHER_PATTERN = "its high and low genes are not those of the training samples"
OTHER_VALUES = "most of its genes lie far from their training values, as on another scale or platform"


def _medians(values: Floats) -> Floats:
    """The median of each row, without its gaps; 0 for a row of gaps."""
    counts = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    middle = np.take_along_axis(np.sort(values, axis=1), np.hstack([(counts - 1) // 2, counts // 2]), axis=1)
    return np.nan_to_num(middle.mean(axis=1))


def _variances(values: Floats, axis: int) -> Floats:
    return gappy.mean(gappy.centred(values, axis) ** 2, axis)


@dataclass(frozen=True, eq=False)
class Profile:
    """The genes of the training samples. Its methods take samples x genes on the scale of those, with gaps."""

    #: For each gene, after `log`. NaN marks a gene that tells nothing.
    means: Floats
    #: The SD of each gene, once every sample's level is removed.
    spreads: Floats
    #: The logs that make the values additive, if they need any.
    log: Log2 | None = None
    #: A sample whose level is further off is moved. None if the level is part of the measurement, as for fractions.
    level_limit: float | None = None
    distance_limit: float = FAR
    #: The least share of the genes that a training sample had a value for.
    least_measured: float = 0.5
    #: Classes x genes, if known.
    class_means: Floats | None = None

    @classmethod
    def of(cls, X: Floats, codes: Ints, scale: Scale) -> "Profile":
        """The profile of training samples with these classes."""
        log = Log2.suited_to(X, scale) if scale.needs_logs else None
        logs = X if log is None else log(X)
        varies = np.fmax.reduce(logs, axis=0) > np.fmin.reduce(logs, axis=0)
        means = np.where(varies, gappy.mean(logs, axis=0), np.nan)
        profile = cls(means, means * 0, log, np.inf if scale.is_log or scale.needs_logs else None)
        levels = profile.levels(X)
        logs = profile.logs(profile.shifted(X, levels))
        by_class = np.array([gappy.mean(logs[codes == code], axis=0) for code in np.unique(codes)])
        profile = replace(
            profile,
            spreads=np.where(varies, np.sqrt(_variances(logs, axis=0) * len(X) / max(len(X) - 1, 1)), np.nan),
            level_limit=profile.level_limit and _MARGIN * np.abs(levels).max(),
            least_measured=np.mean(~np.isnan(logs), axis=1).min(),
            class_means=np.where(varies & ~np.isnan(by_class), by_class, means).astype(np.float32),
        )
        return replace(profile, distance_limit=max(FAR, _MARGIN * np.quantile(profile._distances(logs), 0.9)))

    def spread_over(self, positions: Ints, n_genes: int) -> "Profile":
        """This profile for a wider matrix, in which its genes stand at these positions."""
        wide = np.full((2, n_genes), np.nan)
        wide[:, positions] = self.means, self.spreads
        return replace(self, means=wide[0], spreads=wide[1], class_means=None)

    def logs(self, X: Floats) -> Floats:
        return X if self.log is None else self.log(X)

    def shifted(self, X: Floats, levels: Floats) -> Floats:
        """X with each sample lowered by its level."""
        return X - levels[:, None] if self.log is None else X / 2 ** levels[:, None]

    def levels(self, X: Floats) -> Floats:
        """How far each sample lies above the training samples, in its median gene; 0 if that cannot be told."""
        if self.level_limit is None or np.isnan(self.means).all():
            return np.zeros(len(X))
        if self.log is None or self.log.is_proportional:
            differences = self.logs(X) - self.means
        else:
            # Such logs are not proportional near zero, so true logs of the brighter genes decide.
            bright = np.where(self.means >= np.nanmedian(self.means), self.log.inverse(self.means), np.nan)
            differences = Log2("plain")(X) - Log2("plain")(bright)
        return np.where(_is_wide(differences), _medians(differences), 0.0)

    def levelled(self, X: Floats) -> Floats:
        """X, with each sample whose level lies well outside the training samples' moved to their middle."""
        levels = self.levels(X)
        is_outside = np.abs(levels) > (self.level_limit or 0.0)
        return self.shifted(X, np.where(is_outside, levels, 0.0)) if is_outside.any() else X

    def doubts(self, X: Floats) -> NDArray[np.object_]:
        """For each sample, why it is unlike the training samples; "" if it is not."""
        logs = self.logs(self.shifted(X, self.levels(X)))
        doubts = np.full(len(X), "", dtype=object)
        # The median of a few genes strays further by chance.
        n_genes = np.maximum(np.count_nonzero(~np.isnan(logs - self.means), axis=1), 1)
        limits = self.distance_limit * np.maximum(1, np.cbrt(ENOUGH_GENES / n_genes))
        doubts[self._distances(logs) > limits] = OTHER_VALUES
        if self.has_shape:
            found, expected, total = self._beside_means(logs)
            ratios = np.sqrt(gappy.mean(found**2, axis=1) / total)
            # The slope on the means is 1 in a training sample. Over the ratio, it is the share of its correlation.
            slopes = gappy.mean(found * expected, axis=1) / gappy.mean(expected**2 + _TINY, axis=1)
            doubts[_is_wide(found) & (ratios < _LEAST_LIKENESS)] = OTHER_VALUES
            doubts[_is_wide(found) & (slopes < _LEAST_LIKENESS * ratios + _TINY)] = OTHER_PATTERN
        return doubts

    def spread_ratio(self, logs: Floats) -> float:
        """The SD over the genes of the median sample, as a multiple of a training sample's. NaN with too few genes."""
        found, _, total = self._beside_means(logs)
        ratios = np.sqrt(gappy.mean(found**2, axis=1) / total)[_is_wide(found)]
        return float(np.median(ratios)) if ratios.size else np.nan

    def fits_logs_better(self, X: Floats) -> bool | None:
        """Whether X is spread more like the training samples after `log` than as it is; None if that cannot be told."""
        as_it_is = self.spread_ratio(X)
        logged = self.spread_ratio(self.logs(X))
        if not (as_it_is > 0 and logged > 0):
            return None
        return bool(abs(np.log(logged)) < abs(np.log(as_it_is)))

    @property
    def has_shape(self) -> bool:
        """Whether genes differ more than samples do, as in intensities but not in ratios or centred values."""
        known = ~np.isnan(self.means)
        return bool(known.sum() >= ENOUGH_GENES and self.means[known].std() > np.median(self.spreads[known]))

    def _beside_means(self, logs: Floats) -> tuple[Floats, Floats, Floats]:
        """The samples and `means`, both centred over each sample's genes, and a training sample's variance there."""
        gaps = (logs - self.means) * 0
        expected = gappy.centred(self.means + gaps, axis=1)
        total = gappy.mean(expected**2 + self.spreads**2, axis=1)
        return gappy.centred(logs + gaps, axis=1), expected, np.where(total > 0, total, np.nan)

    def _distances(self, logs: Floats) -> Floats:
        """How far each sample's median gene lies from its mean, where 1 is usual for a training sample."""
        if not (known := self.spreads[self.spreads > 0]).size:
            return np.zeros(len(logs))
        # Few samples can make a gene's SD small by chance.
        return _medians(np.abs(logs - self.means) / np.fmax(self.spreads, np.median(known) / 2)) / TYPICAL_DEVIATION


def _is_wide(values: Floats) -> Bools:
    return np.count_nonzero(~np.isnan(values), axis=1) >= ENOUGH_GENES
