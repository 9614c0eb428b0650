import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exprkit as ek
from exprkit.core.normalise.combat import ComBat
from exprkit.estimators import BatchCorrector
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.view import expression_view
from tests.pp.studies import differences, is_b, p_values, study, with_gaps

BALANCED, LOPSIDED = np.tile([1, 2], 20), np.repeat([1, 2, 1, 2], [18, 2, 2, 18])


def batched(batches, n_genes=500, **options):
    adata = study(n_genes, (20, 20), **options)
    adata.obs["plate"] = batches
    adata.X += np.random.default_rng(3).normal(size=(4, n_genes))[batches]
    return adata


def test_balanced_design_loses_its_batch_means():
    adata = batched(BALANCED, changed=50)
    half = (adata.X[BALANCED == 2].mean(axis=0) - adata.X[BALANCED == 1].mean(axis=0)) / 2
    expected = (adata.X - np.outer(2 * BALANCED - 3, half)).T
    ek.pp.correct_batches(adata, "plate", "group")
    np.testing.assert_allclose(adata.X, expected.T)


def test_lopsided_design_keeps_true_differences_and_invents_none():
    adata = batched(LOPSIDED, 3000, changed=30)
    ek.pp.correct_batches(adata, "plate", "group")
    assert differences(adata)[:30].mean() == pytest.approx(2, abs=0.1)
    assert np.mean(p_values(adata)[30:] < 0.05) < 0.07
    assert np.count_nonzero(stats.false_discovery_control(p_values(adata))[30:] < 0.05) <= 6


def test_gene_whose_gaps_confound_it_gets_no_difference():
    adata = with_gaps(batched(BALANCED), 0.1)
    adata.X[is_b(adata) == (BALANCED == 1), :20] = np.nan
    gaps = np.isnan(adata.X)
    ek.pp.correct_batches(adata, "plate", "group")
    np.testing.assert_allclose(differences(adata)[:20], 0, atol=1e-6)
    np.testing.assert_array_equal(np.isnan(adata.X), gaps)


def test_covariate_that_differs_between_batches_is_kept():
    adata = batched(BALANCED)
    adata.obs["age"] = age = 20 * BALANCED + np.random.default_rng(0).uniform(0, 30, 40)
    adata.X[:, :20] += 0.1 * age[:, None]
    ek.pp.correct_batches(adata, "plate", "group", covariates=["age"])
    assert np.polyfit(age, adata.X[:, :20], 1)[0].mean() == pytest.approx(0.1, abs=0.005)


def test_combat_by_name():
    adata = batched(LOPSIDED, changed=50)
    classes = is_b(adata)[:, None].astype(float)
    expected = ComBat.fit(adata.X.T, LOPSIDED - 1, classes).apply(adata.X.T, LOPSIDED - 1, classes)
    ek.pp.correct_batches(adata, "plate", "group", method="combat")
    np.testing.assert_allclose(adata.X, expected.T)


def test_unlogged_values_stay_unlogged():
    logs, unlogged = batched(BALANCED), batched(BALANCED)
    unlogged.X = 2**logs.X
    for adata in (logs, unlogged):
        ek.pp.correct_batches(adata, "plate", "group")
    np.testing.assert_allclose(unlogged.X, 2**logs.X)


@pytest.mark.parametrize("method", ["means", "combat"])
@pytest.mark.parametrize("sheet", [[2.0], ["2"], ["new"], [np.nan], None])
def test_new_sample_loses_its_batch_and_keeps_its_class(method, sheet):
    adata = batched(LOPSIDED, changed=50)
    fitted = BatchCorrector("plate", method=method)
    corrected = fitted.fit_transform(adata.X[:-1], is_b(adata)[:-1], samples=adata.obs[:-1])
    new = fitted.transform(adata.X[-1:], samples=sheet and pd.DataFrame({"plate": sheet}))
    residuals = new[0] - corrected[20:].mean(axis=0)
    assert residuals.std() < 0.36
    assert abs(residuals[:50].mean()) < 0.25


def test_classes_that_are_the_batches_are_refused():
    adata = batched(np.repeat([0, 1, 2, 3], 10))
    with pytest.raises(ek.InputError, match="cannot be told apart from 'plate': no batch links 'b' to 'a'"):
        ek.pp.correct_batches(adata, "plate", "group")
    with pytest.raises(ek.InputError, match="cannot be told apart"):
        BatchCorrector("plate").fit(adata.X, is_b(adata), samples=adata.obs)
    assert not adata.uns


@pytest.mark.parametrize("method", ["means", "combat"])
def test_fold_that_lacks_the_only_link_removes_the_difference(method):
    adata = batched(np.repeat([1, 2], [19, 21]))
    ek.pp.correct_batches(adata, "plate", "group", method=method)
    view = expression_view(adata)
    fold = Folds.of(view, read_design(view, "group")).fold(np.delete(np.arange(40), 19), np.array([19]))
    assert np.abs(fold.X_train[fold.y == 0].mean(axis=0) - fold.X_train[fold.y == 1].mean(axis=0)).max() < 0.1


@pytest.mark.parametrize("method", ["means", "combat", None])
def test_held_out_noise_is_not_classified_by_its_batch(method):
    adata = batched(np.repeat([1, 2, 1, 2], [17, 3, 3, 17]), 2000)
    if method:
        ek.pp.correct_batches(adata, "plate", "group", method=method)
    ek.tl.classify(adata, "group", batch="plate")
    assert adata.uns["classify"]["cv"]["accuracy"] < 0.7
