"""The analysis of counts in both languages: TMM, voom and limma, each class against the first."""

import warnings
from types import ModuleType
from typing import Any

import pandas as pd

from exprkit import r
from exprkit.errors import DiffersFromRWarning, InputError
from r_reference.crosscheck.comparison import Comparison
from r_reference.crosscheck.limma import against_first, class_design, compare


def _analysis(package: ModuleType, x: pd.DataFrame, design: pd.DataFrame) -> Any:
    logs = package.voom(package.calcNormFactors(package.DGEList(x)), design)
    return package.eBayes(against_first(package, package.lmFit(logs)))


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Both get the genes that exprkit's ``filterByExpr`` keeps."""
    design = class_design(groups)
    if not (x >= 0).all(axis=None):
        raise InputError("voom needs counts, but the file has gaps or negative values.")
    with warnings.catch_warnings(action="ignore", category=DiffersFromRWarning):
        expressed = x[r.filterByExpr(x, design).to_numpy()]
    if len(expressed) < 2:
        raise InputError("voom needs counts, but hardly any gene here reaches 10 in a whole class.")
    return compare(_analysis, expressed, design)
