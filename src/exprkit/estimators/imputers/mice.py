"""Multiple imputation by chained equations."""

from dataclasses import replace
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.impute.donors import with_fallback
from exprkit.core.impute.mice.chains import run_chains
from exprkit.core.impute.mice.plan import METHODS, Event, Plan, Tuning
from exprkit.core.impute.result import Imputation
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import check_choice
from exprkit.estimators.imputers.base import BaseImputer


def _event_arrays(events: list[Event]) -> dict[str, Any]:
    """A row for each event, and for each further column that it names; ``other`` is -1 if it names none."""
    rows = [(event, other) for event in events for other in event.others or (-1,)]
    numbers = np.array([(*event[:3], other) for event, other in rows], dtype=np.int32).reshape(-1, 4)
    return {
        **dict(zip(("iteration", "imputation", "variable", "other"), numbers.T.copy(), strict=True)),
        "kind": np.array([event.kind for event, _ in rows], dtype=str),
        "penalty": np.array([event.penalty for event, _ in rows], dtype=np.float64),
    }


class MiceImputer(BaseImputer):
    """Draw m sets of fills by regressing each sample on the others in turn, and fill with their mean.

    The draws, in ``imputation_.draws``, are those of R's ``mice(x, seed=random_state)`` on genes x samples. A new
    sample gets the mean of m draws from its model on the completed training data. It reports ``chain_mean`` and
    ``chain_variance`` (variables x iterations x m) and ``events``. With ``rows="samples"``, a gene without any value
    takes each sample's level, as a fallback.

    Parameters
    ----------
    m
        The number of imputations.
    model
        R's ``method``: "pmm", "norm", "norm.nob", "norm.boot", "norm.predict", "mean" or "sample".
    maxit
        The number of iterations.
    donors
        For "pmm", the number of nearest donors that one is drawn from.
    maxcor
        A predictor whose correlation with the target reaches this is left out.
    rows
        ``"samples"`` regresses each gene on the others.
    colmax
        A sample with a larger share missing is an error.
    scale
        What the values are, which bounds the fills. By default it is guessed.
    random_state
        The seed, as in R's ``set.seed``.
    """

    def __init__(
        self,
        *,
        m: int = 5,
        model: str = "pmm",
        maxit: int = 5,
        donors: int = 5,
        maxcor: float = 0.99,
        rows: str = "genes",
        colmax: float = 0.8,
        scale: str | None = None,
        random_state: Seed = DEFAULT_SEED,
    ) -> None:
        self.m = m
        self.model = model
        self.maxit = maxit
        self.donors = donors
        self.maxcor = maxcor
        self.rows = rows
        self.colmax = colmax
        self.scale = scale
        self.random_state = random_state

    def _run(self, x: Floats, maxit: int) -> Imputation:
        check_choice("model", self.model, METHODS)
        plan = Plan([self.model] * x.shape[1], self.m, maxit, Tuning(donors=self.donors, maxcor=self.maxcor))
        chains = run_chains(x, plan, as_stream(self.random_state).state)
        gaps = np.isnan(x)
        draws = np.hstack(chains.imputed)[:, np.nonzero(gaps.T)[1].argsort(kind="stable")]
        completed = x.copy()
        completed[gaps] = draws.mean(axis=0)
        info = {"chain_mean": chains.means, "chain_variance": chains.variances, "events": _event_arrays(chains.events)}
        result = with_fallback(x, np.arange(len(x)), completed, info)
        return replace(result, draws=np.where(np.isnan(draws), result.fills, draws))

    def _impute(self, x: Floats) -> Imputation:
        return self._run(x, self.maxit)

    def _fill_new(self, sample: Floats) -> Floats:
        joined = np.column_stack([self.completed_, sample])
        # As a column, the sample has complete predictors, so further iterations would only draw again.
        return (self._run(joined, maxit=1) if self.rows == "genes" else self._impute(joined.T)).fills
