"""J48 in both languages: the printed tree, each sample's probabilities, and ten-fold cross-validation."""

import warnings
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from types import ModuleType

import numpy as np
import pandas as pd

import r_reference
from exprkit import r
from exprkit.core.arrays import Floats
from exprkit.core.c45.resolution import WEKA_RESOLUTION, resolutions
from exprkit.errors import DiffersFromRWarning, InputError
from r_reference.crosscheck.comparison import Comparison, timed

_TOLERANCE = 1e-12
_SMALL_UNIT = "J48 cannot cut between values that are less than 1e-5 apart"


@dataclass(frozen=True)
class _Outcome:
    lines: list[str]
    probabilities: Floats
    report: str


def _run(interface: ModuleType, values: Floats, groups: pd.Categorical, seed: int) -> _Outcome:
    """Genes get plain names, because R cannot take repeated ones."""
    frame = pd.DataFrame(values.T, columns=[f"gene{number + 1}" for number in range(len(values))]).assign(group=groups)
    with warnings.catch_warnings(action="ignore", category=DiffersFromRWarning):
        tree = interface.J48("group ~ .", frame, na_action="na.pass")
    report = interface.evaluate_Weka_classifier(tree, numFolds=min(10, len(frame)), seed=seed, complexity=True)
    return _Outcome(str(tree).splitlines(), tree.predict(type="probability").to_numpy(), report.string)


def _differences(ours: _Outcome, theirs: _Outcome, samples: pd.Index) -> list[str]:
    apart = np.abs(ours.probabilities - theirs.probabilities).max(axis=1) > _TOLERANCE
    lines = [f"tree line {n}" for n, (a, b) in enumerate(zip_longest(ours.lines, theirs.lines), 1) if a != b]
    return [*map(str, samples[apart]), *lines, *["cross-validation"] * (ours.report != theirs.report)]


def _in_larger_units(values: Floats) -> Floats:
    """Each gene of a small unit times the power of two that lets Weka resolve it."""
    resolution = resolutions(values, np.arange(values.shape[1]))
    exponents = np.ceil(np.log2(WEKA_RESOLUTION / np.where(resolution > 0, resolution, WEKA_RESOLUTION)))
    return np.ldexp(values, exponents.astype(int)[:, None])


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Compare the trees that predict the groups from all genes of a genes x samples table."""
    if groups is None:
        raise InputError("J48 needs the class of each sample. Name the group column.")
    values = x.to_numpy(dtype=np.float64)
    _run(r, values[:2], groups, seed)
    ours, our_seconds = timed(partial(_run, r, values, groups, seed))
    theirs, r_seconds = timed(partial(_run, r_reference, values, groups, seed))
    different = _differences(ours, theirs, x.columns)

    explained = {}
    if different and not np.array_equal(scaled := _in_larger_units(values), values, equal_nan=True):
        # The unit is the cause if R, given larger ones, agrees with us there and with our first probabilities.
        rescaled = _run(r_reference, scaled, groups, seed)
        same_probabilities = np.abs(ours.probabilities - rescaled.probabilities).max() <= _TOLERANCE
        if same_probabilities and not _differences(_run(r, scaled, groups, seed), rescaled, x.columns):
            explained, different = {_SMALL_UNIT: different}, []
    largest = float(np.abs(ours.probabilities - theirs.probabilities).max())
    return Comparison("samples", x.shape[1], largest, our_seconds, r_seconds, explained, different)
