"""The ways to normalise. Each is fitted block by block, and then treats any sample alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.best_measured import best_measured
from exprkit.core.blocks import map_blocks
from exprkit.core.correction.encoding import Encoding
from exprkit.core.correction.stable_genes import StableGenes
from exprkit.core.normalise.cyclic_loess import to_references
from exprkit.core.normalise.quantile import quantile_target, to_target
from exprkit.core.normalise.tmm import TmmReference
from exprkit.core.row_subsets import MEMORY_CELLS, RowSubset
from exprkit.core.two_ways import TwoWays

#: Fewer genes than this cannot show which of them changed and which samples were merely larger.
LEAST_GENES = 10
_LOESS_ROUNDS = 3


def _totals(encoding: Encoding, x: Floats) -> Floats:
    return gappy.positive_logs(np.nansum(encoding.unlogged(x), axis=0))


def _medians(encoding: Encoding, x: Floats) -> Floats:
    if not encoding.scale.needs_logs:
        return gappy.median(encoding.logs(x), axis=0)
    return gappy.positive_logs(gappy.median(np.where(x > 0, x, np.nan), axis=0))


def _row_medians(levels: Floats, logs: Floats, rows: slice) -> Floats:
    return gappy.median(logs - levels, axis=1)


@dataclass(frozen=True)
class Profile:
    """The typical sample: each gene's median log2, once the samples have the same total."""

    encoding: Encoding
    logs: Floats

    @classmethod
    def fit(cls, matrix: TwoWays, encoding: Encoding) -> Self:
        totals = gappy.centred(matrix.per_sample(partial(_totals, encoding)), axis=0)
        parts = map_blocks(partial(_row_medians, totals), matrix.converted(encoding.logs).by_gene, 1)
        return cls(encoding, np.concatenate(parts))

    def levels(self, x: Floats) -> Floats:
        """Each column's median log ratio to it: the probabilistic quotient."""
        return gappy.median(self.encoding.logs(x) - self.logs[:, None], axis=0)

    def completed(self, x: Floats, absent: Bools) -> Floats:
        """The columns with its values, at their level, for the absent genes, whose loss would shift a summary."""
        expected = self.encoding.from_logs(self.logs[:, None] + self.levels(x))
        return np.where(absent[:, None], expected, x)


@dataclass(frozen=True)
class Scaling:
    """Lowers each sample by its level, which one of the methods finds. The training samples' mean level stays."""

    encoding: Encoding
    #: What the method compares a sample with; "median" and "total" need nothing.
    reference: StableGenes | TmmReference | Profile | str
    #: The genes that it looks at; None for all.
    genes: Ints | None = None
    centre: float = 0.0

    def _raw_levels(self, x: Floats) -> Floats:
        if isinstance(self.reference, StableGenes):
            return self.reference.levels(self.encoding.logs(x))
        if isinstance(self.reference, TmmReference):
            counts = np.maximum(self.encoding.unlogged(x), 0)
            sizes = np.nansum(counts, axis=0)
            return gappy.positive_logs(sizes * self.reference.factors(counts, np.where(sizes > 0, sizes, 1), n_jobs=1))
        if isinstance(self.reference, Profile):
            return self.reference.levels(x)
        return (_medians if self.reference == "median" else _totals)(self.encoding, x)

    def levels(self, x: Floats) -> Floats:
        """By how many log2 units each column is lowered; 0 for one whose level cannot be told."""
        return np.nan_to_num(self._raw_levels(x if self.genes is None else x[self.genes]) - self.centre)

    def centred(self, levels: Floats) -> tuple["Scaling", Floats]:
        centre = float(np.nan_to_num(gappy.mean(levels, axis=0)))
        return replace(self, centre=centre), np.nan_to_num(levels - centre)

    @classmethod
    def fit(cls, matrix: TwoWays, encoding: Encoding, method: str) -> tuple["Scaling | None", Floats]:
        """The scaling, or None if the genes are too few for it, and the `levels` of the training samples."""
        if method == "mode":
            genes, logs = best_measured(matrix.converted(encoding.logs).by_gene)
            if genes.size < LEAST_GENES:
                return None, np.zeros(logs.shape[1])
            stable = StableGenes.fit(logs)
            return cls(encoding, stable, genes).centred(stable.levels(logs))
        if method == "tmm":
            scaling = cls(encoding, _tmm_reference(matrix.converted(encoding.unlogged)))
        else:
            scaling = cls(encoding, Profile.fit(matrix, encoding) if method == "pqn" else method)
        return scaling.centred(matrix.per_sample(scaling._raw_levels))

    def __call__(self, x: Floats) -> Floats:
        return self.encoding.lowered(x, self.levels(x))


def _tmm_reference(counts: TwoWays) -> TmmReference:
    """edgeR's choice, among as many evenly spaced samples as memory holds."""
    n_genes, n_samples = counts.by_gene.shape
    spaced = np.arange(0, n_samples, -(-n_genes * n_samples // MEMORY_CELLS))
    candidates = np.maximum(RowSubset(counts.by_sample, spaced).load().T, 0)
    sizes = np.nansum(candidates, axis=0)
    if not (sizes > 0).any():
        return TmmReference(np.zeros(n_genes), 1.0)
    return TmmReference.choose(candidates[:, sizes > 0], sizes[sizes > 0], n_jobs=1)


def _sum_of_quantiles(x: Floats) -> Floats:
    """The sum of the columns' stretched quantiles, followed by the number of those columns."""
    count = np.count_nonzero(np.count_nonzero(~np.isnan(x), axis=0) >= min(2, len(x)))
    return np.append(count * quantile_target(x, 1) if count else np.zeros(len(x)), count)


@dataclass(frozen=True)
class Quantiles:
    """Gives each sample the training samples' mean distribution."""

    encoding: Encoding
    target: Floats

    @classmethod
    def fit(cls, matrix: TwoWays, encoding: Encoding) -> Self:
        total = np.sum(matrix.converted(encoding.measured).map_columns(_sum_of_quantiles), axis=0)
        return cls(encoding, gappy.quotient(total[:-1], total[-1:]))

    def __call__(self, x: Floats) -> Floats:
        normalised = to_target(self.encoding.measured(x), self.target, 1)
        return np.where(np.isnan(normalised), x, normalised)


def _sums_and_counts(references: Floats, logs: Floats) -> Floats:
    normalised = to_references(logs, references, n_jobs=1)
    return np.array([np.nansum(normalised, axis=1), np.count_nonzero(~np.isnan(normalised), axis=1)])


@dataclass(frozen=True)
class Loess:
    """Removes each sample's trend against the training samples' mean, in rounds."""

    encoding: Encoding
    references: Floats

    @classmethod
    def fit(cls, matrix: TwoWays, encoding: Encoding) -> Self:
        logs = matrix.converted(encoding.logs)
        references = np.empty((0, matrix.by_gene.shape[0]))
        for _ in range(_LOESS_ROUNDS):
            sums, counts = np.sum(logs.map_columns(partial(_sums_and_counts, references)), axis=0)
            references = np.vstack([references, gappy.quotient(sums, counts)])
        return cls(encoding, references)

    def __call__(self, x: Floats) -> Floats:
        logs = self.encoding.logs(x)
        trends = logs - to_references(logs, self.references, n_jobs=1)
        # A value without a log moves as its sample's typical one does.
        return self.encoding.lowered(x, np.where(np.isnan(trends), np.nan_to_num(gappy.median(trends, axis=0)), trends))
