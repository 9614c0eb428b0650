import warnings

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import exprkit as ek
from exprkit.core.classify.forest_ranking import forest_ranking


def test_the_table():
    adata = ek.datasets.simulate(150, (10, 10, 10), changed=0.3, effect=2)
    before = repr(adata)
    methods = ["multistep", "sam_c45", "forest20_c45", "forest500_c45", make_pipeline(SelectKBest(), SVC())]
    table = ek.tl.compare_classifiers(adata, "group", methods, n_folds=3, repeats=2, n_trees=10)
    assert repr(adata) == before
    assert table["method"].tolist()[::2] == [*methods[:4], "SelectKBest + SVC"]
    assert table["repeat"].tolist() == [1, 2] * 5
    assert table["accuracy"].min() > 0.6
    assert table["accuracy_sd"][0] == pytest.approx(table["accuracy"][:2].std())
    ek.tl.multistep_tree(adata, "group", n_folds=3)
    for metric in ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "information_score"):
        assert table[metric][0] == adata.uns["multistep_tree"]["cv"][metric]


def test_shuffled_labels_give_chance_accuracy():
    adata = ek.datasets.simulate(600, (20, 20), n_factors=0)
    selecting = make_pipeline(SelectKBest(k=20), SVC())
    methods = {"multistep": "multistep", "sam": "sam_c45", "forest": "forest20_c45", "svm": selecting}
    honest, flattered = [], []
    for seed in range(5):
        y = adata.obs["shuffled"] = np.random.default_rng(seed).permutation(adata.obs["group"])
        options = {"n_folds": 4, "repeats": 1, "n_trees": 15, "fdr": 0.5, "nperms": 30}
        honest.append(ek.tl.compare_classifiers(adata, "shuffled", methods, **options)["accuracy"])
        chosen_first = adata[:, SelectKBest(k=20).fit(adata.X, y).get_support()]
        flattered.append(ek.tl.compare_classifiers(chosen_first, "shuffled", SVC(), **options)["accuracy"])
    np.testing.assert_allclose(np.mean(honest, axis=0), 0.5, atol=0.1)
    assert np.mean(flattered) > 0.75


def test_repeated_measures_flatter_unless_kept_together():
    random = np.random.default_rng(0)
    subjects = np.arange(120) // 3
    X = random.normal(size=(40, 30))[subjects] + random.normal(0, 0.1, (120, 30))
    adata = AnnData(X, obs=pd.DataFrame({"group": subjects % 2, "patient": subjects}).rename(index=str))
    nearest = KNeighborsClassifier(1)
    assert ek.tl.compare_classifiers(adata, "group", nearest, repeats=1)["accuracy"].item() > 0.9
    assert ek.tl.compare_classifiers(adata, "group", nearest, repeats=1, subject="patient")["accuracy"].item() < 0.7


def test_metrics_of_a_constant_answer():
    adata = ek.datasets.simulate(5, (16, 4))
    always = DummyClassifier(strategy="most_frequent")
    row = ek.tl.compare_classifiers(adata, "group", always, n_folds=4).iloc[0]
    assert row[["accuracy", "balanced_accuracy", "sensitivity", "specificity"]].tolist() == [0.8, 0.5, 0, 1]
    large, small = 13 / 17, 4 / 17
    entropy = -16 * np.log2(large) - 4 * np.log2(small)
    assert row["information_score"] == pytest.approx((-16 * np.log2(large) + 4 * np.log2(1 - small)) / entropy)
    turned = ek.tl.compare_classifiers(adata, "group", always, n_folds=4, reference="g2").iloc[0]
    assert (turned["sensitivity"], turned["specificity"]) == (1, 0)


@pytest.mark.parametrize("sizes", [(1, 6), (1, 6, 6), (2, 2)])
def test_classes_that_a_fold_lacks(sizes):
    adata = ek.datasets.simulate(60, sizes, changed=0.5)
    methods = ["multistep", "sam_c45", KNeighborsClassifier(1)]
    table = ek.tl.compare_classifiers(adata, "group", methods, repeats=2)
    assert table.notna().all(axis=None)
    assert sizes[0] > 1 or table["balanced_accuracy"].max() <= 1 - 1 / len(sizes) + 1e-12


def test_random_estimators_follow_the_seed_on_any_number_of_threads():
    adata = ek.datasets.simulate(50, missing=0.05)
    ek.pp.impute(adata, "gene_mean")
    runs = [
        ek.tl.compare_classifiers(data, "group", [ExtraTreeClassifier(), "forest5_c45"], n_trees=3, n_folds=3, n_jobs=n)
        for data, n in [(adata, 1), (adata.T, 3)]
    ]
    pd.testing.assert_frame_equal(*runs)


def test_the_forest_ranks_informative_genes_first_in_any_unit():
    X, y = np.random.default_rng(0).normal(size=(40, 100)), np.arange(40) % 2
    X[:, [3, 50, 70]] += 3 * y[:, None]
    assert set(forest_ranking(X * 1e-12, y, 60, 1)[:3]) == {3, 50, 70}


def test_a_forest_of_the_users_leaves_the_warning_filters_alone():
    before = list(warnings.filters)
    forest = make_pipeline(RandomForestClassifier(20))
    ek.tl.compare_classifiers(ek.datasets.simulate(20), "group", forest, n_folds=4, repeats=1, n_jobs=4)
    assert warnings.filters == before


@pytest.mark.parametrize(
    ("methods", "message"),
    [([], "at least one"), (["forest"], "forestN_c45"), ([LinearRegression()], "classifier"), ([SVC(), SVC()], "dict")],
)
def test_refusals(methods, message):
    with pytest.raises(ek.InputError, match=message):
        ek.tl.compare_classifiers(ek.datasets.simulate(10), "group", methods)
