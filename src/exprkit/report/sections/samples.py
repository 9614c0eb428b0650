"""The samples: their principal components and levels, coloured by any column of the sheet."""

from typing import Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.pl.shown.values import component_title, flagged_samples, sample_components
from exprkit.report._section import Section, numbers
from exprkit.report._study import Study

TITLE = "Samples"
HAS_RECORD = False

_COMPONENTS = 4
_MOST_FLAGGED = 15


def build(study: Study) -> Section:
    plots = {"sample-components": _components(study), "sample-levels": _levels(study)}
    data = {"plots": plots, "flagged": flagged_samples(study.view)[:_MOST_FLAGGED].tolist()}
    facts = {"has_flags": bool(data["flagged"]), "n_drawn": study.n_overview_genes}
    return Section(facts, script="samples.js", data=data)


def _pair(name: str, points: Floats, shares: Floats, first: int, second: int) -> dict[str, Any]:
    titles = {"xTitle": component_title(first, shares), "yTitle": component_title(second, shares)}
    return {"name": name, "x": numbers(points[:, first]), "y": numbers(points[:, second]), **titles}


def _components(study: Study) -> list[dict[str, Any]]:
    points, shares = sample_components(study.overview.x, _COMPONENTS)
    pairs = [(0, 1), *((first, second) for first, second in ((0, 2), (2, 3)) if shares[second] > 1e-9)]
    views = [
        _pair(f"Components {first + 1} and {second + 1}", points, shares, first, second) for first, second in pairs
    ]
    checked = study.view.sample_arrays.get("check_samples_pca")
    if study.is_batch_corrected and checked is not None and checked.shape[1] > 1:
        shares = study.records["check_samples"]["variance_ratio"]
        views.append(_pair("As checked, before batch correction", np.asarray(checked), shares, 0, 1))
    return views


def _quartiles(x: Floats) -> Floats:
    """Those of each sample's values. Sorting once is many times faster than ``nanpercentile``."""
    last = np.maximum(np.count_nonzero(~np.isnan(x), axis=0) - 1, 0)
    return np.take_along_axis(np.sort(x, axis=0), np.rint(np.outer([0.25, 0.5, 0.75], last)).astype(int), axis=0)


def _levels(study: Study) -> list[dict[str, Any]]:
    """The figures per sample among which the reader can choose."""

    def view(name: str, y: Any, title: str, **bars: Any) -> dict[str, Any]:
        order = {"x": list(range(1, len(y) + 1)), "xTitle": "Samples, in the order of the file", "inOrder": True}
        return {"name": name, "y": numbers(y), "yTitle": title, **order, **bars}

    low, median, high = _quartiles(study.overview.measured())
    views = [view("Median and middle half", median, study.overview.unit, low=numbers(low), high=numbers(high))]
    if study.tallies.n_gaps:
        measured = len(study.view.genes) - study.tallies.gaps_per_sample
        views.append(view("Genes measured", measured, "Genes with a measured value"))
    if "check_samples" in study.records and study.view.samples.index.is_unique:
        checked = study.records["check_samples"]["samples"].reindex(study.view.samples.index)
        views.append(view("Level before normalisation", checked["level"], "log2 against the typical sample"))
        views.append(view("Distance from its class", checked["distance"], "Distance (1 is typical)"))
    return views
