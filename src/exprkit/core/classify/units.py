"""Putting new samples on the scale of the training samples."""

from dataclasses import replace

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.classify.profile import Profile
from exprkit.core.logs import Log2
from exprkit.core.scale import LARGEST_LOGGED, LOG_BASES, Scale

#: A guess of a log base is overruled if it leaves the spread over the genes off by this much, in natural logs, and
#: another base by less than `_GOOD_FIT`. Bases differ by 0.37 or more.
_POOR_FIT = 0.22
_GOOD_FIT = 0.15


def converted(X: Floats, given: Scale, wanted: Scale, log: Log2 | None, own_log: Log2 | None = None) -> Floats:
    """Values of one scale on another, or as they are if there is no rule.

    ``log`` is the log of the wanted scale, and ``own_log`` that of the given one; by default the one that suits X.
    """
    if given.is_log and wanted.is_log:
        return X * (given.to_log2 / wanted.to_log2)
    if given.is_log and wanted.needs_logs:
        return (log or Log2("plain")).inverse(np.minimum(X * given.to_log2, LARGEST_LOGGED))
    if given.needs_logs and wanted.is_log:
        return (own_log or Log2.suited_to(X, given))(X) / wanted.to_log2
    if {given.name, wanted.name} == {"fractions", "percentages"}:
        return X * (wanted.bounds[1] / given.bounds[1])
    return X


def settled_scales(X: Floats, given: Scale, wanted: Scale, profile: Profile | None) -> tuple[Scale, Scale]:
    """The scales of new and of training samples, where guesses yield to a reading that makes the two alike.

    One sample says too little for a guess on its own, and no values tell the base of their logs.
    """
    if given.source == "guess" and given.is_log and wanted.is_log:
        given = replace(given, name=wanted.name)
    if profile is None or not (wanted.is_log or wanted.needs_logs):
        return given, wanted

    def misfit(pair: tuple[Scale, Scale]) -> float:
        values = converted(X, *pair, profile.log)
        ratio = profile.spread_ratio(profile.logs(profile.shifted(values, profile.levels(values))))
        return abs(np.log(ratio)) if ratio > 0 else np.inf

    # A guess such as "fractions" has no rule of conversion, so any reading that has one is better.
    has_rule = given.is_log or given.needs_logs
    if has_rule and profile.has_shape and misfit((given, wanted)) <= _POOR_FIT:
        return given, wanted
    bases = list(LOG_BASES) if profile.has_shape else [wanted.name if wanted.is_log else "log2"]
    readings = [given, *_other_readings(X, given, bases, profile.log)] if given.source == "guess" else [given]
    targets = [wanted]
    if wanted.is_log and wanted.source == "guess":
        targets += [replace(wanted, name=base) for base in bases if base != wanted.name]
    pairs = [(reading, target) for target in targets for reading in readings]
    # Pairs that differ only in name fit alike, but for rounding, and the first of them is taken.
    misfits = np.round([misfit(pair) for pair in pairs], 9)
    best = int(np.argmin(misfits))
    is_clear = misfits[0] > _POOR_FIT and misfits[best] < _GOOD_FIT if profile.has_shape else misfits[best] < np.inf
    gains_a_rule = not has_rule and misfits[best] < misfits[0]
    return pairs[best] if is_clear or gains_a_rule else pairs[0]


def _other_readings(X: Floats, given: Scale, bases: list[str], log: Log2 | None) -> list[Scale]:
    """The scales, other than the guessed one, that these values could be on."""
    is_too_large = np.mean((X > LARGEST_LOGGED).any(axis=1)) > 0.5
    names = [] if is_too_large else [base for base in bases if base != given.name]
    takes_negatives = log is not None and log.kind == "generalized"
    if not given.needs_logs and (takes_negatives or not (X < 0).any()):
        names.append("intensities")
    return [Scale(name, source="guess", reason="that makes them spread like the training samples") for name in names]
