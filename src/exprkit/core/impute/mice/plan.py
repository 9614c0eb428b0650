"""What a run of mice is asked to do, and what it reports on the way."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from numbers import Real
from typing import NamedTuple

from exprkit.core.arrays import Bools, Floats, check_count, check_fraction
from exprkit.core.impute.mice.factors import Factor
from exprkit.errors import InputError, check_choice

#: The methods for numbers.
METHODS = ("pmm", "norm", "norm.nob", "norm.boot", "norm.predict", "mean", "sample")
LOGISTIC_METHODS = ("logreg", "polyreg", "polr")
TREE_METHODS = ("cart", "rf")


@dataclass(frozen=True)
class Tuning:
    """The options of the models, with R's defaults."""

    donors: int = 5
    matchtype: int = 1
    ridge: float = 1e-5
    #: Put the ridge in every fit, not only in the draw from a singular one.
    always_ridge: bool = False
    #: A predictor whose correlation with the target reaches this is left out.
    maxcor: float = 0.99
    #: Match a factor by the scores of its levels that are best predicted, not by their numbers.
    quantify: bool = True
    #: For cart: the fewest rows in a leaf, and the share of the root's error that a split must remove.
    minbucket: int = 5
    cp: float = 1e-4
    #: For rf.
    ntree: int = 10

    def __post_init__(self) -> None:
        check_count("donors", self.donors)
        check_count("minbucket", self.minbucket)
        check_count("ntree", self.ntree)
        check_fraction("cp", self.cp)
        check_choice("matchtype", self.matchtype, (0, 1, 2))
        for option, value in {"ridge": self.ridge, "maxcor": self.maxcor}.items():
            if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
                raise InputError(f"{option} must be a positive number; got {value!r}.")


@dataclass(frozen=True)
class Plan:
    """A run on rows x columns. None stands for R's default."""

    #: A method for each column, or "" to leave it as it is.
    methods: Sequence[str]
    m: int = 5
    maxit: int = 5
    tuning: Tuning = Tuning()
    #: Targets x predictors.
    predictors: Bools | None = None
    #: The cells to impute.
    where: Bools | None = None
    #: The rows that no model may learn from.
    ignore: Bools | None = None
    visits: Sequence[int] | None = None
    #: A complete matrix of starting values.
    start: Floats | None = None
    remove_collinear: bool = True
    factors: Mapping[int, Factor] = field(default_factory=dict)
    #: The columns of truth values.
    logical: Collection[int] = ()
    #: Whether constant and collinear columns are set aside.
    screened: bool = True
    #: For the columns that have a formula: from the current rows x columns to rows x predictors.
    designs: Mapping[int, Callable[[Floats], Floats]] = field(default_factory=dict)
    #: For the columns that are computed, whatever their method: from the current rows x columns to their fills.
    passive: Mapping[int, Callable[[Floats], Floats]] = field(default_factory=dict)
    #: The fills of an earlier run to go on from, as its `Chains.resumable`.
    resumed: Sequence[Floats] | None = None

    def __post_init__(self) -> None:
        check_count("m", self.m)
        check_count("maxit", self.maxit, minimum=0)
        for j, method in enumerate(self.methods):
            if method != "" and j not in self.passive:
                check_choice("The method of a column", method, METHODS + LOGISTIC_METHODS + TREE_METHODS)


class Event(NamedTuple):
    """Something that changed a model. Iteration and imputation count from 1, and are 0 before the chains start."""

    iteration: int
    imputation: int
    column: int
    #: "constant", "collinear", "dropped" (predictors), "singular" (a ridge in the draw) or "ridge" (in the whole fit).
    kind: str
    #: The predictors that were dropped (those of factors count on after the columns), or the column that this repeats.
    others: tuple[int, ...] = ()
    penalty: float = 0.0


class Departure(Enum):
    """Why a column's fills are not R's."""

    #: Recipients drew from a whole group of tied donors.
    TIED_DONORS = auto()
    #: Exactly dependent columns leave a choice of predictors or donors to rounding.
    ROUNDING = auto()
    #: Rounding decides the sign of the scores that a factor is matched by.
    SIGN = auto()
    #: Rounding chooses a split in R: among equally good ones, or between equal values of an ordered factor's trend.
    TIED_SPLITS = auto()
    #: A constant or collinear column was filled.
    SET_ASIDE = auto()
    #: Rows with a gap in a predictor were filled.
    HOLES = auto()
    SMALL_UNIT = auto()
    #: R stops with an error.
    UNSOLVABLE = auto()
    RIDGE = auto()
    EMPTY_BOOTSTRAP = auto()
