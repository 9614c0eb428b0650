"""SAM in both languages: scores and q-values of every gene."""

import warnings
from types import ModuleType

import numpy as np
import pandas as pd

from exprkit import r
from exprkit.core.arrays import Floats, Ints
from exprkit.errors import DiffersFromRWarning, InputError
from r_reference import _samr
from r_reference._session import RError
from r_reference.crosscheck.comparison import Comparison, timed

_TOLERANCE = 1e-9
_NO_S0 = "samr fails to choose s0 when standard errors tie; given exprkit's s0, it agrees"
_CONSTANT = "samr fails on constant genes; without them, it agrees"
_EMPTY = "empty rows distort samr's s0 and pi0; without them, it agrees"
_STRAY = "a stray value sets samr's s0; given exprkit's s0, it agrees"


def _run(package: ModuleType, x: pd.DataFrame, y: Floats, seed: int, s0: float | None = None) -> tuple[Floats, float]:
    """Genes x (score, q-value), and s0."""
    data = {"x": x, "y": y, "logged2": True}
    fit = package.samr(data, _response(y), s0=s0, random_seed=seed)
    genes = package.samr_compute_siggenes_table(fit, 0, data, package.samr_compute_delta_table(fit), all_genes=True)
    q = np.empty(len(x))
    for side in genes.genes_up, genes.genes_lo:
        q[side["Row"] - 2] = side["q-value(%)"] / 100
    return np.column_stack([fit.tt, q]), fit.s0


def _known_differences(x: pd.DataFrame, y: Floats, seed: int) -> tuple[Ints, float | None]:
    """The rows that exprkit sets aside, and its s0 if a stray value sets R's."""
    with warnings.catch_warnings(action="ignore", category=DiffersFromRWarning):
        engine = r.samr({"x": x, "y": y}, _response(y), random_seed=seed).engine
    return engine.set_aside, engine.fit.score.s0 if engine.fit.has_stray else None


def _response(y: Floats) -> str:
    return "Two class unpaired" if y.max() == 2 else "Multiclass"


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Two-class or multiclass SAM on the samples that have a class. Both get the same matrix, gaps filled by kNN."""
    if groups is None:
        raise InputError("SAM compares classes: name the sample column that holds them.")
    labelled = groups.codes >= 0
    x = x.loc[:, labelled]
    y = groups[labelled].remove_unused_categories().codes.astype(float) + 1
    if x.isna().any(axis=None):
        with warnings.catch_warnings(action="ignore", category=DiffersFromRWarning):
            x = r.impute_knn(x, rowmax=1, colmax=1).data
    empty, given_s0 = _known_differences(x, y, seed)
    explained = {_EMPTY: list(x.index[empty].astype(str))} if empty.size else {}
    x = x.iloc[np.delete(np.arange(len(x)), empty)]
    if given_s0 is not None:
        explained[_STRAY] = list(x.index.astype(str))
    _run(r, x.iloc[:2], y, seed)
    (ours, s0), our_seconds = timed(lambda: _run(r, x, y, seed, given_s0))
    try:
        (theirs, _), r_seconds = timed(lambda: _run(_samr, x, y, seed, given_s0))
    except RError:
        if (constant := np.ptp(x.to_numpy(), axis=1) == 0).any():
            explained[_CONSTANT] = list(x.index[constant].astype(str))
            x = x.loc[~constant]
            ours, s0 = _run(r, x, y, seed)
        try:
            (theirs, _), r_seconds = timed(lambda: _run(_samr, x, y, seed))
        except RError:
            explained[_NO_S0] = list(x.index.astype(str))
            (theirs, _), r_seconds = timed(lambda: _run(_samr, x, y, seed, s0))
    differences = np.abs(ours - theirs).max(axis=1)
    unexplained = list(x.index[~(differences <= _TOLERANCE)].astype(str))
    return Comparison("genes", len(x), float(differences.max()), our_seconds, r_seconds, explained, unexplained)
