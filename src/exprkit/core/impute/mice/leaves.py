"""The methods cart and rf, which draw a donor from the rows that share a recipient's leaves."""

from math import fsum

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mice.cart import tree_leaves
from exprkit.core.impute.mice.plan import Departure
from exprkit.core.impute.mice.visit import Visit
from exprkit.core.impute.missforest.forest import Growth, forest_leaves
from exprkit.core.jit import kernel
from exprkit.core.rng.uniform import State, index_below, sample, uniforms


@kernel
def _indices_below(state: State, sizes: Ints) -> Ints:
    drawn = np.empty(sizes.size, np.int64)
    for i in range(sizes.size):
        drawn[i] = index_below(state, sizes[i])
    return drawn


def _draw_donors(state: State, leaves: Ints, n_donors: int) -> Ints:
    """From trees x (donors, then recipients): for each recipient, one of the donors in its leaves, tree after tree."""
    leaves = leaves + (leaves.max() + 1) * np.arange(len(leaves))[:, None]
    of_donors, of_recipients = leaves[:, :n_donors].ravel(), leaves[:, n_donors:]
    counts = np.bincount(of_donors)
    passed = counts[of_recipients].cumsum(axis=0)
    drawn = _indices_below(state, passed[-1])
    chosen = (passed <= drawn).sum(axis=0), np.arange(drawn.size)
    places = counts.cumsum()[of_recipients[chosen]] + drawn - passed[chosen]
    return of_donors.argsort(kind="stable")[places] % n_donors


def _largest_first(shares: list[float]) -> list[int]:
    """The positions by falling share. Equal ones stand as a heapsort leaves them, which R's weighted sampling uses."""
    heap = list(range(len(shares)))

    def sift(place: int, size: int) -> None:
        while (child := 2 * place + 1) < size:
            child += child + 1 < size and shares[heap[child + 1]] < shares[heap[child]]
            if shares[heap[place]] <= shares[heap[child]]:
                return
            heap[place], heap[child], place = heap[child], heap[place], child

    for place in reversed(range(len(heap) // 2)):
        sift(place, len(heap))
    for size in reversed(range(1, len(heap))):
        heap[0], heap[size] = heap[size], heap[0]
        sift(0, size)
    return heap


def _draw_classes(state: State, leaves: Ints, indicators: Floats) -> Ints:
    """For each recipient a class, by the shares in its leaf."""
    of_donors, of_recipients = np.split(leaves, [len(indicators)])
    drawn = uniforms(state, of_recipients.size)
    classes = np.empty(of_recipients.size, np.int64)
    # A row weighs its class's prior over its class's size. That is the same for all, but its rounding orders ties.
    totals = indicators.sum(axis=0)
    weights = totals / len(indicators) / np.maximum(totals, 1)
    for leaf in np.unique(of_recipients):
        weighted = indicators[of_donors == leaf].sum(axis=0) * weights
        here = of_recipients == leaf
        shares = weighted / fsum(weighted)
        shares /= shares.sum()
        order = np.array(_largest_first(shares.tolist()))
        classes[here] = order[shares[order].cumsum().searchsorted(drawn[here])]
    return classes


def draw_from_leaves(method: str, visit: Visit, state: State) -> Floats:
    """An observed value for each recipient."""
    assert visit.given is not None
    tuning, observed = visit.tuning, visit.column[visit.training]
    x = visit.given[visit.screened()[0][:-1]].take(np.append(visit.training, visit.rows), axis=1)
    if method == "rf" and len(x):
        growth = Growth(int(tuning.ntree), mtry=int(len(x) ** 0.5), min_leaf=1, n_jobs=1)
        leaves = forest_leaves(x, observed, growth, state, classes=visit.factor is not None or visit.logical)
        return observed[_draw_donors(state, leaves, observed.size)]
    if method == "rf":
        visit.departures.add(Departure.UNSOLVABLE)
    # rpart deals the rows into folds that mice never looks at.
    sample(state, observed.size, observed.size)
    levels = np.arange(1.0, visit.factor.model_order.size + 1) if visit.factor else None
    responses = observed[:, None] if levels is None else (observed[:, None] == levels).astype(np.float64)
    leaves, tied = tree_leaves(x, responses, int(tuning.minbucket), float(tuning.cp))
    if tied:
        visit.departures.add(Departure.TIED_SPLITS)
    if levels is None:
        return observed[_draw_donors(state, leaves[None], observed.size)]
    return levels[_draw_classes(state, leaves, responses)]
