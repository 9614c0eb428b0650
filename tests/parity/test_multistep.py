"""Each stage of the multistep tree beside samr, cor, dist, hclust, cutree, prcomp and J48."""

from dataclasses import asdict

import numpy as np
import pytest

import exprkit as ek
import r_reference
from exprkit.estimators import MetageneTransformer, MultistepTreeClassifier
from r_reference._interface import available
from r_reference._session import call


def example(name):
    if name == "golub":
        return ek.datasets.golub(), {}
    if name == "three classes":
        return ek.datasets.simulate(600, (12, 9, 15), changed=0.2, effect=0.8, rng=2), {"variance": 0.7}
    return ek.datasets.simulate(600, (14, 14), changed=0.1, effect=0.7, rng=3), {"n_clusters": 3, "fdr": 0.1}


@pytest.mark.parametrize("name", ["golub", "three classes", "other options"])
def test_every_stage(name, from_r):
    adata, options = example(name)
    train = np.arange(adata.n_obs) % 5 > 0
    X, y, new = adata.X[train], adata.obs["group"][train], adata.X[~train]
    r = from_r(lambda: asdict(r_reference.multistep_tree(X.T, y, newdata=new.T, seed=7, **options)))

    ours = MultistepTreeClassifier(random_state=7, **options).fit(X, y)
    np.testing.assert_array_equal(np.flatnonzero(ours.support_), r["genes"])
    np.testing.assert_allclose(ours.linkage_[:, 2], r["heights"], rtol=1e-10)
    np.testing.assert_array_equal(ours.metagenes_.clusters, r["clusters"])
    assert ours.metagenes_.names == r["names"].tolist()
    # Builds of LAPACK disagree on the sign of a rare component, so a recording can vouch only for those in the tree.
    signs = np.ones(len(r["names"])) if available() else np.sign((ours.metagenes_.loadings * r["loadings"]).sum(axis=0))
    np.testing.assert_allclose(ours.metagenes_.loadings * signs, r["loadings"], atol=1e-10)
    np.testing.assert_allclose(ours.metagene_scores(X) * signs, r["scores"], atol=1e-10)
    assert ours.export_text() == r["tree"]
    np.testing.assert_allclose(ours.predict_proba(new), r["probabilities"], atol=1e-12)


def awkward(seed):
    random = np.random.default_rng(seed)
    n, p = random.integers(6, 30), random.integers(12, 90)
    X = random.normal(size=(n, p)) + random.normal(size=(n, 1)) * random.normal(size=p)
    X = X.round(1) if seed % 2 else X
    X[:, :3] = X[:, 3:6] if seed % 3 == 0 else X[:, :3]
    return X * 10.0 ** random.choice([-100, -6, 0, 9, 100])


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(40))
def test_metagenes_of_random_matrices(seed):
    X = awkward(seed)
    source = """function(x) {
      clusters <- cutree(hclust(dist(cor(x)), "complete"), 6)
      list(clusters = clusters - 1L, first = sapply(1:6, function(k) prcomp(x[, clusters == k, drop = FALSE])$x[, 1]))
    }"""
    r = call(source, X)
    ours = MetageneTransformer(variance=0).fit(X)
    np.testing.assert_array_equal(ours.metagenes_.clusters, r["clusters"])
    np.testing.assert_allclose(ours.transform(X), r["first"], atol=1e-9 * np.abs(X).max())


def test_a_constant_gene_stops_r_but_correlates_with_none(from_r):
    X = np.random.default_rng(0).normal(size=(8, 10))
    X[:, 4:6] = 2
    source = "function(x) tryCatch(hclust(dist(cor(x)))$method, error = conditionMessage)"
    assert "NA/NaN/Inf" in str(from_r(lambda: {"outcome": call(source, X)})["outcome"])
    assert np.isfinite(MetageneTransformer().fit_transform(X)).all()
