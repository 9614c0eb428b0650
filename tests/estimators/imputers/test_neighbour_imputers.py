"""The neighbour-based and simple imputers, as users call them."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.errors import InputError
from exprkit.estimators.imputers import make_imputer

NA = np.nan
NEIGHBOURLY = ["knn", "wknn", "pknn", "seqknn", "lls"]
METHODS = [*NEIGHBOURLY, "gene_mean", "sample_mean", "hotdeck"]


def masked(x, rate):
    return np.where(np.random.default_rng(0).random(x.shape) < rate, NA, x)


def impute(method, x, **options):
    """Genes x samples."""
    return make_imputer(method, options).impute(np.ascontiguousarray(x, dtype=float))


def error(method, truth, x, **options):
    return np.sqrt(np.mean((impute(method, x, **options).fills - truth[np.isnan(x)]) ** 2))


@pytest.fixture(scope="module")
def golub():
    return ek.datasets.golub().X.T[:800]


def test_knn_searches_all_genes_unless_maxp_is_given():
    x = masked(ek.datasets.golub().X.T, 0.02)
    gaps = np.isnan(x)
    np.testing.assert_array_equal(impute("knn", x).fills, ek.r.impute_knn(x, maxp=len(x)).data[gaps])
    blocks = impute("knn", x, maxp=1500, random_state=5)
    np.testing.assert_array_equal(blocks.fills, ek.r.impute_knn(x, rng_seed=5).data[gaps])


@pytest.mark.parametrize("method", NEIGHBOURLY)
@pytest.mark.parametrize("rate", [0.01, 0.2])
def test_better_than_the_gene_mean_also_when_few_genes_are_complete(method, rate, golub):
    x = masked(golub, rate)
    assert error(method, golub, x) < 0.95 * error("gene_mean", golub, x)


@pytest.mark.parametrize("method", NEIGHBOURLY)
def test_a_mostly_missing_gene_takes_the_fallback(method):
    x = np.vstack([[2, NA, NA, NA], np.random.default_rng(0).normal(10, 0.1, (19, 4))])
    result = impute(method, x)
    assert result.fallback.all()
    if method == "knn":
        np.testing.assert_allclose(result.fills, x[1:, 1:].mean(axis=0))
    else:
        np.testing.assert_allclose(result.fills, 2.4, atol=0.2)


@pytest.mark.parametrize("method", NEIGHBOURLY)
def test_no_usable_neighbour(method):
    result = impute(method, [[1, NA], [NA, 2]])
    assert result.fills.tolist() == [2, 1]
    assert result.fallback.all()


@pytest.mark.parametrize("method", METHODS)
def test_a_gene_without_values_is_filled_and_marked(method, golub):
    adata = AnnData(golub[:60].T.copy())
    adata.X[:, 7] = NA
    ek.pp.impute(adata, method)
    assert np.isfinite(adata.X).all()
    assert np.flatnonzero(adata.var["never_measured"]).tolist() == [7]
    assert method == "sample_mean" or adata.layers["was_fallback"][:, 7].all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", ["genes", "samples"])
def test_tiny_and_degenerate_inputs(method, rows):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 9, 2)
        x = rng.integers(0, rng.choice([1, 3, 100]), shape) * rng.choice([1, 1e-60, 1e60])
        x[rng.random(shape) < rng.choice([0.1, 0.5])] = NA
        if not np.isnan(x).all(axis=0).any():
            fills = impute(method, x, rows=rows, colmax=1).fills
            assert np.isfinite(fills).sum() == np.isnan(x).sum()


@pytest.mark.parametrize("method", METHODS)
def test_unit_and_threads_change_nothing(method, golub):
    x = masked(golub, 0.05)
    one, two = (make_imputer(method, {}, n_jobs=n_jobs) for n_jobs in (1, 2))
    fills = one.impute(np.ascontiguousarray(x)).fills
    np.testing.assert_array_equal(two.impute(np.ascontiguousarray(x)).fills, fills)
    np.testing.assert_allclose(impute(method, x * 2.0**-70).fills * 2.0**70, fills, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_new_samples_are_filled_one_by_one(method, golub):
    X = golub[:300].T
    imputer = make_imputer(method, {"time": np.arange(20)[::-1]} if method == "pknn" else {}).fit(masked(X[:20], 0.02))
    new = masked(X[20:24], 0.1)
    filled = imputer.transform(new)
    np.testing.assert_array_equal(imputer.transform(new[2:3]), filled[2:3])
    assert np.isfinite(filled).all()
    if method in NEIGHBOURLY:
        assert np.std((filled - X[20:24])[np.isnan(new)]) < 0.7 * X.std()


def test_times_come_from_a_column_in_any_order():
    course = ek.datasets.yeast_alpha()
    order = np.random.default_rng(0).permutation(course.n_obs)
    shuffled, unweighted = course[order].copy(), course.copy()
    ek.pp.impute(course, "pknn", time="minutes")
    ek.pp.impute(shuffled, "pknn", time="minutes")
    ek.pp.impute(unweighted, "wknn")
    np.testing.assert_array_equal(shuffled.X, course.X[order])
    np.testing.assert_array_equal(shuffled.layers["was_fallback"], course.layers["was_fallback"][order])
    assert not np.allclose(course.X, unweighted.X)


@pytest.mark.parametrize(
    "time",
    [
        ["30", "0", "120", "5"],
        pd.Categorical([30, 0, 120, 5]),
        pd.to_timedelta([30, 0, 120, 5], unit="min"),
        pd.to_datetime([30, 0, 120, 5], unit="D"),
    ],
)
def test_kinds_of_time(time, golub):
    x = masked(golub[:, :4], 0.05)
    np.testing.assert_array_equal(impute("pknn", x, time=time).fills, impute("pknn", x, time=[2, 0, 3, 1]).fills)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("pknn", {"time": [0, 1]}, "each of the 4 samples"),
        ("pknn", {"time": "minutes"}, "the text 'minutes'"),
        ("pknn", {"time": [0, 1, NA, 3]}, "missing for the samples at positions '3'"),
        ("pknn", {"time": ["0h", "1h", "2h", "3h"]}, "Leave units out"),
        ("pknn", {"time": range(4), "rows": "samples"}, "wknn"),
        ("pknn", {"w1": 2}, "w1 must be"),
        ("wknn", {"distance": "cosine"}, "'euclidean', 'correlation'"),
        ("wknn", {"donors": "some"}, "donors must be"),
        ("knn", {"maxp": 0}, "maxp must be"),
        ("knn", {"rowmax": 50}, "rowmax must be"),
        ("seqknn", {"k": 0}, "k must be"),
        ("lls", {"k": 2.5}, "k must be"),
        ("hotdeck", {"within": "row"}, "within must be"),
    ],
)
def test_bad_options(method, options, message, golub):
    with pytest.raises(InputError, match=message):
        impute(method, masked(golub[:50, :4], 0.05), **options)


def test_sequential_knn_equals_its_definition():
    x = masked(np.random.default_rng(1).normal(size=(1200, 12)), 0.15)
    gaps = np.isnan(x)
    expected, order = x.copy(), np.argsort(gaps.sum(axis=1), kind="stable")
    for turn in range((~gaps.any(axis=1)).sum(), len(x)):
        gene, donors = order[turn], expected[order[:turn]]
        distances = np.sqrt(np.nansum((donors - x[gene]) ** 2, axis=1))
        best = np.argsort(distances)[:5]
        expected[gene, gaps[gene]] = np.average(donors[best][:, gaps[gene]], axis=0, weights=1 / distances[best])
    np.testing.assert_allclose(impute("seqknn", x, k=5).fills, expected[gaps], atol=1e-12)


def test_lls_chooses_a_k_that_does_not_fit_the_noise(golub):
    truth = golub[:, :11]
    x = masked(truth, 0.03)
    assert error("lls", truth, x) < 0.7 * error("lls", truth, x, k=10)


@pytest.mark.parametrize("rows", ["genes", "samples"])
def test_means(rows):
    x = [[1, NA, 3], [10, 20, NA], [4, 6, 9]]
    assert impute("gene_mean", x, rows=rows).fills.tolist() == [2, 15]
    assert impute("sample_mean", x, rows=rows).fills.tolist() == [13, 6]


@pytest.mark.parametrize("rows", ["genes", "samples"])
@pytest.mark.parametrize(("within", "axis"), [("gene", 0), ("sample", 1)])
def test_hot_deck_draws_observed_values(within, axis, rows):
    x = masked(np.arange(600.0).reshape(30, 20), 0.2)
    fills = impute("hotdeck", x, within=within, rows=rows).fills
    assert np.isin(fills, x).all()
    np.testing.assert_array_equal(np.divmod(fills, 20)[axis], np.nonzero(np.isnan(x))[axis])
    assert len(set(fills)) > len(fills) / 2
    assert (impute("hotdeck", x, within=within, rows=rows, random_state=2).fills != fills).any()


@pytest.mark.filterwarnings("ignore:These genes have no value")
def test_lls_fills_a_new_sample_soundly_beside_genes_that_were_mostly_filled():
    generator = np.random.default_rng(0)
    truth = ek.datasets.simulate(1200, (6, 6)).X
    X = np.where(generator.random(truth.shape) < np.repeat([0.0, 0.2, 0.88], 400), NA, truth)
    for new in range(4):
        filled = make_imputer("lls", {}).fit(np.delete(X, new, axis=0)).transform(X[[new]])
        assert np.abs(filled - truth[new]).max() < 8


def test_the_fallback_keeps_raw_intensities_positive():
    x = 2 ** ek.datasets.simulate(200).X.T * np.r_[0.1, np.ones(19)]
    x[0] = [NA] * 19 + [1.0]
    assert make_imputer("wknn", {}).impute(x).fills.min() > 0
