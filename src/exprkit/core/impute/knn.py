"""Nearest-neighbour averaging as in R's impute.knn (Troyanskaya et al. 2001), without its defects."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, check_count, check_fraction
from exprkit.core.blocks import RowSource, map_blocks, row_blocks
from exprkit.core.impute.neighbours import Neighbours, nearest
from exprkit.core.impute.result import Imputation
from exprkit.core.impute.two_means import two_means_blocks
from exprkit.core.jit import kernel
from exprkit.core.parallel import task_map, thread_count
from exprkit.core.progress import progress
from exprkit.core.rng.stream import Stream
from exprkit.core.row_subsets import RowSubset

R_SEED = 362436069
R_BLOCK = 1500
#: R's distance between genes that share no sample.
R_INFINITY = 1e10
#: The most work, as incomplete genes x genes x (samples + _PAIR_COST), for which all genes are searched.
AFFORDABLE = 5e11
_PAIR_COST = 16
_BATCH_CELLS = 2**23
_SMALL_CELLS = 2**14
_MANY_GENES = 1024


@dataclass
class Trace:
    """What `impute_knn` met on its way, from which to tell where R would have gone wrong."""

    #: By gene: within ``rowmax``; behind an exact match that has a value for it; with a neighbour at `R_INFINITY`.
    retained: Bools
    shadowed: Bools
    remote: Bools
    #: The rows of each block of R's.
    blocks: list[Ints] = field(default_factory=list)


class _Survey(NamedTuple):
    gaps: Ints
    #: The rows with few enough gaps to have neighbours and to be one.
    retained: Bools
    column_means: Floats


class _Block(NamedTuple):
    rows: Ints
    values: Floats
    #: Places in the block.
    incomplete: Ints


class _Fills(NamedTuple):
    """The gaps of these rows, in order."""

    rows: Ints
    values: Floats
    fallback: Bools
    #: By row, as in `Trace`.
    shadowed: Bools | bool = False
    remote: Bools | bool = False


@kernel
def _tally(block: Floats, most_gaps: int, gaps: Ints, sums: Floats, counts: Ints) -> None:
    """Count each row's gaps. Row 0 of the sums and counts is for the retained rows, row 1 for the others."""
    for row in range(len(block)):
        values = block[row]
        missing = 0
        for column in range(len(values)):
            missing += values[column] != values[column]
        gaps[row] = missing
        kind = 1 if missing > most_gaps else 0
        for column in range(len(values)):
            observed = values[column] == values[column]
            sums[kind, column] += values[column] if observed else 0.0
            counts[kind, column] += observed


def _survey(x: RowSource, rowmax: float) -> _Survey:
    p, n = x.shape
    most_gaps = int(rowmax * n)
    gaps = np.empty(p, np.int64)
    sums = np.zeros((2, n))
    counts = np.zeros((2, n), np.int64)
    for rows in row_blocks(x.shape):
        _tally(x[rows], most_gaps, gaps[rows], sums, counts)
    means = np.full(n, sums.sum() / max(counts.sum(), 1))
    for kind in (1, 0):
        np.divide(sums[kind], counts[kind], out=means, where=counts[kind] > 0)
    return _Survey(gaps, gaps <= most_gaps, means)


@kernel
def _average(
    queries: Floats,
    own_rows: Ints,
    donors: Floats,
    rows: Ints,
    distances: Floats,
    column_means: Floats,
    fills: Floats,
    fallback: Bools,
) -> None:
    """Each gap's mean over the neighbours observed there. Each list has one place extra, for the gene itself."""
    gap = 0
    for query in range(len(queries)):
        # A gene is absent from its own list only behind as many exact matches. R then drops the first of those.
        start = 1
        for place in range(rows.shape[1]):
            if rows[query, place] == own_rows[query]:
                start = 0
        for column in range(queries.shape[1]):
            if queries[query, column] == queries[query, column]:
                continue
            total, count = 0.0, 0
            for place in range(start, rows.shape[1]):
                value = donors[rows[query, place], column]
                if value == value and distances[query, place] < np.inf:
                    total += value
                    count += 1
            fills[gap] = total / count if count else column_means[column]
            fallback[gap] = count == 0
            gap += 1


