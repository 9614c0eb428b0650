"""Leaving out genes that cannot be tested, as a step of a pipeline."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats, Ints, check_count
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.correction.batches import membership
from exprkit.core.correction.encoding import Encoding
from exprkit.core.correction.untestable import constant, seldom_measured
from exprkit.core.normalise.counts import expressed, smallest_group
from exprkit.core.scale import Scale
from exprkit.core.two_ways import TwoWays
from exprkit.errors import InputError, Option
from exprkit.estimators._step_base import BaseStep, class_codes, covariate_matrix, dense, labels_of, training_column

#: edgeR's least total count, as a multiple of its least count.
_TOTAL_PER_COUNT = 1.5


def _column_sums(encoding: Encoding, block: Floats, rows: slice) -> Floats:
    return np.nansum(encoding.unlogged(block), axis=0)


class GeneFilter(SelectorMixin, BaseStep):
    """Keeps the genes that can be tested, as `exprkit.pp.filter_genes` does.

    Parameters
    ----------
    min_measured, min_count
        As in `exprkit.pp.filter_genes`.
    by_class
        Whether ``y`` holds classes to count values in. If not, it only marks with -1 the samples that take no part.
    covariates, batch
        Columns of the table ``samples`` that are in the model beside the classes, for the rule on counts.
    scale, zeros_are_gaps, pseudocount
        As in `Normalizer`.

    Attributes
    ----------
    reasons_
        For each gene "too few values", "constant" or "low counts"; "" if it is kept.
    """

    def __init__(
        self,
        *,
        min_measured: int = 2,
        min_count: float = 10,
        by_class: bool = True,
        covariates: Sequence[str] = (),
        batch: str | None = None,
        scale: str | None = None,
        zeros_are_gaps: bool | None = None,
        pseudocount: float | None = None,
    ) -> None:
        self.min_measured = min_measured
        self.min_count = min_count
        self.by_class = by_class
        self.covariates = covariates
        self.batch = batch
        self.scale = scale
        self.zeros_are_gaps = zeros_are_gaps
        self.pseudocount = pseudocount

    def fit(self, X: Any, y: Any = None, samples: pd.DataFrame | None = None, filled: Bools | None = None) -> Self:
        """Judge the genes of X (samples x genes). Cells marked as ``filled`` count as gaps."""
        x = self._validated(X, reset=True)
        measured = x if filled is None else np.where(filled.T, np.nan, dense(x))
        return self.fit_blocks(TwoWays.of(measured).by_gene, self._scale_of(x), y, samples)

    def fit_blocks(self, source: RowSource, scale: Scale, y: Any = None, samples: pd.DataFrame | None = None) -> Self:
        """`fit` for genes x samples that need not be in memory."""
        check_count(str(Option("min_measured")), self.min_measured, 0)
        if not (isinstance(self.min_count, int | float | np.number) and self.min_count >= 0):
            raise InputError(f"{Option('min_count')} must be a number of at least 0; got {self.min_count!r}.")
        classes = class_codes(y, source.shape[1])
        classes = classes if self.by_class else np.minimum(classes, 0)
        encoding = Encoding(scale, (self.pseudocount or 0.0) if scale.is_log else 0.0)
        of_counts = scale.name == "counts" or (scale.is_log and self.pseudocount is not None)
        sizes, group_size = None, 0.0
        if of_counts and self.min_count and (classes >= 0).any():
            sizes = np.sum(map_blocks(partial(_column_sums, encoding), source, 1), axis=0)
            terms = [membership(classes), covariate_matrix(samples, self.covariates, classes.size)]
            if self.batch is not None:
                terms.append(
                    membership(class_codes(labels_of(training_column(samples, self.batch, classes.size)), classes.size))
                )
            design = np.hstack(terms)
            group_size = smallest_group(int(np.sum(classes >= 0)), design=design[classes >= 0])
        self.reasons_ = np.concatenate(
            map_blocks(partial(self._reasons, encoding, classes, sizes, group_size), source, 1)
        )
        return self

    def _reasons(
        self, encoding: Encoding, classes: Ints, sizes: Floats | None, group_size: float, block: Floats, rows: slice
    ) -> np.ndarray:
        values = encoding.measured(block)
        is_low = np.zeros(len(block), dtype=bool)
        if sizes is not None and (counted := (classes >= 0) & (sizes > 0)).any():
            least = {"min_count": self.min_count, "min_total_count": _TOTAL_PER_COUNT * self.min_count}
            # A leverage of 1/3 must not ask for 3.0000001 samples.
            is_low = ~expressed(encoding.unlogged(block)[:, counted], sizes[counted], round(group_size, 9), **least)
        failed = [seldom_measured(values, classes, self.min_measured), is_low, constant(values)]
        return np.select(failed, ["too few values", "low counts", "constant"], "")

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.reasons_ == ""
