"""Filling the gaps of an AnnData."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from scipy import sparse

from exprkit.access.record import check_key, own_data, record
from exprkit.access.view import ExpressionView, GeneAxis, expression_view, imputation_key
from exprkit.core.arrays import Bools, Floats
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import InputError
from exprkit.estimators.imputers import DEFAULT_IMPUTER, make_imputer


def impute(
    adata: AnnData,
    method: str = DEFAULT_IMPUTER,
    *,
    layer: str | None = None,
    key_added: str | None = None,
    store_draws: bool = False,
    rows: Literal["genes", "samples"] = "genes",
    gene_axis: GeneAxis = None,
    rng: Seed = DEFAULT_SEED,
    n_jobs: int | None = None,
    **options: Any,
) -> None:
    """Fill the missing values (NaN) in place. Observed values, shape and names never change.

    Parameters
    ----------
    adata
        The data, on a log scale if they are intensities. Zeros are values, in a sparse matrix too.
    method
        One of the names in :doc:`/imputers`.
    layer
        The layer to fill, instead of ``X``.
    key_added
        Put the filled matrix in a new layer of this name, and leave the input as it is.
    store_draws
        For a multiple imputation, also store each completed set as a layer.
    rows
        What borrows from its like: genes from genes, or samples from samples.
    gene_axis
        ``"obs"`` for genes x samples. By default ``var``, unless the ``obs`` index is named "gene".
    rng
        The seed, as in R's ``set.seed``.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    **options
        Options of the method's estimator, such as ``k``. ``time`` may name a sample column.

    Returns
    -------
    Nothing. It stores the filled matrix, and:

    ``layers["was_missing"]``
        The filled cells. Setting them to NaN restores the input.
    ``layers["was_fallback"]``
        The cells that took the method's fallback, if any did.
    ``layers["standard_error"]``
        The standard error of each filled cell (0 where observed), if the method gives one.
    ``layers["draw_1"]``, ``layers["draw_2"]``, ...
        The completed sets, with ``store_draws``.
    ``var["never_measured"]``
        Genes that had no value at all.
    ``uns["impute"]``
        Parameters, the names of these layers and what the method reports. For a layer L it is ``uns["impute_L"]``.

    If another matrix of the AnnData was imputed before, names that it still needs get this matrix's name in front.
    """
    view = expression_view(adata, layer, gene_axis)
    target = layer if key_added is None else check_key(key_added)
    seed = as_integer_seed(rng)
    imputer = make_imputer(method, options, rows=rows, random_state=seed, n_jobs=n_jobs)
    columns = {name: options[name] for name in imputer.per_sample_options if isinstance(options.get(name), str)}
    imputer.set_params(**{name: view.column(column).to_numpy() for name, column in columns.items()})

    values = view.source()
    result = imputer.impute(values, view.genes.index, view.samples.index)
    if not result.fills.size and view.imputation is not None and target == layer:
        return
    if store_draws and result.fills.size and result.draws is None:
        raise InputError(f"Method {method!r} made no draws to store. Use 'mice' or 'mcmc', or 'mixture' with m=5.")

    gaps = np.isnan(values[:])
    earlier = view.was_missing()
    mask = gaps if earlier is None else gaps | earlier
    layers = {"was_missing": _like_input(view, mask)}
    if result.fallback is not None and result.fallback.any():
        layers["was_fallback"] = _like_input(view, _spread(result.fallback, gaps))
    if result.standard_error is not None:
        layers["standard_error"] = _like_input(view, _spread(result.standard_error.astype(np.float32), gaps))
    if store_draws and result.draws is not None:
        layers |= {f"draw_{i}": _filled(view, gaps, draw) for i, draw in enumerate(result.draws, 1)}
    filled = _filled(view, gaps, result.fills)

    own_data(adata)
    prefix = _prefix(view, target)
    for name in adata.uns.get(imputation_key(target), {}).get("layers", ()):
        if name in adata.layers:
            del adata.layers[name]
    names = {name: prefix + name for name in layers}
    adata.layers.update({names[name]: matrix for name, matrix in layers.items()})
    if target is None:
        adata.X = filled
    else:
        adata.layers[target] = filled
    view.genes[prefix + "never_measured"] = mask.all(axis=1)
    adata.uns[imputation_key(target)] = record(
        {"method": method, "layer": layer, "key_added": key_added, "rng": seed, "options": {"rows": rows, **options}},
        mask=names["was_missing"],
        unmeasured=prefix + "never_measured",
        layers=list(names.values()),
        n_filled=result.fills.size,
        n_fallback=0 if result.fallback is None else result.fallback.sum(),
        info=result.info,
    )


def _prefix(view: ExpressionView, target: str | None) -> str:
    """Empty, unless the plain names describe another imputed matrix of this AnnData."""
    others = (ExpressionView(view.adata, name, view.genes_in_obs) for name in {None, *view.adata.layers} - {target})
    taken = any(other.imputation is not None and other.imputation["mask"] == "was_missing" for other in others)
    return f"{target or 'X'}_" if taken else ""


def _spread(per_gap: Any, gaps: Bools) -> Any:
    matrix = np.zeros(gaps.shape, dtype=per_gap.dtype)
    matrix[gaps] = per_gap
    return matrix


def _like_input(view: ExpressionView, matrix: Any) -> Any:
    """A genes x samples array in the input's orientation, and sparse if the input is."""
    turned = view.turn(matrix)
    if not sparse.issparse(view.stored):
        return turned
    compress = sparse.csr_array if isinstance(view.stored, sparse.sparray) else sparse.csr_matrix
    return compress(turned).asformat(view.stored.format)


def _filled(view: ExpressionView, gaps: Bools, fills: Floats) -> Any:
    """A copy of the input, of its type and precision, with the gaps filled."""
    if sparse.issparse(view.stored):
        dense = view.stored.toarray()
        view.turn(dense)[gaps] = fills
        return _like_input(view, view.turn(dense))
    dense = np.array(view.stored)
    view.turn(dense)[gaps] = fills
    return dense
