"""The values and names that plots show for genes and samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.components import principal_components
from exprkit.core.row_subsets import RowSubset
from exprkit.core.scale import Scale
from exprkit.study.blocks import filled_rows, finite_rows
from exprkit.study.view import ExpressionView

_UNITS = {"fractions": "fraction", "percentages": "percentage", "standardised": "standardised value", "linear": "value"}
_ORIGINS = {"counts": "count", "intensities": "intensity", "ratios": "ratio"}


@dataclass(frozen=True)
class Values:
    """Genes x samples on a scale that suits a plot."""

    x: Floats
    filled: Bools
    #: The title of an axis of these values.
    unit: str

    @classmethod
    def of(cls, view: ExpressionView) -> "Values":
        """The matrix as it is, or its logs if effects multiply its values."""
        return cls.on_scale(view.values(), view.scale, view.was_missing())

    @classmethod
    def of_genes(cls, view: ExpressionView, genes: Ints) -> "Values":
        """`of` for some genes, in increasing order. No others are loaded."""
        filled = filled_rows(view)
        marks = None if filled is None else RowSubset(filled, genes).load() > 0
        return cls.on_scale(RowSubset(finite_rows(view), genes).load(), view.scale, marks)

    @classmethod
    def on_scale(cls, x: Floats, scale: Scale, filled: Bools | None) -> "Values":
        """Convert values as they are stored to the scale that is shown."""
        unit = _UNITS.get(scale.name) or f"{scale.name} {_ORIGINS.get(scale.origin or '', 'value')}"
        if scale.name == "counts":
            x, unit = gappy.positive_logs(x + 1), "log2 (count + 1)"
        elif scale.needs_logs:
            x, unit = gappy.positive_logs(x), f"log2 {_ORIGINS[scale.name]}"
        return cls(x, np.zeros(x.shape, dtype=bool) if filled is None else filled, unit)

    def measured(self) -> Floats:
        """The values, with the filled ones as gaps again."""
        return np.where(self.filled, np.nan, self.x)


def gene_names(view: ExpressionView, gene_symbols: str | None = None) -> NDArray[np.object_]:
    """Each gene's symbol, or its id if it has none."""
    ids = view.genes.index.astype(str).to_numpy(dtype=object)
    symbols = view.gene_symbols(gene_symbols)
    return ids if symbols is None else np.where(symbols == "", ids, symbols)


def spreads(x: Floats) -> Floats:
    """Each gene's standard deviation; 0 if it has no value."""
    return np.nan_to_num(np.sqrt(gappy.mean(gappy.centred(x, axis=1) ** 2, axis=1)))


def sample_components(x: Floats, count: int) -> tuple[Floats, Floats]:
    """Samples x exactly this many principal components, and their shares of the variance; zeros for any too many."""
    points, shares = principal_components(x, count) if x.shape[1] > 1 else (np.zeros((1, 0)), np.zeros(0))
    absent = count - shares.size
    return np.pad(points, [(0, 0), (0, absent)]), np.pad(shares, (0, absent))


def component_title(index: int, shares: Floats) -> str:
    return f"Component {index + 1} ({shares[index]:.0%} of the variance)"


def flagged_samples(view: ExpressionView) -> Ints:
    """The samples that `exprkit.tl.check_samples` has doubts about, the gravest first."""
    if "check_samples" not in view.adata.uns:
        return np.zeros(0, dtype=np.int64)
    positions = view.samples.index.get_indexer_for(view.adata.uns["check_samples"]["findings"]["sample"].unique())
    return positions[positions >= 0]


def shortened(name: object, most: int = 30) -> str:
    """A long name without its middle: related names differ at their ends."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
