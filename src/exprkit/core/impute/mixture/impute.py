"""Imputing a matrix of any size: fit to a bounded sample of its genes, then fill it block by block."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import BLOCK_CELLS, RowSource, map_blocks
from exprkit.core.impute.mixture.fit import fit_model
from exprkit.core.impute.mixture.model import Model
from exprkit.core.impute.mixture.plan import genes_to_fit
from exprkit.core.impute.mixture.units import Units
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.scale import Scale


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
    x: RowSource, scale: Scale, generator: np.random.Generator, *, n_draws: int, may_censor: bool,
    batches: Ints | None = None, n_jobs: int | None,
) -> Imputation:  # fmt: skip
    """Fill the gaps of x. With ``may_censor``, find out whether gaps favour low values, and allow for it.

    ``batches`` numbers each sample's batch from 0.
    """
    n_genes, n_samples = x.shape
    wanted = generator.choice(n_genes, min(n_genes, genes_to_fit(n_samples)), replace=False)
    surveys = map_blocks(partial(_survey, wanted), x, n_jobs)
    fitted_rows, values = np.concatenate([s.rows for s in surveys]), np.concatenate([s.values for s in surveys])
    units = Units.of(values, np.nanmin([s.least for s in surveys]), np.nanmax([s.most for s in surveys]), scale)
    del surveys
    values = units.forward_genes(values)
    with single_threaded_blas():
        model = fit_model(values, x.shape, units.intensities, may_censor, batches, generator, n_jobs)

    fill = partial(_fill_block, model, units, fitted_rows, n_draws, int(generator.integers(2**63)), n_jobs)
    # Genes find their relatives within a block, so a matrix is split only if it must be; then among several threads.
    size = n_genes * n_samples
    cells = BLOCK_CELLS if size <= BLOCK_CELLS else min(size // 4 + n_samples, BLOCK_CELLS)
    filled = _joined(map_blocks(fill, x, n_jobs, cells=cells, label="Imputing"))
    draws = filled.draws if n_draws else None
    return Imputation(filled.fills, filled.fallback, filled.standard_error, draws, _describe(model, units, fitted_rows))


def _joined(parts: list[Imputation]) -> Imputation:
    fields = zip(*((part.fills, part.fallback, part.standard_error, part.draws) for part in parts), strict=True)
    fills, fallback, error, draws = (np.concatenate(field, axis=-1) for field in fields)
    return Imputation(fills, fallback, error, draws)


def _fill_block(
    model: Model, units: Units, fitted_rows: Ints, n_draws: int, seed: int, n_jobs: int | None, x: Floats, rows: slice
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
        fills = model.fill(units.forward_genes(x[measured]), places[measured], n_draws, generator, n_jobs)
        mean[~fallback], variance[~fallback], draws[:, ~fallback] = fills.mean, fills.variance, fills.draws
    return Imputation(units.back(mean), fallback, units.back_error(mean, np.sqrt(variance)), units.back(draws))


def _describe(model: Model, units: Units, fitted_rows: Ints) -> dict[str, Any]:
    causes = model.causes
    info: dict[str, Any] = {
        "scale": "linear" if units.knee is None else "log",
        "bounds": np.array([units.lower, units.upper]),
        "genes_fitted": fitted_rows.size,
        "mixtures": model.plan.mixtures,
        "components": model.plan.components,
        "rank": model.plan.rank,
        "error_calibration": model.calibration.overall,
        "turned": False,
        "intensity_dependent": causes.has_limit,
        "limit_per_gene": causes.gene_limits is not None,
        "batchwise_gaps": causes.unnamed_batches,
    }
    if causes.sample_curves is not None:
        floor, _, limit, _ = causes.sample_curves.T
        info |= {"detection_limit": units.back(limit), "random_gap_rate": floor.copy()}
    if causes.gene_limits is not None:
        info["random_gap_rate"] = np.full(model.single.centers.shape[1], causes.gene_limits.random_rate)
    return info
