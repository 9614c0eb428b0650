"""Choosing a signature among all samples and in each fold, whether the matrix is in memory or on disk."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from sklearn.base import clone

from exprkit.core.arrays import Ints
from exprkit.core.parallel import task_map
from exprkit.core.row_subsets import RowSubset, take_columns
from exprkit.core.sam.design import NoComparison
from exprkit.core.selection.choice import Selection
from exprkit.estimators.labelled import Labelled
from exprkit.estimators.signature import SignatureSelector
from exprkit.study.design import Design
from exprkit.study.folds import Fold, Folds
from exprkit.study.scale import record_scale
from exprkit.study.view import ExpressionView, expression_view

#: The sizes of signature whose accuracy is measured, beside the one asked for.
CURVE_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)


@dataclass(frozen=True)
class Choice:
    """What a fold chose, as positions among all genes, best first."""

    signature: Ints
    #: The signature of the largest of `CURVE_SIZES`, if it would be longer.
    ranking: Ints

    def within(self, genes: Ints) -> "Choice":
        """As positions among these genes, which are in increasing order and include all that were chosen."""
        return Choice(np.searchsorted(genes, self.signature), np.searchsorted(genes, self.ranking))


@dataclass(frozen=True)
class Search:
    """A selector, and what it is told beside the values."""

    selector: SignatureSelector
    design: Design
    symbols: Any

    def in_view(self, view: ExpressionView) -> Labelled:
        """The samples of the design, as the view has them."""
        design, samples, mask = self.design, self.design.samples, view.mask
        filled = None if mask is None else take_columns(mask.rows(), samples)
        subjects, blocks = (None if codes is None else codes[samples] for codes in (design.units, design.strata))
        values = take_columns(view.rows(), samples)
        covariates = design.nuisance().to_numpy()
        return Labelled(values, design.codes[samples], filled, subjects, blocks, covariates)

    def in_fold(self, fold: Fold) -> Labelled:
        """The training samples of a fold."""
        known = (fold.training.context.get(name) for name in ("filled", "subjects", "blocks", "covariates"))
        return Labelled.of(fold.X_train, np.unique(fold.y, return_inverse=True)[1], *known)

    def select(self, data: Labelled, genes: Ints) -> Selection:
        """The signature of data whose rows are these genes, with scores for all genes."""
        return self.selector.select(data, self.symbols[genes]).among(genes, len(self.symbols))

    def choose(self, data: Labelled, genes: Ints) -> Choice:
        """The choice of a fold. One that lacks the samples to allow for the design ignores it."""
        if not data.codes.any():
            return Choice(genes[:0], genes[:0])
        try:
            return self._choose(data, genes)
        except NoComparison:
            return self._choose(Labelled(data.values, data.codes, data.filled), genes)

    def _choose(self, data: Labelled, genes: Ints) -> Choice:
        limit, longest = self.selector.limit, CURVE_SIZES[-1]
        longer = (
            self.selector if limit is None or limit >= longest else clone(self.selector).set_params(n_genes=longest)
        )
        ranking = genes[longer.select(data, self.symbols[genes]).chosen]
        if longer is self.selector or self.selector.extends_to(longest):
            return Choice(ranking[:limit], ranking)
        return Choice(self.select(data, genes).chosen, ranking)

    def choose_in_splits(self, data: Labelled, folds: Folds) -> list[Choice]:
        """Choose genes in each split, from data of all genes that no step has touched, and that may be on disk."""
        trainings = [np.searchsorted(self.design.samples, train) for train, _ in folds.splits]
        return task_map(partial(self._choose_among, data), trainings, folds.n_jobs, label="Signatures of the folds")

    def _choose_among(self, data: Labelled, samples: Ints) -> Choice:
        return self.choose(data.among(samples), np.arange(len(self.symbols)))


def gene_subset(view: ExpressionView, genes: Ints) -> ExpressionView:
    """These genes, in increasing order, as data of their own in memory."""
    values = RowSubset(view.rows(), genes).load()
    subset = expression_view(AnnData(values.T, obs=view.samples, var=view.genes.iloc[genes]), None, "var")
    record_scale(subset, view.scale)
    return subset
