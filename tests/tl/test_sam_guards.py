"""Empty rows, stray values, scales and fills, in every SAM, selector and tree."""

import numpy as np
import pytest
from anndata import AnnData
from sklearn.pipeline import make_pipeline

import exprkit as ek
from exprkit.core.impute.masking import hide
from exprkit.estimators import SELECTORS, MultistepTreeClassifier, SAMSelector

Y = np.repeat(["a", "b"], 10)


def logs(genes=600, effect=2.0, seed=0):
    """Genes x samples; 50 rise and 50 fall."""
    x = np.random.default_rng(seed).normal(8, 1, (genes, 20))
    x[:50, 10:] += effect
    x[50:100, 10:] -= effect
    return x


def sam(x, y=Y, **options):
    adata = AnnData(np.array(x.T, dtype=float))
    adata.obs["group"] = y
    ek.tl.sam(adata, "group", **options)
    return adata.varm["sam"]


def empty_rows(count=900):
    """Zeros, another constant, single reads, and a few reads each."""
    rows = np.zeros((count, 20))
    rows[:100] = 3.3
    for reads in range(5):
        some = np.arange(300 + 100 * reads, count)
        rows[some, np.random.default_rng(reads).integers(20, size=some.size)] += 1
    return rows


@pytest.mark.parametrize("options", [{}, {"statistic": "wilcoxon"}, {"scale": "counts"}, {"scale": "auto"}])
def test_empty_rows_change_nothing(options):
    x = np.round(2 ** (logs() - 5)) if "scale" in options else logs()
    alone, padded = sam(x, **options), sam(np.vstack([x, empty_rows()]), **options)
    assert alone["significant"].sum() > 60
    np.testing.assert_array_equal(padded[:600], alone)
    assert (padded["qvalue"][600:] == 1).all()


def test_rows_of_zeros_are_known_after_normalising():
    depth = np.linspace(0.5, 2, 20)
    counts = np.vstack([np.round(2 ** (logs() - 3) * depth), empty_rows()[100:]])
    x = np.log2((counts + 0.5) / depth)
    np.testing.assert_array_equal(sam(x, scale="log2")[:600], sam(x[:600], scale="log2"))


@pytest.mark.parametrize("estimator", [SAMSelector, MultistepTreeClassifier, *SELECTORS.values()])
def test_empty_rows_change_no_selection(estimator):
    x = logs(200)
    alone, padded = estimator().fit(x.T, Y), estimator().fit(np.vstack([x, empty_rows()]).T, Y)
    assert alone.support_.any()
    np.testing.assert_array_equal(np.flatnonzero(padded.support_), np.flatnonzero(alone.support_))


def test_a_marker_of_a_minority_of_cells_is_tested():
    x = np.random.default_rng(0).poisson(0.3, (600, 200)).astype(float)
    x[0] = np.r_[np.zeros(170), np.full(30, 4)]
    assert sam(np.log1p(x), np.arange(200) // 100)["significant"].iloc[0]


def test_low_counts_that_tie_keep_the_fdr():
    x = np.random.default_rng(0).poisson(0.8, (3000, 6)).astype(float)
    x[:100] = np.random.default_rng(1).poisson([20] * 3 + [200] * 3, (100, 6))
    genes = sam(np.log2(x + 1), Y[7:13], scale="log2")
    assert "qvalue_ties" in genes
    assert genes["significant"][:100].all()
    assert genes["significant"][100:].sum() <= 10


@pytest.mark.parametrize("value", [20, 99, -999])
def test_one_stray_cell_barely_changes_the_list(value):
    x = logs(2000)
    clean = sam(x)["significant"]
    x[500, 3] = value
    assert (sam(x)["significant"] != clean).sum() <= 0.05 * clean.sum()


@pytest.mark.parametrize("scale", ["auto", "counts"])
def test_counts_get_a_moderated_fold_change(scale):
    x = np.random.default_rng(0).poisson(np.geomspace(1, 2000, 600)[:, None], (600, 12))
    x[0], x[1] = np.repeat([0, 20], 6), np.repeat([100, 400], 6)
    np.testing.assert_allclose(sam(x, Y[4:16], scale=scale)["log2fc"][:2], [np.log2(41), 2], atol=0.05)


def test_counts_are_compared_at_equal_depth():
    random = np.random.default_rng(0)
    means = np.geomspace(1, 2000, 2000)[random.permutation(2000), None] * np.repeat([1, 1.5], 3)
    means[:100, 3:] *= 4
    listed = sam(random.poisson(random.gamma(20, means / 20)), Y[7:13])["significant"]
    assert listed[:100].sum() > 50
    assert listed[100:].sum() <= 0.1 * listed.sum()


@pytest.mark.parametrize(
    ("scale", "from_log2"),
    [
        ("log10", lambda x: x * np.log10(2)),
        ("ln", lambda x: x * np.log(2)),
        ("linear", lambda x: 2**x * 1e-9),
        ("intensities", lambda x: 2**x),
        ("fractions", lambda x: 2**x / 2**12),
        ("percentages", lambda x: 2**x / 2**5),
    ],
)
def test_fold_changes_follow_the_scale(scale, from_log2):
    x = 8 + (logs(effect=40) - 8) / 20
    genes = sam(from_log2(x), scale=scale, min_fold_change=3)
    np.testing.assert_allclose(genes["log2fc"][:100], np.repeat([2, -2], 50), atol=0.1)
    np.testing.assert_array_equal(np.flatnonzero(genes["significant"]), np.arange(100))


def test_standardised_genes_have_no_fold_change():
    x = logs()
    genes = sam((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True))
    assert genes["log2fc"].isna().all()
    assert genes["significant"].sum() > 60


@pytest.mark.parametrize(("last", "output"), [(SAMSelector, "pandas"), (MultistepTreeClassifier, "default")])
def test_a_pipeline_knows_the_fills_as_tl_sam_does(last, output):
    random = np.random.default_rng(10)
    x = random.normal(25, 2.5, (1000, 1)) + random.normal(size=(1000, 12)) * random.uniform(0.2, 0.6, (1000, 1))
    x[:150, 6:] += random.uniform(1, 5, (150, 1))
    gaps = hide(x, 0.35, "random", random)
    adata = AnnData(np.where(gaps, np.nan, x)[~gaps.all(axis=1)].T.copy())
    imputer = ek.estimators.MixtureImputer().set_output(transform=output)
    chosen = make_pipeline(imputer, last()).fit(adata.X, Y[4:16])[-1].support_
    adata.obs["group"] = Y[4:16]
    ek.pp.impute(adata)
    ek.tl.sam(adata, "group")
    np.testing.assert_array_equal(chosen, adata.varm["sam"]["significant"])
    assert chosen[150:].sum() < 0.1 * chosen.sum()
    assert last().fit(adata.X, Y[4:16]).support_[150:].sum() > 2 * chosen[150:].sum()
