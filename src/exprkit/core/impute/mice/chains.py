"""The chains: starting values, the visits in R's order, and a last pass over the cells that R leaves empty."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mice.factors import with_contrasts
from exprkit.core.impute.mice.matching import side_state
from exprkit.core.impute.mice.methods import impute_column
from exprkit.core.impute.mice.plan import Departure, Event, Plan
from exprkit.core.impute.mice.regression import moments_of_products
from exprkit.core.impute.mice.screening import find_twins, standardise
from exprkit.core.impute.mice.visit import Visit
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.progress import progress
from exprkit.core.rng.uniform import State, sample_with_replacement

#: With fewer rows in common, two columns may be collinear by chance.
_ROWS_TO_TRUST_A_TWIN = 5


@dataclass(frozen=True)
class Chains:
    """The outcome of a run."""

    #: For each column, imputations x its cells to impute. NaN if it has no method, or no value to learn from.
    imputed: list[Floats]
    #: Columns x iterations x imputations; NaN for a column that the chains did not visit.
    means: Floats
    variances: Floats
    events: list[Event]
    #: The constant and collinear columns, which predict nothing.
    set_aside: Bools
    #: The columns that met each departure from R.
    departures: dict[Departure, set[int]]


class _Sampler:
    """One working table, which takes on the values of each imputation in turn."""

    def __init__(self, x: Floats, plan: Plan) -> None:
        self.plan, self.given = plan, x.T
        self.gaps = np.ascontiguousarray(np.isnan(self.given))
        self.where = self.gaps if plan.where is None else np.ascontiguousarray(plan.where.T)
        self.learnable = ~self.gaps if plan.ignore is None else ~self.gaps & ~plan.ignore
        rows, self.owners = with_contrasts(self.given, plan.factors)
        self.table, n_columns = standardise(rows), len(self.gaps)
        #: The rows of the table that can predict, in the order of their columns.
        self.terms = np.delete(np.arange(len(rows)), list(plan.factors))
        self.terms = self.terms[self.owners[self.terms].argsort(kind="stable")]
        self.contrast_rows = {j: self.terms[self.owners[self.terms] == j] for j in plan.factors}
        self.recipients = [row.nonzero()[0] for row in self.where]
        self.imputed = [np.full((int(plan.m), rows.size), np.nan) for rows in self.recipients]

        everything = np.ones(len(self.gaps), dtype=bool)
        predicting = everything if plan.predictors is None else plan.predictors.any(axis=0)
        candidates = np.flatnonzero(predicting & ~self.table.constant[:n_columns])
        self.twins = find_twins(self.table.values, candidates) if plan.remove_collinear else {}
        self.set_aside = self.table.constant[:n_columns].copy()
        self.set_aside[list(self.twins)] = True
        self.events = [Event(0, 0, int(j), "constant") for j in np.flatnonzero(self.table.constant[:n_columns])]
        self.events += [Event(0, 0, j, "collinear", (twin,)) for j, twin in self.twins.items()]

        visits = range(len(self.gaps)) if plan.visits is None else plan.visits
        self.targets = [j for j in visits if plan.methods[j] and self.where[j].any() and self.learnable[j].any()]
        self.chained = [j for j in self.targets if not self.set_aside[j]]
        skipped = self.gaps.copy()
        skipped[self.chained] &= ~self.where[self.chained]
        #: Whether the user left gaps in a predictor. R then leaves out the rows that have one.
        self.has_holes = bool(skipped[predicting & ~self.set_aside].any())
        #: The cross-products of the working table, when they save work.
        self.products: Floats | None = None
        self.departures: dict[Departure, set[int]] = defaultdict(set)
        self.note_scales()

    def note_scales(self) -> None:
        """Note the columns of the models that R cannot handle, and whether screening leaves it no predictor."""
        modelled = [j for j in self.chained if self.plan.maxit and self.plan.methods[j] not in ("mean", "sample")]
        used = np.zeros(len(self.owners), dtype=bool)
        for target in modelled:
            used[target] = used[self.predictors(target)] = True
        nothing_left = self.set_aside[self.owners] & ((~self.set_aside).sum() < 2)
        for kind, met in (
            (Departure.SMALL_UNIT, used & self.table.too_small_for_r),
            (Departure.UNSOLVABLE, used & (self.table.unit > 1) | nothing_left),
        ):
            if met.any():
                self.departures[kind].update(self.owners[met].tolist())

    def predictors(self, target: int) -> Ints:
        """The rows of the table that predict a column."""
        allowed = ~self.set_aside if self.plan.predictors is None else ~self.set_aside & self.plan.predictors[target]
        allowed[target] = False
        return self.terms[allowed[self.owners[self.terms]]]

    def put(self, target: int, chain: int) -> None:
        """Write an imputation into the working table. An observed cell stays, even if it is imputed too."""
        rows, fills = self.recipients[target], self.imputed[target][chain]
        if self.plan.where is not None:
            missing = self.gaps[target, rows]
            rows, fills = rows[missing], fills[missing]
        self.table.values[target][rows] = (fills - self.table.centre[target]) / self.table.unit[target]
        if factor := self.plan.factors.get(target):
            own = self.contrast_rows[target][:, None]
            self.table.values[own, rows] = (factor.coded(fills) - self.table.centre[own]) / self.table.unit[own]

    def start(self, state: State) -> None:
        for target in self.chained:
            imputed, observed = self.imputed[target], self.given[target][self.learnable[target]]
            if self.plan.start is None:
                imputed.flat[:] = observed[sample_with_replacement(state, observed.size, imputed.size)]
            else:
                imputed[:] = self.plan.start[self.recipients[target], target]

    def switch_to(self, chain: int) -> None:
        for target in self.chained:
            self.put(target, chain)
        values = self.table.values
        self.products = None if self.has_holes or len(values) > values.shape[1] else values @ values.T

    def prepare(self, target: int, predictors: Ints, learn: Bools, recipients: Ints) -> Visit:
        variables = np.concatenate((predictors, (target,)))
        block = self.table.values.take(recipients, axis=1, mode="clip")
        training, factor = learn.nonzero()[0], self.plan.factors.get(target)
        return Visit(self.table, variables, training, self.given[target], block, self.plan.tuning, factor)

    def visit(self, target: int, chain: int, state: State) -> Visit:
        predictors, learn, rows = self.predictors(target), self.learnable[target], self.recipients[target]
        fills, served = self.imputed[target][chain], np.ones(rows.size, dtype=bool)
        if self.has_holes:
            complete = np.isnan(self.table.values[predictors]).sum(axis=0) == 0
            learn, served = learn & complete, complete[rows]
            fills[:] = np.nan
        visit = self.prepare(target, predictors, learn, rows[served])
        if self.products is not None:
            only_gaps = self.plan.where is None and self.plan.ignore is None
            others = visit.recipients if only_gaps else self.table.values[:, ~learn]
            visit.moments = moments_of_products(self.products, others @ others.T, visit.variables)
        if visit.training.size and served.any():
            fills[served] = impute_column(self.plan.methods[target], visit, state)
        for departure in visit.departures:
            self.departures[departure].add(target)
        self.put(target, chain)
        if self.products is not None and target in self.contrast_rows:
            own = np.append(self.contrast_rows[target], target)
            self.products[own] = self.table.values[own] @ self.table.values.T
            self.products[:, own] = self.products[own].T
        elif self.products is not None:
            change = visit.recipients @ (self.table.values[target].take(rows) - visit.recipients[target])
            change[target] = self.table.values[target] @ self.table.values[target] - self.products[target, target]
            self.products[target] += change
            self.products[:, target] = self.products[target]
        return visit

    def fill_holes(self, target: int, chain: int, state: State) -> None:
        """Impute what the chains did not: from a twin if there is one, else from the predictors without gaps."""
        holes = np.isnan(self.imputed[target][chain])
        rows, learn, values = self.recipients[target][holes], self.learnable[target], self.table.values
        predictors = self.predictors(target)
        predictors = predictors[~np.isnan(values[predictors]).any(axis=1)]
        twin = self.twins.get(target)
        if twin is not None and (self.plan.predictors is None or self.plan.predictors[target, twin]):
            shared = learn & ~self.gaps[twin]
            if shared.sum() >= _ROWS_TO_TRUST_A_TWIN and not np.isnan(values[twin, rows]).any():
                predictors, learn = self.contrast_rows.get(twin, np.array([twin])), shared
        visit = self.prepare(target, predictors, learn, rows)
        visit.tuning = replace(visit.tuning, maxcor=2.0)
        method = "sample" if self.table.constant[target] else self.plan.methods[target]
        self.imputed[target][chain, holes] = impute_column(method, visit, state)
        self.put(target, chain)
        self.events += [Event(int(self.plan.maxit) + 1, chain + 1, target, *event) for event in visit.events]

    def finish(self, state: State) -> None:
        """Fill the holes from a stream of their own, so that the caller's stays where R leaves it."""
        unfinished = {j for j in self.targets if np.isnan(self.imputed[j]).any()}
        if not unfinished:
            return
        for target in unfinished:
            self.departures[Departure.SET_ASIDE if self.set_aside[target] else Departure.HOLES].add(target)
        own_state = side_state(state)
        order = sorted(unfinished - self.twins.keys()) + [j for j in self.twins if j in unfinished]
        for chain in range(int(self.plan.m)):
            for target in self.targets:
                self.put(target, chain)
            for target in order:
                self.fill_holes(target, chain, own_state)


