"""The checks of single samples."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from exprkit.core import gappy
from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.best_measured import best_measured
from exprkit.core.components import principal_components
from exprkit.core.correction.batches import batch_offsets, confounded_classes, membership
from exprkit.core.logs import Log2
from exprkit.core.quality import duplicates, levels, outliers
from exprkit.core.quality.misplaced import resembled_classes
from exprkit.core.quality.neighbours import Neighbours
from exprkit.core.row_subsets import RowSubset
from exprkit.core.scale import Scale
from exprkit.errors import InputError, Option, quote_some
from exprkit.study.blocks import measured_rows, two_ways
from exprkit.study.design import Design, sample_roles
from exprkit.study.view import ExpressionView
from exprkit.tl._findings import Finding, Severity

_COMPONENTS = 5
_LEAST_SAMPLES = 3
#: A nearer outlier is only noted: in any cohort some patients are unusual.
_GRAVE_DISTANCE = 2.0


class SampleChecks:
    """The checks, each computed once, on a bounded number of well-measured genes. Arrays cover all samples."""

    def __init__(self, view: ExpressionView, design: Design) -> None:
        self.view, self.design, self.names = view, design, view.samples.index.astype(str)
        self.roles = sample_roles(view)
        rows = measured_rows(view)
        self.measured = levels.count_measured(rows, zeros_count=not view.scale.needs_logs)
        genes, values = best_measured(rows, positive=view.scale.needs_logs)
        if not genes.size or np.count_nonzero(self.roles != "blank") < _LEAST_SAMPLES:
            raise InputError("Checking samples needs at least three of them, and genes that vary.")
        given = view.unprepared()
        as_given = values if given.layer == view.layer else RowSubset(two_ways(given).by_gene, genes).load()
        self.unlogged = levels.unlogged_samples(as_given)
        scale, given_scale = view.scale, given.scale
        if self.unlogged.any():
            # Such a sample makes all of them pass for intensities.
            values = as_given
            scale = Scale("log2")
            given_scale = Scale("log2")
        self.levels = levels.sample_levels(np.where(self.unlogged | np.isnan(values), np.nan, as_given), given_scale)

        #: The samples that can be compared with others.
        self.usable: Bools = (self.roles != "blank") & ~self.unlogged & ~np.isnan(values).all(axis=0)
        logs = np.where(self.usable, Log2.suited_to(values, scale)(values) if scale.needs_logs else values, np.nan)
        if scale.needs_logs or scale.is_log:
            logs -= gappy.median(gappy.centred(logs, axis=1), axis=0)
        self.logs: Floats = logs
        #: Pools are alike by design, so only the others are compared with each other.
        self.compared: Ints = np.flatnonzero(self.usable & (self.roles != "pool"))

    def _for_all(self, values: Floats | Ints | Bools, default: float) -> np.ndarray:
        """Values of the compared samples, among the default for the others."""
        result = np.full(len(self.names), default, dtype=values.dtype)
        result[self.compared] = values
        return result

    @cached_property
    def failed(self) -> Bools:
        # Pools and blanks are each other's peers, and blanks are meant to be empty.
        peers = np.where(self.roles == "pool", self.design.codes.max() + 1, self.design.codes)
        return levels.failed_samples(self.measured, self.levels, peers) & (self.roles != "blank")

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """Samples x components, and each component's share of the variance."""
        found, shares = principal_components(self.logs[:, self.usable], _COMPONENTS)
        scores = np.full((len(self.names), shares.size), np.nan)
        scores[self.usable] = found
        return scores, shares

    @cached_property
    def _without_batches(self) -> Floats:
        """The compared samples, so that a small batch does not pass for outliers, or for another class."""
        logs, classes, strata = self.logs[:, self.compared], self.design.codes[self.compared], self.design.strata
        if "batch" not in self.design.params or strata is None or confounded_classes(self.design.codes, strata).size:
            return logs
        batches = np.unique(strata[self.compared], return_inverse=True)[1]
        offsets = batch_offsets(logs, batches, [membership(classes)[:, 1:]])
        return logs - (offsets * (np.bincount(batches) >= _LEAST_SAMPLES))[:, batches]

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours.of(self.logs[:, self.compared], duplicates.LARGEST_SET + outliers.MOST_NEIGHBOURS)

    @cached_property
    def _units(self) -> Ints:
        classes = None if self.design.classes is None else self.design.codes[self.compared]
        return duplicates.duplicate_sets(self.logs[:, self.compared], self._neighbours, classes)

    @cached_property
    def duplicate_sets(self) -> Ints:
        repeated = np.flatnonzero(np.bincount(self._units) > 1)
        return self._for_all(np.where(np.isin(self._units, repeated), np.searchsorted(repeated, self._units), -1), -1)

    @cached_property
    def distances(self) -> Floats:
        return self._for_all(
            outliers.isolation(self._neighbours, self._units, self.design.codes[self.compared]), np.nan
        )

    @cached_property
    def resembles(self) -> Ints:
        classes = np.where(self.failed, -1, self.design.codes)[self.compared]
        return self._for_all(resembled_classes(self._without_batches, classes), -1)

    def findings(self) -> Iterator[Finding]:
        """Everything that was found of single samples and of duplicates."""
        for sample in np.flatnonzero(self.unlogged).tolist():
            message = f"{self._named(sample)} seems unlogged, while the other samples hold logs. Take its logs first."
            yield Finding("critical", "unlogged", message, samples=(self.names[sample],))
        for sample in np.flatnonzero(self.failed).tolist():
            yield self._failure(sample)
        classes = self.design.codes[self.compared]
        outlying = self._for_all(outliers.outlying(self.distances[self.compared], self._neighbours, classes), False)
        for sample in np.flatnonzero(outlying & ~self.failed).tolist():
            message = (
                f"{self._named(sample)} resembles no other: it is {self.distances[sample]:.1f} times as far from its "
                "nearest samples as is typical. Check it, and see whether the results hold without it."
            )
            severity: Severity = "warning" if self.distances[sample] > _GRAVE_DISTANCE else "note"
            yield Finding(severity, "outlier", message, self.distances[sample], (self.names[sample],))
        for sample in np.flatnonzero(self.resembles >= 0).tolist():
            own, other = (self.design.class_names[codes[sample]] for codes in (self.design.codes, self.resembles))
            message = (
                f"{self._named(sample)} is labelled {own!r} but lies among the samples of {other!r}. Check its label."
            )
            yield Finding(
                "warning", "other_class", message, np.nan, (self.names[sample],), self.design.params["groupby"]
            )
        for number in range(self.duplicate_sets.max() + 1):
            yield from self._duplicates(np.flatnonzero(self.duplicate_sets == number))

    def _named(self, sample: int) -> str:
        return f"{'Pool' if self.roles[sample] == 'pool' else 'Sample'} {self.names[sample]!r}"

    def _failure(self, sample: int) -> Finding:
        typical = np.median(self.measured[self.roles != "blank"])
        signs = []
        if self.levels[sample] < -1:
            signs.append(f"its values are {2 ** -self.levels[sample]:,.0f} times lower than is typical")
        if self.measured[sample] < 0.9 * typical or not signs:
            signs.append(f"it has {self.measured[sample]:,} measured values, where {typical:,.0f} are typical")
        message = f"{self._named(sample)} seems to have failed: {' and '.join(signs)}. Consider leaving it out."
        return Finding("warning", "failed", message, self.levels[sample], (self.names[sample],))

    def _duplicates(self, members: Ints) -> Iterator[Finding]:
        units, classes = self.design.units, set(self.design.codes[members]) - {-1}
        if units is not None and np.unique(units[members]).size == 1:
            return
        message = f"Samples {quote_some(self.names[members])} are nearly the same"
        if len(classes) > 1:
            message += (
                f", though of different classes. Check their labels; if they are paired, give {Option('subject')}."
            )
        else:
            message += f". If they are one material measured again, they are one {Option('subject')} in the design."
        yield Finding("warning", "duplicate", message, members.size, tuple(self.names[members]))

    def table(self, findings: list[Finding]) -> pd.DataFrame:
        """A row for each sample."""
        flags: dict[str, list[str]] = {}
        for found in findings:
            for name in found.samples:
                flags.setdefault(name, []).append(found.check)
        nearest = self._for_all(self.compared[self._neighbours.positions[:, 0]], -1)
        columns = {
            "measured": self.measured,
            "level": self.levels,
            "distance": self.distances,
            "nearest": np.array([*self.names, ""], dtype=object)[nearest],
            "duplicate_set": self.duplicate_sets,
            "resembles": np.array([*self.design.class_names, ""], dtype=object)[self.resembles],
            "flags": np.array([", ".join(flags.get(name, ())) for name in self.names], dtype=object),
        }
        return pd.DataFrame(columns, self.names.rename("sample"))