def _averages(rows: Ints, queries: Floats, own_rows: Ints, donors: Floats, found: Neighbours, means: Floats) -> _Fills:
    gaps = np.count_nonzero(np.isnan(queries))
    shadowed = found.rows[:, 0] != own_rows
    shadowed[shadowed] = (np.isnan(queries[shadowed]) & ~np.isnan(donors[found.rows[shadowed, 0]])).any(axis=1)
    out = _Fills(rows, np.empty(gaps), np.empty(gaps, np.bool_), shadowed, found.distances[:, -1] >= R_INFINITY)
    _average(queries, own_rows, donors, *found, means, out.values, out.fallback)
    return out


def _fill_block(k: int, means: Floats, n_jobs: int | None, block: _Block) -> _Fills:
    queries = block.values[block.incomplete]
    found = nearest(queries, block.values, k + 1, n_jobs=n_jobs)
    return _averages(block.rows[block.incomplete], queries, block.incomplete, block.values, found, means)


def _next_batch(blocks: Iterator[tuple[Ints, RowSubset]], gaps: Ints, k: int, seen: list[Ints]) -> list[_Block]:
    """As many of the blocks as fit in memory, without those that have no gap or are too small to give k neighbours."""
    batch, cells = [], 0
    for rows, subset in blocks:
        seen.append(rows)
        if len(rows) > k and (incomplete := np.flatnonzero(gaps[rows])).size:
            batch.append(_Block(rows, subset.load(), incomplete))
            cells += batch[-1].values.size
            if cells >= _BATCH_CELLS:
                break
    return batch


def _from_own_block(
    x: RowSource, survey: _Survey, k: int, maxp: int, stream: Stream, n_jobs: int, seen: list[Ints]
) -> Iterator[_Fills]:
    """The fills of the genes in R's blocks, whose rows are added to ``seen``."""
    blocks = two_means_blocks(RowSubset(x, np.flatnonzero(survey.retained)), maxp, k, stream)
    next_batch = partial(_next_batch, blocks, survey.gaps, k, seen)
    # R's order of draws keeps the split on one thread, so it goes on beside the search. Not so from disk, where one
    # step of it can take minutes and Ctrl-C would have to wait.
    overlap = isinstance(x, np.ndarray) and n_jobs > 1
    with ThreadPoolExecutor(1) as splitter:
        batch = next_batch()
        while batch:
            following = splitter.submit(next_batch).result if overlap else next_batch
            yield from task_map(partial(_fill_block, k, survey.column_means, n_jobs), batch, n_jobs)
            batch = following()


def _search_block(
    queries: Floats, retained: Bools, k: int, n_jobs: int | None, block: Floats, rows: slice
) -> Neighbours:
    kept = np.flatnonzero(retained[rows])
    found = nearest(queries, block if len(kept) == len(block) else block[kept], k, n_jobs=n_jobs)
    return Neighbours(rows.start + kept[found.rows], found.distances)


