import numpy as np
import pytest
from scipy import sparse

import exprkit as ek
from exprkit.core.normalise.cyclic_loess import cyclic_loess
from exprkit.core.normalise.quantile import normalise_quantiles
from exprkit.core.normalise.scaling import scale_to_medians
from exprkit.core.normalise.tmm import tmm_factors
from exprkit.estimators import Normalizer
from exprkit.study.view import expression_view
from tests.pp.studies import counts, differences, is_b, study, with_gaps

METHODS = ["mode", "tmm", "median", "quantile", "cyclic_loess", "total", "pqn"]


def diluted(adata, sd=0.5):
    adata.X += np.random.default_rng(5).normal(0, sd, (adata.n_obs, 1))
    return adata


@pytest.mark.parametrize(
    ("n_genes", "changed", "size", "gaps"),
    [(1000, 400, 3, 0), (1000, 700, 4, 0), (600, 200, 15, 0.3), (50, 15, 10, 0), (50, 30, 10, 0), (50, 20, 4, 0.1)],
)
def test_default_holds_when_many_genes_rise(n_genes, changed, size, gaps):
    effects = np.random.default_rng(1).uniform(1.5, 4, changed)
    adata = diluted(with_gaps(study(n_genes, (size, size), changed=changed, effect=effects), gaps), 0.3)
    before = np.isnan(adata.X)
    ek.pp.normalize(adata)
    assert abs(np.median(differences(adata)[changed:])) < 0.12
    np.testing.assert_array_equal(np.isnan(adata.X), before)


def test_panel_in_which_most_rise_alike_is_taken_as_it_was_given():
    adata = study(50, (10, 10), changed=30, effect=1.5)
    ek.pp.normalize(adata)
    assert abs(differences(adata)[30:].mean()) < 0.1


def test_normalised_data_come_through_nearly_unchanged():
    adata = study(2000, changed=200)
    before = adata.X.copy()
    ek.pp.normalize(adata)
    assert np.abs(adata.X - before).max() < 0.03


def test_cohort_with_two_opposed_programmes_is_not_pulled_to_either():
    rng = np.random.default_rng(2)
    adata = study(1000, (40, 40), noise=0.5)
    adata.X += np.outer(is_b(adata), rng.choice([-1, 1], 1000) + rng.normal(0, 0.5, 1000))
    before = differences(adata)
    ek.pp.normalize(adata)
    assert np.abs(differences(adata) - before).max() < 0.25


@pytest.mark.parametrize("method", [None, "median", "total", "pqn"])
def test_one_class_times_a_factor_gives_the_same_result(method):
    plain = with_gaps(study(changed=80), 0.2)
    plain.X = 2**plain.X
    scaled = plain.copy()
    scaled.X[is_b(scaled)] *= 1.3
    for adata in (plain, scaled):
        ek.pp.normalize(adata, method)
    np.testing.assert_allclose(scaled.X, plain.X * np.sqrt(1.3), rtol=1e-9)
    np.testing.assert_allclose(scaled.X * scaled.obs[["size_factor"]].to_numpy(), scaled.layers["unlogged"])
    assert expression_view(scaled).scale.name == "intensities"


