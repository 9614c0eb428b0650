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
from exprkit.core.correction.shallow import are_shallow
from exprkit.core.correction.untestable import constant, seldom_measured
from exprkit.core.normalise.counts import expressed, smallest_group
from exprkit.core.scale import Scale
from exprkit.core.two_ways import Converted, TwoWays
from exprkit.errors import InputError, Option
from exprkit.estimators._step_base import BaseStep, class_codes, covariate_matrix, dense, labels_of, training_column

#: edgeR's least total count, as a multiple of its least count.
_TOTAL_PER_COUNT = 1.5


def _column_sums(counts: Floats, rows: slice) -> Floats:
    return np.nansum(counts, axis=0)


def _untestable(classes: Ints, min_measured: int, values: Floats, rows: slice) -> np.ndarray:
    return np.select(
        [seldom_measured(values, classes, min_measured), constant(values)], ["too few values", "constant"], ""
    )


def _expressed(sizes: Floats, group_size: float, min_count: float, counts: Floats, rows: slice) -> Bools:
    """By the samples that have a size."""
    if not (counted := sizes > 0).any():
        return np.zeros(len(counts), dtype=bool)
    least = {"min_count": min_count, "min_total_count": _TOTAL_PER_COUNT * min_count}
    return expressed(counts[:, counted], sizes[counted], group_size, **least)


class GeneFilter(SelectorMixin, BaseStep):
    """Keeps the genes that can be tested, as `exprkit.pp.filter_genes` does.

    Parameters
    ----------
    min_measured, min_count
        As in `exprkit.pp.filter_genes`.
    shallow
        Whether counts are as shallow as those of single cells, so that only a gene's total is asked. By default
        ``fit`` finds out.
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
        shallow: bool | None = None,
        by_class: bool = True,
        covariates: Sequence[str] = (),
        batch: str | None = None,
        scale: str | None = None,
        zeros_are_gaps: bool | None = None,
        pseudocount: float | None = None,
    ) -> None:
        self.min_measured = min_measured
        self.min_count = min_count
        self.shallow = shallow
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
        values = Converted(source, encoding.measured)
        reasons = np.concatenate(map_blocks(partial(_untestable, classes, self.min_measured), values, 1))
        self.shallow_ = self.shallow
        if of_counts and self.min_count and (classes >= 0).any():
            is_low = self._low_counts(Converted(source, encoding.unlogged), classes, samples)
            reasons = np.where(is_low & (reasons != "too few values"), "low counts", reasons)
        self.reasons_ = reasons
        return self

    def _low_counts(self, counts: RowSource, classes: Ints, samples: pd.DataFrame | None) -> Bools:
        if self.shallow is None:
            self.shallow_ = are_shallow(counts)
        terms = [membership(classes), covariate_matrix(samples, self.covariates, classes.size)]
        if self.batch is not None:
            batches = labels_of(training_column(samples, self.batch, classes.size))
            terms.append(membership(class_codes(batches, classes.size)))
        design = np.hstack(terms)[classes >= 0]
        # Rounded, since a leverage of 1/3 must not ask for 3.0000001 samples.
        group_size = 0.0 if self.shallow_ else round(smallest_group(len(design), design=design), 9)
        sizes = np.where(classes >= 0, np.sum(map_blocks(_column_sums, counts, 1), axis=0), 0)
        return ~np.concatenate(map_blocks(partial(_expressed, sizes, group_size, self.min_count), counts, 1))

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.reasons_ == ""
