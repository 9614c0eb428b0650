"""Where a J48 tree, its predictions or its evaluation depart from RWeka's."""

import numpy as np
import pandas as pd

from exprkit.attributes import match_labels
from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.problem import Problem
from exprkit.core.c45.tree import Tree
from exprkit.r._notices import differs_from_r
from exprkit.r._weka_frame import Terms

_WEKA_DECIMALS = 6
_TOO_MANY_FOR_R = 17_000


def note_fit(tree: Tree, training: Problem, has_text: bool, gaps_by_default: bool) -> None:
    """Tell of each way in which a fit differs from R's.

    ``gaps_by_default`` says that the caller did not choose what happens to rows with gaps.
    """
    if gaps_by_default and (np.isnan(training.values).any() or (training.codes < 0).any()):
        differs_from_r("rows_with_gaps_are_kept", "Rows with gaps are kept, which R drops unless told otherwise")
    if (tree.decimals > _WEKA_DECIMALS).any():
        differs_from_r("small_unit_gives_the_same_tree", "The tree cuts values that are too close for Weka")
    if len(training.values) + 1 >= _TOO_MANY_FOR_R:
        differs_from_r("fifty_thousand_columns", "R stops at a formula with so many columns")
    if has_text:
        differs_from_r("text_columns_are_categories", "Text columns count as factors, where R stops")


def _tested_factors(tree: Tree, terms: Terms) -> list[int]:
    return [feature for feature in tree.used_features.tolist() if feature in terms.levels]


def note_labels(tree: Tree, terms: Terms, newdata: pd.DataFrame) -> None:
    """Note a tested factor whose categories have other numbers in the new data."""
    for feature in _tested_factors(tree, terms):
        column = terms.predictors(newdata).iloc[:, feature]
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        if is_factor and (column.cat.codes != match_labels(column, terms.levels[feature])[0]).any():
            differs_from_r("categories_are_matched_by_label", "Categories are matched by label, and in R by number")


def _skips_a_level(codes: Floats | Ints) -> bool:
    used = np.unique(codes[codes >= 0])
    return bool((used != np.arange(used.size)).any())


def note_unused_levels(tree: Tree, terms: Terms, evaluated: Problem, is_training: bool) -> None:
    """Note an unused level whose loss would shift the others in an evaluation without folds."""
    factors = [evaluated.values[feature] for feature in _tested_factors(tree, terms)]
    if any(map(_skips_a_level, factors)) or (is_training and _skips_a_level(evaluated.codes)):
        differs_from_r("unused_levels_do_not_spoil_the_evaluation", "R drops an unused level and shifts the others")
