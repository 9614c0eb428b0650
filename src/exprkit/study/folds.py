"""Cross-validation's folds, each prepared once by the steps on record, refitted to its training samples."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.classify.profile import Profile
from exprkit.core.folds import fold_splits, repeated_folds
from exprkit.core.parallel import task_map, thread_map
from exprkit.core.rng.stream import DEFAULT_SEED
from exprkit.core.scale import Scale
from exprkit.core.scratch import ScratchRows
from exprkit.errors import InputError, Option
from exprkit.estimators.pipeline import ExpressionPipeline, Prepared, call_with
from exprkit.study.design import Design
from exprkit.study.step_options import batch_options
from exprkit.study.steps import preparation
from exprkit.study.view import ExpressionView

R = TypeVar("R")

DEFAULT_FOLDS = 5
#: Prepared folds wait in memory for the next analysis, up to this many cells in all.
_KEPT_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Fold:
    """Training samples, the steps fitted to them alone, and held-out samples that those steps prepared one by one."""

    #: Positions among all samples.
    train: Ints
    test: Ints
    #: The class codes of the training samples.
    y: Ints
    pipeline: ExpressionPipeline
    training: Prepared
    held_out: Prepared
    #: Of the training samples before any step. As in a saved model, it levels a held-out sample that is far off.
    profile: Profile

    @property
    def X_train(self) -> Floats:
        return self.training.X

    @property
    def X_test(self) -> Floats:
        return self.held_out.X

    @property
    def genes(self) -> Ints:
        """The positions, among all genes, of the columns that the steps kept."""
        return self.training.genes

    def fit(self, estimator: Any) -> Any:
        """A copy of the estimator, fitted to the training samples and told what it asks of their design and fills."""
        return call_with(clone(estimator).fit, self.X_train.copy(), self.y, **self.training.context)

    def apply(self, method: Callable[..., R]) -> R:
        """What a method of a fitted estimator, such as ``predict``, makes of the held-out samples."""
        return call_with(method, self.X_test.copy(), **self.held_out.context)


@dataclass
class _Shelf:
    """The folds that have been prepared, by their samples."""

    in_memory: dict[bytes, Fold] = field(default_factory=dict)
    #: Each without its training matrix, which waits in a temporary file.
    on_disk: dict[bytes, tuple[Fold, ScratchRows]] = field(default_factory=dict)
    uses_disk: bool = False

    def get(self, key: bytes) -> Fold | None:
        """The fold, if it was kept."""
        if key in self.on_disk:
            fold, matrix = self.on_disk[key]
            return replace(fold, training=replace(fold.training, X=matrix[:]))
        return self.in_memory.get(key)

    def put(self, key: bytes, fold: Fold, n_cells: int) -> None:
        """Keep a fold of so many cells, if there is room."""
        if self.uses_disk:
            # If the disk is full, the fold is prepared again instead.
            with suppress(OSError):
                matrix = ScratchRows([np.ascontiguousarray(fold.X_train)])
                self.on_disk[key] = replace(fold, training=replace(fold.training, X=np.empty((0, 0)))), matrix
        elif (len(self.in_memory) + 1) * n_cells <= _KEPT_CELLS:
            self.in_memory[key] = fold

    def __reduce__(self) -> Any:
        """A cluster's worker gets only what is in memory."""
        return _Shelf, (self.in_memory,)


