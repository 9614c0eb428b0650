"""Reading a moderated fit: ``topTable``, ``topTreat``, ``decideTests`` and ``p.adjust``."""

from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, Ints, check_fraction
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.decide import nested_f, select_genes
from exprkit.core.linear.moderate import ALL
from exprkit.errors import InputError, check_choice
from exprkit.r import _limma_arguments as arguments
from exprkit.r._limma_fit import MArrayLM, Tests, moderated_tests
from exprkit.r._model_matrix import INTERCEPT
from exprkit.r._notices import differs_from_r, with_notices

#: R's names for the orders, and the column of each.
_SORT_COLUMNS = {
    **dict.fromkeys(["logFC", "M"], "logFC"),
    **dict.fromkeys(["AveExpr", "A", "Amean"], "AveExpr"),
    **dict.fromkeys(["t", "T"], "t"),
    **dict.fromkeys(["p", "P"], "P.Value"),
    "B": "B",
}


class TestResults(pd.DataFrame):
    """Genes x contrasts: 1 for up, -1 for down, 0 for not significant, and NaN for not tested."""

    def summary(self) -> pd.DataFrame:
        """How many genes each contrast has Down, NotSig and Up."""
        return pd.DataFrame({name: self.eq(sign).sum() for name, sign in (("Down", -1), ("NotSig", 0), ("Up", 1))}).T


def p_adjust(p: Any, method: str = "holm") -> Any:
    """Adjust p-values by "holm", "hochberg", "bonferroni", "BH" (or "fdr"), "BY" or "none". NaN does not count."""
    values = np.asarray(p, dtype=np.float64)
    if ((values < 0) | (values > 1)).any():
        raise InputError("p-values must lie between 0 and 1.")
    adjusted = adjust_p(values.ravel(), method).reshape(values.shape)
    return type(p)(adjusted, *p.axes) if isinstance(p, pd.Series | pd.DataFrame) else adjusted


def chosen_coefficients(fit: MArrayLM, coef: Any) -> Ints:
    """Those given; by default the last after `treat`, and otherwise all but the intercept."""
    names = fit.axes[1]
    if coef is not None:
        if not len(chosen := pd.unique(arguments.positions(coef, names, "coef"))):
            raise InputError("coef chooses no coefficient.")
        return chosen
    if fit.treat_lfc is not None or len(names) == 1:
        return np.array([len(names) - 1])
    return np.flatnonzero(names != INTERCEPT)


def annotated(table: pd.DataFrame, rows: Ints, fit: MArrayLM, genelist: Any) -> pd.DataFrame:
    """The statistics of these genes, under their names and after their annotations."""
    genes = arguments.annotation(fit.genes if genelist is None else genelist, "genelist", fit.axes[0])
    if genes is not None:
        table = pd.concat([genes.iloc[rows].reset_index(drop=True), table.reset_index(drop=True)], axis=1)
    return table.set_axis(fit.axes[0][rows])


def _ordered(rows: Ints, values: Floats, column: str) -> Ints:
    """The best first: small p, and large anything else. Ties keep their order, and NaN goes last."""
    keys = values[rows] if column == "P.Value" else -values[rows]
    order = np.argsort(keys)
    # The stable sort is several times slower, and needed only for ties.
    return rows[order if (np.diff(keys[order]) > 0).all() else np.argsort(keys, kind="stable")]


def _sort_column(option: str, name: str, columns: dict[str, Floats]) -> str:
    check_choice(option, name, [*(key for key, column in _SORT_COLUMNS.items() if column in columns), "none"])
    return _SORT_COLUMNS[name]


def _t_columns(tests: Tests, column: int, adjustment: str, confint: bool | float) -> dict[str, Floats]:
    estimates, (t, p) = tests.fit.coefficients[:, column], tests.t_and_p([column])
    found = {"logFC": estimates}
    if confint:
        level = 0.95 if isinstance(confint, bool | np.bool_) else check_fraction("confint", confint, exclusive=True)
        margins = tests.moderated.margin(level)[:, column]
        found |= {"CI.L": estimates - margins, "CI.R": estimates + margins}
    found |= {"AveExpr": tests.fit.mean, "t": t[:, 0], "P.Value": p[:, 0], "adj.P.Val": adjust_p(p[:, 0], adjustment)}
    return found if tests.threshold is not None else found | {"B": tests.log_odds([column])[:, 0]}


def _passing(adjusted: Floats, p_value: float, large: Bools | None) -> Ints:
    keep = adjusted <= p_value if p_value < 1 else np.ones(len(adjusted), dtype=bool)
    return np.flatnonzero(keep if large is None else keep & large)


