"""The checks of the sample sheet: columns that explain the main components, and columns that go with the classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.correction.batches import confounded_classes, membership
from exprkit.core.quality.associations import explained
from exprkit.errors import Option, quote_some
from exprkit.study.design import ROLE_COLUMN, Design, covariate_columns
from exprkit.study.record import written_columns
from exprkit.study.roles import guess_batches
from exprkit.study.view import ExpressionView
from exprkit.tl._findings import Finding

#: Numbers with no more distinct values than this may be codes, as of plates, and are taken as categories.
_MOST_CODES = 12
#: A column is named if it explains this share of a component that has this share of the variance,
_EXPLAINS = 0.3
_MAIN_COMPONENT = 0.05
#: or this share of the classes,
_GOES_WITH = 0.25
#: and if chance would show as much in no more than this share of studies.
_CHANCE = 0.05


@dataclass(frozen=True)
class _Column:
    """A column of the sheet, in the samples that take part."""

    name: str
    known: Bools
    #: The samples with a value x columns of numbers.
    terms: Floats
    #: None for a number.
    codes: Ints | None


class SheetChecks:
    """The checks of every column that can explain anything: not a name, nor a constant, nor a result."""

    def __init__(self, view: ExpressionView, design: Design, scores: Floats, shares: Floats) -> None:
        self.view, self.design, self.shares = view, design, shares
        self.samples = design.samples[~np.isnan(scores[design.samples]).any(axis=1)]
        self.scores, self.classes = scores[self.samples], design.codes[self.samples]
        params = design.params
        self.responses = [params[option] for option in ("groupby", "outcome", "time") if option in params]
        self.covariates = {
            name for term in params.get("covariates", ()) for name in covariate_columns(term, design.table)
        }
        skipped = {ROLE_COLUMN, *written_columns(view)} - set(design.table)
        columns = (self._read(name) for name in view.samples if isinstance(name, str) and name not in skipped)
        self.columns = [column for column in columns if column is not None]

    def _read(self, name: str) -> _Column | None:
        """A sample column as numbers or levels; None if it can show nothing."""
        in_design = name in self.design.table
        values = (self.design.table if in_design else self.view.samples)[name].iloc[self.samples]
        if values.dtype.kind == "M":
            values = (values - values.min()) / pd.Timedelta(days=1)
        if values.dtype.kind in "iuf":
            numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
            known = np.isfinite(numbers)
            distinct = np.unique(numbers[known]).size
            if distinct > (1 if in_design else max(min(_MOST_CODES, known.sum() // 3), 1)):
                return _Column(name, known, numbers[known, None], None)
        codes = self.view.groups(name).codes[self.samples].astype(np.int64)
        known = codes >= 0
        if not 1 < np.unique(codes[known]).size <= known.sum() / 2:
            return None
        return _Column(name, known, membership(codes[known]), codes[known])

    def associations(self) -> pd.DataFrame:
        """For each column and component, the share that the column explains."""
        rows = [
            (column.name, number, share, p_value)
            for column in self.columns
            for number, (share, p_value) in enumerate(
                np.transpose(explained(self.scores[column.known], column.terms)), 1
            )
        ]
        table = pd.DataFrame(rows, columns=["column", "component", "r2", "pval"], dtype=object)
        return table.astype({"component": np.int64, "r2": float, "pval": float})

    def findings(self) -> Iterator[Finding]:
        yield from self._inseparable()
        units = [self.design.params.get(option) for option in ("subject", "pairs")]
        for column in self.columns:
            if column.name not in (*self.responses, *units):
                yield from list(self._goes_with_classes(column)) or self._explains_component(column)

    def _lost_classes(self, name: str) -> list[str]:
        """The classes that cannot be compared with the first once the column is in the model."""
        lost = confounded_classes(self.design.codes, self.view.groups(name).codes.astype(np.int64))
        return [self.design.class_names[code] for code in lost]

    def _inseparable(self) -> Iterator[Finding]:
        adjusting = {self.design.params.get(option) for option in ("batch", "blocks")} | self.covariates
        for name, values in self.design.table.items():
            if name in adjusting and values.dtype == "category" and (lost := self._lost_classes(name)):
                message = (
                    f"The classes cannot be told apart from {name!r}: no value of it links {quote_some(lost)} to "
                    f"{self.design.class_names[0]!r}. Any difference between them may come from {name!r}, so no list "
                    "of genes can be trusted."
                )
                yield Finding("critical", "confounded", message, 1.0, column=name)

    def _goes_with_classes(self, column: _Column) -> Iterator[Finding]:
        """A finding, if the column differs between the classes."""
        members = membership(self.classes[column.known])
        if members.shape[1] < 2:
            return
        in_design = column.name in self.design.table
        if column.codes is not None and self._lost_classes(column.name):
            # With one value for each class it is another name for them, and with many it is their subjects.
            table = self.view.samples.iloc[self.samples].reset_index(drop=True)
            is_batch = column.name in guess_batches(table, pd.Series(self.classes), ())
            if not in_design and (is_batch or column.terms.shape[1] <= _MOST_CODES):
                message = (
                    f"The column {column.name!r} follows the classes. If it is no mere description of them, but says "
                    "when or how the samples were handled, its effect cannot be told from theirs."
                )
                yield Finding("warning" if is_batch else "note", "confounded", message, 1.0, column=column.name)
            return
        shares, p_values = explained(members, column.terms)
        share = shares.max()
        tests = len(self.columns) * (members.shape[1] if members.shape[1] > 2 else 1)
        if share < _GOES_WITH or p_values.min() * tests > _CHANCE:
            return
        message = f"The column {column.name!r} goes with the classes: it explains {share:.0%} of who is in which. "
        if in_design:
            message += "It is in the design, so the comparison rests on the samples in which the two part."
        else:
            message += (
                f"Differences may come from it; if it is no result of the class, add it as {self._advice(column)}."
            )
        yield Finding("warning", "confounded", message, share, column=column.name)

    def _explains_component(self, column: _Column) -> Iterator[Finding]:
        """A finding, if the column explains much of a leading component."""
        given = [membership(self.classes)] + [
            self.design.table[name].to_numpy(dtype=np.float64)[self.samples]
            for name in self.responses
            if self.design.table[name].dtype != "category"
        ]
        shares, p_values = explained(self.scores[column.known], column.terms, np.column_stack(given)[column.known])
        is_clear = (p_values * len(self.columns) * shares.size < _CHANCE) & (self.shares >= _MAIN_COMPONENT)
        for component in np.flatnonzero(is_clear & (shares >= _EXPLAINS))[:1]:
            in_design = column.name in self.design.table
            message = (
                f"The column {column.name!r} explains {shares[component]:.0%} of component {component + 1}, which "
                f"holds {self.shares[component]:.0%} of the variance. "
            ) + ("It is in the design." if in_design else f"Consider adding it as {self._advice(column)}.")
            yield Finding(
                "note" if in_design else "warning", "component", message, shares[component], column=column.name
            )

    def _advice(self, column: _Column) -> Option:
        if column.codes is not None and column.terms.shape[1] > max(column.known.sum() / 4, _MOST_CODES):
            return Option("subject", column.name)
        is_batch = column.codes is not None and "batch" not in self.design.params
        return Option("batch" if is_batch else "covariates", column.name)