@pytest.mark.parametrize("method", [name for name in METHODS if name != "tmm"])
def test_new_sample_with_negative_values_is_the_same_at_any_gain(method):
    x = 2 ** diluted(study(level=8)).X + np.random.default_rng(0).normal(0, 40, (12, 400))
    assert (x < 0).any()
    fitted = Normalizer(method).fit(x[:-1])
    for gain in (2, 4, 0.25):
        np.testing.assert_allclose(fitted.transform(gain * x[-1:]), fitted.transform(x)[-1:], rtol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_new_sample_that_lacks_the_highest_genes_keeps_its_level(method):
    x = diluted(study(1000, noise=0.1)).X
    fitted, absent = Normalizer(method).fit(x[:-1]), x.mean(axis=0) > 13
    part = fitted.transform(np.where(absent, np.nan, x[-1:]), absent=absent)
    assert np.isnan(part[0, absent]).all()
    assert abs(np.nanmean(part - fitted.transform(x[-1:]))) < 0.04


def test_named_methods_are_limmas():
    adata = with_gaps(diluted(study()), 0.1)
    for method, x, expected in [
        ("quantile", adata.X, normalise_quantiles(adata.X.T)),
        ("cyclic_loess", adata.X, cyclic_loess(adata.X.T)[0]),
        ("median", 2**adata.X, scale_to_medians(2**adata.X.T)),
    ]:
        np.testing.assert_allclose(Normalizer(method).fit_transform(x), expected.T, rtol=1e-10)


def test_counts_get_tmm_before_or_after_logs():
    first = counts(depths=[1] * 4 + [1.5] * 4)
    second, sizes = first.copy(), first.X.sum(axis=1) * tmm_factors(first.X.T)
    ek.pp.normalize(first)
    ek.pp.log2(first)
    ek.pp.log2(second)
    ek.pp.normalize(second)
    assert first.uns["normalize"]["method"] == second.uns["normalize"]["method"] == "tmm"
    np.testing.assert_allclose(first.obs["size_factor"], sizes / np.exp(np.log(sizes).mean()))
    np.testing.assert_allclose(first.X, second.X, atol=1e-9)
    assert abs(np.median(differences(first))) < 0.03


def test_sparse_counts_stay_sparse():
    dense = counts(depths=np.linspace(0.5, 2, 8))
    adata = dense.copy()
    adata.X = sparse.csr_matrix(adata.X.astype(np.int32))
    ek.pp.normalize(dense)
    ek.pp.normalize(adata)
    assert adata.X.format == "csr"
    np.testing.assert_allclose(adata.X.toarray(), dense.X)
    np.testing.assert_allclose(Normalizer().fit_transform(adata.layers["unlogged"]).toarray(), dense.X)


def test_floor_of_the_instrument_does_not_pass_for_stable_genes():
    adata = study(level=9)
    shifts = np.linspace(-1, 1, 12)
    adata.X = np.maximum(adata.X + shifts[:, None], 9)
    np.testing.assert_allclose(np.log2(Normalizer(scale="log2").fit(adata.X).size_factors_), shifts, atol=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_empty_sample_and_empty_gene_stay_empty(method):
    adata = study()
    adata.X[0], adata.X[:, 0] = np.nan, np.nan
    ek.pp.normalize(adata, method)
    assert np.isnan(adata.X).sum() == 400 + 11


@pytest.mark.parametrize("unit", [1, 100])
def test_fractions_and_percentages_are_left_alone(unit):
    adata = study()
    adata.X = unit * np.random.default_rng(0).beta(0.5, 0.5, adata.shape)
    before = adata.X.copy()
    ek.pp.normalize(adata)
    with pytest.warns(ek.ExprkitWarning, match="not normalised"):
        ek.pp.normalize(adata, "median")
    np.testing.assert_array_equal(adata.X, before)
    assert not adata.uns["normalize"]["applied"]


def test_a_few_genes_are_left_alone():
    adata = study(5, changed=3)
    ek.pp.normalize(adata)
    np.testing.assert_array_equal(adata.X, study(5, changed=3).X)


def test_unknown_method_lists_the_choices():
    with pytest.raises(ek.InputError, match="'pqn'"):
        ek.pp.normalize(study(), "vsn")


def test_counts_of_single_cells_keep_their_genes_and_lose_their_depth():
    depths = np.repeat([0.005, 0.01], 100)
    adata = counts(sizes=(100, 100), depths=depths)
    ek.pp.filter_genes(adata, "group")
    ek.pp.normalize(adata)
    assert adata.n_vars > 400
    assert adata.obs["size_factor"][100:].mean() / adata.obs["size_factor"][:100].mean() == pytest.approx(2, rel=0.03)
