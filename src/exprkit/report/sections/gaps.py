"""Where values are missing, and how well they were filled."""

import math
from typing import Any

import numpy as np

from exprkit.pl.shown.colours import DOWN, MUTED, UP
from exprkit.pl.shown.gaps import gap_rows, gaps_and_levels
from exprkit.pl.shown.values import Values
from exprkit.report._charts import SHARES, Chart, chart, dots, line, named_ticks, plain
from exprkit.report._section import Section, numbers
from exprkit.report._study import Study
from exprkit.report._words import percent

TITLE = "Gaps"
HAS_RECORD = False

#: The picture of the gaps has about this many cells, in no more rows than its height can show.
_CELLS = 60_000
_MOST_ROWS = 280
_DRAWN_GENES = 1500
_MOST_NAMED = 24
#: The summary mentions gaps from this share upwards.
_MANY_GAPS = 0.1


def build(study: Study) -> Section:
    """The section on gaps and their fills."""
    tallies = study.tallies
    if not tallies.n_gaps:
        return Section(None)
    imputation = study.view.imputation
    trial = study.run.get("imputation_trial")
    scale = study.view.scale
    facts: dict[str, Any] = {
        "cells": tallies.n_gaps,
        "share": tallies.n_gaps / (len(study.view.genes) * len(study.view.samples)),
        "genes": np.count_nonzero(tallies.gaps_per_gene),
        "n_drawn": study.n_overview_genes,
        "filled": tallies.n_filled > 0,
        "leans_low": bool(imputation and imputation["info"].get("intensity_dependent")),
        "errors": None if trial is None else trial.set_index("method")["rmse"],
        "to_log2": scale.to_log2 if scale.is_log else None,
    }
    section = Section(facts, figures={"gap-pattern": _pattern(study), "gap-levels": _by_level(study)})
    if facts["share"] >= _MANY_GAPS:
        filled = " Plots mark the values that were filled in: they are estimates." * facts["filled"]
        section.cautions.append(f"{percent(facts['share'])} of the values were missing.{filled}")
    return section


def _pattern(study: Study) -> Chart:
    """The picture of where the gaps lie."""
    incomplete = np.flatnonzero(study.tallies.gaps_per_gene)
    count = incomplete.size
    step = math.ceil(incomplete.size / len(study.overview.x))
    gaps = np.isnan(Values.of_genes(study.view, incomplete[::step]).measured())
    shares = study.tallies.gaps_per_sample / len(study.view.genes)
    rows = gap_rows(gaps, int(np.clip(_CELLS // gaps.shape[1], 1, _MOST_ROWS)))
    cells = {
        "type": "heatmap",
        "z": numbers(rows.round(2)),
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "hoverinfo": "skip",
    }
    cells |= {
        "colorscale": [[0, "#f4f7f9"], [1, DOWN]],
        "x0": 1,
        "dx": 1,
        "dy": count / len(rows),
        "y0": count / len(rows) / 2,
    }
    told = [
        f"{plain(name)}: {percent(share)} missing" for name, share in zip(study.view.samples.index, shares, strict=True)
    ]
    names = dots(np.arange(1, len(told) + 1), np.full(len(told), count / 2), "rgba(0,0,0,0)", text=told)
    x: Chart = (
        named_ticks(list(study.view.samples.index), first=1)
        if len(told) <= _MOST_NAMED
        else {"title": "Samples, in the order of the file"}
    )
    x["range"] = [0.5, len(told) + 0.5]
    return chart([cells, names], x, {"title": "Genes with gaps", "range": [count, 0]}, hovermode="x")


def _by_level(study: Study) -> Chart:
    genes, trend = gaps_and_levels(study.overview.measured())
    drawn = genes[:: max(1, len(genes) // _DRAWN_GENES)].round(4)
    traces = [
        dots(drawn[:, 0], drawn[:, 1], MUTED, size=4, opacity=0.5, name="a gene", hoverinfo="skip"),
        line(trend[:, 0], trend[:, 1], UP, name="mean of genes at that level"),
    ]
    return chart(traces, {"title": f"Mean measured {study.overview.unit}"}, {"title": "Values missing", **SHARES})
