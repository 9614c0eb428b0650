"""Filling the page's templates. They hold the wording; this module gives them the results and a few tools."""

import os
import platform
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.special import betaincinv

import exprkit as ek
from exprkit.report import tables
from exprkit.report.figures import data_uri, drawn
from exprkit.study.view import ExpressionView, expression_view

#: A table holds at most this many rows, so that the page can be sent by email.
_MOST_ROWS = 30_000
_LIBRARIES = ("numpy", "scipy", "pandas", "anndata", "scikit-learn", "numba")


def write(adata: AnnData, path: str | os.PathLike[str]) -> None:
    """Write a report of what exprkit stored for ``X`` under its default keys. Steps that were not run are named.

    Parameters
    ----------
    adata
        The data, such as the ``result.h5ad`` of ``exprkit analyze``.
    path
        The HTML file. It needs no other file and no network.
    """
    page = _environment().get_template("page.html").render(_facts(expression_view(adata)))
    with ek.io.atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("exprkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _cell, "percent": _percent}
    environment.globals |= {"image": _image, "cells": _cells, "tables": tables, "tl": ek.tl, "most_rows": _MOST_ROWS}
    return environment


def _facts(view: ExpressionView) -> dict[str, Any]:
    uns = view.adata.uns
    run = uns.get("analyze", {})
    results = {step: uns.get(step) for step in ("sam", "select_genes", "multistep_tree", "propagate_labels")}
    grouped_by = (result["params"].get("groupby") for result in results.values() if result)
    group = run.get("params", {}).get("group") or next(filter(None, grouped_by), None)
    gaps = np.isnan(view.measured_values())
    notes = [*uns.get("read", {}).get("notes", ()), *([uns["log2"]["note"]] if "log2" in uns else [])]
    return results | {
        "adata": view.adata,
        "view": view,
        "run": run,
        "source": run.get("source") or uns.get("read", {}).get("file", "an expression matrix"),
        "notes": list(run.get("notes", notes)),
        "group": group,
        "class_sizes": None if group is None else view.groups(group).value_counts(),
        "time": run.get("params", {}).get("time"),
        "gaps": {"cells": gaps.sum(), "share": gaps.mean(), "genes": gaps.any(axis=1).sum()},
        "complete": not np.isnan(view.values()).any(),
        "confusion": _confusion(results["multistep_tree"]),
        "versions": {"exprkit": ek.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }


def _confusion(tree: dict[str, Any] | None) -> dict[str, Any] | None:
    """The held-out predictions by true class, and Clopper and Pearson's 95% interval of their accuracy."""
    if tree is None or "cv" not in tree:
        return None
    counts = np.asarray(tree["cv"]["confusion"]).astype(int)
    right, wrong = counts.trace(), counts.sum() - counts.trace()
    columns = [f"Called {name}" for name in tree["classes"]]
    return {
        "table": pd.DataFrame(counts, pd.Index(tree["classes"], name="True class"), columns),
        "right": right,
        "total": right + wrong,
        "low": betaincinv(right, wrong + 1, 0.025) if right else 0.0,
        "high": betaincinv(right + 1, wrong, 0.975) if wrong else 1.0,
    }


def _image(plot: str, *arguments: Any, size: tuple[float, float] = (6.0, 4.0), **options: Any) -> str:
    return data_uri(drawn(partial(getattr(ek.pl, plot), *arguments, **options), size))


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 or share == 0 else f"{share * 100:.{2 if share >= 0.01 else 1}g}%"


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else f"{value:,.0f}" if abs(float(value)) >= 999.5 else f"{value:.3g}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return "" if pd.isna(value) else str(value)


def _cells(table: pd.DataFrame, headings: dict[str, str]) -> dict[str, Any]:
    """A table as text, with its index first, and without columns that are empty."""
    table = table.head(_MOST_ROWS)
    columns = [table.index.to_series(), *(column for _, column in table.items() if column.notna().any())]
    return {
        "headings": [headings.get(str(column.name), str(column.name)) for column in columns],
        "numeric": [column.dtype.kind in "iuf" for column in columns],
        "rows": list(zip(*(map(_cell, column.tolist()) for column in columns), strict=True)),
    }
