"""Label propagation on an AnnData."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprkit as ek
from exprkit.tl._propagate_labels import METHODS


@pytest.fixture
def adata():
    adata = ek.datasets.simulate(300, (14, 16), changed=0.3, effect=2)
    adata.X = adata.X.astype(np.float32).astype(np.float64)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", "-1"])
    adata.obs["known"] = adata.obs["group"].where(np.arange(30) % 5 == 0)
    return adata


@pytest.mark.parametrize("method", METHODS)
def test_labels_every_sample_and_survives_h5ad(method, adata, tmp_path):
    ek.tl.propagate_labels(adata, "known", method=method, **({"n_components": 1} if method == "lle_knn" else {}))
    adata.write_h5ad(tmp_path / "result.h5ad")
    saved = ad.read_h5ad(tmp_path / "result.h5ad")
    assert list(saved.obs["propagated"]) == list(adata.obs["group"])
    classes = saved.uns["propagate_labels"]["classes"]
    assert list(classes[saved.obsm["propagated_scores"].argmax(axis=1)]) == list(adata.obs["group"])
    assert saved.obs["propagated_confidence"].between(0, 1).all()


@pytest.mark.parametrize("form", ["turned", "sparse", "float32", "view", "read-only", "layer"])
def test_every_form_gives_the_same_answer(form, adata):
    other = {"turned": adata.T.copy(), "view": adata[np.arange(30)]}.get(form, adata.copy())
    if form in ("sparse", "float32"):
        other = ad.AnnData(sparse.csc_matrix(adata.X) if form == "sparse" else adata.X.astype("f4"), obs=other.obs)
    if form == "read-only":
        other.X.flags.writeable = False
    if form == "layer":
        other.layers["values"], other.X = other.X.copy(), np.zeros(other.shape)
    ek.tl.propagate_labels(other, "known", layer="values" if form == "layer" else None, n_jobs=1)
    ek.tl.propagate_labels(adata, "known", n_jobs=2)
    pd.testing.assert_frame_equal(other.var if form == "turned" else other.obs, adata.obs, check_exact=True)


def test_flags_and_suggestions(adata):
    adata.obs.loc["sample30", "known"] = "WT/KO"
    ek.tl.propagate_labels(adata, "known", n_suggestions=3)
    result = adata.uns["propagate_labels"]
    assert list(result["flagged"]) == list(adata.obs_names[adata.obs["propagated_flagged"]]) == ["sample30"]
    assert adata.obs.loc["sample30", "propagated"] == "WT/KO"
    assert adata.obs.loc[result["suggested"], "propagated_suggestion"].tolist() == [1, 2, 3]
    assert adata.obs.loc[result["suggested"], "known"].isna().all()


def test_all_labels_known(adata):
    ek.tl.propagate_labels(adata, "group")
    assert (adata.obs["propagated_support"] > 0).all()
    assert adata.uns["propagate_labels"]["suggested"].size == 0


def test_a_representation_replaces_the_genes(adata):
    halves = np.arange(30) % 2
    adata.obsm["X_other"] = np.column_stack([100.0 * halves, np.arange(30)])
    adata.obs["known"] = ["even", "odd", *[None] * 28]
    ek.tl.propagate_labels(adata, "known", use_rep="X_other")
    np.testing.assert_array_equal(adata.obs["propagated"].cat.codes, halves)


@pytest.mark.parametrize("key", ["neighbors", "connectivities"])
def test_a_stored_graph_is_followed_and_cut_off_samples_stay_unlabelled(key, adata):
    steps = np.arange(20)
    adata.obsp["connectivities"] = sparse.csr_matrix((np.ones(20, "f4"), (steps, steps + 1)), shape=(30, 30))
    adata.uns["neighbors"] = {"connectivities_key": "connectivities"}
    adata.obs["known"] = ["a", *[None] * 19, "b", *[None] * 9]
    ek.tl.propagate_labels(adata, "known", neighbors_key=key)
    assert np.delete(adata.obs["propagated"].cat.codes, 10).tolist() == [0] * 10 + [1] * 10 + [-1] * 9
    assert adata.uns["propagate_labels"]["n_unreached"] == 9


def test_genes_without_a_measurement_are_left_out(adata):
    without = adata[:, 1:].copy()
    adata.X[:, 0] = np.nan
    ek.pp.impute(adata, "gene_mean")
    for each in (adata, without):
        ek.tl.propagate_labels(each, "known")
    np.testing.assert_allclose(adata.obsm["propagated_scores"], without.obsm["propagated_scores"])


def test_a_second_run_leaves_nothing_of_the_first(adata):
    ek.tl.propagate_labels(adata, "known")
    ek.tl.propagate_labels(adata, "known", method="s2n_knn")
    assert list(adata.obs.columns) == ["group", "known", "propagated", "propagated_confidence"]
    assert not adata.obsp


@pytest.mark.parametrize(
    ("cell", "arguments", "message"),
    [
        (np.nan, {}, "Impute first"),
        (-np.inf, {}, "gene 'gene3', sample 'sample2' is -Inf"),
        (0, {"known": "site"}, "at least two classes in 'site'"),
        (0, {"key_added": "known"}, "overwrite"),
        (0, {"use_rep": "X_pca"}, "no representation 'X_pca'"),
        (0, {"neighbors_key": "neighbors"}, "scanpy.pp.neighbors"),
        (0, {"neighbors_key": "neighbors", "n_neighbors": 4}, "'n_neighbors' would shape a new graph"),
        (0, {"neighbors_key": "neighbors", "method": "lle_knn"}, "uses no graph"),
        (0, {"neighbors_key": "neighbors", "use_rep": "X_pca"}, "only one of"),
        (0, {"gamma": 20}, "no option 'gamma'"),
        (0, {"n_suggestions": -1}, "n_suggestions"),
    ],
)
def test_a_failed_call_names_the_cause_and_stores_nothing(cell, arguments, message, adata):
    adata.X[1, 2] = cell
    adata.obs["site"] = "one"
    with pytest.raises(ek.InputError, match=message):
        ek.tl.propagate_labels(adata, **{"known": "known"} | arguments)
    assert list(adata.obs.columns) == ["group", "known", "site"]
    assert [*adata.uns, *adata.obsm, *adata.obsp] == []


def test_minus_one_is_not_silently_taken_as_a_class():
    adata = ek.datasets.simulate(50, (3, 3))
    adata.obs["known"] = [0, -1, -1, 1, -1, -1]
    with pytest.raises(ek.InputError, match="If -1 in 'known' means unlabelled"):
        ek.tl.propagate_labels(adata, "known")


@pytest.mark.parametrize("seed", range(5))
def test_one_wrong_label_does_not_take_half_of_a_class_that_lies_apart(seed):
    adata = ek.datasets.simulate(400, (20, 20), changed=0.1, effect=2.5, n_factors=0, rng=seed)
    adata.obs["known"] = adata.obs["group"].where(np.arange(40) % 20 < 5)
    adata.obs.loc["sample1", "known"] = "g2"
    ek.tl.propagate_labels(adata, "known")
    assert list(adata.obs["propagated"][1:]) == list(adata.obs["group"][1:])
    assert list(adata.uns["propagate_labels"]["flagged"]) == ["sample1"]


def test_a_lone_label_keeps_a_real_subgroup():
    generator = np.random.default_rng(0)
    near, far = generator.normal(8, 2, (2, 300))
    centres = np.repeat(
        [near + generator.normal(0, 0.4, 300), near + generator.normal(0, 0.4, 300), far], [30, 15, 30], 0
    )
    adata, classes = ad.AnnData(centres + generator.normal(size=centres.shape)), np.repeat(["a", "b"], [30, 45])
    adata.obs["known"] = pd.Categorical(np.where(np.isin(np.arange(75), np.r_[0:6, 30, 45:50]), classes, None))
    ek.tl.propagate_labels(adata, "known")
    assert np.mean(adata.obs["propagated"][30:45] == "b") > 0.9
