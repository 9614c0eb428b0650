"""Why values are missing: at random, with a whole batch, under their sample's limit, or under their gene's."""

from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.batches import batch_gaps
from exprkit.core.impute.mixture.gene_limits import GeneLimits, curves_at_least_values
from exprkit.core.impute.mixture.genes import Genes
from exprkit.core.impute.mixture.loss import FLAT_CURVE


@dataclass(frozen=True)
class Causes:
    """What is known of the gaps of a matrix. By default they are random. At most one kind of limit applies."""

    #: The batch of each sample, numbered from 0.
    batches: Ints | None = None
    #: Samples x (floor, ceiling, limit, width).
    sample_curves: Floats | None = None
    gene_limits: GeneLimits | None = None
    #: Whether gaps favour weak genes, yet count as random because they look like batches that nobody named.
    unnamed_batches: bool = False

    @property
    def has_limit(self) -> bool:
        """Whether some gaps lie under a limit of either kind."""
        return self.sample_curves is not None or self.gene_limits is not None

    def single_gaps(self, values: Floats) -> Bools:
        """The gaps of genes x samples that are no whole batches, and so may lie under a limit."""
        missing = np.isnan(values)
        return missing & ~batch_gaps(missing, self.batches)

    def curves_at(self, values: Floats, rows: Ints, columns: Ints) -> Floats:
        """The detection curve at each of these cells of genes x samples; a flat one where no limit applies."""
        if self.gene_limits is not None:
            curves = curves_at_least_values(values, self.gene_limits.random_rate)
            curves[~self.gene_limits.are_cut(values, self.single_gaps(values))] = FLAT_CURVE
            return curves[rows]
        return np.tile(FLAT_CURVE, (len(rows), 1)) if self.sample_curves is None else self.sample_curves[columns]

    def explain(self, values: Floats, probes: Bools | None = None) -> Genes:
        """The genes with the curve of each gap. Probes are hidden, and are gaps at random."""
        genes = Genes.of(values if probes is None else np.where(probes, np.nan, values))
        if not self.has_limit:
            return genes
        rows, columns = genes.gaps.rows, genes.gaps.columns
        curves = self.curves_at(values, rows, columns)
        curves[~self.single_gaps(values)[rows, columns]] = FLAT_CURVE
        return replace(genes, curves=curves, lost=(curves != FLAT_CURVE).any(axis=1))
