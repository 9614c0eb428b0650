"""The two imputers that model each variable on the others."""

import anndata as ad
import numpy as np
import pytest
from sklearn.base import clone

import exprkit as ek
from exprkit.estimators import MiceImputer, MissForestImputer

each_imputer = pytest.mark.parametrize("imputer", [MiceImputer(maxit=2), MissForestImputer(ntree=10)], ids=repr)


@pytest.fixture
def truth():
    """Samples x genes."""
    rng = np.random.default_rng(0)
    return 2 * rng.normal(size=80) + rng.normal(size=(21, 80)) / 2


def test_the_draws_are_those_of_r_shaped_mice(truth):
    x = ek.r.prodNA(truth)
    adata = ad.AnnData(x.copy())
    ek.pp.impute(adata, "mice", m=3, model="norm", maxit=2, rng=4, store_draws=True)
    imp = ek.r.mice(x.T, m=3, method="norm", maxit=2, seed=4)
    for number, completed in ek.r.complete(imp, "all").items():
        np.testing.assert_array_equal(adata.layers[f"draw_{number}"].T, completed)
    np.testing.assert_allclose(adata.X, np.mean([adata.layers[f"draw_{i}"] for i in (1, 2, 3)], axis=0))
    np.testing.assert_array_equal(adata.uns["impute"]["info"]["chain_variance"], imp.chainVar)
    assert imp.chainMean.shape == (21, 2, 3)


def test_the_fills_are_those_of_r_shaped_missforest(truth):
    x = ek.r.prodNA(truth)
    imputer, expected = MissForestImputer(ntree=5, random_state=4), ek.r.missForest(x.T, ntree=5, seed=4)
    np.testing.assert_array_equal(imputer.fit_transform(x).T, expected.ximp)
    assert imputer.imputation_.info["oob_nrmse"] == expected.OOBerror["NRMSE"]


@pytest.mark.parametrize(("rows", "kinds"), [("genes", {"collinear"}), ("samples", {"ridge"})])
def test_events_survive_h5ad(truth, rows, kinds, tmp_path):
    adata = ad.AnnData(ek.r.prodNA(truth[[0, *range(15)]]))
    ek.pp.impute(adata, "mice", m=2, maxit=1, rows=rows)
    adata.write_h5ad(tmp_path / "a.h5ad")
    events = ad.read_h5ad(tmp_path / "a.h5ad").uns["impute"]["info"]["events"]
    assert set(events["kind"]) == kinds
    np.testing.assert_array_equal(events["penalty"] > 0, events["kind"] == "ridge")
    assert not np.isnan(adata.X).any()


@each_imputer
@pytest.mark.parametrize("rows", ["genes", "samples"])
def test_a_new_sample_with_gaps_in_new_places(imputer, rows, truth):
    fitted = clone(imputer).set_params(rows=rows).fit(truth[:20])
    new = truth[19:].copy()
    new[0, 40] = new[1, :15] = np.nan
    filled = fitted.transform(new)
    np.testing.assert_array_equal(filled[1:], fitted.transform(new[1:]))
    assert np.sqrt(np.mean((filled[1, :15] - truth[20, :15]) ** 2)) < 1


@each_imputer
def test_a_gene_without_values_among_the_variables(imputer, truth):
    x = truth[:, :6].copy()
    x[:, 2] = x[0, 0] = np.nan
    with pytest.warns(UserWarning, match="invented: '3'"):
        fitted = clone(imputer).set_params(rows="samples").fit(x)
    assert np.isfinite(fitted.completed_).all()
    np.testing.assert_array_equal(fitted.imputation_.fallback, np.nonzero(np.isnan(x.T))[0] == 2)
