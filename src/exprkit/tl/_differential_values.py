"""The genes that a differential analysis tests, and their values on the scale of the test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import RowSource, gaps_per_sample
from exprkit.core.correction.shallow import are_shallow
from exprkit.core.differential.counts import Libraries, column_totals, expressed_rows
from exprkit.core.differential.default import Fills
from exprkit.core.differential.ratios import fractions_of, log2_odds
from exprkit.core.differential.rows import class_moments, derived, in_gaps
from exprkit.core.differential.thinning import Thinning, rates_from_logs, rates_of
from exprkit.core.informative import informative_rows
from exprkit.core.linear.design import indicators
from exprkit.core.logged_counts import LogsOfCounts
from exprkit.core.logs import Log2
from exprkit.core.row_subsets import take_columns, take_rows
from exprkit.core.two_ways import Converted
from exprkit.errors import InputError, quote_some
from exprkit.estimators.imputers import DEFAULT_IMPUTER
from exprkit.study.blocks import two_ways
from exprkit.study.design import Design
from exprkit.study.imputer import imputer_for
from exprkit.study.scale_guess import some_rows
from exprkit.study.view import ExpressionView

_BOUNDED = ("fractions", "percentages")


@dataclass(frozen=True)
class Values:
    """The tested genes x the samples that take part."""

    view: ExpressionView
    design: Design
    #: The positions of the tested genes.
    genes: Ints
    #: On the scale of the test, with NaN for gaps and for fills.
    measured: RowSource
    #: All genes x classes: the means to show, and the numbers of measured values.
    means: Floats
    counts: Ints
    #: What `measured` holds, for the description.
    description: str
    #: Leads back from `measured` to the values whose ratio is wanted, if differences are not log2 ratios already.
    back: Callable[[Floats], Floats] | None = None
    libraries: Libraries | None = None
    #: In proportion to each sample's variance, where that is known to differ.
    noise: Floats | None = None

    @property
    def scale(self) -> str:
        """The name of the scale of `measured`. Log2 odds count as log2."""
        return self.view.scale.name if self.view.scale.name in ("linear", "standardised") else "log2"

    def stored_fills(self) -> Fills | None:
        """The fills of `exprkit.pp.impute`, if they have standard errors on the scale of the test."""
        view, scale = self.view, self.view.scale
        layers = [name for name in (view.imputation or {}).get("layers", ()) if name.endswith("standard_error")]
        as_filled = self.noise is None and (scale.is_log or self.scale != "log2")
        if not as_filled or not layers or layers[0] not in view.adata.layers:
            return None
        in_log2 = partial(np.multiply, scale.to_log2 if scale.is_log else 1.0)
        values, errors = (
            derived(in_log2, take_columns(take_rows(matrix.source(), self.genes), self.design.samples))
            for matrix in (view, replace(view, layer=layers[0]))
        )
        still_has_gaps = gaps_per_sample(values, None, None, 1).any()
        return None if still_has_gaps else Fills(values, errors)

    def new_fills(self, seed: int, n_jobs: int | None) -> Fills:
        """What the default imputer expects in the gaps."""
        settings = {
            "colmax": 1.0,
            "scale": self.scale,
            "random_state": seed,
            "n_jobs": n_jobs,
        }
        strata = self.design.strata if "batch" in self.design.params else None
        batch = None if strata is None else strata[self.design.samples]
        imputer = imputer_for(self.view, DEFAULT_IMPUTER, {}, batch=batch, **settings)
        found = imputer.impute(self.measured, None, self.view.samples.index[self.design.samples])
        assert found.standard_error is not None
        return Fills(*(in_gaps(self.measured, self.gaps, per_gap) for per_gap in (found.fills, found.standard_error)))

    @property
    def gaps(self) -> Ints:
        """How many each tested gene has."""
        return len(self.design.samples) - self.counts[self.genes].sum(axis=1)


def shallow_counts(view: ExpressionView) -> RowSource | None:
    """The counts that the matrix is or was made of, if they are mostly of one or two reads, as in single cells."""
    start = view.unprepared()
    if start.scale.name == "counts":
        counts = start.blocks()
    elif start.scale.is_log and (logged := LogsOfCounts.find(two_ways(start).by_gene, some_rows(start))):
        counts = Converted(start.blocks(), logged.counts)
    else:
        return None
    return counts if are_shallow(counts) else None


def read_shallow_values(view: ExpressionView, counts: RowSource, design: Design, n_jobs: int | None) -> Values:
    """`read_values` for `shallow_counts`."""
    counts = _measured(view.unprepared(), counts, design, n_jobs)
    classes = indicators(design.codes[design.samples])
    thinning = Thinning.of(_totals(view, counts, design, n_jobs))
    harmonics = Converted(counts, thinning.harmonics)
    means, n_measured = class_moments(harmonics, classes, n_jobs)
    genes = _varying_rows(counts, n_measured, classes.sum(axis=0), n_jobs)
    if not genes.size:
        raise InputError("No gene can be tested: each has too few counts.")
    overall = np.nansum(means * n_measured, axis=1)[genes] / n_measured.sum(axis=1)[genes]
    # A class without a read is taken to have half of one.
    least = 0.5 / len(design.samples)
    return Values(
        view,
        design,
        genes,
        Converted(take_rows(counts, genes), thinning.logs),
        np.log2(np.maximum(rates_of(means), least)),
        n_measured,
        "log2 counts, thinned to a common depth",
        back=partial(rates_from_logs, overall, least),
        noise=thinning.chances,
    )


def _measured(view: ExpressionView, source: RowSource, design: Design, n_jobs: int | None) -> RowSource:
    """The samples that take part, with gaps for the view's fills."""
    gaps_per_sample(source, view.genes.index, view.samples.index, n_jobs)
    if (mask := view.mask) is None:
        view.warn_if_mask_is_lost()
    else:
        source = derived(_without_fills, source, mask.rows())
    return take_columns(source, design.samples)


