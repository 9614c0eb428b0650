"""A node's rows in the order of each numeric attribute: one line of row numbers per attribute."""

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import inlined, kernel, lean_kernel

Rows = NDArray[np.uint32]


def empty_orders(n_attributes: int, n_rows: int) -> Rows:
    """Each line ends in a spare place, which lets `keep_members` write first and decide afterwards."""
    return np.empty((n_attributes, n_rows + 1), np.uint32)


@lean_kernel
def keep_members(orders: Rows, weight_of_row: Floats, kept: Rows) -> None:
    """Copy the rows that have a weight, in order."""
    for line in range(orders.shape[0]):
        source, target, count = orders[line], kept[line], np.uint64(0)
        for place in range(source.size - 1):
            row = source[place]
            target[count] = row
            count += np.uint64(weight_of_row[row] > 0)


@inlined
def _swap(keys: Floats, rows: Rows, a: int, b: int) -> None:
    keys[a], keys[b] = keys[b], keys[a]
    rows[a], rows[b] = rows[b], rows[a]


@kernel
def _quicksort(keys: Floats, rows: Rows, pending: Ints) -> None:
    """Median-of-three quicksort, which leaves equal keys in the order that Weka does."""
    pending[0, 0], pending[0, 1] = 0, keys.size - 1
    depth = 1
    while depth > 0:
        depth -= 1
        first, last = pending[depth, 0], pending[depth, 1]
        while first < last:
            middle = (first + last) // 2
            if keys[first] > keys[middle]:
                _swap(keys, rows, first, middle)
            if keys[first] > keys[last]:
                _swap(keys, rows, first, last)
            if keys[middle] > keys[last]:
                _swap(keys, rows, middle, last)
            if last - first < 3:
                break
            _swap(keys, rows, middle, last - 1)
            pivot = keys[last - 1]
            left, right = first + 1, last - 2
            while True:
                while keys[left] < pivot:
                    left += 1
                while keys[right] > pivot:
                    right -= 1
                if left >= right:
                    break
                _swap(keys, rows, left, right)
                left, right = left + 1, right - 1
            _swap(keys, rows, left, last - 1)
            pending[depth, 0], pending[depth, 1] = left + 1, last
            depth += 1
            last = left - 1


@kernel
def sort_in_turn(values: Floats, attributes: Ints, rows: Rows, orders: Rows) -> None:
    """Sort ``rows`` in place by one attribute after another, gaps last, and keep each order.

    Fractional weights are later summed in these orders. Any others would change the last bits of the probabilities,
    and with them some tied predictions.
    """
    keys = np.empty(rows.size)
    pending = np.empty((rows.size, 2), np.int64)
    for line in range(attributes.size):
        for place in range(rows.size):
            value = values[attributes[line], rows[place]]
            keys[place] = np.inf if np.isnan(value) else value
        _quicksort(keys, rows, pending)
        for place in range(rows.size):
            orders[line, place] = rows[place]
