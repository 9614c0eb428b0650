"""How imputers did."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from exprkit.errors import InputError, check_choice, quote_some
from exprkit.pl._style import axes, finished, plain
from exprkit.pl.shown.colours import PALETTE, colour
from exprkit.study.view import GeneAxis, expression_view

_SCORES = {
    "nrmse": "RMSE / SD of the hidden values",
    "nrmse_range": "RMSE / range of the fills",
    "f_score": "Agreement of gene clusters (F)",
}
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def imputation_error(
    table: pd.DataFrame,
    *,
    against: Literal["rate", "k"] = "rate",
    score: Literal["nrmse", "nrmse_range", "f_score"] = "nrmse",
    ax: Axes | None = None,
) -> Axes:
    """A score from `exprkit.tl.compare_imputers` against the rate or k: a line per method, with 95% intervals.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(300)
        table = ek.tl.compare_imputers(adata, ["gene_mean", "knn", "svd"], rates=[0.05, 0.1, 0.2], repeats=3)
        ek.pl.imputation_error(table)
    """
    check_choice("against", against, ("rate", "k"))
    check_choice("score", score, _SCORES)
    if not isinstance(table, pd.DataFrame) or f"{score}_low" not in table:
        raise InputError("Expected the table that exprkit.tl.compare_imputers returns.")
    other = "k" if against == "rate" else "rate"
    ax = axes(ax, (7.0, 4.2))
    for i, ((method, fixed), rows) in enumerate(table.groupby(["method", other], dropna=False, sort=False)):
        varies = table.loc[table["method"] == method, other].nunique() > 1
        label = method + (f", k = {fixed}" if other == "k" else f", {fixed:.0%} hidden") * varies
        style: dict[str, Any] = {"color": colour(i), "linestyle": "-" if i < len(PALETTE) else "--", "label": label}
        if rows[against].isna().all():
            ax.axhline(rows[score].mean(), color=colour(i), linestyle=":", label=label)
            continue
        means = rows.groupby(against)[[score, f"{score}_high"]].mean()
        margin = (means[f"{score}_high"] - means[score]).fillna(0)
        ax.errorbar(means.index.to_numpy(float), means[score], margin, marker="o", markersize=4, capsize=3, **style)
    ax.set(xlabel="Values hidden" if against == "rate" else "Neighbours (k)", ylabel=_SCORES[score])
    ax.set_xticks(table[against].dropna().unique().astype(float))
    if against == "rate":
        ax.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.3g}%")
    ax.legend(**_BESIDE)
    return finished(ax)


def mice_traces(
    adata: AnnData,
    variables: Sequence[str] | None = None,
    *,
    statistic: Literal["mean", "variance"] = "mean",
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean or variance of mice's fills by iteration: a line per chain, a colour per variable.

    Chains of one colour should intermingle, without a trend. The variables are samples (genes after
    ``rows="samples"``); by default the four with most gaps.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.simulate(200, (4, 4), missing=0.1)
        ek.pp.impute(adata, "mice", m=3)
        ek.pl.mice_traces(adata)
    """
    view = expression_view(adata, layer, gene_axis)
    check_choice("statistic", statistic, ("mean", "variance"))
    if view.imputation is None or "chain_mean" not in view.imputation["info"]:
        raise InputError("There are no mice chains here. Run exprkit.pp.impute(adata, method='mice') first.")
    chains = view.imputation["info"][f"chain_{statistic}"]
    by_sample = view.imputation["params"]["options"]["rows"] == "genes"
    names = (view.samples if by_sample else view.genes).index
    if len(chains) != len(names):
        raise InputError("The AnnData was subset after imputation, so the chains no longer match its names.")
    gaps = np.isnan(view.measured_values()).sum(axis=0 if by_sample else 1)
    chosen = _positions(names, variables, gaps)
    ax = axes(ax, (7.0, 4.2))
    iterations = np.arange(1, chains.shape[1] + 1)
    lines = [ax.plot(iterations, chains[v], color=colour(i), linewidth=1)[0] for i, v in enumerate(chosen)]
    ax.set(xlabel="Iteration", ylabel=f"{statistic.capitalize()} of the fills")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(lines, map(plain, names[chosen]), **_BESIDE)
    return finished(ax)


def time_course(
    adata: AnnData,
    time: str,
    genes: Sequence[str] | None = None,
    *,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    ax: Axes | None = None,
) -> Axes:
    """Genes over the times in a sample column, with filled points hollow and a line through each time's mean.

    By default it shows the four genes that vary most, among those with gaps in at most a quarter of the samples if
    there are any.

    Examples
    --------
    .. plot::

        import exprkit as ek

        adata = ek.datasets.yeast_alpha()
        ek.pp.filter_genes(adata, min_measured=10)
        ek.pp.impute(adata, "pknn", time="minutes")
        ek.pl.time_course(adata, "minutes")
    """
    view = expression_view(adata, layer, gene_axis)
    if not pd.api.types.is_numeric_dtype(view.column(time)):
        raise InputError(f"The sample column {time!r} must hold numbers to serve as time.")
    times = view.column(time).to_numpy(dtype=float, na_value=np.nan)
    values = view.values()
    gaps = np.isnan(view.measured_values())
    few_gaps = gaps.any(axis=1) & (gaps.mean(axis=1) <= 0.25)
    spread = pd.DataFrame(values).std(axis=1).fillna(0).to_numpy()
    chosen = _positions(view.genes.index, genes, spread * few_gaps if few_gaps.any() else spread)
    ax = axes(ax, (7.0, 4.2))
    handles = []
    for i, gene in enumerate(chosen):
        handles += ax.plot(pd.Series(values[gene]).groupby(times).mean(), color=colour(i), linewidth=1.2)
        faces = np.where(gaps[gene], "white", colour(i))
        ax.scatter(times, values[gene], s=np.where(gaps[gene], 50, 16), c=faces, edgecolors=colour(i), zorder=3)
    labels = [plain(name) for name in view.genes.index[chosen]]
    if view.mask is not None and gaps[chosen].any():
        handles.append(Line2D([], [], marker="o", linestyle="", color="black", markerfacecolor="white"))
        labels.append("filled value")
    ax.set(xlabel=plain(time), ylabel="Expression")
    ax.legend(handles, labels, **_BESIDE)
    return finished(ax)


def _positions(names: pd.Index, wanted: Sequence[str] | None, interest: np.ndarray) -> np.ndarray:
    """The positions of the wanted names, or of the four of most interest."""
    if wanted is None:
        return np.argsort(-interest, kind="stable")[:4]
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"These names are not in the data: {quote_some(unknown)}.")
    return names.get_indexer_for(wanted)