def _totals(view: ExpressionView, counts: RowSource, design: Design, n_jobs: int | None) -> Floats:
    """Each sample's sum of counts, none of which may be zero."""
    totals = column_totals(counts, n_jobs)
    if not totals.all():
        empty = view.samples.index[design.samples][totals == 0]
        raise InputError(f"These samples have no counts at all: {quote_some(empty)}. Leave them out.")
    return totals


def read_values(view: ExpressionView, design: Design, matrix: Floats, is_filtered: bool, n_jobs: int | None) -> Values:
    """Choose the genes, and transform them as their scale asks. ``matrix`` is the model's."""
    scale = view.scale
    source = _measured(view, view.blocks(), design, n_jobs)
    classes = indicators(design.codes[design.samples])
    means, counts = class_moments(source, classes, n_jobs)

    if scale.name == "counts":
        genes = expressed_rows(source, _totals(view, source, design, n_jobs), matrix, n_jobs)
        if is_filtered:
            # The filter that was run has had its say on low counts.
            genes = np.union1d(genes, _varying_rows(source, counts, classes.sum(axis=0), n_jobs))
    else:
        genes = _varying_rows(source, counts, classes.sum(axis=0), n_jobs)
    if not genes.size:
        lack = "has too few counts" if scale.name == "counts" else "is constant, or has under two measured values"
        raise InputError(f"No gene can be tested: each {lack}.")

    tested = take_rows(source, genes)
    made = partial(Values, view, design, genes, means=means, counts=counts)
    if scale.name in _BOUNDED:
        return made(derived(partial(_odds, scale.bounds[1]), tested), description="log2 odds", back=fractions_of)
    if not scale.is_log and not scale.needs_logs:
        return made(tested, description=scale.description, back=np.positive if scale.name == "linear" else None)
    if scale.name == "counts":
        libraries = Libraries.by_tmm(tested, n_jobs)
        means = class_moments(replace(libraries, counts=source).logs(), classes, n_jobs)[0]
        description = "log2 counts per million, normalised by TMM"
        return made(libraries.logs(), description=description, libraries=libraries, means=means)
    if scale.is_log:
        in_log2 = tested if scale.to_log2 == 1 else derived(partial(np.multiply, scale.to_log2), tested)
        return made(in_log2, description="log2 values", means=means * scale.to_log2)

    log = Log2.suited_to_rows(tested, scale)
    logs = derived(log, source)
    means, counts = class_moments(logs, classes, n_jobs)
    if log.kind == "zeros_missing":
        genes = _varying_rows(logs, counts, classes.sum(axis=0), n_jobs)
    description = f"{scale.description} after {log.description}"
    return Values(view, design, genes, take_rows(logs, genes), means, counts, description)


def _without_fills(values: Floats, mask: Floats) -> Floats:
    return np.where(mask > 0, np.nan, values)


def _odds(whole: float, values: Floats) -> Floats:
    return log2_odds(values / whole)


def _varying_rows(source: RowSource, counts: Ints, sizes: Floats, n_jobs: int | None) -> Ints:
    """The informative genes, and those that are measured throughout one class and never in another."""
    is_on_off = ((counts == sizes) & (counts > 1)).any(axis=1) & (counts == 0).any(axis=1)
    smallest = int(sizes.min()) if len(sizes) > 1 else int(sizes[0]) // 3
    gaps = derived(np.isnan, source) if (counts < sizes).any() else None
    return np.union1d(informative_rows(source, smallest, gaps, n_jobs), np.flatnonzero(is_on_off))
