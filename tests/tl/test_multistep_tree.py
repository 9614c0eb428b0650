import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import exprkit as ek
from exprkit.estimators import KNNImputer, MultistepTreeClassifier, load_model
from exprkit.estimators.pipeline import ExpressionPipeline
from tests.properties.forms import assert_same


def simulated(sizes=(10, 10), **options):
    return ek.datasets.simulate(200, sizes, **{"changed": 0.2, "effect": 1.0} | options)


def test_it_stores_the_classifier_and_its_cross_validation():
    adata = simulated((12, 8), effect=0.6)
    ek.tl.multistep_tree(adata, "group", rng=4)
    result, y = adata.uns["multistep_tree"], adata.obs["group"].to_numpy()
    classifier = MultistepTreeClassifier(random_state=4, warn_if_empty=False).fit(adata.X, y)
    assert result["tree"] == classifier.export_text()
    np.testing.assert_array_equal(adata.var["gene_cluster"].notna(), classifier.support_)
    scores = (adata.X - adata.X.mean(axis=0)) @ adata.varm["metagene_loadings"].to_numpy()
    np.testing.assert_allclose(adata.obsm["X_metagenes"], scores, atol=1e-12)

    held_out = cross_val_predict(classifier, adata.X, y, cv=PredefinedSplit(adata.obs["tree_cv_fold"]))
    assert adata.obs["tree_cv_prediction"].tolist() == held_out.tolist()
    cv = result["cv"]
    assert cv["accuracy"] == np.mean(held_out == y) < 1
    assert cv["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(y, held_out))
    assert cv["sensitivity"] == pytest.approx(recall_score(y, held_out, pos_label="g2"))
    assert cv["specificity"] == pytest.approx(recall_score(y, held_out, pos_label="g1"))
    np.testing.assert_array_equal(cv["confusion"], confusion_matrix(y, held_out))
    assert (cv["n_folds"], cv["majority_share"]) == (5, 0.6)


@pytest.mark.filterwarnings("ignore:Trying to modify")
@pytest.mark.parametrize("form", ["turned", "sparse", "view", "read-only", "layer", "threads"])
def test_storage_changes_nothing(form):
    expected, adata = simulated(), simulated()
    ek.tl.multistep_tree(expected, "group", n_folds=3, n_jobs=1)
    if form == "turned":
        adata = adata.T
    elif form == "sparse":
        adata.X = sparse.csc_matrix(adata.X)
    elif form == "view":
        adata = adata[:, :]
    elif form == "read-only":
        adata.X.flags.writeable = False
    elif form == "layer":
        adata.layers["own"], adata.X = adata.X, None
    ek.tl.multistep_tree(adata, "group", n_folds=3, layer="own" if form == "layer" else None, n_jobs=3)
    adata = adata.T if form == "turned" else adata
    np.testing.assert_array_equal(adata.obsm["X_metagenes"], expected.obsm["X_metagenes"])
    pd.testing.assert_frame_equal(adata.obs, expected.obs)
    pd.testing.assert_frame_equal(adata.var, expected.var)


def test_results_survive_h5ad(tmp_path):
    adata = simulated()
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", 'a"b'])
    ek.tl.multistep_tree(adata, "group", n_folds=2)
    adata.write_h5ad(tmp_path / "result.h5ad")
    back = ek.read(tmp_path / "result.h5ad")
    assert_same(back.uns["multistep_tree"], adata.uns["multistep_tree"])
    assert set(load_model(back).predict(adata)) == {"WT/KO", 'a"b'}


def test_unlabelled_samples_are_only_predicted():
    adata = simulated((12, 12), effect=2)
    truth = adata.obs["group"].tolist()
    adata.obs.loc[["sample1", "sample24"], "group"] = np.nan
    alone = adata[1:23].copy()
    for each in (adata, alone):
        ek.tl.multistep_tree(each, "group", n_folds=3, observed_thresholds=False)
    np.testing.assert_array_equal(adata.obsm["X_metagenes"][1:23], alone.obsm["X_metagenes"])
    assert_same(adata.uns["multistep_tree"]["cv"], alone.uns["multistep_tree"]["cv"])
    assert adata.obs["tree_prediction"].tolist() == truth
    assert adata.obs["tree_cv_fold"].iloc[[0, 23]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("contrast", "classes", "confusion_rows"),
    [
        ({}, ["g1", "g2", "g3"], [8, 9, 10]),
        ({"groups": "g1", "reference": "g3"}, ["g3", "g1"], [10, 8]),
        ({"groups": ["g2", "g3"]}, ["g2", "g3"], [9, 10]),
        ({"groups": "g2", "reference": "rest"}, ["rest", "g2"], [18, 9]),
        ({"groups": {"sick/ill": ["g2", "g3"]}, "reference": "g1"}, ["g1", "sick/ill"], [8, 19]),
    ],
)
def test_contrasts(contrast, classes, confusion_rows):
    adata = simulated((8, 9, 10), effect=2)
    adata.X[:8, :20] += 3
    ek.tl.multistep_tree(adata, "group", n_folds=2, key_added="own", **contrast)
    assert adata.uns["own"]["classes"].tolist() == classes
    assert adata.uns["own"]["cv"]["confusion"].sum(axis=1).tolist() == confusion_rows
    assert adata.obs["own_tree_prediction"].notna().sum() == sum(confusion_rows)
    assert set(adata.obsm) == {"X_own_metagenes", "own_tree_probabilities"}


def test_subjects_stay_in_one_fold():
    adata = simulated((12, 12))
    adata.obs["patient"] = np.arange(24) // 3
    ek.tl.multistep_tree(adata, "group", subject="patient")
    assert (adata.obs.groupby("patient")["tree_cv_fold"].nunique() == 1).all()
    assert adata.uns["multistep_tree"]["cv"]["n_folds"] == 4


def test_imputation_is_refitted_in_each_fold():
    adata = simulated(effect=0.7, missing=0.2)
    holed, y = adata.X.copy(), adata.obs["group"].to_numpy()
    ek.pp.impute(adata, "knn", k=3)
    # Fills that give the class away must not reach the folds.
    adata.X = np.where(np.isnan(holed), 50.0 * (y == "g2")[:, None], adata.X)
    ek.tl.multistep_tree(adata, "group", n_folds=4)
    pipeline = ExpressionPipeline([("fill", KNNImputer(k=3)), ("tree", MultistepTreeClassifier(warn_if_empty=False))])
    expected = cross_val_predict(pipeline, holed, y, cv=PredefinedSplit(adata.obs["tree_cv_fold"]))
    assert adata.obs["tree_cv_prediction"].tolist() == expected.tolist()


@pytest.mark.parametrize("imputed", [False, True])
def test_genes_without_a_value_are_never_selected(imputed):
    adata = simulated(effect=2, missing=0.02)
    adata.X[:, :4] = np.nan
    adata.X[10:] += 3
    adata.obs.loc["sample1", "group"] = np.nan
    if imputed:
        ek.pp.impute(adata, "knn")
    before = adata.X.copy()
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    assert adata.var["gene_cluster"].isna().tolist()[:5] == [True] * 4 + [False]
    assert adata.var["gene_cluster"][load_model(adata).needed].notna().all()
    np.testing.assert_array_equal(adata.X, before)


def test_without_significant_genes(tmp_path):
    adata = simulated((5, 5), changed=0, n_factors=0)
    with pytest.warns(ek.ExprkitWarning, match="No gene is significant"):
        ek.tl.multistep_tree(adata, "group", fdr=0.01)
    adata.write_h5ad(tmp_path / "result.h5ad")
    back = ek.read(tmp_path / "result.h5ad")
    assert (back.uns["multistep_tree"]["n_genes"], back.uns["multistep_tree"]["cv"]["accuracy"]) == (0, 0.5)
    ek.estimators.save_model(back, tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict(adata).tolist() == ["g1"] * 10
    assert ek.tl.trace_metagenes(back).empty
    assert ek.tl.enrich_metagenes(back, {"set": ["gene1"]}).empty


def test_folds_without_significant_genes_predict_the_majority():
    adata = simulated((3, 3), effect=4)
    with pytest.warns(ek.ExprkitWarning, match="of 3 folds no gene"):
        ek.tl.multistep_tree(adata, "group")
    in_empty_fold = adata.uns["multistep_tree"]["cv"]["n_genes"][adata.obs["tree_cv_fold"] - 1] == 0
    assert set(adata.obs["tree_cv_prediction"][in_empty_fold]) == {"g1"}


def test_a_second_run_leaves_nothing_of_the_first():
    adata = simulated()
    ek.tl.multistep_tree(adata, "group", n_folds=2)
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    assert list(adata.obs) == ["group", "tree_prediction"]
    assert "cv" not in adata.uns["multistep_tree"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "g9", "reference": "g1"}, "no class 'g9'"),
        ({"groups": "g1"}, "at least two classes"),
        ({"reference": "rest"}, "No class is left"),
        ({"groups": {"a": ["g1", "g2"], "b": "g2"}}, "more than one side"),
        ({"groups": ["g1", "g3"]}, "'g3' of 'group' have only one"),
        ({"n_folds": 1}, "n_folds"),
        ({"fdr": 5}, "fdr"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"variance": 50}, "variance"),
        ({"min_samples_leaf": -1}, "min_samples_leaf"),
        ({"subject": "nobody"}, "no column 'nobody'"),
    ],
)
def test_a_refused_call_changes_nothing(options, message):
    adata = simulated((8, 8, 1))
    before = repr(adata)
    with pytest.raises(ek.InputError, match=message):
        ek.tl.multistep_tree(adata, "group", **options)
    assert repr(adata) == before


