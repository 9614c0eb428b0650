"""Imputing a matrix of any size: fit to a bounded sample of its genes, then fill it block by block."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import BLOCK_CELLS, RowSource, map_blocks
from exprkit.core.impute.mixture.fit import fit_model
from exprkit.core.impute.mixture.genes import Fills
from exprkit.core.impute.mixture.model import Model
from exprkit.core.impute.mixture.plan import genes_to_fit
from exprkit.core.impute.mixture.units import Units
from exprkit.core.impute.result import Imputation
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.scale import Scale

#: A matrix of more than one block is split into at least this many, for the threads to share.
_FEWEST_BLOCKS = 4


def impute_mixture(
    x: RowSource,
    scale: Scale,
    generator: np.random.Generator,
    *,
    n_draws: int,
    may_censor: bool,
    batches: Ints | None = None,
    n_jobs: int | None,
) -> Imputation:
    """Fill the gaps of x. With ``may_censor``, find out whether gaps favour low values, and allow for it.

    ``batches`` numbers each sample's batch from 0.
    """
    fitted_rows, values, units = _choose_genes(x, scale, generator, n_jobs)
    with single_threaded_blas():
        model = fit_model(
            values,
            x.shape,
            generator,
            are_intensities=units.intensities,
            may_censor=may_censor,
            batches=batches,
            n_jobs=n_jobs,
        )
    fill = partial(_fill_block, model, units, fitted_rows, n_draws, int(generator.integers(2**63)), n_jobs)
    parts = map_blocks(fill, x, n_jobs, cells=_block_cells(*x.shape), label="Imputing")
    return Imputation(
        np.concatenate([part.fills for part in parts]),
        np.concatenate([part.fallback for part in parts]),
        np.concatenate([part.standard_error for part in parts]),
        np.hstack([part.draws for part in parts if part.draws is not None]) if n_draws else None,
        _describe(model, units, fitted_rows),
    )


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
    if not taken.size:
        taken = measured[:1]
    return _Survey(taken + rows.start, block[taken], np.fmin.reduce(block, None), np.fmax.reduce(block, None))


def _choose_genes(
    x: RowSource, scale: Scale, generator: np.random.Generator, n_jobs: int | None
) -> tuple[Ints, Floats, Units]:
    """A random choice of rows to fit to, their values in the model's units, and those units."""
    n_genes, n_samples = x.shape
    wanted = generator.choice(n_genes, min(n_genes, genes_to_fit(n_samples)), replace=False)
    surveys = map_blocks(partial(_survey, wanted), x, n_jobs)
    rows = np.concatenate([survey.rows for survey in surveys])
    values = np.concatenate([survey.values for survey in surveys])
    least = np.nanmin([survey.least for survey in surveys])
    most = np.nanmax([survey.most for survey in surveys])
    del surveys
    units = Units.of(values, least, most, scale)
    return rows, units.forward_genes(values), units


def _block_cells(n_genes: int, n_samples: int) -> int:
    """The size of the blocks. Genes find their relatives within one, so a matrix is split only if it must be."""
    size = n_genes * n_samples
    if size <= BLOCK_CELLS:
        return BLOCK_CELLS
    return min(size // _FEWEST_BLOCKS + n_samples, BLOCK_CELLS)


def _fill_block(
    model: Model, units: Units, fitted_rows: Ints, n_draws: int, seed: int, n_jobs: int | None, x: Floats, rows: slice
) -> Imputation:
    """Fill these rows. The gaps of a gene that has no value are marked as a fallback."""
    generator = np.random.default_rng([seed, rows.start])
    gap_counts = np.isnan(x).sum(axis=1)
    measured = gap_counts < x.shape[1]
    fallback = np.repeat(~measured, gap_counts)
    fills = Fills(np.empty(fallback.size), np.empty(fallback.size), np.empty((n_draws, fallback.size)))
    fills.put(fallback, model.fill_unmeasured(int((~measured).sum()), n_draws, generator))
    if not fallback.all():
        numbers = rows.start + np.flatnonzero(measured)
        places = np.where(np.isin(numbers, fitted_rows), np.searchsorted(fitted_rows, numbers), -1)
        fills.put(~fallback, model.fill(units.forward_genes(x[measured]), places, n_draws, generator, n_jobs))
    errors = units.back_error(fills.mean, np.sqrt(fills.variance))
    return Imputation(units.back(fills.mean), fallback, errors, units.back(fills.draws))


def _describe(model: Model, units: Units, fitted_rows: Ints) -> dict[str, Any]:
    """What the imputer found and chose, for the record."""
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
