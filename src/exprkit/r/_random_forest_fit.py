"""The result of `randomForest`."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.errors import InputError, check_choice
from exprkit.r._notices import with_notices
from exprkit.r._random_forest_data import ForestData


class Engine(Protocol):
    """A fitted forest, here or in R."""

    def predict(self, predictors: pd.DataFrame) -> tuple[Floats, Floats]:
        """For complete rows: the mean or the number of the class, and the shares of the votes."""


@dataclass(frozen=True, eq=False, repr=False)
class RandomForest:
    """A forest with R's fields. Those of the other type of forest are None."""

    engine: Engine
    data: ForestData
    mtry: int
    #: Out of bag, by row: the mean or the number of the class; the shares of the votes; the trees that count.
    oob_values: Floats
    oob_shares: Floats
    oob_times: pd.Series
    #: Trees x R's columns of ``mse`` or ``err.rate``.
    errors: Floats
    importance: pd.DataFrame
    importanceSD: pd.DataFrame | None

    @property
    def classes(self) -> list[str] | None:
        return self.data.classes or None

    @property
    def type(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def ntree(self) -> int:
        return len(self.errors)

    @property
    def predicted(self) -> pd.Series:
        """Each training row's prediction, out of bag."""
        return self.predict()

    @property
    def votes(self) -> pd.DataFrame | None:
        return self.predict(type="prob") if self.classes else None

    @property
    def mse(self) -> Floats | None:
        """Out of bag, after each tree."""
        return None if self.classes else self.errors[:, 0]

    @property
    def rsq(self) -> Floats | None:
        with np.errstate(invalid="ignore", divide="ignore"):
            return None if self.classes else 1 - self.errors[:, 0] / self.data.y.var(ddof=0)

    @property
    def err_rate(self) -> pd.DataFrame | None:
        """The share wrong out of bag, in all and by class, after each tree."""
        return pd.DataFrame(self.errors, columns=["OOB", *self.classes]) if self.classes else None

    @property
    def confusion(self) -> pd.DataFrame | None:
        """True x predicted classes, out of bag."""
        if not self.classes:
            return None
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        seen = ~np.isnan(self.oob_values)
        np.add.at(counts, (self.data.y.cat.codes.to_numpy()[seen], self.oob_values[seen].astype(np.intp)), 1)
        return pd.DataFrame(counts, self.classes, self.classes).assign(**{"class.error": self.errors[-1, 1:]})

    @with_notices
    def predict(self, newdata: Any = None, type: str = "response") -> Any:
        """R's ``predict``: a Series or, for ``"prob"`` and ``"vote"``, the shares of the votes as rows x classes.

        Without new data, the training rows are predicted out of bag. A row with a gap gets none.
        """
        check_choice("type", type, ("response", "class", "prob", "vote"))
        if type in ("prob", "vote") and not self.classes:
            raise InputError(f"type {type!r} needs a forest for classes, but this one is for a numeric response.")
        index, values, shares = self.data.x.index, self.oob_values, self.oob_shares
        if newdata is not None:
            predictors = self.data.predictors(newdata)
            index = predictors.index
            complete = predictors.notna().all(axis=1).to_numpy()
            values = np.full(len(index), np.nan)
            shares = np.full((len(index), shares.shape[1]), np.nan)
            values[complete], shares[complete] = self.engine.predict(predictors[complete])
        if not self.classes:
            return pd.Series(values, index, copy=True)
        if type in ("prob", "vote"):
            return pd.DataFrame(shares, index, self.classes, copy=True)
        return pd.Series(pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), self.classes), index)

    def __repr__(self) -> str:
        head = f"Random forest for {self.type}: {self.ntree} trees, {self.mtry} variables tried at each split"
        if (rsq := self.rsq) is not None:
            return f"{head}\nMean of squared residuals: {self.errors[-1, 0]:.7g}\n% Var explained: {100 * rsq[-1]:.2f}"
        return f"{head}\nOOB estimate of error rate: {self.errors[-1, 0]:.2%}\nConfusion matrix:\n{self.confusion}"
