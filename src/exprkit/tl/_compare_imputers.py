"""Comparing imputers on values that are hidden for the purpose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import stdtrit

from exprkit.core.arrays import Floats, check_count
from exprkit.core.impute.masking import genes_are_centred, hide
from exprkit.core.impute.scores import cluster_genes, clustering_f, fill_errors
from exprkit.core.parallel import task_map
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed, as_stream
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.estimators.imputers import DEFAULT_IMPUTER, imputer_class
from exprkit.study.imputer import imputer_for
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

if TYPE_CHECKING:
    from exprkit.estimators.imputers.base import BaseImputer

#: Hierarchical clustering is quadratic, so it takes at most this many of the complete genes.
_CLUSTERED_GENES = 1000


def compare_imputers(
    adata: AnnData,
    methods: Sequence[str] = (DEFAULT_IMPUTER, "knn", "gene_mean"),
    *,
    rates: Sequence[float] = (0.05, 0.1),
    k: int | Sequence[int] | None = None,
    repeats: int = 5,
    pattern: Literal["random", "observed", "intensity", "mixed"] = "random",
    n_genes: int | None = None,
    complete_only: bool = False,
    recentre: bool | None = None,
    time: str | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    n_clusters: int | None = 6,
    linkage: Literal["ward", "complete", "average", "single"] = "ward",
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Hide measured values, impute them with each method, and score the fills. The AnnData is not changed.

    Within a rate and a repeat, all methods meet the same hidden cells. Earlier fills count as gaps, never as truth.

    Parameters
    ----------
    adata
        The data.
    methods
        Names that `exprkit.pp.impute` takes.
    rates
        Shares of the measured values to hide.
    k
        Numbers of neighbours to try with the methods that have them; by default each method's own.
    repeats
        Maskings per rate.
    pattern
        Hide at ``"random"``, by copying the ``"observed"`` gaps of other genes, by low ``"intensity"``, or
        ``"mixed"``: half by intensity, half at random.
    n_genes
        Use this many genes, drawn afresh in each repeat; all by default.
    complete_only
        Use only genes without gaps.
    recentre
        Centre each gene again after hiding; by default if the genes are centred. Otherwise the other values of such a
        gene give a hidden one away, through their sum, as they would not for a real gap.
    time
        The sample column of times, for the methods that need one.
    options
        Further options by method, such as ``{"mice": {"m": 1}}``.
    n_clusters, linkage
        The hierarchical clustering behind ``f_score``. ``n_clusters=None`` leaves it out.
    layer, gene_axis, rng, n_jobs
        As in `exprkit.pp.impute`.

    Returns
    -------
    One row per ``method``, ``k``, ``rate`` and ``repeat``, with:

    ``rmse``, ``bias``
        The root mean square and the mean of fill minus truth.
    ``nrmse``, ``nrmse_range``
        The RMSE over the SD of the hidden values, and over the range of the fills.
    ``f_score``
        The agreement of gene clusters before hiding and after filling, on up to 1,000 complete genes.
    ``seconds``
        The time of that imputation. Runs share the cores, and a method's first may include compiling.
    ``nrmse_low``, ``nrmse_high``, and likewise for ``nrmse_range`` and ``f_score``
        The 95% t interval of the mean over the repeats.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> table = ek.tl.compare_imputers(adata, ["gene_mean", "knn"], rates=[0.05], repeats=2)
    >>> table.groupby("method", observed=True)["rmse"].mean().round(2).to_dict()
    {'gene_mean': 0.71, 'knn': 0.63}
    """
    view = expression_view(adata, layer, gene_axis)
    check_choice("linkage", linkage, ("ward", "complete", "average", "single"))
    x = view.measured_values()
    x = x[~np.isnan(x).any(axis=1)] if complete_only else x[~np.isnan(x).all(axis=1)]
    if not len(x):
        raise InputError(f"No gene is {'complete' if complete_only else 'measured'}, so there is nothing to hide.")
    seed = as_integer_seed(rng)
    recentre = genes_are_centred(x) if recentre is None else recentre
    # Centred genes have left the bounds of their scale.
    scale = "linear" if recentre and not view.scale.is_log else view.scale.name
    methods = [methods] if isinstance(methods, str) else methods
    entrants = _entrants(view, methods, k, time, options or {}, scale, seed, n_jobs)
    size = len(x) if n_genes is None else min(len(x), check_count("n_genes", n_genes))
    clusters = None if n_clusters is None else check_count("n_clusters", n_clusters, 2)
    seeds = as_stream(seed).seeds(check_count("repeats", repeats))
    runs = list(product(entrants, np.atleast_1d(rates).tolist(), range(len(seeds))))
    if not runs:
        raise InputError("Give at least one method and one rate.")

    trial = _Trial(x, list(view.samples.index), size, pattern, recentre, clusters, linkage)
    work = [(imputer, rate, seeds[repeat]) for (_, imputer), rate, repeat in runs]
    scores = task_map(trial, work, n_jobs, label="Comparing imputers")
    table = pd.DataFrame(
        {"method": method, "k": getattr(imputer, "k", None), "rate": rate, "repeat": repeat + 1, **score}
        for ((method, imputer), rate, repeat), score in zip(runs, scores, strict=True)
    ).astype({"k": "Int64"})
    for score in ("nrmse", "nrmse_range", "f_score"):
        cells = table.groupby(["method", "k", "rate"], dropna=False)[score]
        margin = stdtrit(len(seeds) - 1, 0.975) * cells.transform("sem")
        table[f"{score}_low"] = cells.transform("mean") - margin
        table[f"{score}_high"] = cells.transform("mean") + margin
    table.attrs = {"pattern": pattern, "n_genes": size, "recentre": recentre, "rng": seed}
    return table


