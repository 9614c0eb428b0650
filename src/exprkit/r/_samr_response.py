"""samr's ways to write a design into ``y``: -3 and 3 for a pair, ``1Block2``, ``1Time0Start``."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.sam import design as designs
from exprkit.core.sam.time_course import TimeCourses, time_courses
from exprkit.errors import InputError, check_choice, quote_some

PATTERN_DISCOVERY = "Pattern discovery"
_KINDS = {
    "Quantitative": "quantitative",
    "Two class unpaired": "unpaired",
    "Survival": "survival",
    "Multiclass": "multiclass",
    "One class": "one class",
    "Two class paired": "paired",
    "Two class unpaired timecourse": "unpaired",
    "One class timecourse": "one class",
    "Two class paired timecourse": "paired",
}
_IN_BLOCK = re.compile(r"(.+)Block(\d+)")
_IN_TIME = re.compile(r"(.+)Time(.+?)(Start|End)?")


@dataclass(frozen=True)
class Response:
    """A design, and its outcome in samr's coding: classes from 1, pairs as -j and j."""

    design: designs.Design
    y: Floats


def read_response(y: Any, status: Any, resp_type: Any, samples: int, by_area: bool) -> Response:
    """The design that ``y`` stands for. Classes may have any labels; they are taken in sorted or category order."""
    check_choice("resp_type", resp_type, [*_KINDS, PATTERN_DISCOVERY])
    if resp_type == PATTERN_DISCOVERY:
        # The outcome is found later. Until then any will do.
        return Response(designs.quantitative(np.arange(float(samples))), np.empty(0))
    kind = _KINDS[resp_type]
    if y is None and resp_type == "One class":
        y = np.ones(samples)
    if np.shape(y) != (samples,):
        raise InputError(f"y needs one value for each of the {samples} columns of x; its shape is {np.shape(y)}.")
    labels = pd.Series(y).reset_index(drop=True)
    if labels.isna().any():
        raise InputError(f"y is missing for these columns: {quote_some(labels.index[labels.isna()] + 1)}. Drop them.")
    courses = None
    if resp_type.endswith("timecourse"):
        labels, courses = _time_courses(labels, by_area)

    if kind in ("unpaired", "multiclass"):
        return _classes(labels, kind, courses)
    if kind == "one class":
        if labels.nunique() > 1:
            raise InputError(f"For one class, y must be all 1; it holds {quote_some(labels.unique())}.")
        return Response(designs.one_class(len(labels), courses=courses), np.ones(len(labels)))
    values = _numbers(labels, "y")
    if kind == "paired":
        names, pairs = np.unique(np.abs(values), return_inverse=True)
        signs = (values > 0).astype(int)
        return Response(designs.paired(signs, pairs, [f"{name:g}" for name in names], courses=courses), values)
    if kind == "quantitative":
        return Response(designs.quantitative(values), values)
    if status is None:
        raise InputError("A survival analysis needs censoring_status: 1 for an event, 0 for a censored time.")
    return Response(designs.survival(values, _numbers(status, "censoring_status")), values)


def _numbers(values: Any, name: str) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers for this resp_type: {error}.") from error


def _classes(labels: pd.Series, kind: str, courses: TimeCourses | None) -> Response:
    blocks: Ints | None = None
    matches = [_IN_BLOCK.fullmatch(str(label)) for label in labels]
    if any(matches):
        if not all(matches):
            raise InputError("Either every label in y names its block, as in '1Block2', or none does.")
        labels = pd.Series([match[1] for match in matches if match])
        blocks = np.array([int(match[2]) for match in matches if match])
    groups = pd.Categorical(labels).remove_unused_categories()
    if kind == "unpaired" and len(groups.categories) > 2:
        raise InputError(f"y has more than two classes: {quote_some(groups.categories)}. Use resp_type='Multiclass'.")
    design = designs.classes(groups.codes.astype(int), list(groups.categories), blocks=blocks, courses=courses)
    return Response(replace(design, kind="multiclass") if kind == "multiclass" else design, design.y + 1)


def _time_courses(labels: pd.Series, by_area: bool) -> tuple[pd.Series, TimeCourses]:
    """The label of each series, and the series."""
    classes: list[str] = []
    series, times = [], []
    open_series = False
    for label in labels:
        match = _IN_TIME.fullmatch(str(label))
        if match is None or (match[3] == "Start") == open_series or (open_series and match[1] != classes[-1]):
            raise InputError(
                f"The label {label!r} does not fit. A series in y runs like '1Time0Start', '1Time2', '1Time8End'."
            )
        if not open_series:
            classes.append(match[1])
        open_series = match[3] != "End"
        series.append(len(classes) - 1)
        times.append(match[2])
    if open_series:
        raise InputError("The last series in y has no label that ends in 'End'.")
    names = range(1, len(classes) + 1)
    return pd.Series(classes), time_courses(_numbers(times, "The times in y"), np.array(series), names, by_area=by_area)