def test_a_saved_tree_reads_gaps_under_a_detection_limit_as_low(tmp_path):
    adata = ek.datasets.simulate(600, (10, 10), changed=0, n_factors=0)
    adata.X[:, :60] = np.random.default_rng(0).normal(9, 0.3, (20, 60))
    adata.X[:10, :60] -= 5
    adata.X[adata.X < 6.5] = np.nan
    train, new = adata[::2].copy(), adata[1::2]
    ek.pp.impute(train)
    ek.tl.multistep_tree(train, "group", n_folds=0, observed_thresholds=False)
    ek.estimators.save_model(train, tmp_path / "model.json")
    assert list(ek.estimators.load_model(tmp_path / "model.json").predict(new)) == list(new.obs["group"])


def test_a_tree_from_a_zarr_store_predicts_as_before(tmp_path):
    ek.tl.multistep_tree(adata := simulated(), "group", n_folds=2)
    ek.write(adata, tmp_path / "result.zarr")
    stored = ek.read(tmp_path / "result.zarr")
    ek.estimators.save_model(stored, tmp_path / "model.json")
    pd.testing.assert_frame_equal(
        *(load_model(source).predict_proba(adata) for source in (tmp_path / "model.json", adata))
    )


@pytest.mark.parametrize("keeps_input", [True, False])
def test_only_a_layer_of_logs_is_recorded_as_logged(keeps_input):
    adata = simulated()
    adata.X = adata.layers["raw"] = 2**adata.X
    ek.pp.log2(adata)
    adata.layers["logs"] = adata.X.copy()
    if not keeps_input:
        del adata.layers["unlogged"]
    for layer in ("raw", "logs"):
        ek.tl.multistep_tree(adata, "group", layer=layer, n_folds=0)
        assert (load_model(adata).log2 is not None) == (layer == "logs")


def test_a_tree_on_counts_tells_counts_from_their_logs():
    adata = simulated((10, 10, 10), effect=6)
    adata.X = np.random.default_rng(0).poisson(2 ** (adata.X - 9)).astype(float)
    counts = adata.copy()
    ek.pp.log2(adata, force=True)
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    model = load_model(adata)
    assert [model.needs_logs(data) for data in (counts, adata, adata[[0]])] == [True, False, False]
