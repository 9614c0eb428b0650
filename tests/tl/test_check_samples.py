import numpy as np
import pytest

import exprkit as ek
from exprkit.core.components import principal_components
from exprkit.core.quality.duplicates import near_duplicates
from tests.pp.studies import counts, is_b, study, with_gaps


def found(adata, groupby="group", **design):
    ek.tl.check_samples(adata, groupby, **design)
    findings = adata.uns["check_samples"]["findings"]
    return [(row.severity, row.check, row.sample or row.column) for row in findings.itertuples()]


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (3, 3, 3, 3), (30, 10)])
@pytest.mark.parametrize("changed", [0, 40, 400])
def test_clean_study_raises_no_alarm(sizes, changed):
    adata = with_gaps(study(400, sizes, changed=changed, effect=np.linspace(-4, 4, changed)), 0.1)
    adata.obs["age"], adata.obs["name"] = np.random.default_rng(0).normal(size=adata.n_obs), adata.obs_names
    assert found(adata) == []


def test_failed_samples_are_named_after_normalisation_too():
    adata = study(sizes=(8, 8))
    adata.X[2] -= 6
    adata.X[5, 100:], adata.X[9] = np.nan, np.nan
    ek.pp.normalize(adata)
    assert found(adata) == [("warning", "failed", name) for name in ("s2", "s5", "s9")]
    assert adata.uns["check_samples"]["samples"].loc["s2", "level"] == pytest.approx(-6, abs=0.1)


def test_shallow_library_is_named():
    assert found(counts(depths=[1, 1, 0.01, 1, 1, 1, 1, 1])) == [("warning", "failed", "s2")]


def test_controls_of_a_pull_down_have_not_failed():
    adata = study(sizes=(3, 3, 3))
    adata.X[:3, 100:] = np.nan
    assert found(adata) == []


@pytest.mark.parametrize("sizes", [(3, 3), (20, 20)])
def test_noisy_sample_is_an_outlier_and_its_peers_no_duplicates(sizes):
    adata = study(sizes=sizes, changed=400, effect=np.linspace(-4, 4, 400))
    adata.X[1] += np.random.default_rng(1).normal(0, 1.2, 400)
    assert found(adata) == [("warning", "outlier", "s1")]


@pytest.mark.parametrize("logged_again", [False, True])
def test_unlogged_sample_among_logs(logged_again):
    adata = study(level=8)
    adata.X[4] = 2 ** adata.X[4]
    if logged_again:
        ek.pp.log2(adata)
    assert found(adata) == [("critical", "unlogged", "s4")]


@pytest.mark.parametrize("jitter", [0, 0.1])
@pytest.mark.parametrize("times", [2, 3])
def test_every_sample_repeated(jitter, times):
    adata = study(sizes=(3, 3))
    x = np.tile(adata.X.T, times) + np.random.default_rng(1).normal(0, jitter, (400, 6 * times))
    x += np.arange(6 * times)
    x[np.random.default_rng(2).random(x.shape) < 0.1] = np.nan
    for classes in (None, np.tile(is_b(adata), times).astype(int)):
        np.testing.assert_array_equal(near_duplicates(x, classes), np.tile(np.arange(6), times))


def test_duplicates_are_named_unless_the_design_knows_them():
    adata = study()
    adata.X[3] = adata.X[1] + np.random.default_rng(1).normal(0, 0.05, 400)
    adata.obs["patient"] = list("abcbefghijkl")
    assert found(adata) == [("warning", "duplicate", "s1")]
    assert list(adata.uns["check_samples"]["samples"].loc["s3", ["nearest", "flags"]]) == ["s1", "duplicate"]
    assert found(adata, subject="patient") == []


def test_replicates_of_a_second_factor_are_no_duplicates():
    adata = study(sizes=(6, 6), noise=0.1, changed=60)
    adata.X[:, 300:] += np.random.default_rng(1).normal(0, 2, (3, 100))[np.arange(12) // 2 % 3]
    assert len(set(near_duplicates(adata.X.T, is_b(adata).astype(int)))) == 12


@pytest.mark.parametrize("size", [3, 4, 20])
def test_swapped_labels(size):
    adata = study(sizes=(size, size), changed=40, effect=1.5)
    adata.X[[0, size]] = adata.X[[size, 0]]
    assert found(adata) == [("warning", "other_class", name) for name in ("s0", f"s{size}")]
    assert adata.uns["check_samples"]["samples"].loc["s0", "resembles"] == "b"


def test_column_that_explains_a_component():
    adata = study(sizes=(10, 10))
    adata.obs["day"] = np.arange(20) % 3
    adata.X += np.random.default_rng(1).normal(0, 0.4, (3, 400))[adata.obs["day"]]
    assert found(adata) == [("warning", "component", "day")]
    assert "batch='day'" in adata.uns["check_samples"]["findings"]["message"][0]
    assert found(adata, batch="day") == [("note", "component", "day")]


def test_confounding_comes_first():
    adata = study(sizes=(20, 20))
    adata.X[2] -= 6
    adata.obs["batch"] = np.repeat(["w", "x", "y", "z"], 10)
    adata.obs["age"] = 20 * is_b(adata) + np.random.default_rng(1).normal(50, 8, 40)
    rest = [("warning", "confounded", "age"), ("warning", "failed", "s2")]
    assert found(adata, batch="batch") == [("critical", "confounded", "batch"), *rest]
    assert found(adata) == [("warning", "confounded", "batch"), *rest]


def test_pools_and_blanks_raise_no_alarm():
    adata = study(sizes=(6, 6, 4))
    adata.obs["sample_role"] = ["study"] * 12 + ["pool"] * 3 + ["blank"]
    adata.X[12:], adata.X[15, 20:] = adata.X[:12].mean(axis=0), np.nan
    assert found(adata) == []
    assert list(np.isnan(adata.obsm["check_samples_pca"][:, 0])) == [False] * 15 + [True]


@pytest.mark.parametrize("shape", [(300, 30), (300, 250), (40, 250)])
def test_components_are_those_of_the_svd_and_hardly_move_with_gaps(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(shape[0], 2)) * [3, 1.5] @ rng.normal(size=(2, shape[1])) + rng.normal(0, 0.3, shape)
    _, sizes, directions = np.linalg.svd(x - x.mean(axis=1, keepdims=True), full_matrices=False)
    scores, shares = principal_components(x, 5)
    np.testing.assert_allclose(np.abs(scores[:, :2]), np.abs(directions[:2].T * sizes[:2]), atol=1e-6)
    np.testing.assert_allclose(shares[:2], sizes[:2] ** 2 / np.sum(sizes**2))
    x[: shape[0] // 3, np.abs(scores[:, 0]).argmax()] = np.nan
    assert np.abs(principal_components(x, 5)[0][:, 0]).max() == pytest.approx(np.abs(scores[:, 0]).max(), rel=0.05)


def test_too_few_samples():
    with pytest.raises(ek.InputError, match="at least three"):
        ek.tl.check_samples(study(sizes=(1, 1)))
