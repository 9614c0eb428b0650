"""The rows and columns of a DataFrame that a Weka classifier is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprkit.attributes import Levels, attribute_values, column_levels, find_levels, level_counts, match_labels
from exprkit.core.arrays import Floats
from exprkit.core.c45.problem import Problem
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._formula import Formula, find_columns, parse_formula
from exprkit.r._matrix import check_order


def _column_names(data: Any, argument: str) -> list[str]:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"{argument} must be a DataFrame with one row per sample; got {type(data).__name__}.")
    return list(map(str, data.columns.tolist()))


@dataclass(frozen=True, repr=False)
class Terms:
    """Which columns a model uses, and the labels of the categorical ones."""

    columns: list[str]
    formula: Formula
    levels: Levels
    classes: list[str]

    @classmethod
    def declared_by(cls, columns: list[str], formula: Formula, predictors: pd.DataFrame, response: pd.Series) -> Self:
        """The terms with the levels that these columns declare."""
        classes = column_levels(response.astype("category") if formula.as_factor else response)
        if len(classes) < 2:
            name = columns[formula.response]
            raise InputError(
                f"The response {name!r} must be categorical with at least two levels. If its numbers stand for "
                f"classes, write factor({name}) in the formula."
            )
        return cls(columns, formula, find_levels(predictors), classes)

    @property
    def predictor_names(self) -> list[str]:
        return [self.columns[position] for position in self.formula.predictors]

    def predictors(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """The model's predictors among other columns, found by name."""
        names = _column_names(newdata, "newdata")
        if names == self.columns:
            return newdata.iloc[:, self.formula.predictors]
        wanted = self.predictor_names
        return newdata.iloc[:, range(len(names)) if names == wanted else find_columns(wanted, names, "newdata")]

    def response(self, newdata: pd.DataFrame) -> pd.Series:
        names = _column_names(newdata, "newdata")
        return newdata.iloc[:, find_columns([self.columns[self.formula.response]], names, "newdata")[0]]

    def values(self, newdata: pd.DataFrame) -> Floats:
        return attribute_values(self.predictors(newdata), self.levels)

    def problem(self, predictors: pd.DataFrame, response: pd.Series) -> Problem:
        codes, unseen = match_labels(response, self.classes)
        if unseen:
            raise InputError(f"The model knows the classes {quote_some(self.classes)}, but not {quote_some(unseen)}.")
        n_levels = level_counts(self.levels, predictors.shape[1])
        return Problem(attribute_values(predictors, self.levels), n_levels, codes, len(self.classes))


def model_frame(
    formula: str, data: pd.DataFrame, subset: Any, na_action: str | None, options: Mapping[str, Any] | None
) -> tuple[Terms, pd.DataFrame, pd.Series]:
    """The terms, predictors and response that the arguments of `J48` describe."""
    na_action = "na.pass" if na_action is None else na_action
    check_choice("na_action", na_action, ("na.pass", "na.omit", "na.fail"))
    if options is not None and (refused := [name for name in options if name != "model"]):
        raise InputError(f"options {quote_some(refused)} is not supported: the fit always keeps its data, as 'model'.")
    columns = _column_names(data, "data")
    parsed = parse_formula(formula, columns)
    predictors, response = data.iloc[:, parsed.predictors], data.iloc[:, parsed.response]
    terms = Terms.declared_by(columns, parsed, predictors, response)

    check_order(subset, "subset", data.index)
    kept = np.ones(len(data), bool) if subset is None else np.asarray(subset)
    if kept.dtype != bool or kept.shape != (len(data),):
        raise InputError(f"subset must hold True or False for each of the {len(data)} rows of data, and no gap.")
    if na_action != "na.pass":
        incomplete = kept & (predictors.isna().any(axis=1).to_numpy() | response.isna().to_numpy())
        if na_action == "na.fail" and incomplete.any():
            raise InputError(f"na_action is 'na.fail', and these rows have gaps: {quote_some(data.index[incomplete])}.")
        kept = kept & ~incomplete
    if not kept.any():
        raise InputError("No row of data is left to fit on. Check subset and na_action.")
    return (terms, predictors, response) if kept.all() else (terms, predictors[kept], response[kept])
