"""From the metagenes of a tree back to genes, and on to gene sets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.attributes import label_text
from exprkit.core.arrays import check_count
from exprkit.core.multistep.metagenes import cluster_name
from exprkit.errors import InputError, quote_some
from exprkit.estimators.model_file import load_model, model_in
from exprkit.estimators.tree_view import TreeView
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.tl._gene_sets import GeneSets, members, names_as_read, no_match, read_sets

_TRACE_COLUMNS = ["metagene", "cluster", "gene", "loading", "rank"]
_ENRICHMENT_COLUMNS = ["metagene", "gene_set", "overlap", "n_genes", "set_size", "fold", "pval", "qvalue", "genes"]


def trace_metagenes(
    adata: AnnData, metagenes: str | Sequence[str] | None = None, *, top: int | None = None, key: str = "multistep_tree"
) -> pd.DataFrame:
    """The genes behind the metagenes of `exprkit.tl.multistep_tree`.

    Parameters
    ----------
    adata
        The data, with the tree.
    metagenes
        Names such as ``"A-1"``, or ``"all"``. By default those that the tree tests.
    top
        Keep only this many genes of each metagene: those with the largest absolute loadings.
    key
        The ``key_added`` of the tree.

    Returns
    -------
    One row per ``metagene`` and ``gene``, with the ``cluster``, the ``loading`` and its ``rank`` by absolute size. A
    gene with a positive loading raises the metagene.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
    >>> ek.tl.multistep_tree(adata, "group", n_folds=0)
    >>> ek.tl.trace_metagenes(adata).columns.tolist()
    ['metagene', 'cluster', 'gene', 'loading', 'rank']
    """
    model = TreeView.of(model_in(adata, key))
    names, fitted = model.feature_names, model.metagenes
    assert fitted is not None
    if metagenes is None:
        chosen = [names[feature] for feature in model.tree.used_features]
    elif isinstance(metagenes, str):
        chosen = names if metagenes == "all" else [metagenes]
    else:
        chosen = list(dict.fromkeys(metagenes))
    if unknown := [name for name in chosen if name not in names]:
        raise InputError(
            f"There is no metagene {quote_some(unknown)}. The tree has: {quote_some(names, 20) or 'none'}."
        )
    most = None if top is None else check_count("top", top)

    rows = []
    for name in chosen:
        cluster = fitted.metagene_clusters[names.index(name)]
        loadings = fitted.loadings[:, names.index(name)]
        genes = np.flatnonzero(fitted.clusters == cluster)
        genes = genes[np.argsort(-np.abs(loadings[genes]), kind="stable")][:most]
        ranked = enumerate(zip(model.gene_names[genes], loadings[genes], strict=True), 1)
        rows += [(name, cluster_name(cluster), gene, loading, rank) for rank, (gene, loading) in ranked]
    return pd.DataFrame(rows, columns=_TRACE_COLUMNS)


def enrich_metagenes(
    adata: AnnData,
    gene_sets: GeneSets,
    metagenes: str | Sequence[str] | None = None,
    *,
    top: int | None = None,
    gene_symbols: str | None = None,
    key: str = "multistep_tree",
    gene_axis: GeneAxis = None,
) -> pd.DataFrame:
    """Test each gene set for over-representation among the genes of each metagene.

    The test is hypergeometric. Its background is the measured genes that are in at least one set. Features that share
    an identifier count once, and one named ``A///B`` counts once too, as a member of any set with A or B.

    Parameters
    ----------
    adata
        The data, with the tree and all the genes that it was fitted to.
    gene_sets
        A GMT file, or the genes of each set by its name.
    metagenes, top, key
        As in `exprkit.tl.trace_metagenes`. Without ``top``, the metagenes of one cluster have the same genes.
    gene_symbols
        The column of the gene table that holds the kind of identifier used in the sets; by default the gene names.
    gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    One row per ``metagene`` and ``gene_set``, by rising ``pval`` within each metagene, with:

    ``overlap``, ``n_genes``, ``set_size``
        The background genes in both, in the metagene, and in the set.
    ``fold``
        The overlap over the one expected by chance.
    ``qvalue``
        The p-value adjusted by Benjamini and Hochberg's method, over the sets of that metagene.
    ``genes``
        The overlap, from the largest absolute loading down, joined by commas.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(400, (15, 15, 15), changed=0.15)
    >>> ek.tl.multistep_tree(adata, "group", n_folds=0)
    >>> sets = {"changed": adata.var_names[adata.var["changed"]], "first": adata.var_names[:50]}
    >>> table = ek.tl.enrich_metagenes(adata, sets)
    """
    from scipy.stats import false_discovery_control, hypergeom

    traced = trace_metagenes(adata, metagenes, top=top, key=key)
    view = expression_view(adata, adata.uns[key]["params"].get("layer"), gene_axis)
    if len(view.genes) != (fitted_to := load_model(adata, key=key).n_genes):
        raise InputError(
            f"The tree was fitted to {fitted_to:,} genes, which are the background of the test, but the AnnData has "
            f"{len(view.genes):,} now. Use it with all its genes."
        )
    ids = _identifiers(view, gene_symbols)
    sets = _measured_sets(gene_sets, ids.unique())
    background = set().union(*sets.values())
    set_sizes = np.array([len(own) for own in sets.values()])

    tables = []
    for name, genes in traced.groupby("metagene", sort=False)["gene"]:
        own = [gene for gene in ids.loc[genes[genes.isin(ids.index)]].unique() if gene in background]
        rank = {gene: position for position, gene in enumerate(own)}
        shared = [sorted(held & rank.keys(), key=rank.__getitem__) for held in sets.values()]
        overlap = np.array([len(genes) for genes in shared])
        pval = np.minimum(hypergeom.sf(overlap - 1, len(background), set_sizes, len(own)), 1)
        fold = overlap * len(background) / (set_sizes * max(len(own), 1))
        listed = [", ".join(genes) for genes in shared]
        columns = (name, list(sets), overlap, len(own), set_sizes, fold, pval, false_discovery_control(pval), listed)
        table = pd.DataFrame(dict(zip(_ENRICHMENT_COLUMNS, columns, strict=True)))
        tables.append(table.sort_values("pval", kind="stable"))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_ENRICHMENT_COLUMNS)


def _identifiers(view: ExpressionView, gene_symbols: str | None) -> pd.Series:
    """The identifier of each measured gene that has one, as text, by the gene's name."""
    if gene_symbols is not None and gene_symbols not in view.genes.columns:
        known = quote_some(view.genes.columns, 20) or "none"
        raise InputError(f"The gene table has no column {gene_symbols!r}. Its columns are: {known}.")
    ids = names_as_read(view.genes) if gene_symbols is None else view.genes[gene_symbols]
    ids = ids[~np.isnan(view.measured_values()).all(axis=1)].dropna().astype(object)
    return ids.map(label_text)


def _measured_sets(gene_sets: GeneSets, identifiers: Sequence[str]) -> dict[str, set[str]]:
    """The sets that hold measured genes, in terms of the data's identifiers."""
    given = read_sets(gene_sets)
    if not (found := members(given, identifiers)):
        raise no_match(given, identifiers, "gene_symbols")
    return {name: {identifiers[place] for place in places} for name, places in found.items()}