@with_notices
def topTable(
    fit: MArrayLM,
    coef: Any = None,
    number: float = 10,
    genelist: Any = None,
    adjust_method: str = "BH",
    sort_by: str = "B",
    resort_by: str | None = None,
    p_value: float = 1,
    fc: float | None = None,
    lfc: float | None = None,
    confint: bool | float = False,
) -> pd.DataFrame:
    """The top genes of a coefficient by moderated t, or of several by moderated F.

    Parameters
    ----------
    coef
        Names, or numbers from 1. By default all but the intercept.
    number
        The most rows; ``np.inf`` for all.
    sort_by, resort_by
        "B", "p", "t", "logFC", "AveExpr" or "none": the order that chooses the rows, and then that in which they stand.
        The first goes by size, the second by signed value. A table of F is sorted by "F" or not at all.
    p_value, fc, lfc
        Keep genes up to this adjusted p-value, and from this fold change or its log2.
    confint
        Add 95% confidence limits, or those at this level.
    """
    tests = moderated_tests(fit)
    chosen = chosen_coefficients(fit, coef)
    count = int(min(arguments.number("number", number, 0), fit.shape[0]))
    least = arguments.number("lfc", lfc or 0, 0) if fc is None else np.log2(arguments.number("fc", fc, 1))
    largest_p = check_fraction("p_value", p_value)
    estimates = tests.fit.coefficients[:, chosen]
    if len(chosen) > 1:
        if tests.threshold is not None:
            raise InputError("After treat, a table is of one coefficient. Choose it with coef.")
        check_choice("With several coefficients, sort_by", sort_by, ("F", "B", "none"))
        f, p = tests.moderated.approximate_f_test(chosen)
        adjusted = adjust_p(p, adjust_method)
        rows = _passing(adjusted, largest_p, np.fmax.reduce(np.abs(estimates), axis=1) > least if least else None)
        rows = (rows if sort_by == "none" else _ordered(rows, p, "P.Value"))[:count]
        values = np.column_stack([estimates, tests.fit.mean, f, p, adjusted])[rows]
        names = [*fit.axes[1][chosen], "AveExpr", "F", "P.Value", "adj.P.Val"]
        return annotated(pd.DataFrame(values, columns=names), rows, fit, genelist)

    columns = _t_columns(tests, int(chosen[0]), adjust_method, confint)
    rows = _passing(columns["adj.P.Val"], largest_p, np.abs(columns["logFC"]) >= least if least else None)
    if least:
        rows = rows[~np.isnan(columns["adj.P.Val"][rows])]
    if confint and len(rows) and rows[-1] >= len(rows):
        differs_from_r("confidence_limits_after_a_filter", "Each gene has its own confidence limits")
    if sort_by == "B" and "B" not in columns:
        differs_from_r("a_table_after_treat_is_sorted_by_p", "The table is sorted by p, as treat gives no B")
        sort_by = "p"
    if sort_by != "none":
        key = _sort_column("sort_by", sort_by, columns)
        rows = _ordered(rows, np.abs(columns[key]) if key in ("logFC", "t") else columns[key], key)
    rows = rows[:count]
    if resort_by not in (None, "none"):
        key = _sort_column("resort_by", str(resort_by), columns)
        rows = _ordered(rows, columns[key], key)
    return annotated(pd.DataFrame({name: values[rows] for name, values in columns.items()}), rows, fit, genelist)


@with_notices
def topTreat(
    fit: MArrayLM, coef: Any = 1, sort_by: str = "p", resort_by: str | None = None, **options: Any
) -> pd.DataFrame:
    """`topTable` for a fit from `treat`."""
    if resort_by is not None:
        differs_from_r("top_treat_resorts", "The table follows resort_by")
    return topTable(fit, coef, sort_by=sort_by, resort_by=resort_by, **options)


def _significant(tests: Tests, p: Floats, method: str, adjustment: str, level: float) -> Bools:
    if method == "separate":
        return level > adjust_p(p.T, adjustment).T
    if method == "global":
        return adjust_p(p.ravel(), adjustment).reshape(p.shape) < level
    overall = tests.field("F_p_value")
    if overall is None or np.isnan(overall).any():
        raise InputError(f"The method {method!r} needs every gene's F from eBayes. Use 'separate' or 'global'.")
    genes, within = select_genes(overall, adjustment, level)
    passed = np.zeros(p.shape, dtype=bool)
    passed[genes] = (
        nested_f(tests.moderated, genes, within) if method == "nestedF" else adjust_p(p[genes], adjustment) < within
    )
    return passed


def labelled_decisions(signs: Floats, fit: MArrayLM) -> TestResults:
    """The decisions under the fit's labels, as whole numbers unless one is missing."""
    return TestResults(signs if np.isnan(signs).any() else signs.astype(np.int64), *fit.axes)


def decideTests(
    object: MArrayLM, method: str = "separate", adjust_method: str = "BH", p_value: float = 0.05, lfc: float = 0
) -> TestResults:
    """Call each gene up, down or neither in each contrast; ``.summary()`` counts them.

    ``method`` adjusts each contrast alone ("separate") or all together ("global"), or first chooses genes by F and
    then their contrasts ("hierarchical", "nestedF"). A call also needs a coefficient beyond ``lfc``.
    """
    check_choice("method", method, ("separate", "global", "hierarchical", "nestedF"))
    tests = moderated_tests(object)
    p, estimates = tests.t_and_p(ALL)[1], tests.fit.coefficients
    passed = _significant(tests, p, method, adjust_method, check_fraction("p_value", p_value))
    passed &= np.abs(estimates) > arguments.number("lfc", lfc, 0)
    return labelled_decisions(np.where(np.isnan(p), np.nan, np.where(passed, np.sign(estimates), 0.0)), object)