def _from_all_genes(x: RowSource, survey: _Survey, k: int, wanted: Ints, n_jobs: int | None) -> Iterator[_Fills]:
    """The fills of the wanted genes, in batches whose neighbours fit in memory."""
    step = max(256, _BATCH_CELLS // ((k + 1) * x.shape[1]))
    for start in range(0, len(wanted), step):
        genes = wanted[start : start + step]
        queries = RowSubset(x, genes).load()
        # Many genes keep all threads busy inside one block. A cluster always takes whole blocks.
        search = partial(_search_block, queries, survey.retained, k + 1, n_jobs)
        parts = map_blocks(search, x, n_jobs if len(genes) < _MANY_GENES else 1)
        rows, distances = (np.hstack(field) for field in zip(*parts, strict=True))
        order = np.argsort(distances, axis=1, kind="stable")[:, : k + 1]
        rows = np.take_along_axis(rows, order, 1)
        distances = np.take_along_axis(distances, order, 1)
        needed = np.zeros(x.shape[0], np.bool_)
        needed[rows] = True
        place = np.where(needed, np.cumsum(needed) - 1, -1)
        donors = RowSubset(x, np.flatnonzero(needed)).load()
        yield _averages(genes, queries, place[genes], donors, Neighbours(place[rows], distances), survey.column_means)


def _from_column_means(x: RowSource, survey: _Survey) -> Iterator[_Fills]:
    subset = RowSubset(x, np.flatnonzero(~survey.retained))
    for block, rows, places in subset.pieces():
        values = np.broadcast_to(survey.column_means, (len(rows), x.shape[1]))[np.isnan(block[rows])]
        yield _Fills(subset.rows[places], values, np.ones(len(values), np.bool_))


def impute_knn(
    x: RowSource,
    stream: Stream,
    *,
    k: int = 10,
    rowmax: float = 0.5,
    maxp: int | None = R_BLOCK,
    n_jobs: int | None = None,
    report: Callable[[Trace], None] | None = None,
) -> Imputation:
    """Fill each gap with the mean of the gene's k nearest genes, sought in blocks of at most ``maxp``.

    ``maxp=None`` searches all genes if that is `AFFORDABLE`, and R's blocks otherwise. The stream moves as R's does.
    The fallback is the column's mean. It serves genes with more than ``rowmax`` missing, and gaps that all k
    neighbours share.
    """
    k, n_jobs = check_count("k", k), thread_count(n_jobs)
    survey = _survey(x, check_fraction("rowmax", rowmax))
    retained = int(survey.retained.sum())
    waiting = survey.retained & (survey.gaps > 0)
    if maxp is None:
        work = float(waiting.sum()) * retained * (x.shape[1] + _PAIR_COST)
        maxp = x.shape[0] if work <= AFFORDABLE else max(R_BLOCK, 10 * k)
    maxp = check_count("maxp", maxp)

    trace = Trace(survey.retained, np.zeros_like(waiting), np.zeros_like(waiting))
    if retained <= maxp:
        trace.blocks.append(np.flatnonzero(survey.retained))
    ends = np.cumsum(survey.gaps)
    fills, fallback = np.empty(ends[-1]), np.empty(ends[-1], np.bool_)
    small = x.shape[0] * x.shape[1] <= _SMALL_CELLS
    with progress(None if small else "kNN imputation", len(fills)) as advance:

        def store(parts: Iterable[_Fills]) -> None:
            for part in parts:
                counts = survey.gaps[part.rows]
                places = np.repeat(ends[part.rows] - np.cumsum(counts), counts) + np.arange(len(part.values))
                fills[places], fallback[places], waiting[part.rows] = part.values, part.fallback, False
                trace.shadowed[part.rows], trace.remote[part.rows] = part.shadowed, part.remote
                advance(len(places))

        if retained > maxp:
            store(_from_own_block(x, survey, k, maxp, stream, n_jobs, trace.blocks))
        elif small and retained:
            rows = np.flatnonzero(survey.retained)
            block = _Block(rows, RowSubset(x, rows).load(), np.flatnonzero(waiting[rows]))
            store([_fill_block(k, survey.column_means, n_jobs, block)])
        store(_from_all_genes(x, survey, k, np.flatnonzero(waiting), n_jobs))
        if retained < x.shape[0]:
            store(_from_column_means(x, survey))
    if report is not None:
        report(trace)
    info = {"maxp": maxp, "searched_all_genes": retained <= maxp, "n_set_aside": x.shape[0] - retained}
    return Imputation(fills, fallback, info=info)
