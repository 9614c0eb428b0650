"""`exprkit.tl.check_samples`: doubtful samples, and the columns of the sheet that the data follow."""

import pandas as pd

from exprkit.pl.shown.colours import TINT
from exprkit.report._charts import Chart, chart, named_ticks
from exprkit.report._section import Section, Table, numbers
from exprkit.report._study import Study
from exprkit.report._words import counted, listed

TITLE = "Checks"
HAS_RECORD = True

#: The summary repeats this many warnings, and counts the rest.
_MOST_CAUTIONS = 3
_ROW = 22
_HEADINGS = {"flags": "Flags", "measured": "Genes measured", "level": "Level (log2)", "distance": "Distance"}
_HEADINGS |= {"nearest": "Nearest sample", "resembles": "Resembles"}


def build(study: Study) -> Section:
    """The section of the sample checks."""
    record = study.records["check_samples"]
    findings = record["findings"]
    warnings = findings[findings["severity"] == "warning"].drop_duplicates("message")
    cautions = list(warnings["message"][:_MOST_CAUTIONS])
    if len(rest := warnings[_MOST_CAUTIONS:]):
        names = [name for name in rest["sample"].unique() if name]
        cautions.append(f"{counted(len(rest), 'more warning')}{f', about {listed(names, 6)}' if names else ''}.")

    samples = record["samples"][list(_HEADINGS)].rename(columns=_HEADINGS).rename_axis("Sample")
    samples = samples.sort_values(
        ["Flags", "Distance"], ascending=False, key=lambda cells: cells.astype(bool) if cells.name == "Flags" else cells
    )
    samples = samples.loc[:, (samples != "").any()].reset_index()
    if study.labels is not None and study.view.samples.index.is_unique:
        samples.insert(1, "Class", samples["Sample"].map(pd.Series(study.labels, study.view.samples.index, object)))
    section = Section(
        {
            "messages": list(findings["message"][findings["severity"] != "critical"].unique()),
            "alarmed": bool(study.alarms),
        },
        cautions=cautions,
        tables={"check-table": Table("sample checks", samples)},
    )
    if len(record["associations"]):
        section.figures["associations"] = _associations(record["associations"], record["variance_ratio"])
    return section


def _associations(associations: pd.DataFrame, shares: list[float]) -> Chart:
    explained = associations.pivot_table("r2", "column", "component", sort=False, observed=True)
    cells = {"type": "heatmap", "z": numbers(explained), "zmin": 0, "zmax": 1, "showscale": False, "xgap": 2, "ygap": 2}
    cells |= {"colorscale": [[0, "#f4f7f9"], [1, TINT]], "texttemplate": "%{z:.0%}", "hoverinfo": "skip"}
    components = [f"{component} ({shares[component - 1]:.0%})" for component in explained.columns]
    return chart(
        [cells],
        named_ticks(components, title="Component (its share of the variance)", showline=False),
        named_ticks(list(explained.index), autorange="reversed", showline=False),
        height=70 + _ROW * max(len(explained), 3),
    )
