"""Classifiers side by side."""

import pandas as pd
from matplotlib.axes import Axes

from exprkit.errors import InputError, check_choice
from exprkit.pl._style import axes, finished, plain
from exprkit.pl.shown.colours import MUTED, colour


def classifier_comparison(table: pd.DataFrame, metric: str = "balanced_accuracy", *, ax: Axes | None = None) -> Axes:
    """One metric from `exprkit.tl.compare_classifiers`: each method's repeats and their mean, against guessing.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(300, (40, 40), effect=0.4)
        table = ek.tl.compare_classifiers(adata, "group", ["linear", "sam_c45"], repeats=3)
        ek.pl.classifier_comparison(table, "balanced_accuracy")
    """
    if not isinstance(table, pd.DataFrame) or not {"method", "repeat"} <= set(table.columns) or table.empty:
        raise InputError("Expected the table that exprkit.tl.compare_classifiers returns.")
    check_choice("metric", metric, [name for name in table.columns if f"{name}_sd" in table.columns])
    methods = table.groupby("method", sort=False, observed=True)[metric]
    ax = axes(ax, (6.5, 1.4 + 0.38 * methods.ngroups))
    for row, (_, values) in enumerate(methods):
        ax.plot([values.min(), values.max()], [row, row], color=colour(0), linewidth=1)
        (repeats,) = ax.plot(values, [row] * len(values), "|", color=colour(0), markersize=8)
        (mean,) = ax.plot(values.mean(), row, "o", color=colour(0))
    legend = {"mean": mean, "repeats": repeats}
    guessing = {
        "accuracy": table.attrs.get("majority_share"),
        "balanced_accuracy": 1 / len(table.attrs["classes"]) if "classes" in table.attrs else None,
        "information_score": 0.0,
    }.get(metric)
    if guessing is not None:
        legend["guessing"] = ax.axvline(guessing, color=MUTED, linestyle="--")
    ax.legend(legend.values(), legend, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    ax.set_yticks(range(methods.ngroups), [plain(name) for name, _ in methods])
    ax.set(xlabel=f"Cross-validated {metric.replace('_', ' ')}", ylim=(methods.ngroups - 0.5, -0.5))
    ax.set_xlim(right=1.02)
    return finished(ax)
