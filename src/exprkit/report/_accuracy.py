"""How well classes were predicted: the same verdict, figures and table for every classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from exprkit.pl.shown.colours import DOWN, TINT, colour
from exprkit.report._charts import SHARES, Chart, chart, dots, guide, line, named_ticks, plain
from exprkit.report._section import Finding, Section, Table, numbers
from exprkit.report._study import Study
from exprkit.report._words import percent, quoted

_SCORES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "sensitivity": "Sensitivity"}
_SCORES |= {"specificity": "Specificity", "auc": "Area under the ROC curve", "brier": "Brier score (lower is better)"}
_WHOLE = {"range": [-0.02, 1.02], **SHARES}
#: With more classes than this, the table of confusions takes the width of the page.
_MOST_IN_HALF = 8
_ROW = 20


@dataclass(frozen=True)
class Accuracy:
    """The scores of predictions, as `exprkit.tl.classify` stores them."""

    scores: Mapping[str, Any]
    classes: list[str]
    #: What the predicted samples are called.
    samples: str = "held-out samples"

    @property
    def confusion(self) -> Any:
        return np.asarray(self.scores["confusion"]).astype(int)

    def _headline(self) -> tuple[str, float, float, float, float]:
        """The name of the score that decides, its value, its interval, and what guessing gives."""
        if "intervals" in self.scores:
            value, low, high = self.scores["intervals"].loc["balanced_accuracy", ["value", "low", "high"]]
            return "balanced accuracy", value, low, high, 1 / len(self.classes)
        # Format 1 stored no intervals. This is Clopper and Pearson's.
        from scipy.special import betaincinv

        right = self.confusion.trace()
        wrong = self.confusion.sum() - self.confusion.trace()
        low = betaincinv(right, wrong + 1, 0.025) if right else 0.0
        high = betaincinv(right + 1, wrong, 0.975) if wrong else 1.0
        return "accuracy", self.scores["accuracy"], low, high, self.scores["majority_share"]

    def finding(self, subject: str = "", genes: tuple[int, ...] = ()) -> Finding:
        """The verdict, with the figure and its interval."""
        name, value, low, high, guessing = self._headline()
        is_better = self.scores.get("better_than_chance", low > guessing)
        verdict = "Better than guessing" if is_better else "Not clearly better than guessing"
        interval = f"95% interval {percent(low)} to {percent(high)}"
        text = f"{verdict}. On {self.samples} its {name} is {percent(value)} ({interval}); "
        text += f"guessing gives {percent(guessing)}."
        return Finding(f"{value:.0%}", text, "found" if is_better else "doubtful", subject, genes=genes)

    def add_to(self, section: Section, name: str, *, curves: bool = True) -> dict[str, Any]:
        """Give the section the figures and the table, and return what the template's macro ``accuracy`` needs."""
        section.figures[f"{name}-confusion"] = self._confusion()
        if curves and "roc" in self.scores:
            section.figures |= {f"{name}-roc": self._roc(), f"{name}-calibration": self._calibration()}
            section.tables[f"{name}-scores"] = Table(f"{name} scores", self._scores())
        counts = self.confusion
        return {
            "name": name,
            "verdict": self.finding().text,
            "right": counts.trace(),
            "total": counts.sum(),
            "wide": len(self.classes) > _MOST_IN_HALF,
            "n_classes": len(self.classes),
        }

    def _scores(self) -> pd.DataFrame:
        scores = self.scores["intervals"].reindex(list(_SCORES)).dropna(subset="value").rename(index=_SCORES)
        intervals = [f"{low:.2f} to {high:.2f}" for low, high in zip(scores["low"], scores["high"], strict=True)]
        columns = {"Value": scores["value"], "95% interval": intervals, "Naming the largest class": scores["baseline"]}
        return pd.DataFrame({"Score": scores.index, **columns})

    def _confusion(self) -> Chart:
        """The confusion matrix as a heatmap."""
        counts = self.confusion
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        cells = {
            "type": "heatmap",
            "z": numbers(shares),
            "zmin": 0,
            "zmax": 1,
            "showscale": False,
            "xgap": 2,
            "ygap": 2,
        }
        cells |= {"colorscale": [[0, "#f4f7f9"], [1, TINT]], "texttemplate": "%{text}", "hoverinfo": "skip"}
        cells["text"] = np.where(counts > 0, counts.astype(str), "").tolist()
        return chart(
            [cells],
            named_ticks(self.classes, title="Predicted class", showline=False),
            named_ticks(self.classes, title="True class", showline=False, autorange="reversed"),
            height=max(330, 70 + _ROW * len(self.classes)),
        )

    def _roc(self) -> Chart:
        areas = dict(zip(self.classes, self.scores["class_auc"], strict=True))
        traces = [guide([0, 1], [0, 1])]
        for name, curve in self.scores["roc"].groupby("class", sort=False, observed=True):
            label = f"{plain(name)} (area {areas[name]:.2f})" if len(self.classes) <= _MOST_IN_HALF else ""
            told: Chart = {"text": f"{plain(name)}: area {areas[name]:.2f}", "hoverinfo": "text+x+y"}
            traces.append(line(curve["fpr"], curve["tpr"], colour(self.classes.index(name)), name=label, **told))
        return chart(
            traces,
            {"title": "False positive rate (1 - specificity)", **_WHOLE},
            {"title": "True positive rate (sensitivity)", **_WHOLE},
        )

    def _calibration(self) -> Chart:
        bins: pd.DataFrame = self.scores["calibration"]
        reach = {
            "array": numbers(bins["high"] - bins["accuracy"]),
            "arrayminus": numbers(bins["accuracy"] - bins["low"]),
        }
        told = [f"{share:.0%} of {count} right" for share, count in zip(bins["accuracy"], bins["samples"], strict=True)]
        points = dots(
            bins["confidence"], bins["accuracy"], DOWN, size=8, text=told, error_y={"thickness": 1, "width": 0, **reach}
        )
        x = {"title": "Probability given to the predicted class", **_WHOLE}
        return chart([guide([0, 1], [0, 1]), points], x, {"title": "Predictions that were right", **_WHOLE})


def _scheme(record: Mapping[str, Any]) -> tuple[int, str | None]:
    """The number of folds, and the column whose samples were held out together."""
    return record["cv"]["n_folds"], record["params"].get("subject", record["params"].get("pairs"))


def cross_validation(study: Study, key: str) -> list[str]:
    """The methods' sentence on how a result was cross-validated, if it was."""
    if "cv" not in study.records[key]:
        return []
    n_folds, unit = scheme = _scheme(study.records[key])
    earlier = takewhile(lambda other: other != key, study.records)
    if any("cv" in study.records[other] and _scheme(study.records[other]) == scheme for other in earlier):
        return ["It was cross-validated in the same way, with the genes chosen anew in each fold."]
    together = f", holding out the samples of one {quoted(unit)} together" if unit else ""
    return [f"It was assessed by {n_folds}-fold cross-validation{together}, with every step refitted in each fold."]
