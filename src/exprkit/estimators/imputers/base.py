"""What all imputers share: input checks, orientation, and the meaning of ``transform``."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Floats, Names, as_floats
from exprkit.core.blocks import RowSource, gaps_per_sample
from exprkit.core.impute.result import Imputation
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.estimators.imputers.reuse import reused


def _labels(X: Any) -> tuple[Names | None, Names | None]:
    """The gene and sample names of a DataFrame."""
    return (X.columns, X.index) if isinstance(X, pd.DataFrame) else (None, None)


class BaseImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A subclass stores its options, ``rows`` and ``colmax`` among them, and writes `_impute`.

    ``transform`` gives a training sample the fill it had in ``fit``. Any other sample is filled from the training
    data and its own observed values, so new samples never influence each other.
    """

    #: Options that hold one value per sample. `exprkit.pp.impute` accepts a column name for them.
    per_sample_options: ClassVar[tuple[str, ...]] = ()
    #: Whether `_impute` can work through a `RowSource` that is not in memory.
    works_in_blocks: ClassVar[bool] = False

    rows: str
    colmax: float

    def _impute(self, x: Any) -> Imputation:
        """Fill the gaps of x, which has at least one and must not be changed. Its rows are what ``rows`` names."""
        raise NotImplementedError

    def _fill_new(self, sample: Floats) -> Floats:
        """The fills of one new sample: by default, those it gets when joined to the completed training data."""
        join = np.column_stack if self.rows == "genes" else np.vstack
        training = self.completed_ if self.rows == "genes" else self.completed_.T
        return self._impute(as_floats(join([training, sample]))).fills

    def _check_samples(self, x: RowSource, genes: Names | None, samples: Names | None) -> int:
        """Refuse infinities and nearly empty samples; return the number of gaps."""
        if not 0 < self.colmax <= 1:
            raise InputError(f"colmax must be a fraction above 0 and at most 1; got {self.colmax!r}.")
        gaps = gaps_per_sample(x, genes, samples, getattr(self, "n_jobs", 1))
        names = np.arange(1, x.shape[1] + 1) if samples is None else np.asarray(samples)
        if (empty := gaps == x.shape[0]).any():
            raise InputError(f"These samples have no value at all: {quote_some(names[empty])}. Remove them first.")
        if (poor := gaps > self.colmax * x.shape[0]).any():
            raise InputError(
                f"These samples are over {self.colmax:.0%} missing: {quote_some(names[poor])}. Remove them, or raise "
                "colmax to fill them all the same."
            )
        return int(gaps.sum())

    def impute(self, x: RowSource, genes: Names | None = None, samples: Names | None = None) -> Imputation:
        """Impute a genes x samples matrix without keeping it. The names serve error messages."""
        check_choice("rows", self.rows, ("genes", "samples"))
        if not self._check_samples(x, genes, samples):
            return Imputation(np.empty(0))
        result = self._impute(x if self.works_in_blocks else x[:]) if self.rows == "genes" else self._impute_turned(x)
        if not np.isfinite(result.fills).all():
            raise InputError(
                f"{type(self).__name__} broke down on these values: some fills are not finite. If the values are "
                "vast, rescale them; otherwise use another method."
            )
        return result

    def _impute_turned(self, x: RowSource) -> Imputation:
        turned = as_floats(x[:].T)
        result = self._impute(turned)
        order = np.argsort(np.nonzero(np.isnan(turned))[1], kind="stable")
        per_gap = (result.fallback, result.standard_error, result.draws)
        fallback, error, draws = (None if values is None else values[..., order] for values in per_gap)
        return Imputation(result.fills[order], fallback, error, draws, result.info)  # type: ignore[arg-type]

    def _validated(self, X: Any, *, reset: bool) -> Floats:
        """Samples x genes. It may be the caller's own array."""
        X = validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse=True, ensure_all_finite=False)
        return X.toarray() if sparse.issparse(X) else X

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fill the gaps of X (samples x genes), and keep it for `transform`."""
        x = self._validated(X, reset=True).T.copy()
        self.imputation_ = reused(self, x, lambda: self.impute(x, *_labels(X)))
        self.was_missing_ = np.isnan(x)
        x[self.was_missing_] = self.imputation_.fills
        #: Genes x samples.
        self.completed_ = x
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit on X and return it with its gaps filled."""
        return self.fit(X).completed_.copy().T

    def transform(self, X: Any) -> Floats:
        """X with its gaps filled, each sample on its own."""
        check_is_fitted(self)
        samples = self._validated(X, reset=False).copy()
        self._check_samples(samples.T, *_labels(X))
        for sample in samples:
            if (gaps := np.isnan(sample)).any():
                same = self._training_twin(sample)
                sample[gaps] = self._fill_new(sample) if same is None else self.completed_[gaps, same]
        return samples

    def _training_twin(self, sample: Floats) -> int | None:
        gaps = np.isnan(sample)
        for column in np.flatnonzero(self.was_missing_[gaps].all(axis=0)):
            measured = np.where(self.was_missing_[:, column], np.nan, self.completed_[:, column])
            if np.array_equal(measured, sample, equal_nan=True):
                return int(column)
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
