"""What a tree is fitted to, and with which options."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.errors import InputError, check_choice

Pruning = Literal["pessimistic", "reduced_error"] | None


@dataclass(frozen=True)
class Options:
    """J48's options, with its defaults."""

    min_samples_leaf: int = 2
    confidence: float = 0.25
    pruning: Pruning = "pessimistic"
    subtree_raising: bool = True
    collapse: bool = True
    pruning_folds: int = 3
    seed: int = 1
    binary_splits: bool = False
    mdl_correction: bool = True
    observed_thresholds: bool = True
    laplace: bool = False

    def __post_init__(self) -> None:
        check_count("min_samples_leaf", self.min_samples_leaf, 0)
        check_fraction("confidence", self.confidence, exclusive=True)
        check_choice("pruning", self.pruning, ("pessimistic", "reduced_error", None))
        check_count("pruning_folds", self.pruning_folds, 2)
        for name in (
            "subtree_raising",
            "collapse",
            "binary_splits",
            "mdl_correction",
            "observed_thresholds",
            "laplace",
        ):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False; got {value!r}.")


@dataclass(frozen=True)
class Problem:
    """Labelled rows."""

    #: Attributes x rows, C-contiguous and writeable. A category is its level's number from 0; a gap is NaN.
    values: Floats
    #: The levels that each attribute declares; 0 for a numeric one.
    n_levels: Ints
    #: Each row's class from 0, or -1 if it is unknown.
    codes: Ints
    #: The declared classes, used or not.
    n_classes: int
