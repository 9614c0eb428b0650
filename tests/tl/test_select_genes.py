"""Gene selection on an AnnData."""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprkit as ek
from exprkit.estimators import SELECTORS
from exprkit.estimators.imputers.simple import GeneMeanImputer
from exprkit.study.lazy import LazyRows


@pytest.fixture
def adata():
    adata = ek.datasets.simulate(120, (10, 12), changed=0.1, effect=2)
    adata.X = adata.X.astype(np.float32).astype(np.float64)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", "treated"])
    return adata


@pytest.mark.parametrize("method", SELECTORS)
def test_stores_the_estimators_choice_and_survives_h5ad(method, adata, tmp_path):
    ek.tl.select_genes(adata, "group", method=method, n_genes=4, n_folds=3)
    expected = SELECTORS[method](n_genes=4).fit(adata.X, adata.obs["group"])
    adata.write_h5ad(tmp_path / "result.h5ad")
    saved = ad.read_h5ad(tmp_path / "result.h5ad")
    assert list(saved.uns["select_genes"]["genes"]) == list(adata.var_names[expected.selected_])
    assert list(saved.uns["select_genes"]["classes"]) == ["WT/KO", "treated"]
    np.testing.assert_array_equal(saved.var["selected"], expected.get_support())
    np.testing.assert_array_equal(saved.var["selected_rank"].iloc[expected.selected_], [1, 2, 3, 4])
    assert saved.var["selected_frequency"].sum() == pytest.approx(4)
    for name, scores in expected.stage_scores_.items():
        np.testing.assert_array_equal(saved.var[f"selected_{name}"], scores)


def with_matrix(adata, X):
    return ad.AnnData(X, obs=adata.obs.copy(), var=adata.var.copy())


def read_only(adata):
    adata = adata.copy()
    adata.X.flags.writeable = False
    return adata


FORMS = {
    "turned": lambda adata: adata.T.copy(),
    "sparse": lambda adata: with_matrix(adata, sparse.csr_matrix(adata.X)),
    "float32": lambda adata: with_matrix(adata, adata.X.astype(np.float32)),
    "view": lambda adata: adata[np.arange(adata.n_obs)],
    "read-only": read_only,
}


