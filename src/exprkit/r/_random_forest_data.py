"""The rows and columns that `randomForest` is given, as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprkit.attributes import Levels, attribute_values, find_levels, match_labels
from exprkit.core.arrays import Floats, Ints
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._factors import as_factor
from exprkit.r._formula import find_columns, parse_formula
from exprkit.r._matrix import check_order, numeric_matrix
from exprkit.r._notices import differs_from_r


def as_frame(x: Any, argument: str) -> pd.DataFrame:
    """The data as a frame, with text for names. Those of an array count from 1."""
    if isinstance(x, pd.DataFrame):
        return x.rename(columns=str)
    return pd.DataFrame(numeric_matrix(x, argument)).rename(columns=lambda j: str(j + 1))


def _is_unordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered


def _r_misreads(column: pd.Series, labels: list[str]) -> bool:
    """Whether R's ``predict`` takes some of these labels for others, or stops."""
    if column.dtype.kind == "b":
        return False
    own = as_factor(column)
    places = pd.Index(labels).get_indexer(own.categories)
    if not _is_unordered(column.dtype):
        return bool((places[own.codes] != own.codes)[own.codes >= 0].any())
    if sorted(places) != list(range(len(labels))):
        return True
    return bool((places[places] != np.arange(places.size)).any())


@dataclass(frozen=True, eq=False, repr=False)
class ForestData:
    """Complete predictors and their response, which is categorical or else numbers."""

    x: pd.DataFrame
    y: pd.Series
    levels: Levels

    @classmethod
    def read(cls, x: Any, y: Any, data: Any, subset: Any, na_action: str) -> Self:
        """Read predictors and a response, or a formula and its data."""
        check_choice("na_action", na_action, ("na.fail", "na.omit"))
        if isinstance(x, str):
            frame = as_frame(y if data is None else data, "data")
            formula = parse_formula(x, list(frame.columns))
            x, y = frame.iloc[:, formula.predictors], frame.iloc[:, formula.response]
            y = as_factor(y) if formula.as_factor else y
        x = as_frame(x, "x")
        if np.shape(y) != (len(x),):
            raise InputError(
                f"y must have a value for each of the {len(x)} rows. Unsupervised forests are not offered."
            )
        check_order(y, "y", x.index)
        check_order(subset, "subset", x.index)
        y = pd.Series(y).infer_objects().set_axis(x.index)
        rows = np.ones(len(x), bool) if subset is None else np.asarray(subset)
        if rows.dtype != bool or rows.shape != (len(x),):
            raise InputError(f"subset must hold True or False for each of the {len(x)} rows.")
        incomplete = rows & (x.isna().any(axis=1) | y.isna()).to_numpy()
        if incomplete.any() and na_action == "na.fail":
            raise InputError(f"These rows have gaps: {quote_some(x.index[incomplete])}. Fill them, or use 'na.omit'.")
        x, y = x[rows & ~incomplete], y[rows & ~incomplete]
        if len(x) < 2:
            raise InputError("randomForest needs at least two rows.")
        if y.dtype.kind in "biuf":
            y = pd.Series(numeric_matrix(y.to_frame(), "y")[:, 0], x.index)
        else:
            y = pd.Series(as_factor(y), x.index)
            if (counts := y.value_counts()).size < 2 or not counts.all():
                raise InputError("y needs at least two classes, and a row in each. Remove its unused categories.")
        levels = find_levels(x)
        levels |= {j: list(as_factor(x.iloc[:, j]).categories) for j in levels if x.iloc[:, j].dtype.kind != "b"}
        return cls(x, y, levels)

    @property
    def classes(self) -> list[str]:
        """Empty for a regression."""
        return list(self.y.cat.categories) if isinstance(self.y.dtype, pd.CategoricalDtype) else []

    @property
    def n_levels(self) -> Ints:
        """Of each unordered factor, else 0. As in R, text and ordered factors are their codes."""
        return np.array([len(t.categories) if _is_unordered(t) and len(t.categories) > 1 else 0 for t in self.x.dtypes])

    def predictors(self, newdata: Any) -> pd.DataFrame:
        """The predictors among new columns: by name, or for an array by position."""
        frame, names = as_frame(newdata, "newdata"), list(self.x.columns)
        if not isinstance(newdata, pd.DataFrame) and frame.shape[1] == len(names):
            return frame.set_axis(names, axis=1)
        found = list(frame.columns)
        return frame if found == names else frame.iloc[:, find_columns(names, found, "newdata")]

    def values(self, predictors: pd.DataFrame) -> Floats:
        """Predictors x rows, with categories matched by label."""
        for j, labels in self.levels.items():
            if unseen := match_labels(predictors.iloc[:, j], labels)[1]:
                raise InputError(f"Column {self.x.columns[j]!r} has labels that the fit did not: {quote_some(unseen)}.")
            if _r_misreads(predictors.iloc[:, j], list(labels)):
                differs_from_r("a_forest_matches_categories_by_label", "Categories are matched by label, unlike in R")
        values, n_levels = attribute_values(predictors, self.levels), self.n_levels
        from_one = [j in self.levels and not n_levels[j] and dtype.kind != "b" for j, dtype in enumerate(self.x.dtypes)]
        return values + np.array(from_one)[:, None]
