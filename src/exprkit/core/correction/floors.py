"""Floors: low values that another program wrote in place of gaps, or raised weak signals to.

A floor is no measurement. It is the same in a strong and a weak sample, so normalisation moves it apart, and every gene
that rests on it then seems to follow the amount of material.
"""

from typing import Literal, NamedTuple

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.blocks import RowSource, map_blocks

#: One value for the whole matrix, or one for each gene, such as its least measured value or half of that.
FloorKind = Literal["common", "per_gene"]

#: Fewer cells or genes than this are no evidence of a floor.
_FEWEST = 10
#: A floor's ties are this many times as frequent as those that rounding leaves just above it.
_BEYOND_ROUNDING = 4
#: A common floor is compared with this many of the next distinct values.
_NEXT_VALUES = 5
#: The share of the cells that must lie on a common floor.
_LEAST_CELLS = 0.005
#: The share of the genes that must have a floor of their own.
_LEAST_GENES = 0.05
#: With more of its cells on the floor, a table holds sparse counts with a pseudocount, and too little to fill from.
_MOST_CELLS = 0.75
#: A value within this share of a floor is on it. Taking logs and undoing them changes the last digits.
_TOLERANCE = 1e-9
#: Two steps from a floor up to the least measured value are alike within this share, as in a rounded file.
_SAME_STEP = 1e-3


def floor_kind(x: Floats) -> FloorKind | None:
    """The kind of floor that genes x samples rest on, if any. Zeros are none: their scale says what they mean."""
    values, counts = np.unique(x[np.isfinite(x)], return_counts=True)
    if values.size <= _NEXT_VALUES or (values[0] == 0 and counts[0] > 1):
        return None
    share = counts[0] / counts.sum()
    if share > _MOST_CELLS:
        return None
    stands_out = counts[0] >= max(_FEWEST, _BEYOND_ROUNDING * counts[1 : 1 + _NEXT_VALUES].max())
    has_common_floor = stands_out and share >= _LEAST_CELLS

    on_lowest_value = (x == values[0]).any(axis=1)
    if _have_own_floors(x[~on_lowest_value]):
        return "per_gene"
    return "common" if has_common_floor else None


class _Bottoms(NamedTuple):
    """Each row's two least values, and how often each occurs there."""

    least: Floats
    n_least: Floats
    second: Floats
    n_second: Floats


def _bottoms(x: Floats, rows: slice | None = None) -> _Bottoms:
    least = np.fmin.reduce(x, axis=1, initial=np.inf, keepdims=True)
    second = np.min(x, axis=1, initial=np.inf, where=x > least, keepdims=True)
    return _Bottoms(least[:, 0], (x == least).sum(axis=1), second[:, 0], (x == second).sum(axis=1))


def _have_own_floors(x: Floats) -> bool:
    """Whether many rows repeat their least value, and far fewer their next one."""
    bottoms = _bottoms(x)
    varies = bottoms.n_second > 0
    n_floors = np.count_nonzero(varies & (bottoms.n_least > 1))
    n_by_rounding = np.count_nonzero(bottoms.n_second > 1)
    return bool(n_floors >= max(_FEWEST, _LEAST_GENES * varies.sum(), _BEYOND_ROUNDING * n_by_rounding))


def find_floors(source: RowSource, kind: FloorKind) -> Floats:
    """Each gene's floor, or NaN: its least value or that of the matrix, if that is repeated."""
    bottoms = _Bottoms(*map(np.concatenate, zip(*map_blocks(_bottoms, source, 1), strict=True)))
    if kind == "per_gene":
        return np.where((bottoms.n_least > 1) | _lie_a_usual_step_down(bottoms), bottoms.least, np.nan)
    lowest = bottoms.least.min()
    is_repeated = bottoms.n_least[bottoms.least == lowest].sum() > 1
    return np.full(len(bottoms.least), lowest if is_repeated else np.nan)


def _lie_a_usual_step_down(bottoms: _Bottoms) -> Bools:
    """The rows whose least value lies as far under the next as most repeated ones do: a single fill, as by half."""
    with np.errstate(divide="ignore", invalid="ignore"):
        as_logs = bottoms.second - bottoms.least
        as_unlogged = bottoms.second / bottoms.least - 1
    for steps in (as_logs, as_unlogged):
        known = (bottoms.n_least > 1) & np.isfinite(steps)
        if known.sum() >= _FEWEST:
            is_usual = np.isclose(steps, np.median(steps[known]), rtol=_SAME_STEP, atol=0)
            if is_usual[known].mean() > 0.5:
                return is_usual
    return np.zeros(len(bottoms.least), dtype=bool)


def on_floors(x: Floats, floors: Floats) -> Bools:
    """The cells of genes x samples that lie on their gene's floor or under it."""
    return x <= (floors + _TOLERANCE * np.abs(floors))[:, None]
