"""The functions of R's randomForest package."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, check_count
from exprkit.core.random_forest.forest import Forest, Plan, elect, fit_classification, fit_regression
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, Stream, as_stream
from exprkit.core.rng.uniform import State
from exprkit.errors import InputError, check_choice, quote_some
from exprkit.r._random_forest_data import ForestData
from exprkit.r._random_forest_fit import RandomForest

#: For each stream: its state at the last prediction, and where the draws of that prediction ended.
_unsaved: WeakKeyDictionary[Stream, tuple[State, State]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class _Native:
    forest: Forest
    data: ForestData
    cutoff: Floats
    stream: Stream

    def predict(self, predictors: pd.DataFrame) -> tuple[Floats, Floats]:
        found = self.forest.predict(self.data.values(predictors))
        if not self.data.classes:
            return found, np.empty((found.size, 0))
        # R breaks ties without saving its generator: only another prediction goes on from these draws.
        if self.stream not in _unsaved or (_unsaved[self.stream][0] != self.stream.state).any():
            _unsaved[self.stream] = (self.stream.state.copy(), self.stream.state.copy())
        return elect(_unsaved[self.stream][1], found, self.cutoff).astype(np.float64), found / len(self.forest.trees)


def _by_class(argument: str, value: Any, classes: list[str]) -> Floats:
    """A positive number for each class, from a list in their order or from a dict or Series by name."""
    if not classes:
        raise InputError(f"{argument} by class needs a categorical response.")
    if isinstance(value, dict | pd.Series):
        value = pd.Series(value).rename(index=str).reindex(classes)
    numbers = np.asarray(value)
    if (
        numbers.shape != (len(classes),)
        or numbers.dtype.kind not in "iuf"
        or not (np.isfinite(numbers) & (numbers > 0)).all()
    ):
        raise InputError(f"{argument} must hold a positive number for each of the classes {quote_some(classes)}.")
    return numbers.astype(np.float64)


def _sample_sizes(sampsize: Any, data: ForestData, replace: bool) -> tuple[int, ...]:
    if sampsize is None:
        return ()
    by_class = isinstance(sampsize, dict) or np.size(sampsize) > 1
    sizes = _by_class("sampsize", sampsize, data.classes) if by_class else np.ravel(sampsize)
    available = np.bincount(data.y.cat.codes) if by_class else len(data.y)
    checked = tuple(check_count("sampsize", size) for size in sizes.tolist())
    if (by_class or not replace) and (sizes > available).any():
        raise InputError(f"sampsize can be at most the number of rows, {available}; got {sampsize!r}.")
    return checked


def _importance_tables(forest: Forest, data: ForestData, shuffled: bool) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    names = data.x.columns
    gains = pd.DataFrame({"MeanDecreaseGini" if data.classes else "IncNodePurity": forest.gains()}, names)
    if not shuffled:
        return gains, None
    columns = [*data.classes, "MeanDecreaseAccuracy"] if data.classes else ["%IncMSE"]
    rises, errors = (pd.DataFrame(table, names, columns) for table in forest.importance())
    return pd.concat([rises, gains], axis=1), errors


def randomForest(
    x: Any,
    y: Any = None,
    *,
    data: pd.DataFrame | None = None,
    subset: Any = None,
    na_action: str = "na.fail",
    ntree: int = 500,
    mtry: int | None = None,
    replace: bool = True,
    classwt: Any = None,
    cutoff: Any = None,
    sampsize: Any = None,
    nodesize: int | None = None,
    maxnodes: int | None = None,
    importance: bool = False,
    nPerm: int = 1,
    seed: Seed = DEFAULT_SEED,
    **unsupported: Any,
) -> RandomForest:
    """Fit a random forest, as R's ``set.seed(seed); randomForest(x, y)`` does.

    Parameters
    ----------
    x, y, data
        Observations x predictors and their response, or a formula such as ``"cls ~ ."`` and its DataFrame. A
        categorical or text response is classified.
    subset
        True for each row to use.
    na_action
        ``"na.fail"`` refuses rows with gaps, and ``"na.omit"`` drops them.
    ntree
        The number of trees.
    mtry
        Predictors tried at each node; by default their square root for classes, and else a third.
    replace, sampsize
        How a tree draws its rows, and how many: in all, or of each class.
    classwt, cutoff
        For each class, its prior and the share of the votes that it is measured against.
    nodesize
        The largest node that is left unsplit; by default 1 for classes, and else 5.
    maxnodes
        The most leaves of a tree.
    importance, nPerm
        Whether to measure each predictor by shuffling it, and for a numeric response how often.
    seed
        A number as in ``set.seed``, or a stream from `set_seed`.
    unsupported
        R's other arguments are refused, unless they are None.

    Returns
    -------
    A forest with ``predict``, ``predicted``, ``importance``, ``importanceSD`` and ``oob_times``; with ``err_rate``,
    ``confusion`` and ``votes`` for classes, and else ``mse`` and ``rsq``.
    """
    if refused := [name for name, value in unsupported.items() if value is not None]:
        raise InputError(f"randomForest does not support {quote_some(refused)}.")
    table = ForestData.read(x, y, data, subset, na_action)
    classes, n_predictors, stream = table.classes, table.x.shape[1], as_stream(seed)
    usual_mtry, usual_nodesize = (int(n_predictors**0.5), 1) if classes else (max(n_predictors // 3, 1), 5)
    plan = Plan(
        check_count("ntree", ntree),
        usual_mtry if mtry is None else min(check_count("mtry", mtry), n_predictors),
        usual_nodesize if nodesize is None else check_count("nodesize", nodesize),
        bool(replace),
        _sample_sizes(sampsize, table, replace),
        None if maxnodes is None else check_count("maxnodes", maxnodes),
        check_count("nPerm", nPerm) if importance else 0,
    )
    priors = None if classwt is None else _by_class("classwt", classwt, classes)
    shares = np.ones(len(classes)) / len(classes) if cutoff is None else _by_class("cutoff", cutoff, classes)
    values = table.values(table.x)
    if classes:
        codes = table.y.cat.codes.to_numpy(np.int64, copy=True)
        forest = fit_classification(stream.state, values, table.n_levels, codes, plan, priors, shares)
    else:
        forest = fit_regression(stream.state, values, table.n_levels, table.y.to_numpy(), plan)
    return RandomForest(
        _Native(forest, table, shares, stream),
        table,
        plan.mtry,
        forest.predicted,
        forest.votes / np.where(forest.times, forest.times, np.nan)[:, None],
        pd.Series(forest.times, table.x.index),
        np.roll(forest.errors, 1, axis=1),
        *_importance_tables(forest, table, bool(importance)),
    )


def importance(x: RandomForest, type: int | None = None, class_: str | None = None, scale: bool = True) -> pd.DataFrame:
    """The importance of each predictor of a forest, as R's function of this name gives it.

    Parameters
    ----------
    x
        The result of `randomForest`.
    type
        1 for the rise in error when the predictor is shuffled, 2 for the fall in impurity; by default all there are.
    class_
        With type 1, the class whose error counts. This is R's ``class``.
    scale
        Divide the rises by their standard errors.
    """
    if not isinstance(x, RandomForest):
        raise InputError("x must be a result of randomForest.")
    check_choice("type", type, (None, 1, 2))
    check_choice("class_", class_, (None, *((x.classes or ()) if type == 1 else ())))
    if type == 2 or (type is None and x.importanceSD is None):
        return x.importance.iloc[:, -1:].copy()
    if x.importanceSD is None:
        raise InputError("Type 1 needs a forest that was fitted with importance=True.")
    table, errors = x.importance.copy(), x.importanceSD.to_numpy()
    if scale:
        table.iloc[:, :-1] /= np.where(errors < np.finfo(np.float64).eps, 1, errors)
    if type is None:
        return table
    return table.iloc[:, [-2]] if class_ is None else table[[class_]]
