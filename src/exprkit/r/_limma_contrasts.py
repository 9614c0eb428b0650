"""Comparisons between coefficients: ``makeContrasts`` and ``contrasts.fit``."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.core.linear.contrasts import approximate_contrasts
from exprkit.errors import ExprkitWarning, InputError, quote_some
from exprkit.r._expressions import evaluate
from exprkit.r._factors import as_factor
from exprkit.r._limma import note_undetermined
from exprkit.r._limma_arguments import positions
from exprkit.r._limma_fit import Estimates, MArrayLM, estimates_of
from exprkit.r._matrix import numeric_matrix
from exprkit.r._model_matrix import INTERCEPT
from exprkit.r._notices import differs_from_r, with_notices

_NOT_LINEAR = "A contrast adds and subtracts levels, each multiplied or divided only by numbers."


@dataclass(frozen=True)
class _Combination:
    """A weighted sum of levels, with only the arithmetic that keeps it one."""

    weights: Floats

    def __add__(self, other: Any) -> "_Combination":
        if not isinstance(other, _Combination):
            raise InputError(_NOT_LINEAR)
        return _Combination(self.weights + other.weights)

    def __mul__(self, other: Any) -> "_Combination":
        if not isinstance(other, float):
            raise InputError(_NOT_LINEAR)
        return _Combination(self.weights * other + 0.0)

    def __truediv__(self, other: Any) -> "_Combination":
        if not isinstance(other, float):
            raise InputError(_NOT_LINEAR)
        return self * (1 / other)

    def __neg__(self) -> "_Combination":
        return self * -1.0

    def __pos__(self) -> "_Combination":
        return self

    def __sub__(self, other: Any) -> "_Combination":
        return self + -other

    def __rsub__(self, other: Any) -> "_Combination":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def level_names(levels: Any) -> list[str]:
    """The names that contrasts may use: a design's columns, a factor's levels, or those listed."""
    if isinstance(getattr(levels, "dtype", None), pd.CategoricalDtype):
        levels = as_factor(levels).categories
    if np.ndim(levels) != 1 and not isinstance(levels, pd.DataFrame):
        raise InputError("levels must be a design with named columns, a Categorical or a list of names.")
    names = ["Intercept" if name == INTERCEPT else str(name) for name in levels]
    if len(set(names)) < len(names):
        raise InputError(f"The levels must differ from each other; got {quote_some(names)}.")
    return names


def contrast_texts(unnamed: Sequence[Any], listed: Any, named: dict[str, Any]) -> list[tuple[str, str]]:
    """Each contrast's name and expression."""
    texts = list(unnamed)
    if listed is not None:
        texts.extend([listed] if isinstance(listed, str) else listed)
    pairs = [*zip(texts, texts, strict=True), *named.items()]
    if not pairs or not all(isinstance(text, str) for _, text in pairs):
        raise InputError("Give each contrast as text, such as 'B - A'.")
    return pairs


def makeContrasts(*expressions: str, contrasts: Any = None, levels: Any, **named: str) -> pd.DataFrame:
    """The matrix, levels x contrasts, of expressions such as ``"B - A"`` or ``mean="(B + C)/2 - A"``.

    ``levels`` is a design, a Categorical or a list of names. A name with other characters than letters, digits,
    dots and underscores goes in backticks, and ``(Intercept)`` is written ``Intercept``.
    """
    names, pairs = level_names(levels), contrast_texts(expressions, contrasts, named)
    units = dict(zip(names, map(_Combination, np.eye(len(names))), strict=True))
    columns = []
    for _, text in pairs:
        if not isinstance(found := evaluate(text, units, {}), _Combination):
            raise InputError(f"{text!r} names no level. Put names that start with a digit in backticks.")
        columns.append(found.weights)
    titles = pd.Index([name for name, _ in pairs], name="Contrasts")
    return pd.DataFrame(np.column_stack(columns), pd.Index(names, name="Levels"), titles)


def contrast_table(contrasts: Any, n_coefficients: int) -> pd.DataFrame:
    """A vector or matrix of contrasts as a table, in the order given. Columns without names are numbered from 1."""
    table = pd.DataFrame(contrasts)
    values = numeric_matrix(table, "contrasts")
    if len(values) != n_coefficients or np.isnan(values).any():
        raise InputError(f"A contrast needs a number for each of the {n_coefficients} coefficients; got {len(values)}.")
    numbered = table.columns.dtype.kind in "iu"
    return pd.DataFrame(
        values, table.index, [str(n + 1) for n in range(values.shape[1])] if numbered else table.columns
    )


def matched_contrasts(contrasts: Any, coefficients: pd.Index) -> pd.DataFrame:
    """`contrast_table` with its rows in the order of the coefficients that they name."""
    table = contrast_table(contrasts, len(coefficients))
    if table.index.dtype.kind in "iu":
        return table
    given, wanted = (
        ["Intercept" if name == INTERCEPT else str(name) for name in names] for names in (table.index, coefficients)
    )
    if given == wanted:
        return table
    if sorted(given) == sorted(set(wanted)):
        differs_from_r("contrasts_are_matched_by_name", "The contrasts' rows are matched by name, not by position")
        return table.iloc[[given.index(name) for name in wanted]]
    mismatch = f"The contrasts' rows are {quote_some(given)}, but the coefficients are {quote_some(wanted)}."
    if any(own != other and own in wanted for own, other in zip(given, wanted, strict=True)):
        raise InputError(f"{mismatch} Make the contrasts with this fit's design as levels.")
    warnings.warn(f"{mismatch} They are matched by position.", ExprkitWarning, stacklevel=4)
    return table


@with_notices
def contrasts_fit(fit: MArrayLM, contrasts: Any = None, coefficients: Any = None) -> MArrayLM:
    """The fit of these contrasts, or of some coefficients, ready for `eBayes`.

    As in R, standard errors are approximate for a gene with gaps or weights, unless a contrast has one term or the
    design is one of group means.
    """
    linear = estimates_of(fit)
    if (contrasts is None) == (coefficients is None):
        raise InputError("Give either contrasts or coefficients.")
    if contrasts is None:
        return replace(fit, statistics=Estimates(linear))[:, positions(coefficients, fit.axes[1], "coefficients") + 1]
    table = matched_contrasts(contrasts, fit.axes[1])
    result = approximate_contrasts(linear, table.to_numpy())
    note_undetermined(result)
    return replace(fit, statistics=Estimates(result), axes=(fit.axes[0], table.columns.rename(None)), contrasts=table)
