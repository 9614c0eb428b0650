"""mice in both languages. A difference counts as explained only if the run shows the defect behind it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from exprkit import r as ours
from exprkit.core.arrays import Floats
from exprkit.core.impute.mice.screening import standardise
from exprkit.errors import DiffersFromRWarning
from exprkit.r.shared import Mids
from r_reference._mice import mice as in_r
from r_reference._session import RError, call_raw
from r_reference.crosscheck.comparison import Comparison, timed

HOLES = "R leaves the gaps of a constant or collinear column"
SMALL_UNIT = "R drops the predictors of a model when the unit is small"
TOO_FEW_ROWS = "R's model is arbitrary with more predictors than rows"
STOPS = "R stops on a singular system, or when no predictor is left"
TIES = "R's BLAS may round the predictions of equal rows differently, which changes the donors"
FEW_DONORS = "R's pmm gives the same few of many tied donors to all their recipients"
DEPENDENT = "Columns are exactly dependent, so rounding decides the fills, in R too"
#: The notices of a difference that spreads through the chains to every cell.
_SPREADING = {
    "more_predictors_than_rows": TOO_FEW_ROWS,
    "tied_donors_are_all_used": FEW_DONORS,
    "exactly_dependent_columns": DEPENDENT,
}


@contextmanager
def without_blas_products() -> Iterator[None]:
    """Let R multiply matrices by its own loops, which treat all rows alike."""
    before = call_raw("options", matprod="internal")
    try:
        yield
    finally:
        call_raw("options", before)


def _sets(imputed: Mids) -> Floats:
    return np.array(list(ours.complete(imputed, "all").values()))


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Compare every cell of the five imputations at R's defaults. The groups are not used."""
    values = x.to_numpy(dtype=np.float64)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DiffersFromRWarning)
        result, our_seconds = timed(lambda: ours.mice(values, seed=seed))
    noticed = {row for warning in caught for row in getattr(warning.message, "rows", ())}
    try:
        from_r, r_seconds = timed(lambda: in_r(values, seed=seed))
    except RError as error:
        if "singular" not in str(error) and "No predictors were left" not in str(error):
            raise
        return Comparison("filled cells", 0, 0.0, our_seconds, np.nan, {STOPS: ["all cells"]})

    filled, theirs = _sets(result), _sets(from_r)
    differs = (filled != theirs).any(axis=0)
    causes = np.full(values.shape, "", dtype=object)
    unit = standardise(values.T).unit
    if spreading := [cause for row, cause in _SPREADING.items() if row in noticed]:
        causes[:] = spreading[0]
    elif ((filled != theirs) & ~np.isnan(theirs)).any():
        with without_blas_products():
            repaired = _sets(in_r(values / unit, seed=seed))
        causes[(filled / unit == repaired).all(axis=0)] = SMALL_UNIT if (unit != 1).any() else TIES
    causes[np.isnan(theirs).all(axis=0) & (from_r.method == "").to_numpy()] = HOLES

    names: dict[str, list[str]] = {}
    for row, column in np.argwhere(differs):
        names.setdefault(causes[row, column], []).append(f"{x.index[row]}, {x.columns[column]}")
    unexplained = names.pop("", [])
    largest = float(np.nanmax(np.abs(filled - theirs)))
    return Comparison("filled cells", int(np.isnan(values).sum()), largest, our_seconds, r_seconds, names, unexplained)
