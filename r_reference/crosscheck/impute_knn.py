"""impute.knn in both languages. A difference counts as explained only if a known defect accounts for R's value."""

import warnings

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.knn import R_BLOCK, R_SEED
from exprkit.core.impute.two_means import two_means_blocks
from exprkit.core.rng.stream import as_stream
from exprkit.core.row_subsets import RowSubset
from exprkit.errors import ExprkitWarning
from exprkit.r import impute_knn as ours
from exprkit.r.shared import numeric_matrix, r_neighbours
from r_reference._impute_knn import impute_knn as in_r
from r_reference.crosscheck.comparison import Comparison, timed

SMALL_CLUSTER = "R fills zeros in a cluster of at most k genes"
SET_ASIDE = "R fills zeros if only one gene is mostly missing"
NONE_USABLE = "R fills zeros or arbitrary numbers if every gene is mostly missing"
FIRST_MEAN = "R's mean of the first column leaves out the first gene's value"
BEST_DROPPED = "R drops the best neighbour and counts the gene itself"
TOO_FEW = "R reads outside the data if there are at most k genes"
NO_OVERLAP = "R takes a gene that shares no sample as a neighbour"
HOLE = "R leaves a hole if only mostly missing genes are observed in the sample"
STOPS = "R stops with an error on one usable gene, or on more than maxp identical genes"


def _neighbour_defect(block: Floats, row: int, column: int, k: int, value: float, mean: float) -> str | None:
    """The defect in R's choice of neighbours that leads to this value. ``mean`` is R's fallback."""
    chosen, share = r_neighbours(block, row, k)
    given = block[chosen, column][~np.isnan(block[chosen, column])]
    if not np.isclose(value, given.mean() if given.size else mean, rtol=1e-9, atol=0):
        return None
    if not share.all():
        return NO_OVERLAP
    if row in chosen:
        return BEST_DROPPED
    return FIRST_MEAN if column == 0 and not given.size else None


def defects(
    x: Floats, from_r: Floats, cells: Ints, k: int = 10, rowmax: float = 0.5, maxp: int = R_BLOCK, seed: int = R_SEED
) -> list[str | None]:
    """For each (row, column) in ``cells``, the defect that gave R its value there, or None."""
    retained = np.flatnonzero(np.isnan(x).sum(axis=1) <= int(rowmax * x.shape[1]))
    blocks = [rows for rows, _ in two_means_blocks(RowSubset(x, retained), maxp, k, as_stream(seed))]
    block_of = {row: rows for rows in blocks for row in rows}
    kept = x[retained]
    sums = np.nansum(kept, axis=0)
    counts = np.count_nonzero(kept == kept, axis=0)
    if np.isnan(kept).any():
        sums[0] = np.nansum(kept[1:, 0])
    means = sums / np.maximum(counts, 1)

    def defect(row: int, column: int) -> str | None:
        value, rows = from_r[row, column], block_of.get(row)
        if not len(retained):
            return NONE_USABLE
        if np.isnan(value):
            return None if counts[column] else HOLE
        if rows is None:
            if value == 0 and len(retained) == len(x) - 1:
                return SET_ASIDE
            return FIRST_MEAN if column == 0 and np.isclose(value, means[0], rtol=1e-9, atol=0) else None
        if len(rows) <= k:
            if len(blocks) == 1:
                return TOO_FEW
            return SMALL_CLUSTER if value == 0 else None
        return _neighbour_defect(x[rows], int(np.searchsorted(rows, row)), column, k, value, means[column])

    return [defect(row, column) for row, column in cells]


def r_would_stop(x: Floats, rowmax: float = 0.5, maxp: int = R_BLOCK) -> bool:
    """Whether R fails on this matrix. Its endless recursion can take the process down, so it must not be tried."""
    kept = x[np.isnan(x).sum(axis=1) <= int(rowmax * x.shape[1])]
    if len(kept) <= maxp:
        return len(kept) == 1
    most_identical = pd.DataFrame(np.nan_to_num(kept)).value_counts().max()
    return bool(most_identical > maxp)


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Compare every cell at R's defaults. The groups are not used."""
    values = numeric_matrix(x, "x")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExprkitWarning)
        ours(x, rng_seed=seed)
        result, our_seconds = timed(lambda: ours(x, rng_seed=seed))
    if r_would_stop(values):
        return Comparison("filled cells", 0, 0.0, our_seconds, np.nan, {STOPS: ["all cells"]})
    from_r, r_seconds = timed(lambda: in_r(values, rng_seed=seed).data)
    filled = result.data.to_numpy()
    cells = np.argwhere(filled != from_r)
    names: dict[str, list[str]] = {}
    for (row, column), defect in zip(cells, defects(values, from_r, cells, seed=seed), strict=True):
        names.setdefault(defect or "", []).append(f"{x.index[row]}, {x.columns[column]}")
    unexplained = names.pop("", [])
    largest = float(np.nanmax(np.abs(filled - from_r)))
    return Comparison("filled cells", int(np.isnan(values).sum()), largest, our_seconds, r_seconds, names, unexplained)
