"""Imputing a matrix of any size: fit to a bounded sample of its genes, then fill it block by block."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import BLOCK_CELLS, RowSource, map_blocks
from exprkit.core.impute.mixture.model import Model, fit_model
from exprkit.core.impute.mixture.plan import genes_to_fit
from exprkit.core.impute.mixture.scale import Scale
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas


@dataclass(frozen=True)
class _Survey:
    rows: Ints
    values: Floats
    least: float
    most: float


def _survey(wanted: Ints, block: Floats, rows: slice) -> _Survey:
    """The wanted rows of a block, if they have a value, and its extremes. The first row with a value is a spare."""
    measured = np.flatnonzero(~np.isnan(block).all(axis=1))
    taken = np.intersect1d(measured, wanted - rows.start)
    taken = taken if taken.size else measured[:1]
    return _Survey(taken + rows.start, block[taken], np.fmin.reduce(block, None), np.fmax.reduce(block, None))


def impute_mixture(
    x: RowSource, n_draws: int, may_censor: bool, generator: np.random.Generator, n_jobs: int | None
) -> Imputation:
    """Fill the gaps of x. With ``may_censor``, find out whether gaps favour low values, and allow for it."""
    n_genes, n_samples = x.shape
    wanted = generator.choice(n_genes, min(n_genes, genes_to_fit(n_samples)), replace=False)
    surveys = map_blocks(partial(_survey, wanted), x, n_jobs)
    fitted_rows, values = np.concatenate([s.rows for s in surveys]), np.concatenate([s.values for s in surveys])
    scale = Scale.of(values, np.nanmin([s.least for s in surveys]), np.nanmax([s.most for s in surveys]))
    del surveys
    values = scale.forward_genes(values)
    with single_threaded_blas():
        model = fit_model(values, x.shape, scale.intensities, may_censor, generator, n_jobs)

    fill = partial(_fill_block, model, scale, fitted_rows, n_draws, int(generator.integers(2**63)), n_jobs)
    # Genes find their relatives within a block, so a matrix is split only if it must be; then among several threads.
    cells = (
        BLOCK_CELLS if n_genes * n_samples <= BLOCK_CELLS else min(n_genes * n_samples // 4 + n_samples, BLOCK_CELLS)
    )
    filled = _joined(map_blocks(fill, x, n_jobs, cells=cells, label="Imputing"))
    draws = filled.draws if n_draws else None
    return Imputation(filled.fills, filled.fallback, filled.standard_error, draws, _describe(model, scale, fitted_rows))


def _joined(parts: list[Imputation]) -> Imputation:
    fields = zip(*((part.fills, part.fallback, part.standard_error, part.draws) for part in parts), strict=True)
    fills, fallback, error, draws = (np.concatenate(field, axis=-1) for field in fields)
    return Imputation(fills, fallback, error, draws)


def _fill_block(
    model: Model, scale: Scale, fitted_rows: Ints, n_draws: int, seed: int, n_jobs: int | None, x: Floats, rows: slice
) -> Imputation:
    generator = np.random.default_rng([seed, rows.start])
    numbers = np.arange(rows.start, rows.stop)
    places = np.where(np.isin(numbers, fitted_rows), np.searchsorted(fitted_rows, numbers), -1)
    missing = np.isnan(x)
    counts = missing.sum(axis=1)
    fallback = np.repeat(counts == x.shape[1], counts)
    mean, variance, draws = np.empty(fallback.size), np.empty(fallback.size), np.empty((n_draws, fallback.size))
    mean[fallback], variance[fallback] = (np.resize(moment, fallback.sum()) for moment in model.unmeasured)
    draws[:, fallback] = generator.normal(mean[fallback], np.sqrt(variance[fallback]), (n_draws, fallback.sum()))
    if not fallback.all():
        measured = counts < x.shape[1]
        fills = model.fill(scale.forward_genes(x[measured]), places[measured], n_draws, generator, n_jobs)
        mean[~fallback], variance[~fallback], draws[:, ~fallback] = fills.mean, fills.variance, fills.draws
    return Imputation(scale.back(mean), fallback, scale.back_error(mean, np.sqrt(variance)), scale.back(draws))


def _describe(model: Model, scale: Scale, fitted_rows: Ints) -> dict[str, Any]:
    info: dict[str, Any] = {
        "scale": "linear" if scale.knee is None else "log",
        "bounds": np.array([scale.lower, scale.upper]),
        "genes_fitted": fitted_rows.size,
        "mixtures": model.plan.mixtures,
        "components": model.plan.components,
        "rank": model.plan.rank,
        "error_calibration": model.calibration.overall,
        "turned": False,
        "intensity_dependent": model.curves is not None,
        "batchwise_gaps": model.in_batches,
    }
    if model.curves is not None:
        floor, _, limit, _ = model.curves.T
        info |= {"detection_limit": scale.back(limit), "random_gap_rate": floor.copy()}
    return info
