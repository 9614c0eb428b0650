"""How well held-out or new samples were classified."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from exprkit.errors import InputError
from exprkit.pl._style import axes, finished, legend_beside
from exprkit.pl.shown.colours import DOWN, MUTED, UP, colour


def _record(adata: AnnData, key: str) -> Mapping[str, Any]:
    if key not in getattr(adata, "uns", {}):
        raise InputError(f"There is no result {key!r} in this AnnData. Run the function of that name first.")
    return adata.uns[key]


def _scores(adata: AnnData, key: str | None) -> tuple[Mapping[str, Any], list[str]]:
    record = _record(adata, key or ("predict" if "predict" in getattr(adata, "uns", {}) else "classify"))
    scores = record.get("cv", record.get("scores", {}))
    if "roc" not in scores:
        raise InputError(
            "This result was not scored: it needs cross-validation, or for new samples their true classes."
        )
    return scores, list(record["classes"])


def _square(ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float]) -> Axes:
    """Shares against shares, with the diagonal."""
    ax = axes(ax, size)
    ax.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=1)
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def roc(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve of the held-out predictions; with more than two classes, that of each against the rest.

    ``key`` names the result: by default that of `exprkit.predict` if it is there, and else ``"classify"``.
    ``"select_genes"`` and ``"multistep_tree"`` have one too.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(300, (40, 40), effect=0.4)
        ek.tl.classify(adata, "group")
        ek.pl.roc(adata)
    """
    scores, classes = _scores(adata, key)
    ax = _square(ax, "False positive rate (1 - specificity)", "True positive rate (sensitivity)", (7.0, 4.4))
    curves = {}
    for name, curve in scores["roc"].groupby("class", sort=False, observed=True):
        code = classes.index(name)
        (line,) = ax.plot(curve["fpr"], curve["tpr"], color=colour(code))
        curves[f"{name} (area {scores['class_auc'][code]:.2f})"] = line
    legend_beside(ax, list(curves.values()), curves)
    return finished(ax)


def calibration(adata: AnnData, *, key: str | None = None, ax: Axes | None = None) -> Axes:
    """How often predictions of a given probability were right, with 95% intervals. ``key`` is as for `roc`.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(300, (40, 40), effect=0.4)
        ek.tl.classify(adata, "group")
        ek.pl.calibration(adata)
    """
    bins = _scores(adata, key)[0]["calibration"]
    ax = _square(ax, "Probability given to the predicted class", "Predictions that were right", (4.8, 4.4))
    ax.vlines(bins["confidence"], bins["low"], bins["high"], color=DOWN, linewidth=1)
    ax.plot(bins["confidence"], bins["accuracy"], "o", color=DOWN)
    return finished(ax)


def signature_curve(adata: AnnData, *, key: str = "select_genes", ax: Axes | None = None) -> Axes:
    """The held-out balanced accuracy of signatures of each size, with its 95% interval.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(300, (40, 40), effect=0.7)
        ek.tl.select_genes(adata, "group", method="forward")
        ek.pl.signature_curve(adata)
    """
    record = _record(adata, key)
    if "curve" not in record:
        raise InputError(
            "This selection was made without folds, so no size of signature was tried on held-out samples."
        )
    curve, ax = record["curve"], axes(ax)
    ax.fill_between(curve["n_genes"], curve["low"], curve["high"], color=DOWN, alpha=0.15, linewidth=0)
    ax.plot(curve["n_genes"], curve["balanced_accuracy"], "o-", color=DOWN)
    ax.axhline(1 / len(record["classes"]), color=MUTED, linestyle="--", label="guessing")
    ax.axvline(len(record["genes"]), color=UP, linewidth=1, label="this signature")
    ax.set(xscale="log", ylim=(0, 1.02), xlabel="Genes in the signature", ylabel="Balanced accuracy")
    ax.set_xticks(curve["n_genes"], curve["n_genes"])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower right")
    return finished(ax)
