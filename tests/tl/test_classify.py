import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import exprkit as ek
from exprkit.core.classify.scores import Predictions
from exprkit.estimators import load_model, save_model
from exprkit.study.design import read_design
from exprkit.study.evaluation import score_record
from exprkit.study.folds import Folds
from exprkit.study.view import expression_view
from tests.properties.forms import assert_same


def simulated(sizes=(12, 8), **options):
    return ek.datasets.simulate(120, sizes, **{"changed": 0.2, "effect": 0.7} | options)


@pytest.mark.parametrize("sizes", [(22, 14), (12, 10, 9)])
def test_scores_are_those_of_the_held_out_predictions(sizes):
    adata = simulated(sizes, effect=0.4)
    ek.tl.classify(adata, "group")
    cv, truth = adata.uns["classify"]["cv"], adata.obs["group"].cat.codes
    predicted, probabilities = adata.obs["classify_cv_prediction"].cat.codes, adata.obsm["classify_cv_probabilities"]
    given = probabilities[:, 1] if len(sizes) == 2 else probabilities
    assert cv["auc"] == pytest.approx(metrics.roc_auc_score(truth, given, multi_class="ovr"))
    assert cv["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    weights = 1 / np.array(sizes)[truth]
    assert cv["brier"] == pytest.approx(
        np.average(((probabilities - np.eye(len(sizes))[truth]) ** 2).sum(1), 0, weights) / 2
    )
    curve = cv["roc"].query("`class` == 'g2'")
    expected = metrics.roc_curve(truth == 1, probabilities[:, 1], drop_intermediate=False)
    np.testing.assert_allclose([curve["fpr"], curve["tpr"]], expected[:2])
    assert cv["intervals"].eval("low < value < high").all()
    assert cv["intervals"]["baseline"]["accuracy"] == cv["majority_share"] == sizes[0] / sum(sizes)
    assert cv["calibration"]["samples"].sum() == sum(sizes)


def certain(truth, predicted, units=None):
    even = np.full((truth.size, 2), 0.5)
    return score_record(Predictions(truth, predicted, np.eye(2)[predicted], even), ["a", "b"], 1, units)["intervals"]


def test_intervals_are_jeffreys_and_count_subjects():
    truth = np.arange(40) % 2
    predicted = np.where(np.arange(40) < 10, 0, truth)
    # The 2.5% and 97.5% points of Beta(15.5, 5.5), and the 2.5% point of Beta(20.5, 0.5).
    once = certain(truth, predicted)
    np.testing.assert_allclose(once.loc["sensitivity", ["low", "high"]], [0.536, 0.898], atol=0.015)
    np.testing.assert_allclose(once.loc["specificity", ["low", "high"]], [0.883, 1], atol=0.015)
    subjects = np.tile(np.arange(40), 5)
    np.testing.assert_allclose(certain(truth[subjects], predicted[subjects], subjects), once, atol=1e-9)


def test_noise_is_seldom_called_better_than_chance():
    verdicts = []
    for seed in range(12):
        adata = simulated((10, 10), changed=0, n_factors=0, rng=seed)
        ek.tl.classify(adata, "group", rng=seed)
        verdicts.append(adata.uns["classify"]["cv"]["verdict"])
    assert sum(verdict.startswith("Not clearly better") for verdict in verdicts) >= 11


def test_the_genes_of_each_class_are_named_and_the_result_survives(tmp_path):
    adata = simulated((8, 8, 8), changed=0, n_factors=0)
    adata.var["symbol"] = adata.var_names.str.upper()
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", "b", "c"])
    adata.X[:8, 4] += 6
    adata.X[8:16, 7] -= 6
    turned = adata.T.copy()
    for each in (adata, turned):
        ek.tl.classify(each, "group", key_added="own")
    best = adata.uns["own"]["genes"].drop_duplicates("class")[["class", "symbol", "direction"]]
    assert best[:2].to_numpy().tolist() == [["WT/KO", "GENE5", "up"], ["b", "GENE8", "down"]]
    assert_same(turned.uns["own"]["cv"], adata.uns["own"]["cv"])
    ek.write(adata, tmp_path / "result.h5ad")
    assert_same((back := ek.read(tmp_path / "result.h5ad")).uns["own"], adata.uns["own"])
    np.testing.assert_allclose(load_model(back, key="own").predict_proba(adata), adata.obsm["own_probabilities"])


def prepared(adata, imputer):
    ek.pp.normalize(adata)
    ek.pp.log2(adata)
    ek.pp.correct_batches(adata, "plate", "group")
    if imputer is not None:
        ek.pp.impute(adata, imputer)
    return adata


@pytest.mark.parametrize(
    ("classifier", "imputer"),
    [("linear", name) for name in ("mixture", "knn", "minprob", "qrilc", "svd", "gene_mean", None)]
    + [("tree", "minprob"), ("tree", "knn")],
)
def test_a_model_of_a_folds_training_samples_predicts_what_the_fold_did(tmp_path, classifier, imputer):
    raw = simulated((12, 12), effect=1.2, missing=0.1)
    raw.X = 2 ** (raw.X + np.random.default_rng(0).normal(0, 0.5, (24, 1)))
    raw.obs["plate"] = np.resize(["p", "q"], 24)
    ek.tl.classify(whole := prepared(raw.copy(), imputer), "group", classifier=classifier, n_folds=2)
    held_out = (whole.obs["classify_cv_fold"] == 1).to_numpy()
    ek.tl.classify(train := prepared(raw[~held_out].copy(), imputer), "group", classifier=classifier, n_folds=0)
    save_model(train, tmp_path / "model.json")
    found = load_model(tmp_path / "model.json").predict_proba(raw[held_out])
    np.testing.assert_array_equal(found, whole.obsm["classify_cv_probabilities"][held_out])
    for own in (train, raw[~held_out]):
        assert load_model(train).predict(own).tolist() == train.obs["classify_prediction"].tolist()


def test_folds_are_shared_only_within_one_design():
    adata, alone = simulated(), simulated()
    adata.obs["patient"] = np.arange(20) // 2
    view = expression_view(adata)
    folds = Folds.of(view, read_design(view, "group"), 3)
    ek.tl.classify(adata, "group", folds=folds)
    ek.tl.classify(alone, "group", n_folds=3)
    assert_same(adata.uns["classify"]["cv"], alone.uns["classify"]["cv"])
    table = ek.tl.compare_classifiers(adata, "group", "linear", folds=folds)
    assert table["auc"].item() == alone.uns["classify"]["cv"]["auc"]
    for other in ({"reference": "g2"}, {"subject": "patient"}):
        with pytest.raises(ek.InputError, match="another design"):
            ek.tl.classify(adata, "group", folds=folds, **other)


def test_pools_get_no_class_and_unlabelled_samples_do():
    adata = simulated(effect=2)
    adata.obs["sample_role"] = ["pool"] + ["study"] * 19
    adata.obs.loc[["sample1", "sample20"], "group"] = np.nan
    ek.tl.classify(adata, "group")
    assert pd.isna(adata.obs["classify_prediction"].iloc[0])
    assert adata.obs.loc["sample20", ["classify_prediction", "classify_cv_fold"]].tolist() == ["g2", 0]


@pytest.mark.parametrize(
    ("options", "message"), [({"classifier": "svm"}, "'linear', 'tree'"), ({"groups": "g1"}, "at least two classes")]
)
def test_refusals(options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.tl.classify(simulated(), "group", **options)
