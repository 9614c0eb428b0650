"""Imputing a matrix that was imputed before."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, as_floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.study.view import ExpressionView


def fill_digest(fills: Floats) -> Floats:
    """Their count, sum and sum of sizes: enough to recognise them, and additive over blocks."""
    return np.array([fills.size, fills.sum(dtype=np.float64), np.abs(fills).sum(dtype=np.float64)])


def _digest_of_block(mask: RowSource, block: Floats, rows: slice) -> Floats:
    return fill_digest(block[mask[rows] > 0])


@dataclass(frozen=True)
class _WithGaps:
    source: RowSource
    mask: RowSource

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: slice, /) -> Floats:
        return as_floats(np.where(self.mask[rows] > 0, np.nan, self.source[rows]))


def source_to_impute(view: ExpressionView) -> tuple[RowSource, bool]:
    """The matrix to impute, and whether it still holds earlier fills.

    Earlier fills become gaps again only if they are just as they were stored. Otherwise the user may have put
    measured values in their place, and those must not be overwritten.
    """
    source, mask = view.source(), view.mask
    if mask is None:
        return source, False
    found = np.sum(map_blocks(partial(_digest_of_block, mask.rows()), source, 1), axis=0)
    stored = (view.imputation or {}).get("digest")
    if stored is not None and found[0] == stored[0] and np.allclose(found, stored, rtol=0, atol=1e-12 * stored[2]):
        restored = _WithGaps(source, mask.rows())
        return (restored[:] if view.in_memory else restored), False
    # A gap where a fill stood shows that the matrix was replaced, and the mask describes it no longer.
    return source, bool(found[0] and not np.isnan(found[1]))
