"""kNN imputation of a matrix that is not in memory, and of awkward ones."""

import tracemalloc

import numpy as np
import pytest

from exprkit.core import blocks, row_subsets
from exprkit.core.impute import knn
from exprkit.core.rng.stream import as_stream


class OnDisk:
    """Gives runs of rows only, as fresh arrays, and counts what it gave."""

    def __init__(self, x):
        self._x, self.shape, self.rows_read = x, x.shape, 0

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        assert rows.step is None
        block = self._x[rows].copy()
        self.rows_read += len(block)
        return block


def matrix(p, n, rate):
    rng = np.random.default_rng(0)
    x = np.round(rng.normal(size=(p, 1)) * 2 + rng.normal(size=(p, n)), 1)
    x[rng.random(x.shape) < rate] = np.nan
    x[::97, 1:] = np.nan
    x[5:8] += 500
    x[5, 0] = np.nan
    return x


@pytest.fixture
def little_memory(monkeypatch):
    def limit(cells):
        monkeypatch.setattr(row_subsets, "MEMORY_CELLS", cells)
        monkeypatch.setattr(knn, "_BATCH_CELLS", cells)
        for module in (blocks, row_subsets, knn):
            monkeypatch.setattr(module, "row_blocks", lambda shape, _=None: row_blocks(shape, cells // 4))

    row_blocks = blocks.row_blocks
    return limit


@pytest.mark.parametrize("maxp", [100, None])
def test_same_result_and_stream_from_disk(maxp, little_memory):
    x = matrix(2000, 12, 0.1)
    streams = as_stream(3), as_stream(3)
    expected = knn.impute_knn(x, streams[0], maxp=maxp, n_jobs=1)
    little_memory(3000)
    result = knn.impute_knn(OnDisk(x), streams[1], maxp=maxp, n_jobs=2)
    np.testing.assert_array_equal(result.fills, expected.fills)
    np.testing.assert_array_equal(result.fallback, expected.fallback)
    np.testing.assert_array_equal(streams[0].state, streams[1].state)


def test_memory_and_passes_are_bounded(little_memory):
    x = matrix(20_000, 200, 0.001)
    knn.impute_knn(x[:300], as_stream(1), maxp=100)
    little_memory(2**16)
    source = OnDisk(x)
    tracemalloc.start()
    knn.impute_knn(source, as_stream(1), maxp=200, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert source.rows_read < 25 * len(x)


def test_splitting_beside_the_search_changes_nothing(little_memory):
    x = matrix(2000, 12, 0.1)
    expected = knn.impute_knn(x, as_stream(3), maxp=100, n_jobs=1)
    little_memory(3000)
    np.testing.assert_array_equal(knn.impute_knn(x, as_stream(3), maxp=100, n_jobs=2).fills, expected.fills)


def test_thousands_of_identical_genes():
    x = np.vstack([np.zeros((4000, 8)), matrix(100, 8, 0.1)])
    x[0, 0] = np.nan
    result = knn.impute_knn(x, as_stream(1))
    assert result.fills[0] == 0
    assert not result.fallback[0]
    assert np.isfinite(result.fills).all()


def test_all_genes_are_searched_only_where_affordable(monkeypatch):
    x = matrix(2000, 12, 0.1)
    assert knn.impute_knn(x, as_stream(1), maxp=None).info["searched_all_genes"]
    monkeypatch.setattr(knn, "AFFORDABLE", 1e6)
    result = knn.impute_knn(x, as_stream(1), maxp=None)
    assert not result.info["searched_all_genes"]
    np.testing.assert_array_equal(result.fills, knn.impute_knn(x, as_stream(1), maxp=1500).fills)
