"""The design of a study: what is compared, and what must be allowed for. Every analysis reads it here."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.errors import ExprkitWarning, InputError, Option, quote_some
from exprkit.study.contrast import Groups, chosen_classes, recorded_groups
from exprkit.study.matrix import MatrixView, class_name
from exprkit.study.times import parsed_times

#: The sample column that says which samples are no part of the study: "pool" for pooled quality controls, or "blank".
ROLE_COLUMN = "sample_role"

_EVENT_WORDS = dict.fromkeys(["event", "dead", "died", "yes"], 1) | dict.fromkeys(["censored", "alive", "no"], 0)
#: A covariate of which this share is numbers is one of numbers, and the rest are slips.
_MOSTLY_NUMBERS = 0.8


@dataclass(frozen=True)
class Design:
    """The sample columns that an analysis uses, read and checked. Make one with `read_design`."""

    #: The arguments that were given, for the record.
    params: Mapping[str, Any]
    #: All samples x the columns named: floats for numbers, and categories for the others.
    table: pd.DataFrame
    #: The positions of the samples that take part.
    samples: Ints
    #: Each sample's class, the reference first; missing for one that takes no part. None without classes.
    classes: pd.Categorical | None
    #: The positions of the pooled quality controls, which help to prepare the data.
    pools: Ints

    @property
    def codes(self) -> Ints:
        """Each sample's class from 0, or -1 if it takes no part. Without classes, all others are 0."""
        if self.classes is not None:
            return self.classes.codes.astype(np.int64)
        return np.where(np.isin(np.arange(len(self.table)), self.samples), 0, -1)

    @property
    def class_names(self) -> list[str]:
        return [] if self.classes is None else list(self.classes.categories)

    @property
    def contrasts(self) -> list[tuple[str, str]]:
        """Each class and the one subtracted from it: every pair, or each class against the reference."""
        pairs = [(later, earlier) for earlier, later in combinations(self.class_names, 2)]
        return pairs[: len(self.class_names) - 1] if "reference" in self.params else pairs

    @property
    def units(self) -> Ints | None:
        """Each sample's subject or pair, from 0. A sample without one is a subject of its own."""
        return self._codes_of("subject", "pairs")

    @property
    def strata(self) -> Ints | None:
        """Each sample's block or batch, from 0."""
        return self._codes_of("blocks", "batch")

    def _codes_of(self, *options: str) -> Ints | None:
        name = next((self.params[option] for option in options if option in self.params), None)
        if name is None:
            return None
        codes = pd.Categorical(self.table[name]).codes.astype(np.int64)
        return np.where(codes >= 0, codes, codes.max() + np.cumsum(codes < 0))

    def nuisance(self, *, batch: bool = True) -> pd.DataFrame:
        """The covariates, and the batch, as columns of numbers without an intercept, indexed by `samples`."""
        terms = [covariate_columns(term, self.table) for term in self.params.get("covariates", ())]
        if batch and "batch" in self.params:
            terms.append([self.params["batch"]])
        return model_columns(self.table.iloc[self.samples].set_axis(self.samples), terms)

    def check_classes(self, purpose: str) -> None:
        """Refuse fewer than two classes."""
        if len(self.class_names) < 2:
            found = quote_some(self.class_names) or "none"
            raise InputError(f"{purpose} needs at least two classes in {self.params.get('groupby')!r}; got {found}.")


