"""From a design to the linear model of a differential analysis, and its named hypotheses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.core.differential.curves import curve_basis, curve_df
from exprkit.core.differential.model import Hypothesis, Model, codes_of, is_estimable
from exprkit.core.linear.design import indicators
from exprkit.errors import InputError, Option
from exprkit.study.design import Design, model_columns


def build_model(design: Design, interactions: Sequence[str]) -> Model:
    """The model of the samples that take part. A time course gets the freest curves that its times can determine."""
    if (time := design.params.get("time")) is None:
        return _Builder(design, interactions).model()
    times = design.table[time].to_numpy()[design.samples]
    if (n_times := len(np.unique(times))) < 2:
        raise InputError(f"To serve as time, the sample column {time!r} must hold at least two different numbers.")
    # Samples of one subject at one time are not replicates.
    owners = design.samples if design.units is None else design.units[design.samples]
    units = codes_of(owners, times, design.codes[design.samples])
    n_units = units.max() + 1
    n_courses = max(len(design.class_names), 1)
    visits = np.bincount(owners[np.unique(units, return_index=True)[1]])
    n_other_terms = max(np.count_nonzero(visits > 1) - n_courses, 0) + design.nuisance().shape[1]
    for df in range(curve_df(n_times, n_units / n_courses, (n_units - n_other_terms) / n_courses), 0, -1):
        builder = _Builder(design, interactions)
        builder.add_course(time, times, curve_basis(n_times, df))
        model = builder.model()
        with_subjects = np.hstack([model.matrix, indicators(owners, len(visits))[:, visits > 1]])
        if is_estimable(model) and np.linalg.matrix_rank(with_subjects) < n_units:
            break
    return model


class _Builder:
    """The response comes first: an intercept, then the outcome or a column for each class but the reference.

    Time and each interaction multiply all those columns by centred ones of their own. So a comparison of the
    response alone is its mean over the times and over the other variable.
    """

    def __init__(self, design: Design, interactions: Sequence[str]) -> None:
        self.design, self.table = design, design.table.iloc[design.samples]
        self.response, self.comparisons = self._response()
        self.name = design.params.get("groupby", design.params.get("outcome"))
        self.columns = [self.response]
        self.terms = [self.name or design.params["time"]] * self.response.shape[1]
        self.hypotheses = [*self.comparisons, *self._of_all_classes()]
        for name in interactions:
            self._add_interaction(name)

    def _response(self) -> tuple[Floats, list[Hypothesis]]:
        design, ones = self.design, np.ones((len(self.table), 1))
        if design.classes is not None:
            comparisons = [
                Hypothesis(f"{b} vs {a}", "classes", self._class(b) - self._class(a), group=b, reference=a)
                for b, a in design.contrasts
            ]
            return np.hstack([ones, indicators(design.codes[design.samples])[:, 1:]]), comparisons
        if (name := design.params.get("outcome")) is None:
            return ones, []
        scores, spread = self._standardised(name)
        return np.hstack([ones, scores]), [Hypothesis(name, "outcome", np.array([[0], [1 / spread]]), span=2 * spread)]

    def _class(self, name: str) -> Floats:
        """The combination of the response's columns that is the level of a class."""
        names = self.design.class_names
        return np.array([[1.0], *([float(other == name)] for other in names[1:])])

    def _standardised(self, name: str) -> tuple[Floats, float]:
        values = self.table[[name]].to_numpy(dtype=np.float64)
        if np.ptp(values) == 0:
            raise InputError(f"The column {name!r} has the same value in all the samples that take part.")
        return (values - values.mean()) / values.std(), float(values.std())

    def _of_all_classes(self) -> Iterator[Hypothesis]:
        """Whether any classes differ; and for scanpy, which knows one reference only, each against the others."""
        names = self.design.class_names
        if len(names) < 3:
            return
        yield Hypothesis("any class", "overall", np.eye(len(names))[:, 1:])
        if "reference" not in self.design.params:
            for name in names:
                others = np.mean([self._class(other) for other in names if other != name], axis=0)
                yield Hypothesis(f"{name} vs rest", "rest", self._class(name) - others, group=name, reference="rest")

    def _multiply(self, name: str, columns: Floats) -> int:
        """Add the products of the response and these columns, and return where they start."""
        start = len(self.terms)
        self.columns.append((self.response[:, :, None] * columns[:, None, :]).reshape(len(columns), -1))
        self.terms += [name] * columns.shape[1]
        self.terms += [f"{self.name}:{name}"] * (columns.shape[1] * (self.response.shape[1] - 1))
        return start

    def _add_interaction(self, name: str) -> None:
        """Add the terms and the hypotheses of the response's interaction with this column."""
        if not self.comparisons:
            raise InputError(f"{Option('interactions')} needs {Option('groupby')} or {Option('outcome')}.")
        if not isinstance(self.table[name].dtype, pd.CategoricalDtype):
            scores, spread = self._standardised(name)
            start = self._multiply(name, scores)
            for one in self.comparisons:
                slope = _product(start, one.matrix, np.array([[1 / spread]]))
                title, span = f"{one.name}: per {name}", one.span * 2 * spread
                self.hypotheses.append(replace(one, name=title, kind="interaction", matrix=slope, span=span))
            return
        column = self.table[name].cat.remove_unused_categories()
        levels = list(column.cat.categories)
        if len(levels) < 2:
            raise InputError(f"The column {name!r} has the same value in all the samples that take part.")
        coding = np.eye(len(levels))[:, 1:] - 1 / len(levels)
        start = self._multiply(name, coding[column.cat.codes])
        for one in self.comparisons:
            at = [_product(start, one.matrix, row[:, None]) for row in coding]
            for level, shift in zip(levels, at, strict=True):
                there = shift + _padded(one.matrix, len(shift))
                self.hypotheses.append(
                    replace(one, name=f"{one.name} in {name} {level}", kind="interaction", matrix=there)
                )
            for a, b in combinations(range(len(levels)), 2):
                title = f"{one.name}: {name} {levels[b]} vs {levels[a]}"
                self.hypotheses.append(replace(one, name=title, kind="interaction", matrix=at[b] - at[a]))

    def add_course(self, name: str, times: Floats, basis: Floats) -> None:
        """A curve over time for each class. The tests of time come first."""
        start = self._multiply(name, basis[np.unique(times, return_inverse=True)[1]])
        changes = (basis[1:] - basis[0]).T

        def course(title: str, part: Floats, group: str = "", reference: str = "") -> Hypothesis:
            shown = _product(start, part, changes)
            if len(changes) == 1:
                return Hypothesis(title, "time", shown[:, -1:], group=group, reference=reference)
            return Hypothesis(title, "time", _product(start, part, np.eye(len(changes))), shown, 1, group, reference)

        courses = [course(f"time in {group}", self._class(group), group) for group in self.design.class_names]
        courses = courses or [course("time", np.eye(self.response.shape[1], 1))]
        courses += [course(f"time: {one.name}", one.matrix, one.group, one.reference) for one in self.comparisons]
        self.hypotheses[:0] = courses

    def model(self) -> Model:
        """The finished model, with the columns that are only allowed for."""
        nuisance = self.design.nuisance()
        if (blocks := self.design.params.get("blocks")) is not None:
            nuisance = pd.concat([nuisance, model_columns(self.table.set_axis(nuisance.index), [[blocks]])], axis=1)
        values = nuisance.to_numpy(dtype=np.float64)
        # Whether a column repeats others must not hang on its unit.
        values = (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
        terms = [*self.terms, *(self._term(title) for title in nuisance.columns)]
        hypotheses = [
            replace(
                one,
                matrix=_padded(one.matrix, len(terms)),
                changes=None if one.changes is None else _padded(one.changes, len(terms)),
            )
            for one in self.hypotheses
        ]
        return Model(np.hstack([*self.columns, values]), terms, hypotheses, codes_of(np.hstack(self.columns)))

    def _term(self, title: str) -> str:
        """The sample column behind a title such as "plate[2]"."""
        return next((name for name in self.table if title.startswith(f"{name}[") and ":" not in title), title)


def _product(start: int, of_response: Floats, of_columns: Floats) -> Floats:
    """Combinations of the products that `_Builder._multiply` put at ``start``."""
    return np.pad(np.kron(of_response, of_columns), ((start, 0), (0, 0)))


def _padded(combinations: Floats, length: int) -> Floats:
    return np.pad(combinations, ((0, length - len(combinations)), (0, 0)))
