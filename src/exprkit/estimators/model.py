"""A model: genes, fitted steps and a classifier, which together predict new samples."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exprkit.attributes import Levels, attribute_values
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.classify.profile import Profile
from exprkit.core.logs import Log2
from exprkit.core.scale import LARGEST_LOGGED, Scale
from exprkit.errors import ExprkitWarning, InputError, quote_some, require
from exprkit.estimators._log import Log2Transformer
from exprkit.estimators.new_samples import as_frame, columns_by_name, has_genes_in_rows, is_anndata, preparation_mark
from exprkit.estimators.pipeline import Prepared, call_with

#: A prediction needs this share of the weight of its genes, unless the classifier has its own ``least_coverage``.
_LEAST_COVERAGE = 0.5
TOO_MANY_GAPS = "it has too many gaps"


@dataclass(frozen=True)
class Assessment:
    """What a model makes of some samples."""

    #: Each sample's position in `Model.classes`.
    codes: Ints
    #: Samples x classes.
    probabilities: Floats
    #: For each sample, why it is unlike the training samples, as a clause; "" if it is not.
    doubts: NDArray[np.object_]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Genes, fitted steps and a classifier, as `load_model` returns them.

    Its methods take an AnnData or a DataFrame in either orientation, with genes in any order, or an array of
    samples x genes laid out as in training. With ``layer`` they read that layer of an AnnData. They repeat the steps
    on each sample alone. If the steps take logs, ``unlogged`` says whether the data still need them; by default
    `needs_logs` decides. `exprkit.predict` also converts units, matches symbols and scores the predictions.
    """

    classes: NDArray[Any]
    #: The fitted transformers, in order.
    steps: tuple[Any, ...]
    classifier: Any
    #: The number of genes that the first step takes, and their names and symbols if they had any.
    n_genes: int
    genes: NDArray[np.object_] | None = None
    symbols: NDArray[np.object_] | None = None
    #: What the training values were before any step, if that is known.
    scale: Scale | None = None
    #: The training samples before any step. Without it no sample is levelled, or found unlike them.
    profile: Profile | None = None
    #: The class of each label that was pooled under another name.
    pooling: dict[str, str] | None = None
    #: The `preparation_mark` of the training matrix, by which it is spared a second preparation.
    mark: int | None = None

    def check_state(self) -> None:
        """Refuse a loaded model whose parts do not agree."""
        require(len(self.classes) == len(self.classifier.classes_), "its classes do not match")
        per_gene = (self.genes, self.symbols, None if self.profile is None else self.profile.means)
        require(all(part is None or len(part) == self.n_genes for part in per_gene), "its genes do not match")
        require(self.needed.size, "it has no genes")

    @property
    def gene_names(self) -> NDArray[np.object_]:
        """`genes`, or x0, x1, ... by column."""
        return np.array([f"x{i}" for i in range(self.n_genes)], dtype=object) if self.genes is None else self.genes

    @property
    def log2(self) -> Log2 | None:
        """How the steps take logs, if they do."""
        return next((step.log_ for step in self.steps if isinstance(step, Log2Transformer)), None)

    @property
    def inputs(self) -> Ints | None:
        """The position of each of the classifier's features among the genes; None if a step makes other features."""
        positions = np.arange(self.n_genes)
        for step in (*self.steps, self.classifier):
            if getattr(step, "n_features_in_", positions.size) != positions.size:
                return None
            if step is not self.classifier and _only_selects(step):
                positions = positions[step.get_support()]
        return positions

    @property
    def needed(self) -> Bools:
        """The genes that the classifier asks for. Others may still help to normalise and to fill gaps."""
        if (inputs := self.inputs) is None:
            return np.ones(self.n_genes, dtype=bool)
        return np.isin(np.arange(self.n_genes), inputs[getattr(self.classifier, "used_genes_", slice(None))])

    def after_logs(self, record: Mapping[str, Any]) -> "Model":
        """This model, fitted to logs, with the step that took them, from a record of `exprkit.pp.log2`."""
        if self.log2 is not None or not record.get("applied", True):
            return self
        step = Log2Transformer.from_record(record, self.n_genes)
        scale = Scale((self.scale and self.scale.origin) or "intensities")
        profile = self.profile and replace(self.profile, log=step.log_)
        return replace(self, steps=(step, *self.steps), scale=scale, profile=profile)

    def export_text(self) -> str:
        """A tree as Weka prints it."""
        from exprkit.estimators.tree_view import TreeView

        return TreeView.of(self).text

    def __repr__(self) -> str:
        parts = " > ".join(type(step).__name__ for step in (*self.steps, self.classifier))
        return f"Model of {quote_some(self.classes)} on {self.needed.sum():,} genes: {parts}"

    def predict(self, data: Any, *, layer: str | None = None, unlogged: bool | None = None) -> pd.Series:
        """The class of each sample."""
        found, samples = self._assess_data(data, layer, unlogged)
        return pd.Series(self.classes[found.codes], samples, name="predicted")

    def predict_proba(self, data: Any, *, layer: str | None = None, unlogged: bool | None = None) -> pd.DataFrame:
        """Samples x classes."""
        found, samples = self._assess_data(data, layer, unlogged)
        return pd.DataFrame(found.probabilities, samples, self.classes)

    def needs_logs(self, data: Any, *, layer: str | None = None) -> bool:
        """Whether logs were taken in training and these data look unlogged: a value for ``unlogged``."""
        return self._looks_unlogged(self._values(data, layer)[0])

    def absence(self, absent: Bools) -> str | None:
        """A sentence on the genes that new data lack, if the classifier asks for any. An error if they are too many."""
        needed = self.needed
        if not (lacking := self.gene_names[needed & absent]).size:
            return None
        lack = f"The data lack {lacking.size:,} of the {needed.sum():,} genes that the model uses: "
        lack += f"{quote_some(lacking)}."
        if getattr(self.classifier, "needs_every_gene", False) or not self._is_covered(~absent[None])[0]:
            raise InputError(f"{lack} Check that they have the same kind of gene names as the training data.")
        return f"{lack} The prediction rests on the others."

    def assess(self, X: Floats, absent: Bools, samples: pd.DataFrame | None = None) -> Assessment:
        """Predict samples x `genes` on the model's `scale`, with NaN for gaps and for the ``absent`` genes."""
        levelled = X if self.profile is None else self.profile.levelled(X)
        return self._assess(levelled, self.steps, absent, samples, self._doubts(X))

    def _assess_data(self, data: Any, layer: str | None, unlogged: bool | None) -> tuple[Assessment, pd.Index]:
        """Assess a table or an AnnData, with a warning of absent genes and of doubtful samples."""
        if unlogged and self.log2 is None:
            raise InputError("The model has no record that logs were taken in training, so it cannot repeat them.")
        X, absent, samples = self._values(data, layer)
        if absence := self.absence(absent):
            warnings.warn(absence, ExprkitWarning, stacklevel=3)
        if not unlogged and self.mark is not None and self.mark == preparation_mark(data, layer):
            found = self._assess_prepared(X, absent, samples)
        elif self.log2 is None or (self._looks_unlogged(X) if unlogged is None else unlogged):
            found = self.assess(X, absent, samples)
        else:
            found = self._assess_logs(X, self.log2, absent, samples)
        for doubt in dict.fromkeys(found.doubts[found.doubts != ""]):
            names = quote_some(samples.index[found.doubts == doubt])
            warnings.warn(f"A sample's prediction is unreliable if {doubt}: {names}.", ExprkitWarning, stacklevel=3)
        return found, samples.index

    def _assess_prepared(self, X: Floats, absent: Bools, samples: pd.DataFrame) -> Assessment:
        """Assess the training matrix as its steps left it. It may still have gaps."""
        steps = tuple(step for step in self.steps if _only_selects(step) or _fills_gaps(step))
        return self._assess(X, steps, absent, samples, np.full(len(X), "", dtype=object))

    def _assess_logs(self, logs: Floats, log: Log2, absent: Bools, samples: pd.DataFrame) -> Assessment:
        """Assess data that are logged already. Undoing that costs the last bit, on which a threshold can lie."""
        X = log.inverse(np.minimum(logs, LARGEST_LOGGED))
        place = next(number for number, step in enumerate(self.steps) if isinstance(step, Log2Transformer))
        is_moved = self.profile is not None and self.profile.levelled(X) is not X
        if is_moved or not all(map(_only_selects, self.steps[:place])):
            return self.assess(X, absent, samples)
        return self._assess(logs, self.steps[:place] + self.steps[place + 1 :], absent, samples, self._doubts(X))

    def _doubts(self, X: Floats) -> NDArray[np.object_]:
        return np.full(len(X), "", dtype=object) if self.profile is None else self.profile.doubts(X)

    def _looks_unlogged(self, X: Floats) -> bool:
        if self.log2 is None:
            return False
        if self.log2.kind != "generalized" and (X < 0).any():
            return False
        if self.profile is None or (verdict := self.profile.fits_logs_better(X)) is None:
            return Scale.guess(X.T).needs_logs
        return verdict

    def _values(self, data: Any, layer: str | None) -> tuple[Floats, Bools, pd.DataFrame]:
        """Samples x `genes`, which of the genes are absent, and the sample table."""
        frame, needed = as_frame(data, layer), self.needed
        is_turned = False
        if self.genes is not None and (isinstance(data, pd.DataFrame) or is_anndata(data)):
            if is_turned := has_genes_in_rows(frame, self.genes):
                frame = frame.T.infer_objects() if self._levels else frame.T
            columns = columns_by_name(frame.columns, self.genes, needed)
        elif frame.shape[1] == self.n_genes:
            columns = np.arange(self.n_genes)
        else:
            unnamed = "The model has" if self.genes is None else "The data have"
            raise InputError(
                f"{unnamed} no gene names, so the {self.n_genes:,} columns of the training data are needed in "
                f"their order; got {frame.shape[1]:,}."
            )
        present = np.flatnonzero(columns >= 0)
        levels = {place: self._levels[gene] for place, gene in enumerate(present.tolist()) if gene in self._levels}
        X = np.full((len(frame), self.n_genes), np.nan)
        X[:, present] = attribute_values(frame.iloc[:, columns[present]], levels).T
        if is_anndata(data):
            return X, columns < 0, data.var if is_turned else data.obs
        return X, columns < 0, pd.DataFrame(index=frame.index)

    @property
    def _levels(self) -> Levels:
        """The labels of the columns that hold categories, which only a classifier without steps can have."""
        return {} if self.steps else getattr(self.classifier, "category_levels_", {})

    def _assess(
        self, X: Floats, steps: tuple[Any, ...], absent: Bools, samples: pd.DataFrame | None, doubts: Any
    ) -> Assessment:
        has_values = ~np.isnan(X).all(axis=1) | (not self.needed.any())
        codes = np.zeros(len(X), np.int64)
        probabilities = np.full((len(X), self.classes.size), 1 / self.classes.size)
        if has_values.any():
            features = self._features(X[has_values], steps, absent, None if samples is None else samples[has_values])
            predicted = call_with(self.classifier.predict, features, bridge_gaps=True)
            codes[has_values] = pd.Index(self.classifier.classes_).get_indexer(predicted)
            probabilities[has_values] = call_with(self.classifier.predict_proba, features, bridge_gaps=True)
        doubts[~has_values | ~self._has_enough_values(X, absent)] = TOO_MANY_GAPS
        return Assessment(codes, probabilities, doubts)

    def _features(self, X: Floats, steps: tuple[Any, ...], absent: Bools, samples: pd.DataFrame | None) -> Any:
        prepared = Prepared.of(X, {"samples": samples, "absent": absent if absent.any() else None})
        for step in steps:
            # Not every selector's own transform takes gaps.
            prepared = prepared.keeping(step.get_support()) if _only_selects(step) else prepared.through(step)
        if not (levels := self._levels):
            return prepared.X
        features = prepared.X.astype(object)
        for gene, labels in levels.items():
            features[:, gene] = pd.Categorical.from_codes(np.nan_to_num(X[:, gene], nan=-1).astype(int), labels)
        return features

    def _is_covered(self, seen: Bools) -> Bools:
        """For samples x genes, whether those seen hold enough of what the classifier weighs."""
        if (inputs := self.inputs) is None or not hasattr(self.classifier, "coverage"):
            return seen[:, self.needed].mean(axis=1) >= _LEAST_COVERAGE
        return self.classifier.coverage(seen[:, inputs]) >= getattr(self.classifier, "least_coverage", _LEAST_COVERAGE)

    def _has_enough_values(self, X: Floats, absent: Bools) -> Bools:
        """Whether each sample has values enough.

        With an imputer, gaps may be the signal, so only far more than in training are too many.
        """
        if not any(map(_fills_gaps, self.steps)):
            return self._is_covered(~np.isnan(X))
        usual = _LEAST_COVERAGE if self.profile is None else self.profile.least_measured
        return np.mean(~np.isnan(X[:, ~absent]), axis=1) >= usual * _LEAST_COVERAGE


def _only_selects(step: Any) -> bool:
    return hasattr(step, "get_support")


def _fills_gaps(step: Any) -> bool:
    return hasattr(step, "impute") or getattr(step, "fills_gaps", False)
