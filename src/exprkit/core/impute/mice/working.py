"""The one table that takes on the values of each imputation in turn."""

from collections.abc import Mapping

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mice.factors import Factor, with_contrasts
from exprkit.core.impute.mice.screening import standardise


class WorkingTable:
    """Variables x rows: the columns of the data, then the predictors that stand for its factors."""

    def __init__(self, columns: Floats, factors: Mapping[int, Factor], *, keep_given: bool) -> None:
        variables, self.owners = with_contrasts(columns, factors)
        self.factors, self.table = factors, standardise(variables)
        #: The values to the last bit, for the methods that need them.
        self.given = variables.copy() if keep_given else None
        #: The variables that can predict, in the order of their columns.
        self.terms = np.delete(np.arange(len(variables)), list(factors))
        self.terms = self.terms[self.owners[self.terms].argsort(kind="stable")]
        self.variables_of = {j: np.flatnonzero(self.owners == j) for j in factors}
        #: The cross-products of the variables, while they are kept up to date.
        self.products: Floats | None = None

    def terms_of(self, columns: Bools) -> Ints:
        """The variables by which these columns predict."""
        return self.terms[columns[self.owners[self.terms]]]

    def start_products(self) -> None:
        """Keep the cross-products from here on, if that saves work."""
        values = self.table.values
        self.products = None if len(values) > values.shape[1] else values @ values.T

    def put(self, column: int, rows: Ints, fills: Floats, before: Floats | None = None) -> None:
        """Write into a column. ``before`` may hold the table's values in these rows."""
        values, centre, unit = self.table.values, self.table.centre, self.table.unit
        if factor := self.factors.get(column):
            own = self.variables_of[column]
            block = np.vstack((fills, factor.coded(fills)))
            values[own[:, None], rows] = (block - centre[own, None]) / unit[own, None]
            if self.given is not None:
                self.given[own[:, None], rows] = block
            if self.products is not None:
                self.products[own] = values[own] @ values.T
                self.products[:, own] = self.products[own].T
            return
        if self.products is not None and before is None:
            before = values[:, rows]
        values[column][rows] = standardised = (fills - centre[column]) / unit[column]
        if self.given is not None:
            self.given[column, rows] = fills
        if self.products is not None and before is not None:
            change = before @ (standardised - before[column])
            change[column] = values[column] @ values[column] - self.products[column, column]
            self.products[column] += change
            self.products[:, column] = self.products[column]
