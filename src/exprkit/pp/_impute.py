"""Filling the gaps of an AnnData."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_integer_seed
from exprkit.errors import ExprkitWarning, InputError, Option
from exprkit.estimators.imputers import DEFAULT_IMPUTER
from exprkit.study.gaps import GapsInMemory, GapsOnDisk, find_gaps
from exprkit.study.imputer import imputer_for
from exprkit.study.lineage import Step, record_lineage
from exprkit.study.packed_mask import packed_mask
from exprkit.study.record import check_layer_name, own_data, record, replace_x
from exprkit.study.refill import fill_digest, source_to_impute
from exprkit.study.view import ExpressionView, GeneAxis, expression_view, imputation_key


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

    A second call fills the same gaps anew, as long as the first call's fills are as it left them.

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
        Options of the method's estimator, such as ``k``. ``time`` and ``batch`` may name a sample column.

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

    References
    ----------
    Troyanskaya et al. (2001) for ``"knn"`` and ``"svd"``, Oba et al. (2003) for ``"bpca"``, Lee and Kim (2018) for
    ``"pknn"``, Stekhoven and Bühlmann (2012) for ``"missforest"``, and van Buuren and Groothuis-Oudshoorn (2011) for
    ``"mice"``.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300, missing=0.05)
    >>> ek.pp.impute(adata)
    >>> int(adata.layers["was_missing"].sum()), int(np.isnan(adata.X).sum())
    (295, 0)
    """
    view = expression_view(adata, layer, gene_axis)
    target = layer if key_added is None else check_layer_name(key_added)
    seed = as_integer_seed(rng)
    imputer = imputer_for(view, method, options, rows=rows, random_state=seed, n_jobs=n_jobs, scale=view.scale.name)
    if not view.in_memory and not (imputer.works_in_blocks and rows == "genes"):
        raise InputError(
            f"Method {method!r} with {Option('rows', rows)} needs the matrix in memory. Call .to_memory() on the "
            f"AnnData, or use 'mixture' or 'knn' with {Option('rows', 'genes')}, which work in blocks."
        )

    source, keeps_fills = source_to_impute(view)
    gaps = find_gaps(view, source, n_jobs)
    result = imputer.impute(source, view.genes.index, view.samples.index)
    _warn_of_bounded_fills(view, result)
    del source
    if keeps_fills and not result.fills.size:
        problem = (
            "The matrix has no gaps: it was imputed before, and subset or changed since. To fill it anew, set the "
            "cells marked in layers['was_missing'] to NaN."
        )
        if target != layer:
            raise InputError(problem)
        warnings.warn(problem, ExprkitWarning, stacklevel=2)
        return
    layers = _companions(gaps, result)
    if store_draws and result.fills.size:
        if result.draws is None:
            raise InputError(
                f"Method {method!r} made no draws to store. Use 'mice' or 'mcmc', or 'mixture' with {Option('m', 5)}."
            )
        layers |= {f"draw_{i}": gaps.filled(draw) for i, draw in enumerate(result.draws, 1)}
    never_measured = gaps.per_gene == len(view.samples)
    if keeps_fills and view.mask is not None:
        layers["was_missing"] = layers["was_missing"] + (view.mask.stored == 1)
        never_measured = gaps.per_gene == view.measured_counts()
    filled = gaps.filled(result.fills)
    others = [replace(view, layer=name) for name in dict.fromkeys([None, *adata.layers]) if name != target]
    prefix = _prefix(others, target)
    if target in (names := [prefix + name for name in layers]):
        raise InputError(
            f"{Option('key_added', target)} is the name of a layer that imputation writes itself. Choose another."
        )
    # A matrix with the same gaps may take the fills later, as by adata.X = adata.layers[key_added].
    unfilled = [
        other.layer or "X"
        for other in others
        if other.mask is None and other.layer != layer and not gaps.are_gaps_of(other)
    ]

    earlier = tuple(step for step in view.lineage.steps if keeps_fills or step.name != "impute")
    step = _step(view, method, imputer, options, result.fills.size / (len(view.genes) * len(view.samples)))
    lineage = replace(view.lineage, steps=(*earlier, step))

    own_data(adata)
    for name in adata.uns.get(imputation_key(target), {}).get("layers", ()):
        adata.layers.pop(name, None)
    adata.layers.update(zip(names, layers.values(), strict=True))
    if target is None:
        replace_x(adata, filled)
    else:
        adata.layers[target] = filled
    view.genes[prefix + "never_measured"] = never_measured
    adata.uns[imputation_key(target)] = record(
        {"method": method, "layer": layer, "key_added": key_added, "rng": seed, "options": {"rows": rows, **options}},
        mask=prefix + "was_missing",
        unfilled=np.array(unfilled, dtype=object),
        digest=fill_digest(result.fills.astype(filled.dtype)),
        layers=names,
        cells=packed_mask(replace(view, layer=names[0]).rows()[:] > 0, view) if view.in_memory else None,
        n_filled=result.fills.size,
        n_fallback=0 if result.fallback is None else result.fallback.sum(),
        info=result.info,
    )
    record_lineage(replace(view, layer=target), lineage)


def _step(view: ExpressionView, method: str, imputer: Any, options: dict[str, Any], share: float) -> Step:
    """The step, with the names of sample columns where the imputer was given their values."""
    settings = {name: value for name, value in imputer.get_params().items() if name != "n_jobs"}
    settings |= options
    for name in imputer.per_sample_options:
        if settings[name] is not None and not isinstance(settings[name], str):
            # By the samples' names, so that a fold finds those of its own samples.
            settings[name] = dict(zip(view.samples.index.astype(str), np.asarray(settings[name]).tolist(), strict=True))
    note = f"Gaps, {share:.1%} of the values, were filled by the method {method!r}."
    return Step.of("impute", {"method": method, **settings}, note)


def _warn_of_bounded_fills(view: ExpressionView, result: Imputation) -> None:
    if view.scale.needs_logs and (negative := result.info.get("n_bounded")):
        message = (
            f"{negative:,} fills were negative, and were raised to the least measured value. The values are "
            f"{view.scale.description}, and this method expects logs. Take logs first, or use the default method."
        )
        warnings.warn(message, ExprkitWarning, stacklevel=3)


def _companions(gaps: GapsInMemory | GapsOnDisk, result: Imputation) -> dict[str, Any]:
    """The layers that say which cells were filled, and how."""
    layers = {"was_missing": gaps.spread(np.ones(result.fills.size, dtype=bool))}
    if result.fallback is not None and result.fallback.any():
        layers["was_fallback"] = gaps.spread(result.fallback)
    if result.standard_error is not None:
        layers["standard_error"] = gaps.spread(result.standard_error)
    return layers


def _prefix(others: list[ExpressionView], target: str | None) -> str:
    """Empty, unless the plain names describe another imputed matrix of this AnnData."""
    taken = any(other.imputation is not None and other.imputation["mask"] == "was_missing" for other in others)
    return f"{target or 'X'}_" if taken else ""
