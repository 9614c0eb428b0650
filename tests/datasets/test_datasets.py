"""The bundled examples and the simulator."""

import numpy as np
import pytest

import exprkit as ek
from r_reference._session import call


def test_golub():
    adata = ek.datasets.golub()
    assert adata.shape == (38, 3051)
    assert adata.obs["group"].value_counts().to_dict() == {"ALL": 27, "AML": 11}


def test_yeast_alpha_keeps_its_gaps():
    adata = ek.datasets.yeast_alpha()
    assert adata.shape == (18, 800)
    assert list(adata.obs["minutes"]) == list(range(0, 120, 7))
    assert np.isnan(adata.X).any()


@pytest.mark.live_r
def test_bundled_values_are_rs():
    golub = call('function() get(data(golub, package = "multtest", envir = environment()))')
    alpha = call('function() get(data(yeast, package = "kohonen", envir = environment()))$alpha')
    np.testing.assert_array_equal(ek.datasets.golub().X.T, golub)
    np.testing.assert_array_equal(ek.datasets.yeast_alpha().X.T, alpha)


def test_simulated_genes_change_as_marked():
    adata = ek.datasets.simulate(200, (50, 50), effect=3)
    difference = np.abs(adata.X[50:].mean(axis=0) - adata.X[:50].mean(axis=0))
    np.testing.assert_array_equal(difference > 1.5, adata.var["changed"])
    assert adata.var["changed"].sum() == 10


@pytest.mark.parametrize("sizes", [20, ()])
def test_group_sizes_must_be_a_list(sizes):
    with pytest.raises(ek.InputError, match="group_sizes must list"):
        ek.datasets.simulate(50, sizes)
