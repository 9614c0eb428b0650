"""J48's command-line options, as ``Weka_control`` takes them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from exprkit.core.arrays import check_count, check_fraction
from exprkit.core.c45.problem import Options
from exprkit.errors import InputError, quote_some

_FLAGS = ("U", "O", "R", "B", "S", "A", "J", "doNotMakeSplitPointActualValue")
_NUMBERS = ("C", "M", "N", "Q")
_JAVA_ONLY = ("L", "output-debug-info", "do-not-check-capabilities", "num-decimal-places", "batch-size")
_CONFLICTS = (("U", "S"), ("U", "R"), ("U", "C"), ("R", "C"))


def options_from_control(control: Mapping[str, Any] | None) -> Options:
    """Refuses what Weka refuses, and options that only steer Weka's Java objects."""
    if control is None:
        return Options()
    if not isinstance(control, Mapping):
        raise InputError(f"control must be a dict such as {{'M': 5, 'U': True}}; got {control!r}.")
    if java_only := [name for name in control if name in _JAVA_ONLY]:
        raise InputError(f"control {quote_some(java_only)} is not supported. It does not affect the tree: remove it.")
    if unknown := [name for name in control if name not in _FLAGS + _NUMBERS]:
        raise InputError(f"J48 has no control {quote_some(unknown)}. It takes {', '.join(_FLAGS + _NUMBERS)}.")
    if wrong := [name for name in _FLAGS if not isinstance(control.get(name, False), bool | np.bool_)]:
        raise InputError(f"control {quote_some(wrong)} must be True or False.")
    given = {name for name, value in control.items() if name in _NUMBERS or value}
    for first, second in _CONFLICTS:
        if {first, second} <= given:
            raise InputError(f"control {second!r} has no meaning together with {first!r}. Remove one of them.")
    if "N" in given and "R" not in given:
        raise InputError("control 'N' sets the folds of reduced-error pruning. Add 'R': True, or remove it.")
    if not isinstance(seed := control.get("Q", Options.seed), Integral) or abs(int(seed)) >= 2**31:
        raise InputError(f"control 'Q' must be a 32-bit whole number; got {seed!r}.")
    return Options(
        min_samples_leaf=check_count("control 'M'", control.get("M", Options.min_samples_leaf), 0),
        confidence=check_fraction("control 'C'", control.get("C", Options.confidence), exclusive=True),
        pruning=None if "U" in given else "reduced_error" if "R" in given else "pessimistic",
        subtree_raising="S" not in given,
        collapse="O" not in given,
        pruning_folds=check_count("control 'N'", control.get("N", Options.pruning_folds), 2),
        seed=int(seed),
        binary_splits="B" in given,
        mdl_correction="J" not in given,
        observed_thresholds="doNotMakeSplitPointActualValue" not in given,
        laplace="A" in given,
    )
