"""Labelling all samples from a few known ones."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from exprkit import estimators
from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.propagation.review import FLAG_BELOW
from exprkit.core.selection.choice import spread
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.estimators.options import configure
from exprkit.study.design import sample_roles
from exprkit.study.record import check_key, store
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

METHODS = {
    "gauss_seidel": "GaussSeidelLabelPropagation",
    "zhu": "ZhuLabelPropagation",
    "s2n_knn": "SignalToNoiseKNN",
    "lle_knn": "LLEKNN",
    "ncut": "NormalizedCut",
}
_STORED_SWEEPS = (1, 2, 5, 10, 20, 50, 100, 200)


def propagate_labels(
    adata: AnnData,
    known: str,
    *,
    method: str = "gauss_seidel",
    use_rep: str | None = None,
    neighbors_key: str | None = None,
    check_labels: bool = True,
    n_suggestions: int = 5,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
    n_jobs: int | None = None,
    **options: Any,
) -> None:
    """Label every sample from a few known ones, flag doubtful known labels, and suggest what to label next.

    Nothing in it is random. Pools and blanks take no part, and get no label.

    Parameters
    ----------
    adata
        The data, without gaps; raw or logged.
    known
        The sample column with the known labels, of two or more classes. A missing or blank value means unlabelled.
    method
        ``"gauss_seidel"``, or a rival: ``"zhu"``, ``"s2n_knn"``, ``"lle_knn"`` or ``"ncut"``.
    use_rep
        Compare samples by Euclidean distance in this ``obsm`` entry, such as ``"X_pca"``.
    neighbors_key
        Use a stored graph: ``"neighbors"`` for that of ``scanpy.pp.neighbors``, or the name of an ``obsp`` entry.
    check_labels
        Judge each known label by the others (``"gauss_seidel"`` only).
    n_suggestions
        How many samples to suggest (``"gauss_seidel"`` only).
    layer
        The layer to use, instead of ``X``.
    key_added
        Replaces "propagated" in the names below, and names the entry in ``uns``.
    gene_axis
        ``"obs"`` for genes x samples. By default ``var``, unless the ``obs`` index is named "gene".
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    **options
        Options of the method's estimator, such as ``n_neighbors``, ``n_sweeps`` and ``drop_flagged``.

    Returns
    -------
    Nothing. It stores:

    ``obs["propagated"]``
        The labels. Known ones are kept; a sample that no known one reaches has none.
    ``obs["propagated_confidence"]``
        The lead of that class over the next, from 0 to 1. It ranks samples, but is not a probability.
    ``obs["propagated_support"]``, ``obs["propagated_flagged"]``
        From -1 to 1, how far the other known labels bear out this one (NaN if they cannot judge it), and whether
        that is below -0.2.
    ``obs["propagated_suggestion"]``
        1 for the sample to label next, then 2, ...; NaN for the rest.
    ``obsm["propagated_scores"]``
        Samples x classes: shares that add up to 1, or zeros.
    ``obsp["propagated_graph"]``
        The edge weights, if the method has a graph.
    ``uns["propagate_labels"]``
        ``params``; ``classes``, in the order of the scores; ``columns``, ``scores`` and ``graph``, the names above;
        the sample names ``flagged`` and ``suggested``; ``n_known`` and ``n_unreached``. Up to 2,000 samples also
        ``history``, the raw scores (sweeps x samples x classes) after the ``sweeps`` listed.

    References
    ----------
    The method is that of Wang, Ge, Wang and Tang; see :doc:`/methods/label-propagation`.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.golub()
    >>> adata.obs["known"] = adata.obs["group"].iloc[::6]
    >>> ek.tl.propagate_labels(adata, "known")
    >>> int(adata.obs["known"].count()), int(adata.obs["propagated"].count())
    (7, 38)
    """
    view = expression_view(adata, layer, gene_axis)
    key = "propagated" if key_added is None else check_key(key_added)
    check_choice("method", method, METHODS)
    members = np.flatnonzero(sample_roles(view) == "study")
    groups = view.groups(known)[members].remove_unused_categories()
    if len(groups.categories) < 2:
        found = quote_some(groups.categories) or "none"
        raise InputError(f"Labelling needs known samples of at least two classes in {known!r}; it has {found}.")
    if "-1" in groups.categories and len(groups.categories) > 2 and not groups.isna().any():
        raise InputError(f"If -1 in {known!r} means unlabelled, set those values to NaN. If it is a class, rename it.")
    if key == known:
        raise InputError(f"The result would overwrite the known labels in {known!r}. Give another key_added.")
    if sum(source is not None for source in (layer, use_rep, neighbors_key)) > 1:
        raise InputError("Give only one of layer, use_rep and neighbors_key.")
    model = getattr(estimators, METHODS[method])()
    if neighbors_key is not None:
        _check_graph_options(model, method, options)
        X = _stored_graph(view, neighbors_key)[:, members]
        preset = {"graph": "precomputed"}
    elif use_rep is not None:
        X, preset = _representation(view, use_rep), {"space": "euclidean"}
    else:
        X, preset = _expression(view), {}
    configure(model, method, options, n_jobs=n_jobs, **preset).fit(X[members], groups.codes)

    names = np.array(view.samples.index, dtype=str)
    among_all = partial(_among_all, members=members, count=names.size)
    shares = among_all(model.label_distributions_, blank=0)
    labels = pd.Categorical.from_codes(among_all(model.transduction_, blank=-1), groups.categories)
    columns: dict[str, Any] = {"confidence": among_all(model.confidence_, blank=np.nan)}
    results: dict[str, Any] = {"n_known": (groups.codes >= 0).sum(), "n_unreached": labels[members].isna().sum()}
    if method == "gauss_seidel":
        suggested = members[model.suggest(check_count("n_suggestions", n_suggestions, minimum=0))]
        columns["suggestion"] = spread(np.arange(1.0, suggested.size + 1), suggested, names.size)
        results["suggested"] = names[suggested]
        if check_labels:
            columns["support"] = among_all(model.label_support(), blank=np.nan)
            columns["flagged"] = columns["support"] < FLAG_BELOW
            results["flagged"] = names[columns["flagged"]]
    if n_kept := len(getattr(model, "history_", ())):
        results["sweeps"] = np.unique(np.minimum(_STORED_SWEEPS, n_kept))
        results["history"] = among_all(model.history_[results["sweeps"] - 1].swapaxes(0, 1), blank=0).swapaxes(0, 1)
    if (graph := getattr(model, "graph_", None)) is not None:
        edges = sparse.coo_matrix(graph)
        graph = sparse.csr_matrix((edges.data, (members[edges.row], members[edges.col])), (names.size,) * 2)

    params = {"known": known, "method": method, "use_rep": use_rep, "neighbors_key": neighbors_key, "layer": layer}
    store(
        view,
        key_added or "propagate_labels",
        params | {"check_labels": check_labels, "n_suggestions": n_suggestions, "options": options},
        samples={key: labels} | {f"{key}_{name}": column for name, column in columns.items()},
        sample_arrays={f"{key}_scores": shares},
        sample_pairs={} if graph is None else {f"{key}_graph": graph},
        classes=list(groups.categories),
        columns={"label": key} | {name: f"{key}_{name}" for name in columns},
        scores=f"{key}_scores",
        graph=None if graph is None else f"{key}_graph",
        **results,
    )


def _among_all(values: Any, members: Ints, count: int, blank: Any) -> Any:
    """A row for each sample, from one for each of the members."""
    rows = np.full((count, *np.shape(values)[1:]), blank, dtype=np.asarray(values).dtype)
    rows[members] = values
    return rows


def _expression(view: ExpressionView) -> Floats:
    view.check_loadable("Labelling samples")
    values, unmeasured = view.complete_rows("Labelling samples")[:], view.never_measured()
    return (values[~unmeasured] if unmeasured.any() else values).T


def _representation(view: ExpressionView, name: str) -> Floats:
    if name not in view.sample_arrays:
        raise InputError(f"There is no representation {name!r}. There are: {quote_some(view.sample_arrays) or 'none'}.")
    stored = view.sample_arrays[name]
    points = np.asarray(stored.toarray() if sparse.issparse(stored) else stored, dtype=np.float64)
    if not np.isfinite(points).all():
        raise InputError(f"The representation {name!r} has missing or infinite values.")
    return points.reshape(len(points), -1)


def _stored_graph(view: ExpressionView, key: str) -> Any:
    entry = view.adata.uns.get(key)
    name = entry.get("connectivities_key", "connectivities") if isinstance(entry, dict) else key
    if name not in view.sample_pairs:
        raise InputError(
            f"There is no graph {key!r}. Run scanpy.pp.neighbors first, or name one of the stored graphs: "
            f"{quote_some(view.sample_pairs) or 'none'}."
        )
    return view.sample_pairs[name]


def _check_graph_options(model: Any, method: str, options: dict[str, Any]) -> None:
    if "graph" not in model.get_params():
        raise InputError(f"Method {method!r} uses no graph, so it cannot take neighbors_key.")
    if idle := sorted(options.keys() & {"graph", "n_neighbors", "bandwidth", "space", "min_spread"}):
        raise InputError(f"{quote_some(idle)} would shape a new graph, but neighbors_key names a finished one.")
