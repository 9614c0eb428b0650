"""What `mice` says at the call when its result is not R's."""

from collections.abc import Mapping

import pandas as pd

from exprkit.core.impute.mice.plan import Departure
from exprkit.errors import quote_some
from exprkit.r._notices import differs_from_r


def announce(departures: Mapping[Departure, set[int]], names: pd.Index) -> None:
    """Give notice of each kind of departure, with the columns that met it."""
    met = {kind: quote_some(names[sorted(columns)]) for kind, columns in departures.items()}
    if columns := met.get(Departure.TIED_DONORS):
        differs_from_r("tied_donors_are_all_used", f"pmm draws {columns} from all tied donors, where R reuses a few")
    if columns := met.get(Departure.ROUNDING):
        differs_from_r(
            "exactly_dependent_columns",
            f"The models of {columns} hold exactly dependent columns, so rounding decides the fills, in R too",
        )
    if columns := met.get(Departure.SIGN):
        differs_from_r(
            "matching_a_factor_on_few_predictors",
            f"Rounding decides which way pmm scores the levels of {columns}, in R too",
        )
    if columns := met.get(Departure.TIED_SPLITS):
        differs_from_r("rounding_chooses_no_split", f"Rounding may choose other splits in R's trees for {columns}")
    if columns := met.get(Departure.SET_ASIDE):
        differs_from_r("columns_set_aside_have_no_holes", f"R leaves the gaps of the constant or collinear {columns}")
    if columns := met.get(Departure.HOLES):
        differs_from_r(
            "a_skipped_predictor_leaves_no_holes_elsewhere", f"R leaves gaps in {columns} where a predictor has one"
        )
    if columns := met.get(Departure.SMALL_UNIT):
        differs_from_r("a_small_unit_keeps_the_model", f"R takes {columns} for constant, since the unit is small")
    if columns := met.get(Departure.UNSOLVABLE):
        differs_from_r("a_result_where_r_stops", f"R stops with an error over {columns}")
    if columns := met.get(Departure.RIDGE):
        differs_from_r(
            "more_predictors_than_rows", f"The rows do not determine a model of {columns}, so it has a ridge"
        )
    if columns := met.get(Departure.EMPTY_BOOTSTRAP):
        differs_from_r("bootstrap_without_predictors", f"R stops, since norm.boot has no predictor for {columns}")
