"""What the selectors of a short signature share: from the training data and their design to a ranking of genes."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.blocks import DerivedRows, RowSource, map_blocks
from exprkit.core.informative import informative_rows
from exprkit.core.row_subsets import take_rows
from exprkit.core.sam.adjustment import indicators
from exprkit.core.sam.design import Design
from exprkit.core.sam.units import arrange, without_nuisance
from exprkit.core.selection.choice import Selection, best_first, first_of_each
from exprkit.errors import InputError
from exprkit.estimators._selectors_base import BaseSelector
from exprkit.estimators.labelled import Labelled


class SignatureSelector(BaseSelector):
    """A subclass stores its further options and writes `_rank`."""

    #: The most genes to keep if neither ``n_genes`` nor ``threshold`` is given.
    _default_limit: ClassVar[int | None] = 10

    def __init__(self, *, n_genes: int | None = None, threshold: float | None = None) -> None:
        self.n_genes = n_genes
        self.threshold = threshold

    def _rank(self, x: RowSource, codes: Ints, names: Ints) -> Selection:
        """The acceptable rows of genes x samples, best first. Those that repeat a name or exceed `limit` may be in."""
        raise NotImplementedError

    def _highest(self, name: str, scores: Floats) -> Selection:
        """The ranking of a method with one stage."""
        return Selection(best_first(scores, self.threshold), {name: scores})

    @property
    def limit(self) -> int | None:
        """The most genes to keep."""
        if self.n_genes is not None:
            return check_count("n_genes", self.n_genes)
        return self._default_limit if self.threshold is None else None

    def extends_to(self, n_genes: int) -> bool:
        """Whether the signature of so many genes would begin with this one."""
        return True

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        filled: Any = None,
        subjects: Any = None,
        blocks: Any = None,
        covariates: Any = None,
        symbols: Any = None,
    ) -> Self:
        """Choose genes from X (samples x genes, without gaps) by the classes y.

        Parameters
        ----------
        filled
            Samples x genes: the cells that were imputed. A gene needs two others, and its differences between classes
            count only by the share of its values that were measured.
        subjects, blocks, covariates
            Each sample's subject or pair, its block or batch, and numeric columns. Genes are judged by what these
            leave of them, and a subject's samples of one class count as one.
        symbols
            Each gene's name. Of several probes with one name, only the best is kept.
        """
        selection = self.select(self._labelled(X, y, filled, subjects, blocks, covariates), symbols)
        self.keeping(selection.chosen, self.n_features_in_)
        #: The scores of each stage by name; NaN where a gene did not get that far, or is constant or nearly empty.
        self.stage_scores_ = selection.scores
        return self

    def keeping(self, chosen: Ints, n_genes: int) -> Self:
        """Set it to keep these of so many genes, as `select` found them."""
        self.n_features_in_: int = n_genes
        #: The positions of the chosen genes, best first.
        self.selected_ = chosen
        self.support_ = np.isin(np.arange(n_genes), chosen)
        return self

    @property
    def scores_(self) -> Floats:
        """The scores of the last stage."""
        return list(self.stage_scores_.values())[-1]

    def select(self, data: Labelled, symbols: Any = None) -> Selection:
        """What `fit` finds, without keeping it. The matrix may be on disk."""
        if self.threshold is not None and (not isinstance(self.threshold, Real) or np.isnan(self.threshold)):
            raise InputError(f"threshold must be a number; got {self.threshold!r}.")
        limit, n_genes, sizes = self.limit, data.values.shape[0], np.bincount(data.codes)
        if sizes.size < 2:
            raise InputError("Selecting genes needs at least two classes, but y has only one class.")
        genes = informative_rows(data.values, int(sizes.min()), data.filled, getattr(self, "n_jobs", 1))
        x = take_rows(data.values, genes)
        codes = data.codes
        names = _name_codes(symbols, n_genes)[genes]
        if genes.size:
            x, codes = _beside_design(x, data)
            if data.filled is not None:
                x = _as_far_as_measured(x, codes, take_rows(data.filled, genes))
        ranked = self._rank(x, codes, names)
        return Selection(first_of_each(ranked.chosen, names)[:limit], ranked.scores).among(genes, n_genes)


def _beside_design(x: RowSource, data: Labelled) -> tuple[RowSource, Ints]:
    """Genes x independent units, without what the design accounts for, and the units' classes."""
    terms = [data.covariates, None if data.blocks is None else indicators(data.blocks)]
    covariates = np.column_stack([np.empty((data.codes.size, 0)), *(term for term in terms if term is not None)])
    design = Design("unpaired" if data.codes.max() == 1 else "multiclass", data.codes.astype(np.float64))
    units = arrange(x, design, data.subjects, covariates)
    return without_nuisance(x, units), units.design.y.astype(np.int64)


def _as_far_as_measured(x: RowSource, codes: Ints, filled: RowSource) -> RowSource:
    """The genes with the differences between their classes reduced by the share of their values that are fills.

    Fills are smoother than measurements, and follow the classes that other genes show, so they would win otherwise.
    """
    shares = np.concatenate(map_blocks(_row_means, filled, 1))
    if not shares.any():
        return x
    reduced = DerivedRows(x, partial(_less_of_classes, shares, codes))
    return reduced[:] if isinstance(x, np.ndarray) else reduced


def _row_means(block: Floats, rows: slice) -> Floats:
    return block.mean(axis=1)


def _less_of_classes(shares: Floats, codes: Ints, block: Floats, rows: slice) -> Floats:
    means = np.column_stack([block[:, codes == code].mean(axis=1) for code in range(codes.max() + 1)])
    return block - (shares[rows, None] * (means - means.mean(axis=1, keepdims=True)))[:, codes]


def _name_codes(symbols: Any, n_genes: int) -> Ints:
    """A code per gene, equal for equal symbols. One without a letter or digit, such as "---", is no symbol."""
    if symbols is None:
        return np.arange(n_genes)
    if np.shape(symbols) != (n_genes,):
        raise InputError(f"symbols needs an entry for each of the {n_genes} genes; got {np.shape(symbols)}.")
    codes, distinct = pd.factorize(np.asarray(symbols, dtype=object))
    repeated = np.flatnonzero(np.bincount(codes + 1)[1:] > 1)
    names = [code for code in repeated if any(map(str.isalnum, str(distinct[code])))]
    return np.where(np.isin(codes, names), codes, distinct.size + np.arange(n_genes))
