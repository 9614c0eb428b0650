"""A study of several blocks, and the calls that must give the same result wherever it lies and wherever they run."""

import pytest

import exprkit as ek
from exprkit.core.blocks import BLOCK_CELLS, map_blocks, row_blocks
from exprkit.core.differential import counts
from exprkit.study import matrix
from exprkit.study.lazy import LazyRows
from tests.scale.small_blocks import SMALL_BLOCK


@pytest.fixture(scope="session")
def large_study():
    """Over two blocks of genes, with few gaps so that filling them is quick."""
    adata = ek.datasets.simulate(2 * BLOCK_CELLS // 200 + 500, (100, 100), changed=0.01, missing=0.0002)
    del adata.layers["truth"]
    adata.X[:, 7] = float("nan")
    return adata


@pytest.fixture
def small_limits(monkeypatch):
    """A matrix of some thousand values is then worked through in blocks, and may not be loaded."""
    monkeypatch.setattr(row_blocks, "__defaults__", (SMALL_BLOCK,))
    monkeypatch.setitem(map_blocks.__kwdefaults__, "cells", SMALL_BLOCK)
    monkeypatch.setattr(counts, "MEMORY_CELLS", SMALL_BLOCK)
    monkeypatch.setattr(matrix, "MOST_LOADED", SMALL_BLOCK)


@pytest.fixture
def largest_read(monkeypatch):
    """The most values that were read from disk at once."""
    sizes, read = [0], LazyRows.__getitem__

    def counted(self, rows):
        block = read(self, rows)
        sizes.append(block.size)
        return block

    monkeypatch.setattr(LazyRows, "__getitem__", counted)
    return lambda: max(sizes)
