"""Reading a SAM design from the columns of the sample table."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.sam import design as designs
from exprkit.core.sam.time_course import time_courses
from exprkit.errors import ExprkitWarning, InputError, check_choice, quote_some
from exprkit.study.contrast import chosen_classes
from exprkit.study.view import ExpressionView

_EVENT_WORDS = dict.fromkeys(["event", "dead", "died", "yes"], 1) | dict.fromkeys(["censored", "alive", "no"], 0)

_EXCLUSIVE = [
    ("pairs", "blocks"),
    *(("outcome", other) for other in ("one_class", "pairs", "blocks", "time", "reference")),
    *(("one_class", other) for other in ("pairs", "blocks", "reference")),
]
_NEEDS = {"event": "outcome", "series": "time", "groups": "groupby"}


@dataclass(frozen=True)
class Study:
    """A design, the samples that take part in it, and the names of its classes."""

    design: designs.Design
    samples: Ints
    classes: list[str]


def read_study(view: ExpressionView, params: Mapping[str, Any]) -> Study:
    """The study that the parameters of `exprkit.tl.sam` describe. Those that were not given are absent."""
    _check_combination(params)
    table = pd.DataFrame(index=range(len(view.samples)))
    for option in ("pairs", "blocks", "series"):
        if option in params:
            table[option] = view.groups(params[option])
    for option in ("outcome", "event", "time"):
        if option in params:
            table[option] = _numbers(view, params[option], _EVENT_WORDS if option == "event" else {})
    if "groupby" in params:
        table["class"] = _classes(view.groups(params["groupby"]), params)
    if table.shape[1]:
        table = table.dropna()
    if not len(table):
        raise InputError("No sample has a value in every column that the design names.")
    if "outcome" in params:
        y = table["outcome"].to_numpy()
        design = designs.survival(y, table["event"].to_numpy()) if "event" in params else designs.quantitative(y)
        return Study(design, table.index.to_numpy(), [])
    if "pairs" in params:
        table = _whole_pairs(table)

    units, courses = table, None
    if "time" in params:
        keys = table.drop(columns="time").assign(every="all")
        codes, _ = pd.MultiIndex.from_frame(keys).factorize()
        units = table.iloc[np.unique(codes, return_index=True)[1]]
        names = [" ".join(row) or "all samples" for row in units.drop(columns="time").to_numpy()]
        courses = time_courses(table["time"].to_numpy(), codes, names, by_area=params["summary"] == "area")
    if "one_class" in params:
        return Study(designs.one_class(len(units), courses=courses), table.index.to_numpy(), [])
    labels = units["class"].array.remove_unused_categories()
    names, codes = list(labels.categories), labels.codes.astype(int)
    if "pairs" in params:
        pairs = units["pairs"].array.remove_unused_categories()
        design = designs.paired(codes, pairs.codes.astype(int), pairs.categories, courses=courses)
    else:
        blocks = units["blocks"].cat.codes.to_numpy() if "blocks" in params else None
        design = designs.classes(codes, names, blocks=blocks, courses=courses)
    return Study(design, table.index.to_numpy(), names)


def _check_combination(params: Mapping[str, Any]) -> None:
    check_choice("summary", params["summary"], ("slope", "area"))
    if not params.keys() & {"groupby", "outcome", "one_class"}:
        raise InputError("Name the classes with groupby, a number to follow with outcome=, or set one_class=True.")
    for first, second in _EXCLUSIVE:
        if first in params and second in params:
            raise InputError(f"{first}= and {second}= belong to different designs; give one of them.")
    for option, needed in _NEEDS.items():
        if option in params and needed not in params:
            raise InputError(f"{option}= needs {needed}= as well.")
    if params["summary"] != "slope" and "time" not in params:
        raise InputError("summary= needs time= as well.")
    if "groupby" in params and "groups" not in params and params.keys() & {"outcome", "one_class"}:
        raise InputError("With outcome= or one_class=, groupby only serves to choose samples: add groups=, or drop it.")


def _numbers(view: ExpressionView, name: str, words: Mapping[str, int]) -> Floats:
    """A sample column as numbers. Durations are in days, and dates in days since the first."""
    column = view.column(name)
    if column.dtype.kind in "mM":
        return ((column - column.min() if column.dtype.kind == "M" else column) / pd.Timedelta(days=1)).to_numpy(float)
    column = column.astype(object).map(lambda value: words.get(str(value).strip().lower(), value))
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if text := [value for value in column[np.isnan(numbers)].dropna().unique() if str(value).strip()]:
        raise InputError(f"The column {name!r} must hold numbers, but it holds {quote_some(text)}.")
    return numbers


def _classes(labels: pd.Categorical, params: Mapping[str, Any]) -> pd.Categorical:
    """The labels with only the classes asked for, the reference first."""
    reference = params.get("reference")
    classes = chosen_classes(labels, params["groupby"], params.get("groups"), reference)
    if len(classes.categories) > 2 and reference is not None:
        raise InputError(
            f"reference= sets the direction between two classes, but there are {len(classes.categories)}. Name the "
            "other class with groups=, or drop reference= to compare all classes at once."
        )
    return classes


def _whole_pairs(table: pd.DataFrame) -> pd.DataFrame:
    if table["class"].nunique() != 2:
        found = quote_some(table["class"].unique())
        raise InputError(f"pairs= needs exactly two classes, but there are {found}. Use groups=, or blocks= instead.")
    whole = table.groupby("pairs", observed=True)["class"].transform("nunique") == 2
    if not whole.any():
        raise InputError("No pair has a sample of both classes. Does pairs= name the right column?")
    if not whole.all():
        message = f"These pairs lack one class and are left out: {quote_some(table['pairs'][~whole].unique())}."
        warnings.warn(message, ExprkitWarning, stacklevel=5)
    return table[whole]
