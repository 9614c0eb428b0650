"""SAM with its guards, from a complete matrix to a list of genes. Every interface but the R-shaped one runs this."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.informative import informative_rows
from exprkit.core.rng.stream import Seed, Stream, as_stream
from exprkit.core.row_subsets import group_columns, take_rows
from exprkit.core.sam.blinding import Blinded
from exprkit.core.sam.counts import LoggedCounts
from exprkit.core.sam.delta import DeltaTable, delta_table, ever_called, q_values, significant
from exprkit.core.sam.design import Design
from exprkit.core.sam.effects import MeanEffects
from exprkit.core.sam.fit import Fit, fit_array, fit_counts
from exprkit.core.sam.units import arrange
from exprkit.core.selection.choice import spread


@dataclass(frozen=True)
class Settings:
    """How SAM is run."""

    nperms: int
    seed: Seed
    n_jobs: int | None = None
    ranked: bool = False
    #: Whether the values are counts. They are brought to one depth and logged, unless SAMseq is asked for and can run.
    counts: bool = False
    samseq: bool = False
    #: For logs, the factor that makes them log2; None for unlogged values.
    to_log2: float | None = 1.0
    s0: float | None = None
    min_fold_change: float = 0


@dataclass(frozen=True)
class Analysis:
    """A run of SAM. Its arrays are for the tested genes; `per_gene` lays one out over all."""

    n_genes: int
    tested: Ints
    fit: Fit
    effects: MeanEffects
    table: DeltaTable
    #: samr's as "qvalue", and those of each guard that applies. A gene must pass in all.
    q_values: dict[str, Floats]
    #: The random stream, as the run left it.
    stream: Stream

    def per_gene(self, values: Floats, untested: float) -> Floats:
        return spread(values[: self.tested.size], self.tested, self.n_genes, untested)

    def significant(self, fdr: float) -> Bools:
        """For all genes, whether they are on the list at this FDR."""
        called = passing(self.fit.scores, self.q_values.values(), self.table, self.fit.global_p, fdr)
        return self.per_gene(called.astype(np.float64), 0) > 0


def passing(scores: Floats, q: Iterable[Floats], table: DeltaTable, global_p: float, fdr: float) -> Bools:
    """The genes that are `significant` by each of these q-values."""
    return significant(scores, np.max(list(q), axis=0), table, global_p, fdr)


def analyse(
    source: RowSource,
    design: Design,
    settings: Settings,
    *,
    filled: RowSource | None = None,
    subjects: Ints | None = None,
    covariates: Floats | None = None,
) -> Analysis:
    """SAM on complete genes x samples, of which ``filled`` marks the imputed cells.

    Genes that are constant, nearly empty or hardly measured take no part. Scores that tie, and fills, can make
    samr's q-values too low, so each gives a further, stricter set.
    """
    n_genes, n_jobs, cut = source.shape[0], settings.n_jobs, settings.min_fold_change
    tested = informative_rows(source, design.smallest_class, filled, n_jobs)
    if tested.size:
        source = take_rows(source, tested)
        filled = None if filled is None else take_rows(filled, tested)
    else:
        # A constant gene gives the empty result its shape.
        source, filled = np.ones((1, source.shape[1])), None
    logs = LoggedCounts.of(source) if settings.counts else None
    units = arrange(logs or source, design, subjects, covariates)
    # SAMseq's ranks have no place for further terms.
    samseq = settings.counts and settings.samseq and units.design.adjustment is None
    in_memory, effects = isinstance(source, np.ndarray), MeanEffects(settings.to_log2)
    if logs is not None and not samseq:
        source = logs[:] if in_memory else logs
        effects = MeanEffects(1.0, offset=logs.offset)

    def run(samples: RowSource, stream: Stream) -> tuple[Fit, MeanEffects]:
        values = group_columns(samples, units.codes, summed=samseq)
        if samseq:
            fit = fit_counts(values[:], units.design, stream, nperms=settings.nperms, n_jobs=n_jobs)
        else:
            options = {"nperms": settings.nperms, "ranked": settings.ranked, "fixed_s0": settings.s0, "n_jobs": n_jobs}
            fit = fit_array(values, units.design, stream, **options)  # type: ignore[arg-type]
        own = replace(effects, depth=fit.depth)
        return replace(fit, effects=own), own

    guards = {}
    if filled is not None and not samseq and _any(filled, n_jobs):
        # A copy of the stream, so that the run proper draws what R does, and this one the same permutations.
        state = as_stream(settings.seed).state
        blinded = Blinded.of(source, filled, Stream(state.copy()).generator(), n_jobs)
        values = blinded[:] if in_memory else blinded
        guards["qvalue_blinded"] = _strict_q(run(values, Stream(state.copy()))[0], cut)
    stream = as_stream(settings.seed)
    fit, effects = run(source, stream)
    table = delta_table(fit, cut)
    if fit.tied:
        guards = {"qvalue_ties": _strict_q(fit, cut)} | guards
    return Analysis(n_genes, tested, fit, effects, table, {"qvalue": q_values(fit, table, cut)} | guards, stream)


def _any(filled: RowSource, n_jobs: int | None) -> bool:
    return any(map_blocks(_has_fills, filled, n_jobs))


def _has_fills(block: Floats, rows: slice) -> bool:
    return bool((block > 0).any())


def _strict_q(fit: Fit, cut: float) -> Floats:
    """The q-values of a guard; 1 for a gene that it never calls."""
    table = delta_table(fit, cut, with_ties=fit.tied)
    return np.where(ever_called(fit.scores, table), q_values(fit, table, cut), 1)
