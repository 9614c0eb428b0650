"""A study of several blocks, and the calls that must give the same result wherever it lies and wherever they run."""

import pytest

import exprkit as ek
from exprkit.core.blocks import BLOCK_CELLS


@pytest.fixture(scope="session")
def large_study():
    """Over two blocks of genes, with few gaps so that filling them is quick."""
    adata = ek.datasets.simulate(2 * BLOCK_CELLS // 200 + 500, (100, 100), changed=0.01, missing=0.0002)
    del adata.layers["truth"]
    adata.X[:, 7] = float("nan")
    return adata