@dataclass(frozen=True, eq=False)
class Folds:
    """The samples of a design, split for cross-validation. Make it with `of`; several analyses can share it."""

    design: Design
    #: Samples x genes as they were before any step, with gaps.
    X: Floats
    scale: Scale
    #: The unfitted steps.
    pipeline: ExpressionPipeline
    samples: pd.DataFrame
    symbols: Any
    n_folds: int
    repeats: int
    seed: int
    n_jobs: int | None
    _shelf: _Shelf = field(default_factory=_Shelf)

    @classmethod
    def of(
        cls,
        view: ExpressionView,
        design: Design,
        n_folds: int | None = None,
        *,
        repeats: int = 1,
        seed: int = DEFAULT_SEED,
        gene_symbols: str | None = None,
        correct_batches: bool = True,
        n_jobs: int | None = None,
    ) -> "Folds":
        """Split the samples. Nothing is prepared until it is asked for.

        With ``n_folds=0`` there are no folds, only `whole`.
        With ``correct_batches``, the design's batch is corrected in each fold, also if no step on record does that.
        """
        view.check_loadable("Fitting and cross-validating a model")
        X = np.ascontiguousarray(view.unprepared().measured_values().T)
        if (empty := np.isnan(X).all(axis=1)).any():
            raise InputError(f"Sample {str(view.samples.index[empty][0])!r} has no value at all. Remove it first.")
        view.warn_if_mask_is_lost()
        count = _default_count(design) if n_folds is None else n_folds
        batches = batch_options(view, design) if correct_batches and "batch" in design.params else None
        pipeline = preparation(view, seed, n_jobs, batches)
        symbols = view.gene_symbols(gene_symbols)
        return cls(
            design, X, view.unprepared().scale, pipeline, view.samples.copy(), symbols, count, repeats, seed, n_jobs
        )

    def checked(self, view: ExpressionView, design: Design) -> "Folds":
        """These folds, once it is sure that they were made for the genes and the design of a call."""
        is_same = self.design.class_names == design.class_names and np.array_equal(self.design.codes, design.codes)
        kept_together = [name for name in ("subject", "pairs", "blocks") if name in design.params]
        is_same &= all(self.design.params.get(name) == design.params[name] for name in kept_together)
        if not is_same or self.X.shape[1] != len(view.genes):
            raise InputError(f"{Option('folds')} were made for other genes or another design.")
        return self

    def first_repeat(self) -> "Folds":
        """The folds of the first repeat, which stay shared with these."""
        return replace(self, repeats=1)

    @cached_property
    def assignments(self) -> list[Ints]:
        """For each repeat, the fold of each sample from 0, or -1 if it takes no part."""
        if self.n_folds == 0:
            return []
        return repeated_folds(self.design.codes, self.n_folds, self.repeats, self.seed, _kept_together(self.design))

    @property
    def splits(self) -> list[tuple[Ints, Ints]]:
        """The training and the held-out samples of each fold, repeat after repeat."""
        return [split for assignment in self.assignments for split in fold_splits(assignment)]

    def map(self, function: Callable[[Fold], R], label: str | None = None) -> list[R]:
        """``function(fold)`` for each of `splits`, under the rules of `task_map`."""
        return task_map(partial(_on_fold, self, function), self.splits, self.n_jobs, label=label)

    def whole(self) -> Fold:
        """The steps fitted to all samples of the design. Every other sample is held out."""
        return self.fold(*self._whole_split)

    @property
    def _whole_split(self) -> tuple[Ints, Ints]:
        return self.design.samples, np.flatnonzero(self.design.codes < 0)

    def prepare_ahead(self) -> None:
        """Prepare `whole` and every fold side by side; or, if they are too large, have each kept on disk once made."""
        splits = [self._whole_split, *self.splits]
        if len(splits) * self.X.size <= _KEPT_CELLS:
            thread_map(lambda split: self.fold(*split), splits, self.n_jobs, label="Preparing the folds")
        else:
            self._shelf.uses_disk = True

    def fold(self, train: Ints, test: Ints) -> Fold:
        """The steps fitted to these samples, and to the pools, which have no class to give away."""
        key = train.tobytes() + b"|" + test.tobytes()
        fold = self._shelf.get(key)
        if fold is None:
            fold = self._prepared(train, test)
            self._shelf.put(key, fold, self.X.size)
        return fold

    def _prepared(self, train: Ints, test: Ints) -> Fold:
        codes = self.design.codes
        pipeline = clone(self.pipeline)
        fitted_on = np.concatenate([train, self.design.pools])
        prepared = pipeline.fit_prepare(self.X[fitted_on], codes[fitted_on], **self._context(fitted_on))
        training = _first(prepared, train.size, self._design_context(train))
        profile = Profile.of(self.X[train], codes[train], self.scale)
        if test.size:
            held_out = pipeline.prepare(profile.levelled(self.X[test]), **self._context(test))
        else:
            held_out = _first(prepared, 0, {})
            # An empty view would keep the training matrix in memory.
            held_out = replace(held_out, X=held_out.X.copy())
        return Fold(train, test, codes[train], pipeline, training, held_out, profile)

    def _context(self, samples: Ints) -> dict[str, Any]:
        return {"samples": self.samples.iloc[samples], "symbols": self.symbols}

    @cached_property
    def _covariates(self) -> pd.DataFrame:
        return self.design.nuisance()

    def _design_context(self, train: Ints) -> dict[str, Any]:
        units, strata = self.design.units, self.design.strata
        return {
            "subjects": None if units is None else units[train],
            "blocks": None if strata is None else strata[train],
            "covariates": self._covariates.loc[train].to_numpy() if self._covariates.shape[1] else None,
        }


def _on_fold(folds: Folds, function: Callable[[Fold], R], split: tuple[Ints, Ints]) -> R:
    return function(folds.fold(*split))


def _first(prepared: Prepared, count: int, further: dict[str, Any]) -> Prepared:
    """The first samples, with more context."""
    filled: Bools | None = None if prepared.filled is None else prepared.filled[:count]
    context = {**prepared.context, "filled": filled, "samples": prepared.context["samples"].iloc[:count], **further}
    return Prepared(prepared.X[:count], prepared.genes, context)


def _kept_together(design: Design) -> Ints | None:
    """The subjects, pairs or blocks that no fold may divide."""
    return design.strata if design.units is None and "blocks" in design.params else design.units


def _default_count(design: Design) -> int:
    """`DEFAULT_FOLDS`, but no more than the largest class can fill. Folds without it would tip the majority."""
    codes, units = design.codes, _kept_together(design)
    units = np.arange(codes.size) if units is None else units
    largest = max(np.unique(units[codes == code]).size for code in range(codes.max() + 1))
    return int(np.clip(largest, 2, DEFAULT_FOLDS))
