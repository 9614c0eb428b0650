"""Subjects, batches and covariates in SAM, the selectors and the tree."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.estimators import MultistepTreeClassifier, SAMSelector

CHANGED = 60
#: Each sample's class and subject.
LAYOUTS = {
    "paired": ([0, 1] * 8, np.arange(16) // 2),
    "paired, injected twice": ([0, 0, 1, 1] * 8, np.arange(32) // 4),
    "partly paired": ([0, 1] * 10, [*np.arange(14) // 2, *range(7, 13)]),
    "three visits": ([0, 1, 2] * 6, np.arange(18) // 3),
    "visits missed": ([0, 1, 2] * 5 + [0, 1, 1, 2, 2], [*np.arange(15) // 3, 5, 5, 6, 6, 7]),
}


def study(classes, subjects=None, effect=2.0, seed=0, genes=600):
    """Subjects differ three times as much as their samples do."""
    random, classes = np.random.default_rng(seed), np.asarray(classes)
    x = random.normal(8, 1, (classes.size, genes))
    if subjects is not None:
        x += random.normal(0, 3, (max(subjects) + 1, genes))[subjects]
    x[classes == 1, :CHANGED] += effect * np.resize([1, -1], CHANGED)
    adata = AnnData(x)
    adata.obs["group"] = [f"c{code}" for code in classes]
    adata.obs["patient"] = np.arange(classes.size) if subjects is None else subjects
    return adata


def listed(adata, **design):
    ek.tl.sam(adata, "group", **design)
    return adata.varm["sam"]["significant"].to_numpy()


def assert_finds_the_changed(found, share=0.7):
    assert found[:CHANGED].mean() > share
    assert found[CHANGED:].sum() <= 0.15 * found.sum()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_classes_are_compared_within_subjects(layout):
    adata = study(*LAYOUTS[layout], effect=2.5)
    assert listed(adata).sum() < 15
    found = listed(adata, subject="patient")
    assert_finds_the_changed(found)
    assert np.abs(adata.varm["sam"]["log2fc"][:CHANGED]).mean() == pytest.approx(2.5, abs=0.3)
    for estimator in SAMSelector(), MultistepTreeClassifier():
        estimator.fit(adata.X, adata.obs["group"], subjects=adata.obs["patient"])
        np.testing.assert_array_equal(estimator.support_, found)
    for method in "forward", "fscore":
        ek.tl.select_genes(adata, "group", method=method, subject="patient", n_folds=0)
        assert adata.var["selected"][:CHANGED].sum() >= 8


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), (np.arange(24) // 12, np.arange(24) // 3)])
def test_subjects_give_no_list_by_themselves(layout):
    runs = [listed(study(*layout, effect=0, seed=seed, genes=200), subject="patient").any() for seed in range(12)]
    assert sum(runs) <= 2


def test_subjects_with_both_classes_are_pairs():
    adata = study(*LAYOUTS["paired"])
    adata.obs["sex"] = adata.obs["patient"] % 2
    listed(adata, pairs="patient", key_added="sam")
    ek.tl.sam(adata, "group", subject="patient", covariates="sex", key_added="subjects")
    pd.testing.assert_frame_equal(adata.varm["subjects"], adata.varm["sam"])


def test_repeats_within_a_class_count_once():
    adata = study(np.arange(24) // 12, np.arange(24) // 2, effect=8)
    means = study(np.arange(12) // 6)
    means.X = (adata.X[::2] + adata.X[1::2]) / 2
    np.testing.assert_array_equal(listed(adata, subject="patient"), listed(means))
    assert adata.uns["sam"]["n_relabellings"] == 924


@pytest.mark.parametrize("option", ["batch", "covariates"])
def test_a_factor_that_goes_with_the_classes_is_allowed_for(option):
    adata = study(np.arange(40) // 20)
    adata.obs["plate"] = plate = np.r_[[0] * 16, [1] * 4, [0] * 4, [1] * 16]
    adata.X[:, 300:] += 4 * plate[:, None]
    assert listed(adata)[300:].sum() > 200
    found = listed(adata, **{option: "plate"})
    assert_finds_the_changed(found)

    terms = np.column_stack([np.ones(40), plate, np.arange(40) // 20])
    coefficients, squares = np.linalg.lstsq(terms, adata.X, rcond=None)[:2]
    errors = np.sqrt(squares / 37 * np.linalg.inv(terms.T @ terms)[2, 2])
    genes = adata.varm["sam"]
    np.testing.assert_allclose(genes["log2fc"], coefficients[2], atol=1e-9)
    np.testing.assert_allclose(genes["score"], coefficients[2] / (errors + adata.uns["sam"]["s0"]), atol=1e-9)

    design = {"covariates": plate, "blocks": plate if option == "batch" else None}
    np.testing.assert_array_equal(SAMSelector().fit(adata.X, adata.obs["group"], **design).support_, found)
    ek.tl.select_genes(adata, "group", method="forward", n_folds=2, **{option: "plate"})
    assert adata.var["selected"][:CHANGED].sum() >= 9


@pytest.mark.parametrize(
    "options",
    [{"outcome": "dose"}, {"outcome": "dose", "event": "died"}, {"groupby": "group", "statistic": "wilcoxon"}],
)
def test_other_scores_allow_for_covariates_too(options, tmp_path):
    random, adata = np.random.default_rng(1), study(np.arange(40) // 20, effect=3)
    adata.obs["dose"], adata.obs["died"] = np.arange(1.0, 41), 1
    adata.obs["age"] = adata.obs["dose"] + random.normal(0, 14, 40)
    adata.X[:, 300:] += adata.obs[["age"]].to_numpy() / 3
    ek.tl.sam(adata, covariates=["age"], **options)
    assert_finds_the_changed(adata.varm["sam"]["significant"].to_numpy(), 0.25 if "event" in options else 0.5)

    ek.write(adata, tmp_path / "saved.h5ad")
    ek.tl.sam_threshold(saved := ek.read(tmp_path / "saved.h5ad"), fdr=0.05)
    pd.testing.assert_frame_equal(saved.varm["sam"], adata.varm["sam"], check_index_type=False, check_names=False)


def test_counts_allow_for_batches():
    adata = study(np.arange(16) // 8, effect=4)
    adata.obs["plate"] = plate = np.r_[[0] * 6, [1] * 2, [0] * 2, [1] * 6]
    adata.X[:, 500:] += 8 * plate[:, None]
    adata.X = np.random.default_rng(0).poisson(2 ** (adata.X / 2 + 1)).astype(float)
    assert_finds_the_changed(listed(adata, batch="plate", scale="counts"))


def test_a_reference_among_several_classes_and_pooled_groups():
    adata = study(np.arange(18) // 6, effect=3)
    assert_finds_the_changed(listed(adata, reference="c2"))
    assert list(adata.uns["sam"]["classes"]) == ["c2", "c0", "c1"]
    found = listed(adata, groups={"others": ["c0", "c2"], "c1": "c1"})
    ek.tl.sam_threshold(adata, min_fold_change=1.01)
    assert_finds_the_changed(found)
    assert "sam_contrasts" not in adata.varm


def test_subjects_are_the_series_of_a_time_course():
    adata = study(np.arange(24) // 12)
    adata.obs["hours"], adata.obs["patient"] = np.arange(24) % 3, np.arange(24) // 3 % 4
    ek.tl.sam(adata, "group", time="hours", pairs="patient")
    ek.tl.sam(adata, "group", time="hours", subject="patient", key_added="subjects")
    pd.testing.assert_frame_equal(adata.varm["subjects"], adata.varm["sam"])


def test_the_tree_of_a_confounded_fold_is_a_leaf():
    adata = study(np.arange(12) // 6)
    tree = MultistepTreeClassifier(warn_if_empty=False).fit(adata.X, adata.obs["group"], blocks=np.arange(12) // 6)
    assert not tree.support_.any()


@pytest.mark.parametrize(
    ("given", "message"),
    [({"subjects": [1, 2]}, "each of the 12"), ({"covariates": ["x"] * 12}, "numbers"), ({"filled": [[1]]}, "shape")],
)
def test_bad_arguments_of_fit_are_named(given, message):
    adata = study(np.arange(12) // 6)
    with pytest.raises(ek.InputError, match=message):
        SAMSelector().fit(adata.X, adata.obs["group"], **given)
