"""What all imputers share: input checks, orientation, bounds, and the meaning of ``transform``."""

import copy
import math
import warnings
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exprkit.core.arrays import Bools, Floats, Names, as_floats
from exprkit.core.blocks import RowSource, gaps_per_sample
from exprkit.core.impute.bounds import within_bounds
from exprkit.core.impute.recall import Recall
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import Seed, Stream, as_stream
from exprkit.core.scale import Scale
from exprkit.errors import ExprkitWarning, InputError, Option, check_choice, quote_some
from exprkit.estimators.filled import with_fills

#: An imputer with a compact state keeps the fills of its training samples only up to this many for each gene.
FEW_FILLS = 16
#: The scale of a matrix on disk is guessed from this many evenly spaced runs,
_RUNS = 16
#: each of this many rows.
_RUN_ROWS = 64


def _labels(X: Any) -> tuple[Names | None, Names | None]:
    """The gene and sample names of a DataFrame."""
    return (X.columns, X.index) if isinstance(X, pd.DataFrame) else (None, None)


def _guess_scale(x: RowSource) -> Scale:
    if isinstance(x, np.ndarray) or x.shape[0] <= _RUNS * _RUN_ROWS:
        return Scale.guess(x[:])
    starts = np.linspace(0, x.shape[0] - _RUN_ROWS, _RUNS).astype(int).tolist()
    return Scale.guess(np.vstack([x[start : start + _RUN_ROWS] for start in starts]))


def _per_sample(option: str, value: Any, table: pd.DataFrame | None, count: int) -> Any:
    """A value for each sample, from a sequence of them, a column's name, or a mapping from the samples' names."""
    if isinstance(value, str | Mapping) and table is not None:
        if isinstance(value, str) and value not in table:
            raise InputError(f"{Option(option, value)} names no sample column. There are: {quote_some(table)}.")
        value = (table[value] if isinstance(value, str) else table.index.astype(str).map(value)).to_numpy()
    if value is not None and np.shape(value) != (count,):
        got = f"the text {value!r}" if isinstance(value, str) else f"shape {np.shape(value)}"
        raise InputError(f"{option} must hold one value for each of the {count} samples; got {got}.")
    return value


def stream_for(sample: Floats, seed: Seed) -> Stream:
    """The random numbers of a new sample. They follow from the seed and its gaps, so samples do not share draws."""
    pattern = zlib.crc32(np.packbits(np.isnan(sample)).tobytes())
    return as_stream((as_stream(seed).seeds(1)[0] + pattern) % 2**31)


class BaseImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A subclass stores its options, ``rows``, ``colmax`` and ``scale`` among them, and writes `_impute`.

    ``transform`` fills each sample from the fitted state and its own observed values, so new samples never influence
    each other. That state is the completed training matrix, unless a subclass writes `_learn` and `_fill_new`.

    Attributes
    ----------
    scale_
        The name of the scale, as stated or guessed.
    never_measured_
        The genes that had no value in ``fit``, and whose fills are therefore invented.
    """

    #: Options that hold one value per sample, or the name of a sample column.
    per_sample_options: ClassVar[tuple[str, ...]] = ()
    #: Whether `_impute` can work through a `RowSource` that is not in memory.
    works_in_blocks: ClassVar[bool] = False
    #: Up to this many fills for each gene are kept, so that ``transform`` gives a training sample those of ``fit``.
    recalled_fills: ClassVar[float] = math.inf

    rows: str
    colmax: float
    scale: str | None

    def _impute(self, x: Any) -> Imputation:
        """Fill the gaps of x, which has at least one and must not be changed. Its rows are what ``rows`` names."""
        raise NotImplementedError

    def _learn(self, completed: Floats, missing: Bools, settled: Self) -> None:
        """Keep what new samples need of the training data (genes x samples), given the `_settled` options."""
        self.completed_, self.was_missing_ = completed.copy(), missing

    def _fill_new(self, sample: Floats) -> Floats:
        """The fills of one new sample: by default, those it gets when joined to the completed training data."""
        join = np.column_stack if self.rows == "genes" else np.vstack
        training = self.completed_ if self.rows == "genes" else self.completed_.T
        return self._impute(as_floats(join([training, sample]))).fills

    def _fill_all_new(self, samples: Floats, absent: Bools) -> list[Floats]:
        """The fills of each row. Only a method that reads a gap as a low value needs to know the absent genes."""
        return [self._fill_new(sample) for sample in samples]

    @property
    def _scale(self) -> Scale:
        return Scale.named(self.scale or self.scale_)

    def _settled(self, x: RowSource, table: pd.DataFrame | None) -> Self:
        """A copy for this matrix, whose scale is named and whose options per sample hold their values."""
        check_choice("rows", self.rows, ("genes", "samples"))
        settled = copy.copy(self)
        settled.scale = (_guess_scale(x) if self.scale is None else Scale.named(self.scale)).name
        for option in self.per_sample_options:
            setattr(settled, option, _per_sample(option, getattr(self, option), table, x.shape[1]))
        return settled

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
                f"These samples are over {self.colmax:.0%} missing: {quote_some(names[poor])}. Remove them, or fill "
                f"them all the same with {Option('colmax', 1)}."
            )
        return int(gaps.sum())

    def impute(self, x: RowSource, genes: Names | None = None, samples: Names | None = None) -> Imputation:
        """Impute a genes x samples matrix without keeping it. The names serve error messages."""
        n_gaps = self._check_samples(x, genes, samples)
        return self._settled(x, None)._run_checked(x, n_gaps)

    def _run_checked(self, x: RowSource, n_gaps: int) -> Imputation:
        if not n_gaps:
            return Imputation(np.empty(0))
        result = self._impute(x if self.works_in_blocks else x[:]) if self.rows == "genes" else self._impute_turned(x)
        if not np.isfinite(result.fills).all():
            raise InputError(
                f"{type(self).__name__} broke down on these values: some fills are not finite. If the values are "
                "vast, rescale them; otherwise use another method."
            )
        return within_bounds(result, x, self._scale, getattr(self, "n_jobs", 1))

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
        return X.toarray() if sparse.issparse(X) else np.asarray(X)

    @property
    def imputation_(self) -> Imputation:
        """All that ``fit`` found for each gap, gene by gene: fills, standard errors, draws. It is not saved."""
        return self._imputation

    def fit(self, X: Any, y: Any = None, samples: pd.DataFrame | None = None) -> Self:
        """Fit to X (samples x genes). ``samples`` is their table, for options that name one of its columns."""
        self._fit(X, samples)
        return self

    def fit_transform(self, X: Any, y: Any = None, samples: pd.DataFrame | None = None) -> Floats:
        """`fit`, and return X with its gaps filled."""
        return self._fit(X, samples)

    def _fit(self, X: Any, table: pd.DataFrame | None) -> Floats:
        """Fit to samples x genes, and return them filled."""
        x = self._validated(X, reset=True).T.copy()
        (genes, samples) = _labels(X)
        n_gaps = self._check_samples(x, genes, samples)
        settled, missing = self._settled(x, table), np.isnan(x)
        self._imputation = settled._run_checked(x, n_gaps)
        x[missing] = self._imputation.fills
        self.scale_: str = settled._scale.name
        self.never_measured_ = missing.all(axis=1)
        self.recall_ = Recall.of(x.T, missing.T) if n_gaps <= self.recalled_fills * len(x) else None
        self._learn(x, missing, settled)
        if self.never_measured_.any():
            names = (np.arange(1, len(x) + 1) if genes is None else np.asarray(genes))[self.never_measured_]
            message = f"These genes have no value at all, so their fills are invented: {quote_some(names)}."
            warnings.warn(f"{message} never_measured_ marks them.", ExprkitWarning, stacklevel=3)
        return with_fills(x.T, missing.T)

    def transform(self, X: Any, absent: Bools | None = None) -> Floats:
        """X with its gaps filled, each sample on its own.

        ``absent`` marks the genes that X lacks altogether, as when it comes from another panel. Their gaps are not
        taken to lie under a detection limit, and do not count towards ``colmax``.
        """
        check_is_fitted(self)
        samples = self._validated(X, reset=False).copy()
        (genes, names) = _labels(X)
        gaps = np.isnan(samples)
        if absent is not None and np.shape(absent) != samples.shape[1:]:
            raise InputError(f"absent must hold one value for each of the {samples.shape[1]} genes.")
        absent = np.zeros(samples.shape[1], dtype=bool) if absent is None else np.asarray(absent, dtype=bool)
        if not gaps[:, absent].all():
            raise InputError("absent marks genes that have values.")
        if absent.all():
            raise InputError("All genes are absent, so there is nothing to fill them from.")
        present_genes = None if genes is None else np.asarray(genes)[~absent]
        self._check_samples(samples.T[~absent], present_genes, names)

        new = []
        for i in np.flatnonzero(gaps.any(axis=1)):
            if self.recall_ is None or absent.any() or (fills := self.recall_.fills_of(samples[i])) is None:
                new.append(i)
            else:
                samples[i, gaps[i]] = fills
        for i, fills in zip(new, self._fill_all_new(samples[new], absent) if new else [], strict=True):
            samples[i, gaps[i]] = within_bounds(Imputation(fills), samples[i, :, None], self._scale).fills
        return with_fills(samples, gaps)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