@pytest.mark.parametrize("method", ["ks_relief", "relieff", "fscore_svm_rfe"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(form, method, adata):
    other = FORMS[form](adata)
    ek.tl.select_genes(other, "group", method=method, n_folds=2, n_jobs=1)
    ek.tl.select_genes(adata, "group", method=method, n_folds=2, n_jobs=2)
    pd.testing.assert_frame_equal(other.obs if form == "turned" else other.var, adata.var, check_exact=True)


@pytest.mark.parametrize("method", ["ks", "ks_relief"])
def test_a_matrix_on_disk_is_read_in_blocks(method, tmp_path, monkeypatch):
    adata = ek.datasets.simulate(22_000, (50, 50), changed=0.001)
    adata.write_h5ad(tmp_path / "large.h5ad")
    read, lengths = LazyRows.__getitem__, []
    monkeypatch.setattr(LazyRows, "__getitem__", lambda *args: lengths.append(len(block := read(*args))) or block)
    backed = ad.read_h5ad(tmp_path / "large.h5ad", backed="r")
    for each in (adata, backed):
        ek.tl.select_genes(each, "group", method=method, n_folds=2)
    backed.file.close()
    assert 0 < max(lengths) < 22_000
    pd.testing.assert_frame_equal(backed.var, adata.var, check_exact=True)
    pd.testing.assert_frame_equal(backed.uns["select_genes"]["curve"], adata.uns["select_genes"]["curve"])


def test_unlabelled_samples_take_no_part(adata):
    labelled = adata[3:].copy()
    adata.obs["group"] = adata.obs["group"].where(np.arange(adata.n_obs) >= 3)
    for each in (adata, labelled):
        ek.tl.select_genes(each, "group")
    pd.testing.assert_frame_equal(adata.var, labelled.var)


def test_a_real_signature_is_more_stable_than_one_from_noise(adata):
    adata.obs["shuffled"] = np.arange(adata.n_obs) % 2
    ek.tl.select_genes(adata, "group", method="fscore", n_genes=12, n_folds=4)
    ek.tl.select_genes(adata, "shuffled", method="fscore", n_genes=12, n_folds=4, key_added="noise")
    assert adata.uns["select_genes"]["stability"] > 0.95
    assert adata.uns["noise"]["stability"] == pytest.approx(adata.var["noise_frequency"][adata.var["noise"]].mean())
    assert adata.uns["noise"]["stability"] < 0.8


def test_each_fold_imputes_its_own_samples_and_unmeasured_genes_are_never_chosen(adata, monkeypatch):
    adata.X[:, 5] = adata.X[::4, 9] = np.nan
    ek.pp.impute(adata, "gene_mean")
    adata.X[:, 5] = 100 * adata.obs["group"].cat.codes
    impute, seen = GeneMeanImputer._impute, []
    monkeypatch.setattr(GeneMeanImputer, "_impute", lambda self, x: seen.append(x.copy()) or impute(self, x))
    ek.tl.select_genes(adata, "group", method="fscore", n_genes=119, n_folds=2)
    assert [x.shape for x in seen if x.shape[1] < 22] == [(119, 11)] * 2
    assert sum(np.isnan(x).sum() for x in seen[-2:]) == 6
    assert not adata.var["selected"].iloc[5]
    assert adata.var["selected_frequency"].iloc[5] == 0


def test_subjects_are_left_out_whole(adata):
    adata.obs["patient"] = np.arange(adata.n_obs) % 3
    ek.tl.select_genes(adata, "group", subject="patient")
    assert adata.uns["select_genes"]["n_folds"] == 3


def test_a_second_run_leaves_nothing_of_the_first(adata):
    ek.tl.select_genes(adata, "group")
    ek.tl.select_genes(adata, "group", method="s2n", n_folds=0)
    assert list(adata.var.columns) == ["changed", "selected", "selected_rank", "selected_signal_to_noise"]


def test_warns_when_too_few_genes_qualify(adata):
    with pytest.warns(ek.ExprkitWarning, match="Only 0 genes"):
        ek.tl.select_genes(adata, "group", threshold=1)
    assert not adata.var["selected"].any()


@pytest.mark.parametrize(
    ("cell", "arguments", "message"),
    [
        (np.nan, {}, "1 values are missing. Impute first"),
        (-np.inf, {}, "gene 'gene3', sample 'sample2' is -Inf"),
        (0, {"method": "lasso"}, "method must be one of"),
        (0, {"k": 3}, "no option 'k'. It takes: alpha"),
        (0, {"n_folds": 1}, "n_folds"),
        (0, {"groupby": "site"}, "at least two classes in 'site'"),
    ],
)
def test_a_failed_call_names_the_cause_and_stores_nothing(cell, arguments, message, adata):
    adata.X[1, 2] = cell
    adata.obs["site"] = "one"
    with pytest.raises(ek.InputError, match=message):
        ek.tl.select_genes(adata, **{"groupby": "group"} | arguments)
    assert list(adata.var.columns) == ["changed"]
    assert not adata.uns


@pytest.mark.parametrize("method", SELECTORS)
def test_no_gene_enters_twice(method, adata):
    twice = ad.concat([adata, adata], axis=1, index_unique="_", merge="same")
    twice.X = twice.X + np.random.default_rng(0).normal(0, 0.2, twice.shape)
    twice.var["symbol"] = np.tile(adata.var_names, 2)
    ek.tl.select_genes(twice, "group", method=method, n_genes=8, n_folds=0)
    assert twice.var["symbol"][twice.var["selected"]].nunique() == 8
    twice.var["symbol"] = "---"
    ek.tl.select_genes(twice, "group", method=method, n_genes=8, n_folds=0)
    assert twice.var["selected"].sum() == 8


def test_forward_selection_passes_over_genes_that_repeat_each_other():
    random, y = np.random.default_rng(0), np.arange(90) // 30
    X = random.normal(size=(90, 200))
    X[:, :20] = (5 * (y == 0) + random.normal(size=90))[:, None] + X[:, :20] / 10
    X[:, 20] += 2.5 * (y == 1)
    assert 20 not in ek.estimators.FScoreSelector(n_genes=10).fit(X, y).selected_
    forward = ek.estimators.ForwardSelector(n_genes=2).fit(X, y)
    assert sorted(forward.selected_)[0] < 20 == max(forward.selected_)
    least = forward.scores_[forward.selected_].min()
    assert set(ek.estimators.ForwardSelector(threshold=0.9 * least).fit(X, y).selected_) >= set(forward.selected_)


def test_the_accuracy_is_that_of_the_model_saved_from_each_fold(adata, tmp_path):
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    adata.X[:, adata.var["changed"]] += np.random.default_rng(1).normal(0, 1.5, (22, 12))
    raw = adata.copy()
    ek.pp.impute(adata, "gene_mean")
    ek.tl.select_genes(adata, "group", method="forward", n_genes=4, n_folds=3)
    ek.tl.classify(adata, "group", n_folds=3)
    record, right = adata.uns["select_genes"], []
    for fold in adata.obs["classify_cv_fold"].unique():
        held_out = (adata.obs["classify_cv_fold"] == fold).to_numpy()
        training = raw[~held_out].copy()
        ek.pp.impute(training, "gene_mean")
        ek.tl.select_genes(training, "group", method="forward", n_genes=4, n_folds=2)
        ek.estimators.save_model(training, tmp_path / "signature.json", key="select_genes")
        model = ek.estimators.load_model(tmp_path / "signature.json")
        assert set(model.genes[model.needed]) == set(training.uns["select_genes"]["genes"])
        with warnings.catch_warnings(action="ignore", category=ek.ExprkitWarning):
            right += list(model.predict(raw[held_out]) == raw.obs["group"][held_out].astype(object))
    assert 0.6 < np.mean(right) < 1
    assert record["cv"]["accuracy"] == pytest.approx(np.mean(right))
    curve = record["curve"].set_index("n_genes")
    assert list(curve.index) == [1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50]
    assert curve.loc[4, "accuracy"] == record["cv"]["accuracy"]
    assert curve["balanced_accuracy"].between(curve["low"], curve["high"]).all()


def test_a_signature_from_noise_is_no_better_than_chance():
    adata = ek.datasets.simulate(1000, (30, 30), changed=0)
    ek.tl.select_genes(adata, "group", method="forward")
    assert not adata.uns["select_genes"]["cv"]["better_than_chance"]
    assert adata.uns["select_genes"]["curve"]["accuracy"].mean() < 0.62


def test_groups_choose_the_contrast():
    adata = ek.datasets.simulate(120, (8, 8, 8), changed=0.2, effect=2)
    two = adata[8:].copy()
    ek.tl.select_genes(two, "group", n_folds=0)
    ek.tl.select_genes(adata, "group", groups="g2", reference="g3", n_folds=2)
    assert list(adata.uns["select_genes"]["classes"]) == ["g3", "g2"]
    assert list(adata.uns["select_genes"]["genes"]) == list(two.uns["select_genes"]["genes"])
