"""Competitive tests of gene sets: ``camera``, ``cameraPR`` and ``ids2indices``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.linear import camera as core
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.design import independent_columns
from exprkit.core.linear.fit import fit_linear
from exprkit.core.linear.moderate import Moderated
from exprkit.errors import InputError, quote_some
from exprkit.r._limma import noted_prior
from exprkit.r._limma_arguments import number, positions
from exprkit.r._limma_contrasts import matched_contrasts
from exprkit.r._limma_data import ModelData
from exprkit.r._matrix import numeric_matrix
from exprkit.r._notices import with_notices

_LEAST_GENES = 3


def named_sets(sets: Any) -> dict[Any, Any]:
    """Sets by name, from a dict, a list of sets, or one set."""
    if isinstance(sets, Mapping):
        return dict(sets)
    several = isinstance(sets, list | tuple) and len(sets) > 0 and all(map(pd.api.types.is_list_like, sets))
    return dict(enumerate(sets, 1)) if several else {"set1": sets}


def _members(genes: Any, names: pd.Index) -> Ints:
    """The places of all rows that have one of these names."""
    found = names.get_indexer_for([genes] if isinstance(genes, str) else list(genes))
    return np.unique(found[found >= 0])


def ids2indices(gene_sets: Any, identifiers: Any, remove_empty: bool = True) -> dict[Any, Ints]:
    """For each set of gene names, the numbers from 1 of the identifiers that are in it."""
    names = pd.Index(identifiers)
    found = {title: _members(genes, names) + 1 for title, genes in named_sets(gene_sets).items()}
    return {title: rows for title, rows in found.items() if len(rows) or not remove_empty}


def read_sets(index: Any, genes: pd.Index) -> dict[Any, Ints]:
    """The places of each set's genes. Names that the data lack are skipped."""
    if not (sets := named_sets(index)):
        raise InputError("index holds no gene set. Check that the sets and the data name their genes alike.")
    if len(genes) < _LEAST_GENES:
        raise InputError(f"A set is compared with the other genes, so at least {_LEAST_GENES} genes are needed.")

    def places(title: Any, members: Any) -> Ints:
        by_name = all(isinstance(member, str) for member in members)
        return _members(members, genes) if by_name else positions(members, genes, f"the set {title!r}")

    return {title: places(title, [members] if np.isscalar(members) else members) for title, members in sets.items()}


def contrast_vector(contrast: Any, columns: pd.Index) -> Floats:
    """The weights of a contrast that is given as a column of the design, by default the last, or as weights."""
    if contrast is None or np.size(contrast) == 1:
        return np.eye(len(columns))[-1 if contrast is None else positions(contrast, columns, "contrast")[0]]
    table = matched_contrasts(contrast, columns)
    if table.shape[1] > 1 or not table.to_numpy().any():
        raise InputError("camera tests one contrast at a time, and it cannot be all zeros.")
    return table.to_numpy()[:, 0]


def _table(titles: list[Any], tests: core.SetTests, correlations: Floats | None, sort: bool) -> pd.DataFrame:
    table = pd.DataFrame({"NGenes": tests.size}, titles)
    if correlations is not None:
        table["Correlation"] = correlations
    table["Direction"] = np.where(tests.up | np.isnan(tests.p_value), "Up", "Down")
    table["PValue"] = tests.p_value
    if len(table) > 1:
        table["FDR"] = adjust_p(tests.p_value)
    return table.sort_values("PValue", kind="stable") if sort else table


def _contrast_last(design: Floats, contrast: Floats) -> Floats:
    """The same model with the contrast as its last coefficient. With weights, this sets the residuals' axes."""
    if np.count_nonzero(contrast) == 1:
        return design[:, np.argsort(contrast != 0, kind="stable")]
    return np.roll(design @ np.linalg.qr(contrast[:, None], mode="complete")[0], -1, axis=1)


@with_notices
def camera(
    y: Any,
    index: Any,
    design: Any = None,
    contrast: Any = None,
    weights: Any = None,
    use_ranks: bool = False,
    allow_neg_cor: bool = False,
    inter_gene_cor: float | None = 0.01,
    trend_var: bool = False,
    sort: bool = True,
    *,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test whether the genes of each set change more than the others, allowing for their correlation.

    Parameters
    ----------
    y
        Genes x samples without gaps, or an `EList`.
    index
        A dict or list of sets, or one set. A set is gene names, a mask, or row numbers from 1.
    contrast
        A column of the design, by name or number from 1, or a weight for each column. By default the last column.
    inter_gene_cor
        The correlation within every set. None or NaN estimates each set's own.
    """
    data = ModelData.of(y, "y", design, weights)
    model, sets = data.design.to_numpy(), read_sets(index, data.genes)
    if design is None and getattr(y, "design", None) is None:
        raise InputError("camera needs a design.")
    if not np.isfinite(data.values).all() or (data.weights is not None and not data.weights.all()):
        raise InputError("camera needs finite values and positive weights. Impute, or give the fit's t to cameraPR.")
    if not (kept := independent_columns(model)).all():
        raise InputError(f"These columns of the design repeat others: {quote_some(data.design.columns[~kept])}.")
    vector = contrast_vector(contrast, data.design.columns)
    fit = fit_linear(data.values, model, contrasts=vector[:, None], weights=data.weights, n_jobs=n_jobs)
    moderated = Moderated.of(fit, noted_prior(fit.sigma**2, fit.df_residual, fit.mean if trend_var else None))

    members, estimated = list(sets.values()), None
    if pd.isna(inter_gene_cor):
        residuals = core.residual_coordinates(data.values, _contrast_last(model, vector), data.weights)
        estimated = core.set_correlations(residuals, members)
    correlation = number("inter_gene_cor", inter_gene_cor, -1, 1) if estimated is None else estimated
    tests = core.camera(
        moderated.t[:, 0] if use_ranks else core.t_to_z(moderated.t[:, 0], moderated.df_total),
        members,
        correlation=correlation if allow_neg_cor else np.maximum(correlation, 0),
        df=None if estimated is None else fit.df_residual[0],
        use_ranks=use_ranks,
    )
    return _table(list(sets), tests, estimated, sort)


def ranked_genes(statistic: Any) -> tuple[Floats, pd.Index]:
    """A statistic for each gene, and the genes' names."""
    if np.ndim(statistic) != 1:
        raise InputError("statistic must have one value for each gene, such as a column of a fit's t.")
    values = numeric_matrix(pd.DataFrame(statistic), "statistic")[:, 0]
    if np.isnan(values).any():
        raise InputError("statistic has missing values. Leave those genes out.")
    return values, statistic.index if isinstance(statistic, pd.Series) else pd.RangeIndex(len(values))


def cameraPR(
    statistic: Any, index: Any, use_ranks: bool = False, inter_gene_cor: Any = 0.01, sort: bool = True
) -> pd.DataFrame:
    """`camera` on a statistic that each gene already has. ``inter_gene_cor`` is one number, or one for each set."""
    values, genes = ranked_genes(statistic)
    sets = read_sets(index, genes)
    given = np.array([number("inter_gene_cor", value, -1, 1) for value in np.ravel(inter_gene_cor)])
    if len(given) not in (1, len(sets)):
        raise InputError(f"inter_gene_cor must be one number, or one for each of the {len(sets)} sets.")
    tests = core.camera(values, list(sets.values()), correlation=given, use_ranks=use_ranks)
    return _table(list(sets), tests, given if len(given) > 1 else None, sort)