def model_columns(table: pd.DataFrame, terms: Sequence[Sequence[str]]) -> pd.DataFrame:
    """The model matrix, without its intercept, of terms that each list the columns they multiply.

    The formula holds only names of our own, so no name or value of the user's is parsed.
    """
    terms = [term for term in terms if all(table[name].nunique() > 1 for name in term)]
    if not terms:
        return pd.DataFrame(index=table.index)
    from formulaic import model_matrix

    names = list(dict.fromkeys(name for term in terms for name in term))
    data, titles = {}, {}
    for number, name in enumerate(names):
        column, alias = table[name].reset_index(drop=True), f"v{number}"
        titles[alias] = name
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
            for code, level in enumerate(column.cat.categories):
                titles[f"{alias}[T.{code}]"] = titles[f"{alias}[{code}]"] = f"{name}[{level}]"
            column = column.cat.rename_categories(range(len(column.cat.categories)))
        data[alias] = column
    formula = " + ".join(":".join(f"v{names.index(name)}" for name in term) for term in terms)
    matrix = model_matrix(formula, pd.DataFrame(data), context={}, na_action="ignore").drop(columns="Intercept")
    columns = [":".join(titles[part] for part in column.split(":")) for column in matrix.columns]
    return pd.DataFrame(matrix.to_numpy(dtype=np.float64), table.index, columns)


def covariate_columns(term: str, table: pd.DataFrame) -> list[str]:
    """The columns of a covariate: its own, or for an interaction such as "age:sex" those between the colons."""
    return [term] if term in table.columns else [name.strip() for name in str(term).split(":")]


def read_design(
    view: MatrixView,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    outcome: str | None = None,
    event: str | None = None,
    time: str | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
) -> Design:
    """Read the design that these sample columns describe. `exprkit.analyze` explains each.

    A sample takes no part if it is a pool or a blank, or lacks a value in any of the columns but ``subject``.
    """
    terms = [covariates] if isinstance(covariates, str) else list(() if covariates is None else covariates)
    columns = {"groupby": groupby, "outcome": outcome, "event": event, "time": time}
    columns |= {"batch": batch, "subject": subject, "pairs": pairs, "blocks": blocks}
    given = {option: name for option, name in columns.items() if name is not None}
    _check_options(given, terms, has_choice=groups is not None or reference is not None)

    table = pd.DataFrame(index=view.samples.index)
    for term in terms:
        for name in covariate_columns(term, view.samples):
            table[name] = _covariate(view, name)
    for option, name in given.items():
        is_number = option in ("outcome", "event", "time")
        table[name] = _number_column(view, name, option) if is_number else view.groups(name)

    roles = sample_roles(view)
    takes_part = ~np.isin(roles, ("pool", "blank"))
    classes = None
    if groupby is not None:
        labels = view.groups(groupby)
        labels[~takes_part] = np.nan
        if groups is None:
            _refuse_two_spellings(list(labels.remove_unused_categories().categories), groupby)
        classes = chosen_classes(labels.remove_unused_categories(), groupby, groups, reference)
        takes_part &= classes.codes >= 0
    needed = [name for name in table if name != subject or name in (pairs, batch, blocks)]
    takes_part = _complete_in(table[needed], takes_part, quietly=(groupby, outcome, event, time))
    if classes is not None:
        classes[~takes_part] = np.nan
        classes = _without_empty(classes, groupby, is_chosen=groups is not None, has_reference=reference is not None)
    elif not takes_part.any():
        raise InputError("No sample has a value in every column that the design names.")

    chosen = {"groups": recorded_groups(groups), "reference": None if reference is None else class_name(reference)}
    params = given | {
        name: value for name, value in (chosen | {"covariates": terms or None}).items() if value is not None
    }
    return Design(params, table, np.flatnonzero(takes_part), classes, np.flatnonzero(roles == "pool"))


def sample_roles(view: MatrixView) -> Any:
    """For each sample "pool", "blank" or "study"."""
    if ROLE_COLUMN not in view.samples:
        return np.full(len(view.samples), "study", dtype=object)
    return view.samples[ROLE_COLUMN].astype(object).fillna("study").to_numpy()


