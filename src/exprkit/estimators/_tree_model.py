"""A fitted tree that stands alone, and finds its genes in new data by name."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from exprkit.attributes import Levels, attribute_values
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.c45.text import tree_text
from exprkit.core.c45.tree import Tree, class_probabilities, predict_codes
from exprkit.core.logs import Log2
from exprkit.core.logscale import why_unlogged
from exprkit.core.multistep.metagenes import Metagenes
from exprkit.errors import ExprkitWarning, InputError, quote_some

#: The shares of a metagene's squared loadings from which it is estimated reliably, and at all.
_GOOD_COVERAGE, _LEAST_COVERAGE = 0.5, 0.01
#: A sample whose median gene is this many SDs from its training mean is taken to be on another scale.
_FAR = 5
#: So many logs of ratios are not all positive by chance.
_ENOUGH_VALUES = 50


def _warn(message: str) -> None:
    warnings.warn(message, ExprkitWarning, stacklevel=5)


@dataclass(frozen=True, eq=False, repr=False)
class TreeModel:
    """A multistep or C4.5 tree, as `load_model` returns it.

    Its methods take an AnnData or a DataFrame in either orientation, with genes in any order, or an array of
    samples x genes laid out as in training. With ``layer`` they read that layer of an AnnData. With ``unlogged=True``
    they first take logs as `log2` says.
    """

    classes: NDArray[Any]
    #: The genes that the model holds; None if it was fitted without names.
    genes: NDArray[np.object_] | None
    #: Their columns in the training matrix, and the number of its columns.
    positions: Ints
    n_columns: int
    tree: Tree
    #: None for a C4.5 tree, whose features are the genes themselves.
    metagenes: Metagenes | None
    gene_spread: float
    levels: Levels
    laplace: bool
    pruned: bool
    binary_splits: bool
    #: How logs were taken of the training data, if `exprkit.pp.log2` took them.
    log2: Log2 | None
    #: If the training gaps lay under a detection limit: each gene's mean fill, or NaN if it had no gap.
    low_fills: Floats | None = None

    @property
    def gene_names(self) -> NDArray[np.object_]:
        """`genes`, or x0, x1, ... by column."""
        return np.array([f"x{i}" for i in self.positions], dtype=object) if self.genes is None else self.genes

    @property
    def feature_names(self) -> list[str]:
        """What the tree can test: the metagenes, or the genes."""
        return list(self.gene_names) if self.metagenes is None else self.metagenes.names

    @property
    def needed(self) -> Bools:
        """Which of the genes a prediction depends on."""
        if self.metagenes is None:
            return np.ones(self.positions.size, dtype=bool)
        return np.isin(self.metagenes.clusters, self.metagenes.metagene_clusters[self.tree.used_features])

    def export_text(self) -> str:
        """The tree as Weka prints it."""
        style = {"pruned": self.pruned, "binary_splits": self.binary_splits}
        return tree_text(self.tree, self.feature_names, self.classes, self.levels, **style)

    def __repr__(self) -> str:
        return f"TreeModel on {self.needed.sum():,} genes\n\n{self.export_text()}"

    def predict(self, data: Any, *, layer: str | None = None, unlogged: bool = False) -> pd.Series:
        """The class of each sample."""
        features, samples = self._features(data, layer, unlogged)
        return pd.Series(self.classes[predict_codes(self.tree, features)], samples, name="predicted")

    def predict_proba(self, data: Any, *, layer: str | None = None, unlogged: bool = False) -> pd.DataFrame:
        """Samples x classes."""
        features, samples = self._features(data, layer, unlogged)
        return pd.DataFrame(class_probabilities(self.tree, features, laplace=self.laplace), samples, self.classes)

    def needs_logs(self, data: Any, *, layer: str | None = None) -> bool:
        """Whether logs were taken in training and these data look unlogged: a value for ``unlogged``."""
        if self.log2 is None:
            return False
        values = _as_frame(data, layer).select_dtypes("number").to_numpy(float, na_value=np.nan)
        if why_unlogged(values.T) is not None:
            return True
        # A sample or two of ratios is seldom skewed enough to tell. But it lacks the negative values of their logs.
        if self.metagenes is None or self.log2.kind != "plain":
            return False
        had_negatives = np.count_nonzero(self.metagenes.means < self.gene_spread) > self.positions.size / 5
        return bool(had_negatives and np.count_nonzero(values > 0) >= _ENOUGH_VALUES and not (values <= 0).any())

    def _features(self, data: Any, layer: str | None, unlogged: bool) -> tuple[Floats, pd.Index]:
        """The tree's features x samples, and the names of the samples."""
        if unlogged and self.log2 is None:
            raise InputError("The model has no record that logs were taken in training, so it cannot repeat them.")
        frame = _as_frame(data, layer)
        by_name = self.genes is not None and (isinstance(data, pd.DataFrame) or hasattr(data, "obs_names"))
        frame, columns = self._by_name(frame) if by_name else self._by_position(frame)
        present = (columns >= 0) & self.needed
        self._check_absent(present)
        values = np.full((columns.size, len(frame)), np.nan)
        values[present] = attribute_values(frame.iloc[:, columns[present]], self.levels)
        if unlogged and self.log2 is not None:
            numeric = ~np.isin(np.arange(len(values)), list(self.levels))
            values[numeric] = self.log2(values[numeric])
        if self.low_fills is not None:
            undetected = np.isnan(values) & present[:, None] & frame.notna().any(axis=1).to_numpy()
            values = np.where(undetected, self.low_fills[:, None], values)
        if self.metagenes is None:
            features, unsure = values, np.isnan(values).all(axis=0) & bool(len(values))
        else:
            self._check_scale(np.abs(values.T - self.metagenes.means), frame.index)
            features = self.metagenes.scores_with_gaps(values.T, _LEAST_COVERAGE).T
            coverage = self.metagenes.coverage(~np.isnan(values.T))
            unsure = (coverage[:, self.tree.used_features] < _GOOD_COVERAGE).any(axis=1)
        if unsure.any():
            _warn(
                f"These samples have too many gaps for a reliable prediction: {quote_some(frame.index[unsure])}. "
                "Imputing them as the training data were imputed may help."
            )
        return features, frame.index

    def _by_position(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
        if frame.shape[1] != self.n_columns:
            unnamed = "The model has" if self.genes is None else "The data have"
            raise InputError(
                f"{unnamed} no gene names, so the {self.n_columns:,} columns of the training data are needed in "
                f"their order; got {frame.shape[1]:,}."
            )
        return frame, self.positions

    def _by_name(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
        """The data as samples x genes, and the column of each of the model's genes, or -1."""
        wanted = pd.Index(self.gene_names)
        across, down = (wanted.isin(names.astype(str)).sum() for names in (frame.columns, frame.index))
        if down > across or (down == across and (frame.index.name == "gene" or frame.columns.name == "sample")):
            frame = frame.T.infer_objects() if self.levels else frame.T
        found = frame.columns.astype(str)
        if found.size == self.n_columns and (found[self.positions] == wanted).all():
            return frame, self.positions
        repeated = wanted.isin(found[found.duplicated()]) | wanted.duplicated(keep=False)
        if (ambiguous := repeated & self.needed).any():
            raise InputError(
                f"These genes cannot be matched, because their names repeat: {quote_some(wanted[ambiguous].unique())}. "
                "Make the names unique, or give the genes in the order of the training data."
            )
        return frame, pd.Series(np.arange(found.size), found)[~found.duplicated()].reindex(wanted, fill_value=-1).values

    def _check_absent(self, present: Bools) -> None:
        absent = self.gene_names[self.needed & ~present]
        if not absent.size:
            return
        lack = f"The data lack {absent.size:,} of the {self.needed.sum():,} genes that the tree needs: "
        lack += quote_some(absent)
        if self.metagenes is None or self.metagenes.coverage(present)[self.tree.used_features].min() < _GOOD_COVERAGE:
            raise InputError(f"{lack}. Check that they have the same kind of gene names as the training data.")
        _warn(f"{lack}. The metagenes are estimated from the others.")

    def _check_scale(self, deviations: Floats, samples: pd.Index) -> None:
        far = (deviations > _FAR * self.gene_spread).sum(axis=1) > (~np.isnan(deviations)).sum(axis=1) / 2
        if far.any():
            logs = "" if self.log2 is None else f" Those were transformed by {self.log2.description}."
            _warn(
                f"The predictions of {quote_some(samples[far])} are unreliable: their values seem to be on another "
                f"scale than the training data.{logs}"
            )


def _as_frame(data: Any, layer: str | None) -> pd.DataFrame:
    if hasattr(data, "obs_names"):
        if layer is not None and layer not in data.layers:
            raise InputError(f"There is no layer {layer!r}.")
        if (matrix := data.X if layer is None else data.layers[layer]) is None:
            raise InputError("The AnnData has no X. Name a layer with layer=.")
        return _as_frame(matrix[:], None).set_axis(data.obs_names).set_axis(data.var_names, axis=1)
    if layer is not None:
        raise InputError("layer= applies only to an AnnData.")
    if isinstance(data, pd.DataFrame):
        return data
    matrix = data.toarray() if sparse.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError("Expected an AnnData, a DataFrame or a two-dimensional array of samples x genes.")
    return pd.DataFrame(matrix, copy=False)
