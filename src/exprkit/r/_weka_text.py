"""The sections of Weka's evaluation printout."""

import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from string import ascii_lowercase

import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.evaluation import InformationScores
from exprkit.core.c45.text import trimmed

_CLASS_COLUMNS = {
    "TP Rate  ": "recall",
    "FP Rate  ": "falsePositiveRate",
    "Precision  ": "precision",
    "Recall   ": "recall",
    "F-Measure  ": "fMeasure",
    "MCC      ": "MCC",
    "ROC Area  ": "areaUnderROC",
    "PRC Area  ": "areaUnderPRC",
}


def _aligned(value: float, digits: int = 7, decimals: int = 4) -> str:
    """The number as text, with the decimal point in a fixed column."""
    whole, point, fraction = trimmed(value, decimals).partition(".")
    return whole.rjust(digits) + (point + fraction).ljust(decimals + 1 if decimals else 0)


def summary_text(
    confusion: Ints, details: pd.Series, total_cost: float | None, scores: InformationScores | None, n_unlabelled: int
) -> str:
    """Counts, kappa, costs, information and errors."""
    total = int(confusion.sum())
    correct = int(confusion.trace())
    lines = {
        "Correctly Classified Instances": f"{_aligned(correct)}     {_aligned(details['pctCorrect'])} %",
        "Incorrectly Classified Instances": f"{_aligned(total - correct)}     {_aligned(details['pctIncorrect'])} %",
        "Kappa statistic": _aligned(details["kappa"]),
    }
    if total_cost is not None:
        lines |= {"Total Cost": _aligned(total_cost), "Average Cost": _aligned(total_cost / total)}
    if scores is not None:
        lines["K&B Relative Info Score"] = f"{_aligned(scores.relative_information)} %"
        for title, bits in (
            ("K&B Information Score", scores.information),
            ("Class complexity | order 0", scores.prior_entropy),
            ("Class complexity | scheme", scores.scheme_entropy),
            ("Complexity improvement     (Sf)", scores.prior_entropy - scores.scheme_entropy),
        ):
            lines[title] = f"{_aligned(bits)} bits{_aligned(bits / total)} bits/instance"
    lines |= {
        "Mean absolute error": _aligned(details["meanAbsoluteError"]),
        "Root mean squared error": _aligned(details["rootMeanSquaredError"]),
        "Relative absolute error": f"{_aligned(details['relativeAbsoluteError'])} %",
        "Root relative squared error": f"{_aligned(details['rootRelativeSquaredError'])} %",
        "Total Number of Instances": _aligned(total),
    }
    if n_unlabelled:
        lines["Ignored Class Unknown Instances"] = _aligned(n_unlabelled, 15)
    return "=== Summary ===\n\n" + "".join(f"{title:35}{text}\n" for title, text in lines.items())


def _rates(label: str, rates: pd.Series, name: str) -> str:
    cells = []
    for title, column in _CLASS_COLUMNS.items():
        rate = Decimal(repr(float(rates[column])))
        cells.append(("?" if rate.is_nan() else str(rate.quantize(Decimal("0.001"), ROUND_HALF_UP))).ljust(len(title)))
    return f"{label:17}{''.join(cells)}{name}\n"


def class_text(by_class: pd.DataFrame, sizes: Ints) -> str:
    """The rates of each class, and their mean weighted by class size."""
    mean = by_class[sizes > 0].mul(sizes[sizes > 0], axis=0).sum(skipna=False) / sizes.sum()
    rows = "".join(_rates("", rates, str(name)) for name, rates in by_class.iterrows())
    heading = f"=== Detailed Accuracy By Class ===\n\n{'':17}{''.join(_CLASS_COLUMNS)}Class\n"
    return heading + rows + _rates("Weighted Avg.", mean, "")


def cost_text(cost: Floats) -> str:
    """The cost matrix."""
    texts = [trimmed(value, 2) for value in cost.flat]
    digits = max(len(text.partition(".")[0]) for text in texts)
    decimals = 2 if any("." in text for text in texts) else 0
    rows = ("".join(f" {_aligned(value, digits, decimals)}" for value in row) for row in cost)
    return "=== Cost Matrix ===\n\n" + "".join(f"{row}\n" for row in rows)


def _letters(number: int) -> str:
    """a to z, then aa, ab, ..."""
    rounds, place = divmod(number, len(ascii_lowercase))
    return (_letters(rounds - 1) if rounds else "") + ascii_lowercase[place]


def confusion_text(confusion: Ints, classes: Sequence[str]) -> str:
    """The confusion matrix, with a letter for each class."""
    width = max(len(str(confusion.max())), 1 + int(math.log(len(classes), 26)))
    letters = [_letters(number).rjust(width) for number in range(len(classes))]
    lines = ["=== Confusion Matrix ===", "", f" {' '.join(letters)}   <-- classified as"]
    for counts, letter, name in zip(confusion.tolist(), letters, classes, strict=True):
        lines.append(f" {' '.join(str(count).rjust(width) for count in counts)} | {letter} = {name}")
    return "\n".join([*lines, ""])
