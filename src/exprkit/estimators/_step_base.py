"""What the preparation steps share: input checks, the scale, and reading the sample table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

from exprkit.core import gappy
from exprkit.core.arrays import Floats, Ints
from exprkit.core.labels import class_name
from exprkit.core.scale import Scale
from exprkit.errors import InputError, Option, quote_some


class BaseStep(TransformerMixin, BaseEstimator):
    """A transformer of samples x genes with gaps. A subclass stores ``scale`` and ``zeros_are_gaps``."""

    scale: str | None
    zeros_are_gaps: bool | None

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """Genes x samples, sparse if X is. It may be the caller's own array."""
        return validate_data(
            self, X, reset=reset, dtype=np.float64, accept_sparse="csr", ensure_all_finite="allow-nan"
        ).T

    def _scale_of(self, x: Any) -> Scale:
        scale = Scale.guess(dense(x)) if self.scale is None else Scale.named(self.scale)
        return scale if self.zeros_are_gaps is None else replace(scale, zeros_are_gaps=self.zeros_are_gaps)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def dense(x: Any) -> Floats:
    return x.toarray() if sparse.issparse(x) else x


def class_codes(y: Any, n_samples: int) -> Ints:
    """Each sample's class from 0, and -1 for a label that is missing or -1. Without labels, all are of class 0."""
    if y is None:
        return np.zeros(n_samples, dtype=np.int64)
    labels = pd.Series(np.asarray(y).ravel())
    if len(labels) != n_samples:
        raise InputError(f"There are {len(labels)} labels for {n_samples} samples.")
    return pd.factorize(labels.where(labels != -1), sort=True)[0]


def training_column(samples: pd.DataFrame | None, name: str, n_samples: int) -> pd.Series:
    """A column that ``fit`` cannot do without."""
    if samples is None or len(samples) != n_samples:
        raise InputError(f"To read {name!r}, fit needs {Option('samples')}: a table with a row for each sample.")
    if name not in samples:
        raise InputError(f"The sample table has no column {name!r}. Its columns are: {quote_some(samples, 20)}.")
    return samples[name]


def new_column(samples: pd.DataFrame | None, name: str | None, n_samples: int) -> pd.Series:
    """A column for ``transform``, which is all missing if the samples come without it."""
    if samples is None or name is None or name not in samples:
        return pd.Series(np.full(n_samples, np.nan))
    if len(samples) != n_samples:
        raise InputError(f"The sample table has {len(samples)} rows for {n_samples} samples.")
    return samples[name]


def labels_of(column: pd.Series) -> list[str]:
    """Each cell as text, or "" if it is missing or blank."""
    return ["" if pd.isna(cell) else class_name(cell).strip() for cell in column.tolist()]


def codes_among(column: pd.Series, known: Sequence[str]) -> Ints:
    """Each cell's position among the known labels, or -1."""
    return pd.Index(known, dtype=object).get_indexer(np.array(labels_of(column), dtype=object))


def numbers_of(column: pd.Series) -> Floats:
    """The cells as numbers, times in seconds; NaN for any other."""
    if column.dtype.kind in "mM":
        start = pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)
        column = (column - start).dt.total_seconds()
    return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)


def covariate_matrix(samples: pd.DataFrame | None, names: Sequence[str], n_samples: int) -> Floats:
    """Centred columns of numbers for these columns of the table. A missing value counts as the mean."""
    parts = [np.empty((n_samples, 0))]
    for name in names:
        column = training_column(samples, name, n_samples)
        if column.dtype.kind in "iufmM":
            parts.append(numbers_of(column)[:, None])
        else:
            levels = sorted(set(labels_of(column)) - {""})
            codes = codes_among(column, levels)[:, None]
            parts.append(np.where(codes < 0, np.nan, codes == np.arange(1, len(levels))))
    return np.nan_to_num(gappy.centred(np.hstack(parts), axis=0))
