"""`exprkit.predict`: a short page on a saved model's predictions for new samples."""

import pandas as pd

from exprkit.report import _overview
from exprkit.report._accuracy import Accuracy
from exprkit.report._section import Finding, Section, Table
from exprkit.report._study import Study
from exprkit.report._words import counted, listed

TITLE = "Predictions"
HAS_RECORD = True
STANDS_ALONE = True

_MOST_NAMED = 8


def build(study: Study) -> Section:
    """The section of the predictions."""
    record, samples = study.records["predict"], study.view.samples
    classes, source = list(record["classes"]), _overview.source(study)
    counts = samples["predicted"].value_counts()
    given = listed((f"{name} ({count:,})" for name, count in counts.items() if count), _MOST_NAMED)
    facts: dict[str, object] = {"scored": None}
    section = Section(
        facts,
        findings=[Finding(f"{counts.sum():,}", f"Samples that were given a class: {given or 'none'}.", "plain")],
        cautions=list(record["notes"]),
        methods=[record["description"]],
        tables={"prediction-table": Table("predictions", _table(study))},
        heading=(
            f"Predictions for {source or 'new samples'}",
            f"A saved model of {listed(classes, _MOST_NAMED)} was applied to {counted(len(samples), 'sample')}.",
        ),
    )
    if "scores" in record:
        accuracy = Accuracy(record["scores"], classes, "these samples")
        section.findings.insert(0, accuracy.finding("The model"))
        facts["scored"] = accuracy.add_to(section, "prediction")
    return section


def _table(study: Study) -> pd.DataFrame:
    samples = study.view.samples
    groupby = study.records["predict"]["params"].get("groupby")
    table = pd.DataFrame({"Sample": samples.index}, samples.index)
    if groupby is not None:
        table["True class"] = study.view.groups(groupby)
    table["Predicted"], table["Probability"] = samples["predicted"].array, samples["probability"].array
    if samples["predicted"].isna().any():
        table["Closest class"], table["Unlike the training samples"] = (
            samples["closest"].array,
            samples["unlike_training"].array,
        )
    return table
