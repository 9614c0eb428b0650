"""R's ``model.matrix``. formulaic reads the formula; the columns are coded, ordered and named by R's rules."""

import re
from collections.abc import Callable, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError, quote_some
from exprkit.r._expressions import evaluate, look_up
from exprkit.r._factors import as_factor, factor, relevel

INTERCEPT = "(Intercept)"
_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
#: The time to expand ``(a + b + ...)^n`` grows with the nth power of the number of terms.
_HIGHEST_POWER = 6
#: The columns that a variable gives, by what each adds to the variable's name.
_Columns = dict[str, Floats]


def _polynomials(x: Floats, degree: int) -> Floats:
    """Samples x degrees from 1: orthonormal polynomials in x, each with a positive leading coefficient."""
    if not 1 <= degree < len(np.unique(x)):
        raise InputError("The degree must be at least 1, and less than the number of distinct values.")
    basis, triangle = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return (basis * np.sign(triangle.diagonal()))[:, 1:]


def _poly(x: Any, degree: float = 1) -> Floats:
    return _polynomials(np.asarray(x, dtype=np.float64), int(degree))


def _as_numeric(x: pd.Series) -> Any:
    return x.cat.codes.where(x.notna()) + 1.0 if isinstance(x.dtype, pd.CategoricalDtype) else x.astype(np.float64)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "factor": factor,
    "as.factor": as_factor,
    "relevel": relevel,
    "as.numeric": _as_numeric,
    "c": lambda *values: list(values),
    "I": lambda x: x,
    "poly": _poly,
    "scale": lambda x: (x - x.mean()) / x.std(),
    **{function.__name__: function for function in (np.log, np.log2, np.log10, np.sqrt, np.exp)},
}


def _as_r_writes(call: str) -> str:
    """The call with R's spacing, and its text within double quotes."""
    parts = re.split(f"({_QUOTED})", call)
    for number in range(0, len(parts), 2):
        tight = re.sub(r"\s+", "", parts[number]).replace(",", ", ")
        parts[number] = re.sub(r"([<>=!]=|[<>=*]|(?<=[\w)])[+-])", r" \1 ", tight)
    return "".join(f'"{part[1:-1]}"' if part.startswith("'") else part for part in parts)


def _quote_calls(formula: str) -> tuple[str, dict[str, str]]:
    """The formula with a name in place of each outermost call, which formulaic would read as Python; and the calls."""
    calls: dict[str, str] = {}
    text, done, start, depth = "", 0, 0, 0
    for token in re.finditer(rf"{_QUOTED}|(?P<call>[\w.]+\s*\()|[()]", formula):
        if token["call"] and not depth:
            start = token.start()
        if token["call"] or (depth and token[0] == "("):
            depth += 1
        elif depth and token[0] == ")" and not (depth := depth - 1):
            calls[alias := f"call {len(calls)}()"] = _as_r_writes(formula[start : token.end()])
            text, done = f"{text}{formula[done:start]}`{alias}`", token.end()
    return text + formula[done:], calls


def names_in(text: str) -> set[str]:
    """The names in a piece of a formula."""
    return {name.strip("`") for name in re.findall(rf"{_QUOTED}|[\w.]+", text)}


def _without_dot(right: str, others: list[str]) -> str:
    """The right side of a formula with these columns in place of a dot."""
    everything = "(" + " + ".join(f"`{name}`" for name in others) + ")" if others else "1"
    return re.sub(rf"{_QUOTED}|[\w.]+", lambda token: everything if token[0] == "." else token[0], right)