def _check_options(given: Mapping[str, str], terms: Sequence[str], has_choice: bool) -> None:
    if has_choice and "groupby" not in given:
        raise InputError(
            f"{Option('groups')} and {Option('reference')} choose classes, so they need {Option('groupby')}."
        )
    if "event" in given and "outcome" not in given:
        raise InputError(f"{Option('event')} needs {Option('outcome')} as well.")
    response = given.get("groupby", given.get("outcome"))
    adjusting = {option: given[option] for option in ("batch", "subject", "pairs", "blocks") if option in given}
    for option, name in (*adjusting.items(), *(("covariates", term) for term in terms)):
        if name == response:
            raise InputError(f"The column {name!r} is what is compared, so it cannot also be {Option(option)}.")


def _refuse_two_spellings(names: list[str], groupby: str) -> None:
    """Short names are exempt, as the case of "Aa" or "wt/WT" tells genotypes apart."""
    words = pd.Index([name.strip().casefold() if re.search(r"[^\W\d_]{3}", name) else name.strip() for name in names])
    if alike := [name for name, repeats in zip(names, words.duplicated(keep=False), strict=True) if repeats]:
        raise InputError(
            f"Are {quote_some(alike)} of {groupby!r} one class? If so, spell them alike. If not, name the classes to "
            f"compare with {Option('groups')}."
        )


def _complete_in(table: pd.DataFrame, takes_part: Any, quietly: Sequence[str | None]) -> Any:
    """Those that take part and have a value in every column. The loss of a sample with a response is said."""
    takes_part = takes_part & table[[name for name in table if name in quietly]].notna().all(axis=1).to_numpy()
    for name in table:
        if (lacking := takes_part & table[name].isna().to_numpy()).any():
            if lacking.sum() == takes_part.sum():
                raise InputError(f"No sample of the design has a value in the column {name!r}.")
            message = f"These samples have no value in {name!r}, and are left out: {quote_some(table.index[lacking])}."
            warnings.warn(message, ExprkitWarning, stacklevel=4)
            takes_part = takes_part & ~lacking
    return takes_part


def _without_empty(
    classes: pd.Categorical, groupby: str | None, is_chosen: bool, has_reference: bool
) -> pd.Categorical:
    left = classes.remove_unused_categories()
    asked_for = classes.categories if is_chosen else classes.categories[: int(has_reference)]
    if lost := [name for name in asked_for if name not in left.categories]:
        raise InputError(f"No sample of {quote_some(lost)} in {groupby!r} has a value in every column of the design.")
    return left


def numbers(view: MatrixView, name: str, words: Mapping[str, int] | None = None) -> Floats:
    """A sample column as numbers. Durations are in days, and dates in days since the first."""
    column = view.column(name)
    if column.dtype.kind in "mM":
        return ((column - column.min() if column.dtype.kind == "M" else column) / pd.Timedelta(days=1)).to_numpy(float)
    column = column.astype(object).map(lambda value: (words or {}).get(str(value).strip().lower(), value))
    found = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if text := [value for value in column[~np.isfinite(found)].dropna().unique() if str(value).strip()]:
        raise InputError(f"The column {name!r} must hold numbers, but it holds {quote_some(text)}.")
    return found


def _number_column(view: MatrixView, name: str, option: str) -> Floats:
    if option == "time" and view.column(name).dtype.kind == "O":
        times = parsed_times(view.column(name).reset_index(drop=True))
        if times.dtype.kind == "f":
            return times.to_numpy()
    return numbers(view, name, _EVENT_WORDS if option == "event" else {})


def _covariate(view: MatrixView, name: str) -> Any:
    """Numbers if the column holds numbers, and otherwise categories."""
    column = view.column(name)
    if column.dtype.kind in "iufmM":
        return numbers(view, name)
    levels = view.groups(name)
    is_number = pd.to_numeric(pd.Series(levels.categories, dtype=object), errors="coerce").notna()
    # Ages with one "unknown" must not become a class for each age. The error names the slip.
    return numbers(view, name) if _MOSTLY_NUMBERS <= is_number.mean() < 1 else levels
