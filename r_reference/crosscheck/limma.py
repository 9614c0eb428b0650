"""limma with a trend in both languages: each class against the first, for every gene."""

import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import r_reference
from exprkit import r
from exprkit.errors import DiffersFromRWarning, InputError
from r_reference._session import RError
from r_reference.crosscheck.comparison import Comparison, timed

_TOLERANCE = 1e-9
_NO_VARIANCE = "genes that are constant or empty upset limma's prior; without them, it agrees"

#: Takes the package, the matrix and the design, and returns the moderated fit.
Analysis = Callable[[ModuleType, pd.DataFrame, pd.DataFrame], Any]


def class_design(groups: pd.Categorical | None) -> pd.DataFrame:
    """A mean for each class."""
    if groups is None:
        raise InputError("limma compares classes: name the sample column that holds them.")
    return r.model_matrix("~ 0 + group", {"group": groups.remove_unused_categories()})


def against_first(package: ModuleType, fit: Any) -> Any:
    """The fit of each class's difference from the first."""
    means = np.eye(fit.shape[1])
    return package.contrasts_fit(fit, means[:, 1:] - means[:, :1])


def _statistics(analysis: Analysis, package: ModuleType, x: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=DiffersFromRWarning):
        fit = analysis(package, x, design)
    return pd.concat([fit.coefficients, fit.t, fit.p_value, fit.sigma], axis=1, ignore_index=True)


def _differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series:
    """Each gene's largest, relative to values above 1; infinite where only one side has a value."""
    ours, theirs = ours.align(theirs)
    sizes = (ours - theirs).abs() / np.maximum(ours.abs(), 1)
    return sizes.fillna(0).mask(ours.isna() != theirs.isna(), np.inf).max(axis=1)


def compare(analysis: Analysis, x: pd.DataFrame, design: pd.DataFrame) -> Comparison:
    """Compare fold changes, t and p. Where R differs, it runs again without the genes that upset it."""
    names, x = x.index.astype(str), x.reset_index(drop=True)
    run = partial(_statistics, analysis, design=design)
    ours, our_seconds = timed(lambda: run(r, x))
    upsetting = ours.index[(ours.iloc[:, -1] == 0) | x.loc[ours.index].isna().all(axis=1)]
    try:
        theirs, r_seconds = timed(lambda: run(r_reference, x))
        differences = _differences(ours, theirs)
    except RError:
        if upsetting.empty:
            raise
        r_seconds, differences = np.nan, pd.Series(np.inf, ours.index)
    differing = unexplained = differences.index[differences > _TOLERANCE]
    if len(differing) and len(upsetting):
        theirs, r_seconds = timed(lambda: run(r_reference, x.drop(upsetting)))
        remaining = _differences(ours.drop(upsetting), theirs)
        unexplained = remaining.index[remaining > _TOLERANCE]
        differences = differences if np.isfinite(differences).all() else remaining
    explained = list(names[differing.difference(unexplained)])
    return Comparison(
        "genes",
        len(ours),
        float(differences.max()),
        our_seconds,
        r_seconds,
        {_NO_VARIANCE: explained} if explained else {},
        list(names[unexplained]),
    )


def _analysis(package: ModuleType, x: pd.DataFrame, design: pd.DataFrame) -> Any:
    return package.eBayes(against_first(package, package.lmFit(x, design)), trend=True)


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """The values are taken as logs, and gaps stay gaps."""
    return compare(_analysis, x, class_design(groups))
