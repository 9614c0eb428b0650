"""The sample sheet as the page's scripts take it."""

from typing import Any

import pandas as pd

from exprkit.report._section import numbers, texts
from exprkit.report._study import Study

#: Text with more values than this names samples rather than groups them.
_MOST_LEVELS = 60
#: Whole numbers with at most this many values, such as those of a batch, are coloured as classes.
_MOST_NUMBERED_LEVELS = 8


def _as_levels(name: str, groups: pd.Categorical) -> dict[str, Any]:
    return {"name": name, "levels": texts(groups.categories), "codes": groups.codes.tolist()}


def _column(study: Study, name: str) -> dict[str, Any] | None:
    """The column as numbers or as levels; None if it cannot tell samples apart."""
    params, cells = study.design.params, study.view.samples[name]
    if name == params.get("groupby") and study.labels is not None:
        return _as_levels(name, study.labels)
    if name in (params.get("time"), params.get("outcome")):
        return {"name": name, "values": numbers(study.design.table[name]), "isTime": name == params.get("time")}
    if cells.nunique(dropna=False) < 2:
        return None
    if cells.dtype.kind in "iuf" and name != params.get("batch"):
        is_numbering = cells.nunique() <= _MOST_NUMBERED_LEVELS and (cells.dropna() % 1 == 0).all()
        if not is_numbering:
            return {"name": str(name), "values": numbers(cells)}
    groups = study.view.groups(name)
    if len(groups.categories) <= _MOST_LEVELS:
        return _as_levels(str(name), groups)
    # Too many for a legend, as dates or patients may be: they are shaded in their order, and told by name.
    return {
        "name": str(name),
        "values": numbers(pd.Series(groups.codes + 1).where(groups.codes >= 0)),
        "told": texts(groups),
    }


def described_sheet(study: Study) -> dict[str, Any]:
    """The samples' names, the columns that can colour or arrange them, and which of those hold the design."""
    described = {name: _column(study, name) for name in study.view.samples}
    columns = {name: column for name, column in described.items() if column is not None}
    params = study.design.params
    places = {name: place for place, name in enumerate(columns)}
    return {
        "names": texts(study.view.samples.index),
        "columns": list(columns.values()),
        "classColumn": places.get(params.get("groupby")),
        "axisColumn": places.get(params.get("time", params.get("outcome"))),
    }
