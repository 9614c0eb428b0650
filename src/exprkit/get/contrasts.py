"""The stored evidence of a differential analysis, indexed by the genes' positions and best first."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.errors import InputError, quote_some
from exprkit.study.view import ExpressionView

_BESIDE_EFFECT = ("ci_low", "ci_high", "se", "statistic", "pval", "qvalue")


def analysis(view: ExpressionView, key: str) -> Mapping[str, Any]:
    """The record of `exprkit.tl.differential`."""
    result = view.result(key, "tl.differential")
    if not isinstance(result, Mapping) or "contrasts" not in result or f"{key}_qvalue" not in view.gene_arrays:
        raise InputError(f"uns[{key!r}] is not a whole result of exprkit.tl.differential. Run that again.")
    return result


def position(result: Mapping[str, Any], contrast: str) -> int:
    """Where a contrast lies among those of the record."""
    names = result["contrasts"]["contrast"].tolist()
    if contrast not in names:
        raise InputError(f"There is no contrast {contrast!r}. The contrasts are: {quote_some(names, 20)}.")
    return names.index(contrast)


def evidence(view: ExpressionView, contrast: str, key: str = "differential") -> pd.DataFrame:
    """The effects and tests of one contrast."""
    result = analysis(view, key)
    place = position(result, contrast)
    columns = {"log2fc": np.nan, result["effect"]: view.gene_arrays[f"{key}_effect"][:, place]}
    columns |= {name: view.gene_arrays[f"{key}_{name}"][:, place] for name in _BESIDE_EFFECT}
    return _ranked(pd.DataFrame(columns), result)


def overall_evidence(view: ExpressionView, key: str = "differential") -> pd.DataFrame:
    """The test of any difference between the classes."""
    if "overall" not in (result := analysis(view, key)):
        raise InputError("Only three or more classes have an overall test. Use exprkit.get.differential.")
    table = pd.DataFrame(np.asarray(view.gene_arrays[f"{key}_overall"]), columns=["statistic", "pval", "qvalue"])
    return _ranked(table, result)


def _ranked(table: pd.DataFrame, result: Mapping[str, Any]) -> pd.DataFrame:
    table = table.assign(significant=table["qvalue"] <= result["params"]["fdr"], tested=table["qvalue"].notna())
    return table.iloc[np.lexsort([-table["statistic"].abs(), table["pval"], table["qvalue"]])]
