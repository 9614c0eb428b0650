"""The default imputer where each gene has a limit of its own, where batches are named, and where genes are absent."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.estimators import HalfMinimumImputer, MinProbImputer, MixtureImputer, QRILCImputer
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.view import expression_view
from tests.estimators.imputers.test_mixture import errors, holed, intensities, rms

pytestmark = pytest.mark.filterwarnings("ignore:These genes have no value")

NA = np.nan
PLEXES = np.repeat(["a", "b", "c"], 10)


def analytes(n_genes=300, n_samples=30):
    generator = np.random.default_rng(0)
    return generator.normal(20, 2, (n_genes, 1)) + generator.normal(size=(n_genes, n_samples))


def without_lowest(x, counts, by=None):
    """Each gene less this many values: its lowest, or those that are lowest in ``by``."""
    ranks = np.argsort(np.argsort(x if by is None else by, axis=1), axis=1)
    return np.where(ranks < np.resize(counts, (len(x), 1)), NA, x)


@pytest.mark.parametrize(("n_samples", "counts"), [(30, [0, 8]), (30, [8]), (12, [0, 3]), (60, [0, 5, 15, 25])])
def test_genes_with_limits_of_their_own_are_filled_better_than_by_half_their_minimum(n_samples, counts):
    truth = analytes(300, n_samples)
    x = without_lowest(truth, counts)
    result = MixtureImputer().impute(x)
    missed = result.fills - truth[np.isnan(x)]
    assert result.info["limit_per_gene"]
    assert rms(missed) < 0.9 * rms(errors(HalfMinimumImputer(), x, truth))
    assert rms(missed) < 0.6
    assert 0.9 < np.mean(np.abs(missed) < 1.96 * result.standard_error) < 0.98


def test_limits_of_their_own_are_found_where_weak_genes_lose_the_most():
    truth = analytes()
    truth = truth[np.argsort(truth.mean(axis=1))]
    x = without_lowest(truth, np.maximum(15 - np.arange(300) // 10, 0))
    assert rms(errors(MixtureImputer(), x, truth)) < rms(errors(HalfMinimumImputer(), x, truth))


@pytest.mark.parametrize("counts", [[0, 8], [8]])
@pytest.mark.parametrize("skewed", [False, True])
def test_as_many_gaps_at_random_are_no_sign_of_such_limits(counts, skewed):
    generator = np.random.default_rng(1)
    truth = analytes()
    if skewed:
        noise = generator.normal(0, 0.3, truth.shape) + generator.normal(0, 0.3, 30)
        truth = truth[:, :1] + np.exp(noise)
    x = without_lowest(truth, counts, by=generator.random(truth.shape))
    assert not MixtureImputer().impute(x).info["intensity_dependent"]


def test_a_new_sample_is_filled_under_its_genes_limits():
    truth = analytes(300, 40)
    x = without_lowest(truth, [0, 10])
    filled = MixtureImputer().fit(x[:, :30].T).transform(x[:, 30:].T).T
    assert rms((filled - truth[:, 30:])[np.isnan(x[:, 30:])]) < 0.65


@pytest.mark.parametrize(("scale", "half"), [("log2", 3), ("log10", 4 - np.log10(2)), ("intensities", 2)])
def test_half_the_minimum_follows_the_scale(scale, half):
    X = np.array([[4, 9], [NA, 8], [6, 7]])
    imputer = HalfMinimumImputer(scale=scale)
    assert imputer.fit_transform(X)[1, 0] == pytest.approx(half)
    assert imputer.transform([[NA, 5]])[0, 0] == pytest.approx(half)


def plexed(rate, pattern):
    """The truth, the data, and the cells of the plexes that weak proteins often lack."""
    truth, generator = intensities(600, 30), np.random.default_rng(1)
    lacking = generator.random((600, 3)) < 0.4 / (1 + np.exp(truth.mean(axis=1, keepdims=True) - 26))
    lacking[lacking.all(axis=1) | (truth.mean(axis=1) < 24.5)] = False
    lacking = np.repeat(lacking, 10, axis=1)
    return truth, np.where(lacking, NA, holed(truth, rate, pattern)), lacking


@pytest.mark.parametrize(
    ("rate", "pattern"), [(0.03, "intensity"), (0.2, "intensity"), (0.2, "mixed"), (0.3, "random")]
)
def test_a_protein_that_lacks_a_named_plex_is_filled_at_its_level(rate, pattern):
    truth, x, lacking = plexed(rate, pattern)
    adata = AnnData(x.T, obs={"plex": PLEXES})
    ek.pp.impute(adata, batch="plex")
    missed = adata.X.T - truth
    assert abs(missed[lacking].mean()) < 0.06
    assert rms(missed[lacking]) < 0.4
    assert 0.92 < np.mean((np.abs(missed) < 1.96 * adata.layers["standard_error"].T)[lacking]) < 0.98
    assert abs(missed[np.isnan(x) & ~lacking & ~np.isnan(x).all(axis=1, keepdims=True)].mean()) < 0.15


@pytest.mark.parametrize("batch", ["plex", PLEXES])
def test_folds_know_the_plexes_of_their_own_samples(batch):
    truth, x, lacking = plexed(0.1, "intensity")
    adata = AnnData(x.T, obs={"plex": PLEXES, "group": ["u", "v"] * 15})
    ek.pp.impute(adata, batch=batch)
    view = expression_view(adata)
    folds = Folds.of(view, read_design(view, "group"))
    fold = folds.fold(*folds.splits[0])
    for samples, filled in ((fold.train, fold.X_train), (fold.test, fold.X_test)):
        cells = np.ix_(fold.genes, samples)
        assert abs((filled.T - truth[cells])[lacking[cells]].mean()) < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "run"}, "batch='run' names no sample column"),
        ({"batch": ["a", "b"]}, "one value for each of the 30 samples"),
        ({"batch": "plex", "rows": "samples"}, "cannot be used with rows='samples'"),
    ],
)
def test_batches_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        MixtureImputer(**options).fit(holed(intensities(40, 30)).T, samples=pd.DataFrame({"plex": PLEXES}))


@pytest.mark.parametrize("imputer", [MixtureImputer, MinProbImputer, QRILCImputer, HalfMinimumImputer])
def test_a_gene_that_new_data_lack_altogether_is_not_filled_low(imputer):
    truth = intensities(600, 20)
    X = holed(truth, 0.15, "intensity").T
    fitted, absent = imputer().fit(X[:16]), np.arange(600) % 10 > 0
    filled = fitted.transform(np.where(absent, NA, X[16:]), absent=absent)
    judged = absent & (truth.mean(axis=1) > 24)
    assert abs((filled - truth.T[16:])[:, judged].mean()) < 0.05
    lost = np.isnan(X[16:]) & ~absent
    assert filled[lost].mean() < 23
    with pytest.raises(ek.InputError, match="absent marks genes that have values"):
        fitted.transform(X[16:], absent=absent)
