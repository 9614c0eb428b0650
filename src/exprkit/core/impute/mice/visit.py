"""A column to impute and what there is to learn from, as every method takes it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice import regression
from exprkit.core.impute.mice.factors import Factor
from exprkit.core.impute.mice.plan import Departure, Tuning
from exprkit.core.impute.mice.regression import Moments
from exprkit.core.impute.mice.screening import Standardised
from exprkit.core.jit import kernel
from exprkit.core.rng.distributions import normal
from exprkit.core.rng.uniform import State


@dataclass
class Visit:
    """One turn of one column."""

    table: Standardised
    #: The predictors, then the target.
    variables: Ints
    training: Ints
    #: The rows to impute.
    rows: Ints
    #: The target's values, as they were given.
    column: Floats
    #: The table's values in the rows to impute.
    recipients: Floats
    tuning: Tuning
    #: The target's levels, if it has any.
    factor: Factor | None = None
    logical: bool = False
    #: The table's values to the last bit, for trees.
    given: Floats | None = None
    #: The moments of the training rows, if they are at hand.
    moments: Moments | None = None
    #: Filled by the method with the kind, others and penalty of each event.
    events: list[tuple[Any, ...]] = field(default_factory=list)
    departures: set[Departure] = field(default_factory=set)

    def screened(self) -> tuple[Ints, Moments]:
        """The predictors that R's filter keeps, then the target; and their moments."""
        variables = self.variables
        moments = self.moments or regression.moments_of_rows(self.table.values, variables, self.training)
        kept, by_rounding = regression.useful_predictors(moments, self.tuning.maxcor)
        if by_rounding:
            self.departures.add(Departure.ROUNDING)
        if kept.size < variables.size - 1:
            self.events.append(("dropped", tuple(np.delete(variables[:-1], kept).tolist())))
            variables = variables[np.append(kept, -1)]
        return variables, moments.subset(kept)


@kernel
def normals(state: State, size: int) -> Floats:
    """``rnorm(size)``."""
    out = np.empty(size)
    for i in range(size):
        out[i] = normal(state)
    return out