def _entrants(
    view: ExpressionView,
    methods: Sequence[str],
    k: int | Sequence[int] | None,
    time: str | None,
    options: Mapping[str, Mapping[str, Any]],
    scale: str,
    seed: int,
    n_jobs: int | None,
) -> list[tuple[str, "BaseImputer"]]:
    """An imputer for each method, and for each k that applies to it."""
    if unused := [method for method in options if method not in methods]:
        raise InputError(f"options names {quote_some(unused)}, which methods does not.")
    entrants = []
    for method in dict.fromkeys(methods):
        taken = imputer_class(method)().get_params()
        # Hiding values can take a sample past the share of gaps at which imputers normally stop.
        common = {"colmax": 1.0} | ({"time": time} if time is not None and "time" in taken else {})
        for neighbours in [{"k": n} for n in np.atleast_1d(k).tolist()] if k is not None and "k" in taken else [{}]:
            chosen = common | dict(options.get(method, {})) | neighbours
            imputer = imputer_for(view, method, chosen, random_state=seed, n_jobs=n_jobs, scale=scale)
            entrants.append((method, imputer))
    return entrants


@dataclass(frozen=True)
class _Trial:
    """Hide, impute and score once."""

    x: Floats
    samples: list[str]
    n_genes: int
    pattern: str
    recentre: bool
    n_clusters: int | None
    linkage: str

    def __call__(self, run: tuple["BaseImputer", float, int]) -> dict[str, float]:
        """Hide values, fill them by one imputer, and score the fills."""
        imputer, rate, seed = run
        generator = np.random.default_rng(seed)
        truth = self.x[np.sort(generator.permutation(len(self.x))[: self.n_genes])]
        hidden = hide(truth, rate, self.pattern, generator)
        masked = np.where(hidden, np.nan, truth)
        shift = np.nanmean(masked, axis=1, keepdims=True) if self.recentre else 0.0
        masked -= shift
        start = perf_counter()
        result = imputer.impute(masked, samples=self.samples)
        seconds = perf_counter() - start
        filled = result.complete(masked) + shift

        f_score = np.nan
        complete = generator.permutation(np.flatnonzero(~np.isnan(truth).any(axis=1)))[:_CLUSTERED_GENES]
        if self.n_clusters is not None and len(complete) > self.n_clusters:
            found, reference = (cluster_genes(x[complete], self.n_clusters, self.linkage) for x in (filled, truth))
            f_score = clustering_f(found, reference)
        return {**fill_errors(filled[hidden], truth[hidden]), "f_score": f_score, "seconds": seconds}
