"""Turning the design of a study into one of SAM's."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.sam import design as designs
from exprkit.core.sam.time_course import time_courses
from exprkit.errors import ExprkitWarning, InputError, Option, check_choice, quote_some
from exprkit.study.design import Design, read_design
from exprkit.study.view import ExpressionView

DESIGN_OPTIONS = (
    *("groupby", "groups", "reference", "outcome", "event", "time"),
    *("covariates", "batch", "subject", "pairs", "blocks"),
)
_EXCLUSIVE = [
    ("pairs", "blocks"),
    *(("outcome", other) for other in ("one_class", "pairs", "time", "reference")),
    *(("one_class", other) for other in ("pairs", "blocks", "reference", "batch", "covariates")),
    ("time", "covariates"),
]


@dataclass(frozen=True)
class Study:
    """SAM's design, the samples that take part in it, the names of its classes, and what else it allows for."""

    design: designs.Design
    samples: Ints
    classes: list[str]
    subjects: Ints | None = None
    covariates: Floats | None = None


def read_study(view: ExpressionView, params: Mapping[str, Any]) -> Study:
    """The study that the parameters of `exprkit.tl.sam` describe. Those that were not given are absent."""
    _check_combination(params)
    design = read_design(view, **{option: params[option] for option in DESIGN_OPTIONS if option in params})
    table = _sample_table(view, design, params)
    if "pairs" in params:
        table = _whole_pairs(table)
    samples = table.index.to_numpy()
    names = [] if params.keys() & {"outcome", "one_class"} else design.class_names
    if "time" in params:
        return Study(_of_time_courses(table, names, params), samples, names)
    subjects = None if design.units is None or "pairs" in params else design.units[samples]
    return Study(_design(table, names, params), samples, names, subjects, design.nuisance().loc[samples].to_numpy())


def _check_combination(params: Mapping[str, Any]) -> None:
    """Refuse options that name no design, or that do not go together."""
    check_choice("summary", params["summary"], ("slope", "area"))
    if not params.keys() & {"groupby", "outcome", "one_class"}:
        raise InputError(
            f"Name the classes with {Option('groupby')}, a number to follow with {Option('outcome')}, or set "
            f"{Option('one_class', True)}."
        )
    for first, second in _EXCLUSIVE:
        if first in params and second in params:
            raise InputError(f"{Option(first)} and {Option(second)} belong to different designs; give one of them.")
    if "time" not in params and ("series" in params or params["summary"] != "slope"):
        raise InputError(f"{Option('series' if 'series' in params else 'summary')} needs {Option('time')} as well.")
    if "groupby" in params and "groups" not in params and params.keys() & {"outcome", "one_class"}:
        raise InputError(
            f"With {Option('outcome')} or {Option('one_class', True)}, {Option('groupby')} only serves to choose "
            f"samples: add {Option('groups')}, or drop it."
        )


def _sample_table(view: ExpressionView, design: Design, params: Mapping[str, Any]) -> pd.DataFrame:
    """The samples that take part, by position, with a column for each role."""
    roles = [option for option in ("outcome", "event", "time", "pairs") if option in params]
    table = pd.DataFrame({role: design.table[params[role]].array for role in roles}, index=range(len(view.samples)))
    if design.classes is not None:
        table["class"] = design.classes
    if (strata := design.strata) is not None:
        table["block"] = strata
    if "time" in params and (series := params.get("series", params.get("subject"))) is not None:
        table["series"] = view.groups(series)
    return table.iloc[design.samples].dropna()


def _design(units: pd.DataFrame, names: list[str], params: Mapping[str, Any], **courses: Any) -> designs.Design:
    if "one_class" in params:
        return designs.one_class(len(units), **courses)
    blocks = units["block"].to_numpy() if "block" in units else None
    if "outcome" in params:
        y = units["outcome"].to_numpy()
        design = designs.survival(y, units["event"].to_numpy()) if "event" in params else designs.quantitative(y)
        return design if blocks is None else replace(design, blocks=np.unique(blocks, return_inverse=True)[1])
    codes = units["class"].cat.codes.to_numpy(int)
    if "pairs" in units:
        pairs = units["pairs"].array.remove_unused_categories()
        return designs.paired(codes, pairs.codes.astype(int), pairs.categories, **courses)
    return designs.classes(codes, names, blocks=blocks, **courses)


def _of_time_courses(table: pd.DataFrame, names: list[str], params: Mapping[str, Any]) -> designs.Design:
    """A design whose units are the series. Subjects that all have a series of both classes are pairs."""
    keys = table.filter(["pairs", "series", "class", "block"] if "blocks" in params else ["pairs", "series", "class"])
    codes, _ = pd.MultiIndex.from_frame(keys.assign(every="all")).factorize()
    first = np.unique(codes, return_index=True)[1]
    if "block" in table and (table["block"].to_numpy() != table["block"].to_numpy()[first][codes]).any():
        raise InputError(f"SAM compares whole series, so each must lie within one batch. Drop {Option('batch')}.")
    titles = [" ".join(map(str, row)) or "all samples" for row in keys.iloc[first].to_numpy()]
    courses = time_courses(table["time"].to_numpy(), codes, titles, by_area=params["summary"] == "area")
    units = table.iloc[first]
    by_subject = "subject" in params and not params.keys() & {"series", "pairs"}
    if by_subject and len(names) == 2 and len(units) == 2 * units["series"].nunique():
        units = units.assign(pairs=units["series"])
    return _design(units, names, params, courses=courses)


def _whole_pairs(table: pd.DataFrame) -> pd.DataFrame:
    """The samples of the pairs that have both classes, with a warning of any others."""
    if table["class"].nunique() != 2:
        raise InputError(
            f"{Option('pairs')} needs exactly two classes, but there are {quote_some(table['class'].unique())}. Choose "
            f"two with {Option('groups')}, or use {Option('subject')} instead."
        )
    whole = table.groupby("pairs", observed=True)["class"].transform("nunique") == 2
    if not whole.any():
        raise InputError(f"No pair has a sample of both classes. Does {Option('pairs')} name the right column?")
    if not whole.all():
        message = (
            f"These pairs lack one class and are left out: {quote_some(table['pairs'][~whole].unique())}. "
            f"{Option('subject')} would use them too."
        )
        warnings.warn(message, ExprkitWarning, stacklevel=5)
    return table[whole]
