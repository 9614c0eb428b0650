"""The chains: starting values, the visits in R's order, and a last pass over the cells that R leaves empty."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mice.matching import side_state
from exprkit.core.impute.mice.methods import impute_column
from exprkit.core.impute.mice.plan import TREE_METHODS, Departure, Event, Plan
from exprkit.core.impute.mice.regression import moments_of_products
from exprkit.core.impute.mice.screening import Standardised, find_twins, standardise
from exprkit.core.impute.mice.visit import Visit, normals
from exprkit.core.impute.mice.working import WorkingTable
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
    #: The same before the last pass, as R has them.
    resumable: list[Floats]
    #: Columns x iterations x imputations; NaN for a column that the chains did not visit.
    means: Floats
    variances: Floats
    events: list[Event]
    #: The constant and collinear columns, which predict nothing.
    set_aside: Bools
    #: The columns that met each departure from R.
    departures: dict[Departure, set[int]]


class _Sampler:
    """The state of a run."""

    def __init__(self, x: Floats, plan: Plan) -> None:
        self.plan, self.given, n_columns = plan, x.T, x.shape[1]
        self.gaps = np.ascontiguousarray(np.isnan(self.given))
        self.where = self.gaps if plan.where is None else np.ascontiguousarray(plan.where.T)
        self.learnable = ~self.gaps if plan.ignore is None else ~self.gaps & ~plan.ignore
        keep_given = bool(plan.designs or plan.passive or set(TREE_METHODS) & set(plan.methods))
        self.working = WorkingTable(self.given, plan.factors, keep_given=keep_given)
        self.table = self.working.table
        self.recipients = [row.nonzero()[0] for row in self.where]
        self.imputed = [np.full((int(plan.m), rows.size), np.nan) for rows in self.recipients]

        computed = np.isin(np.arange(n_columns), list(plan.passive))
        constant = self.table.constant[:n_columns] & ~computed & plan.screened
        predicting = np.ones(n_columns, dtype=bool) if plan.predictors is None else plan.predictors.any(axis=0)
        candidates = np.flatnonzero(predicting & ~self.table.constant[:n_columns])
        self.twins = find_twins(self.table.values, candidates) if plan.remove_collinear and plan.screened else {}
        self.set_aside = constant.copy()
        self.set_aside[list(self.twins)] = True
        self.events = [Event(0, 0, int(j), "constant") for j in np.flatnonzero(constant)]
        self.events += [Event(0, 0, j, "collinear", (twin,)) for j, twin in self.twins.items()]

        visits = range(n_columns) if plan.visits is None else plan.visits
        fillable = self.where.any(axis=1) & (self.learnable.any(axis=1) | computed)
        self.targets = [j for j in visits if plan.methods[j] and fillable[j]]
        self.chained = [j for j in self.targets if not self.set_aside[j]]
        skipped = self.gaps.copy()
        skipped[self.chained] &= ~self.where[self.chained]
        #: Whether a predictor may have gaps. R then leaves out the rows that have one.
        self.has_holes = bool(plan.passive or plan.designs or skipped[predicting & ~self.set_aside].any())
        self.departures: dict[Departure, set[int]] = defaultdict(set)
        self.note_scales()

    def note_scales(self) -> None:
        """Note the columns of the models that R cannot handle, or leaves to rounding."""
        owners = self.working.owners
        modelled = set(self.chained if self.plan.maxit else ()) - self.plan.passive.keys()
        used = np.zeros(owners.size, dtype=bool)
        for target in (j for j in modelled if self.plan.methods[j] not in ("mean", "sample")):
            used[target] = used[self.predictors(target)] = True
        ordered = np.isin(owners, [j for j, f in self.plan.factors.items() if f.ordered and len(f.contrasts) > 1])
        for target in (j for j in modelled if self.plan.methods[j] in TREE_METHODS):
            if ordered[self.predictors(target)].any():
                self.departures[Departure.TIED_SPLITS].add(target)
        nothing_left = self.set_aside[owners] & ((~self.set_aside).sum() < 2)
        for kind, met in (
            (Departure.SMALL_UNIT, used & self.table.too_small_for_r),
            (Departure.UNSOLVABLE, used & (self.table.unit > 1) | nothing_left),
        ):
            if met.any():
                self.departures[kind].update(owners[met].tolist())

    def predictors(self, target: int) -> Ints:
        """The variables of the working table that predict a column."""
        allowed = ~self.set_aside if self.plan.predictors is None else ~self.set_aside & self.plan.predictors[target]
        allowed[target] = False
        return self.working.terms_of(allowed)

    def current(self) -> Floats:
        """Rows x columns, as the working table has them."""
        assert self.working.given is not None
        return self.working.given[: len(self.given)].T

    def put(self, target: int, chain: int, before: Floats | None = None) -> None:
        """Write an imputation into the working table. An observed cell stays, even if it is imputed too."""
        rows, fills = self.recipients[target], self.imputed[target][chain]
        if self.plan.where is not None:
            missing = self.gaps[target, rows]
            rows, fills, before = rows[missing], fills[missing], None
        self.working.put(target, rows, fills, before)

    def start(self, state: State) -> None:
        for target in self.chained:
            imputed, observed = self.imputed[target], self.given[target][self.learnable[target]]
            if not observed.size and (factor := self.plan.factors.get(target)):
                observed = np.arange(1.0, factor.model_order.size + 1)
            if self.plan.resumed is not None:
                imputed[:] = self.plan.resumed[target]
            elif self.plan.start is not None:
                imputed[:] = self.plan.start[self.recipients[target], target]
            elif observed.size:
                imputed.flat[:] = observed[sample_with_replacement(state, observed.size, imputed.size)]
            else:
                imputed.flat[:] = normals(state, imputed.size)

    def switch_to(self, chain: int, targets: list[int]) -> None:
        self.working.products = None
        for target in targets:
            self.put(target, chain)

    def prepare(self, target: int, table: Standardised, variables: Ints, learn: Bools, rows: Ints) -> Visit:
        return Visit(
            table=table,
            variables=variables,
            training=learn.nonzero()[0],
            rows=rows,
            column=self.given[target],
            recipients=table.values.take(rows, axis=1, mode="clip"),
            tuning=self.plan.tuning,
            factor=self.plan.factors.get(target),
            logical=target in self.plan.logical,
            given=self.working.given,
        )

    def visit(self, target: int, chain: int, state: State) -> list[tuple[Any, ...]]:
        """Impute a column anew, and return the events."""
        learn, rows, fills = self.learnable[target], self.recipients[target], self.imputed[target][chain]
        if rule := self.plan.passive.get(target):
            fills[:] = rule(self.current())
            self.put(target, chain)
            return []
        table = self.table
        variables = np.concatenate((self.predictors(target), (target,)))
        given = self.working.given
        if design := self.plan.designs.get(target):
            given = np.vstack((design(self.current()).T, self.current()[:, target]))
            table = standardise(given)
            variables = np.arange(len(given))
        served = np.ones(rows.size, dtype=bool)
        if self.has_holes:
            complete = np.isnan(table.values[variables[:-1]]).sum(axis=0) == 0
            learn, served = learn & complete, complete[rows]
            fills[:] = np.nan
        visit = self.prepare(target, table, variables, learn, rows[served])
        visit.given = given
        if self.working.products is not None:
            only_gaps = self.plan.where is None and self.plan.ignore is None
            others = visit.recipients if only_gaps else table.values[:, ~learn]
            visit.moments = moments_of_products(self.working.products, others @ others.T, variables)
        if visit.training.size and served.any():
            fills[served] = impute_column(self.plan.methods[target], visit, state)
        for departure in visit.departures:
            self.departures[departure].add(target)
        self.put(target, chain, visit.recipients)
        return visit.events

    def fill_holes(self, target: int, chain: int, state: State) -> None:
        """Impute what the chains did not: from a twin if there is one, else from the predictors without gaps."""
        if rule := self.plan.passive.get(target):
            self.imputed[target][chain] = rule(self.current())
            return
        holes = np.isnan(self.imputed[target][chain])
        rows, learn, values = self.recipients[target][holes], self.learnable[target], self.table.values
        predictors = self.predictors(target)
        predictors = predictors[~np.isnan(values[predictors]).any(axis=1)]
        twin = self.twins.get(target)
        if twin is not None and (self.plan.predictors is None or self.plan.predictors[target, twin]):
            shared = learn & ~self.gaps[twin]
            if shared.sum() >= _ROWS_TO_TRUST_A_TWIN and not np.isnan(values[twin, rows]).any():
                predictors = self.working.terms_of(np.arange(len(self.given)) == twin)
                learn = shared
        visit = self.prepare(target, self.table, np.append(predictors, target), learn, rows)
        visit.tuning = replace(visit.tuning, maxcor=2.0)
        method = "sample" if self.table.constant[target] else self.plan.methods[target]
        self.imputed[target][chain, holes] = impute_column(method, visit, state)
        if target not in self.plan.designs:
            self.events += [Event(int(self.plan.maxit) + 1, chain + 1, target, *event) for event in visit.events]

    def finish(self, state: State) -> None:
        """Fill the holes from a stream of their own, so that the caller's stays where R leaves it."""
        unfinished = {j for j in self.targets if np.isnan(self.imputed[j]).any()}
        if not unfinished:
            return
        own_state, before = side_state(state), self.imputed
        self.imputed = [fills.copy() for fills in before]
        order = sorted(unfinished - self.twins.keys()) + [j for j in self.twins if j in unfinished]
        order.sort(key=lambda target: target in self.plan.passive)
        for chain in range(int(self.plan.m)):
            self.switch_to(chain, self.targets)
            for target in (j for j in order if np.isnan(before[j][chain]).any()):
                self.fill_holes(target, chain, own_state)
                self.put(target, chain)
        for target in (j for j in order if not np.array_equal(before[j], self.imputed[j], equal_nan=True)):
            self.departures[Departure.SET_ASIDE if self.set_aside[target] else Departure.HOLES].add(target)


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
                    sampler.switch_to(chain, sampler.chained)
                    if not sampler.has_holes:
                        sampler.working.start_products()
                    for target in sampler.chained:
                        events = sampler.visit(target, chain, state)
                        sampler.events += [Event(iteration + 1, chain + 1, target, *event) for event in events]
                        advance(1)
                for target in sampler.chained:
                    means[target, iteration], variances[target, iteration] = _trace(sampler.imputed[target])
        resumable = sampler.imputed
        sampler.finish(state)
    return Chains(
        sampler.imputed, resumable, means, variances, sampler.events, sampler.set_aside, dict(sampler.departures)
    )
