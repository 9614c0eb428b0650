"""How randomForest uses its random stream."""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel
from exprkit.core.rng.uniform import State, uniform


@inlined
def pick(state: State, pool: Ints, places: Ints, turn: int) -> int:
    """The next entry of a pool without replacement. ``places`` notes the holes for `refill`."""
    left = pool.size - turn
    places[turn] = int(uniform(state) * left)
    entry = pool[places[turn]]
    pool[places[turn]] = pool[left - 1]
    return int(entry)


@inlined
def refill(pool: Ints, places: Ints) -> None:
    """Make a pool ascending again after its picks."""
    for turn in range(places.size):
        pool[places[turn]] = places[turn]


@inlined
def contest(state: State, offer: float, record: float, ties: int) -> tuple[bool, int]:
    """Whether an offer that is at least the record wins, and the new count of ties, which starts at 1."""
    draw = uniform(state)
    if offer > record:
        return True, 2
    return draw < 1.0 / (ties + 1), ties + 1


@kernel
def draw_rows(state: State, n: int, size: int, replace: bool) -> Ints:
    """A tree's sample of n rows."""
    rows = np.empty(size, np.int64)
    pool = np.arange(n)
    places = np.empty(size, np.int64)
    for turn in range(size):
        rows[turn] = int(uniform(state) * n) if replace else pick(state, pool, places, turn)
    return rows


@kernel
def winners(state: State, scores: Floats) -> Ints:
    """The column that wins each row's contest."""
    out = np.zeros(len(scores), np.int64)
    for row in range(len(scores)):
        record, ties = 0.0, 1
        for column in range(scores.shape[1]):
            if scores[row, column] >= record:
                wins, ties = contest(state, scores[row, column], record, ties)
                if wins:
                    out[row], record = column, scores[row, column]
    return out


@kernel
def shuffle(state: State, values: Floats) -> None:
    """Permute in place, from the end."""
    for last in range(values.size - 1, -1, -1):
        other = int(uniform(state) * (last + 1))
        values[last], values[other] = values[other], values[last]