def _trace(imputed: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each imputation, without the cells that have no value yet."""
    fills = imputed[:, ~np.isnan(imputed).any(axis=0)]
    undefined = np.full(len(fills), np.nan)
    means = fills.mean(axis=1) if fills.size else undefined
    with np.errstate(over="ignore"):
        return means, fills.var(axis=1, ddof=1) if fills.shape[1] > 1 else undefined


def run_chains(x: Floats, plan: Plan, state: State, label: str | None = "mice") -> Chains:
    """Impute x (rows x columns) m times. One stream serves all the imputations, so they run one after another."""
    m, maxit = int(plan.m), int(plan.maxit)
    means, variances = np.full((2, x.shape[1], maxit, m), np.nan)
    with single_threaded_blas():
        sampler = _Sampler(x, plan)
        sampler.start(state)
        with progress(label, maxit * m * len(sampler.chained)) as advance:
            for iteration in range(maxit):
                for chain in range(m):
                    sampler.switch_to(chain)
                    for target in sampler.chained:
                        events = sampler.visit(target, chain, state).events
                        sampler.events += [Event(iteration + 1, chain + 1, target, *event) for event in events]
                        advance(1)
                for target in sampler.chained:
                    means[target, iteration], variances[target, iteration] = _trace(sampler.imputed[target])
        sampler.finish(state)
    return Chains(sampler.imputed, means, variances, sampler.events, sampler.set_aside, dict(sampler.departures))