def _read(
    formula: str, data: pd.DataFrame, functions: Mapping[str, Callable[..., Any]]
) -> tuple[bool, list[list[str]], dict[str, Any]]:
    """Whether there is an intercept, each term's variables in R's order, and the variables' values."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str) or formula.count("~") != 1:
        raise InputError(f"A formula is text with one tilde, such as '~ group + age'; got {formula!r}.")
    right, calls = _quote_calls(formula.partition("~")[2])
    powers = re.findall(r"(?:\^|\*\*)[\s(]*(\d+)", re.sub(_QUOTED, "", right))
    if any(float(power) > _HIGHEST_POWER for power in powers):
        raise InputError(f"The formula {formula!r} crosses its terms to a power over {_HIGHEST_POWER}. Use * instead.")
    in_response = names_in(formula.partition("~")[0])
    right = _without_dot(right, [str(name) for name in data.columns if str(name) not in in_response])
    try:
        terms = [
            [variable.expr for variable in term.factors if variable.eval_method.name != "LITERAL"]
            for term in Formula(right, _ordering="none")
        ]
    except (FormulaicError, SyntaxError, AttributeError) as error:
        raise InputError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]} Name the columns of data, with "
            "backticks around unusual names."
        ) from None
    columns = {str(name): column for name, column in data.items()}
    values = {}
    with np.errstate(all="ignore"):
        for name in dict.fromkeys(name for term in terms for name in term):
            found = evaluate(calls[name], columns, functions) if name in calls else look_up(name, columns, "column")
            values[calls.get(name, name)] = found
    named = [sorted({calls.get(name, name) for name in term}, key=list(values).index) for term in terms if term]
    return [] in terms, sorted(named, key=len), values


def _variable(name: str, values: Any, rows: pd.Index) -> pd.Categorical | Floats:
    """A factor, or samples x numeric columns. Either may have gaps."""
    if np.shape(values)[:1] != (len(rows),):
        raise InputError(f"{name} does not give one value for each row of data.")
    kind = "floating" if np.ndim(values) > 1 else pd.api.types.infer_dtype(values)
    if kind in ("floating", "integer", "mixed-integer-float"):
        return pd.DataFrame(values).to_numpy(dtype=np.float64, na_value=np.nan)
    return factor(values, [False, True]) if kind == "boolean" else as_factor(values)


def coded(name: str, variable: pd.Categorical | Floats, all_levels: bool) -> _Columns:
    """The columns that a variable gives in a design."""
    if isinstance(variable, np.ndarray):
        return {str(n) if variable.shape[1] > 1 else "": column for n, column in enumerate(variable.T, 1)}
    levels = list(variable.categories)
    if len(levels) < 2:
        raise InputError(f"{name} has only the level {quote_some(levels)}. Leave it out of the formula.")
    if variable.ordered and not all_levels:
        trends = _polynomials(np.arange(len(levels), dtype=np.float64), len(levels) - 1)[variable.codes]
        return {(".L", ".Q", ".C")[n] if n < 3 else f"^{n + 1}": column for n, column in enumerate(trends.T)}
    return {level: (variable.codes == n) * 1.0 for n, level in enumerate(levels) if all_levels or n}


def _design(
    intercept: bool, terms: list[list[str]], variables: Mapping[str, pd.Categorical | Floats], samples: pd.Index
) -> pd.DataFrame:
    """The matrix of these terms, with R's coding and names."""
    names = [INTERCEPT] * intercept
    columns = [np.ones(len(samples))] * intercept
    needs_level = not intercept
    for number, term in enumerate(terms):
        parts = []
        for name in term:
            # A factor loses its first level if the rest of the term is already in the model.
            rest = set(term) - {name}
            all_levels = bool(rest) and not any(rest <= set(earlier) for earlier in terms[:number])
            if needs_level and isinstance(variables[name], pd.Categorical):
                all_levels, needs_level = True, False
            parts.append([(name + end, column) for end, column in coded(name, variables[name], all_levels).items()])
        for combination in product(*reversed(parts)):
            names.append(":".join(name for name, _ in reversed(combination)))
            columns.append(prod(column for _, column in combination))  # type: ignore[arg-type]
    return pd.DataFrame(np.column_stack(columns), samples, names)


class Model(NamedTuple):
    """The right side of a formula, evaluated on a table."""

    formula: str
    intercept: bool
    #: Each term's variables.
    terms: list[list[str]]
    values: dict[str, pd.Categorical | Floats]
    samples: pd.Index

    @classmethod
    def read(cls, formula: str, table: pd.DataFrame, functions: Mapping[str, Callable[..., Any]] | None = None) -> Self:
        """Evaluate a formula on a table. ``functions`` may be called besides the usual ones."""
        intercept, terms, values = _read(formula, table, {**FUNCTIONS, **(functions or {})})
        variables = {name: _variable(name, column, table.index) for name, column in values.items()}
        return cls(formula, intercept, terms, variables, table.index)

    def complete_rows(self) -> Bools:
        """The rows in which every variable has a value."""
        gaps = [np.isnan(x).any(axis=1) if isinstance(x, np.ndarray) else x.isna() for x in self.values.values()]
        return ~np.any([np.zeros(len(self.samples), bool), *gaps], axis=0)

    def matrix(self, rows: Bools | slice = slice(None), *, drop_unused: bool = False) -> pd.DataFrame:
        """The design of these rows, if asked without the levels that they lack."""
        samples = self.samples[rows]
        variables = {name: values[rows] for name, values in self.values.items()}
        for name, x in variables.items():
            if (missing := ~np.isfinite(x).all(axis=1) if isinstance(x, np.ndarray) else x.isna()).any():
                raise InputError(
                    f"{name} is missing or infinite for {quote_some(samples[missing])}. Leave those samples out."
                )
            if drop_unused and isinstance(x, pd.Categorical):
                variables[name] = x.remove_unused_categories()
        if not self.intercept and not self.terms:
            raise InputError(f"The formula {self.formula!r} has no terms.")
        return _design(self.intercept, self.terms, variables, samples)


def model_matrix(object: str, data: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
    """The design matrix of a formula such as ``"~ 0 + group + age"``, with R's columns and their names.

    Text and booleans are factors, whose first level in R's order is the reference; a Categorical sets the order.
    Terms may use ``factor``, ``as.factor``, ``relevel``, ``as.numeric``, ``I``, ``poly``, ``scale``, ``log``,
    ``log2``, ``log10``, ``sqrt`` and ``exp``. Terms cross up to ``^6``. A missing value is an error, where R drops
    the row.
    """
    return Model.read(object, pd.DataFrame(data)).matrix()
