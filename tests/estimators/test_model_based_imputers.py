"""The SVD, Bayesian PCA and MCMC imputers."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.core.impute import bpca
from exprkit.core.impute.pooling import half_width, pool_estimates
from exprkit.errors import InputError
from exprkit.estimators import BPCAImputer, MCMCImputer, SVDImputer

each_imputer = pytest.mark.parametrize("imputer", [SVDImputer, BPCAImputer, MCMCImputer])


def factor_data(n_genes, n_samples, rate=0.1, seed=0):
    """The truth, and a copy with gaps."""
    random = np.random.default_rng(seed)
    loadings = np.random.default_rng(99).normal(size=(2, n_samples))
    truth = random.normal(size=(n_genes, 2)) @ loadings + random.normal(5, 0.3, (n_genes, n_samples))
    return truth, np.where(random.random(truth.shape) < rate, np.nan, truth)


@each_imputer
@pytest.mark.parametrize("rows", ["genes", "samples"])
@pytest.mark.parametrize("shape", [(300, 15), (12, 50)])
def test_far_better_than_the_mean(imputer, rows, shape):
    truth, x = factor_data(*shape)
    hidden = truth[np.isnan(x)]
    assert np.sqrt(np.mean((imputer(rows=rows).impute(x).fills - hidden) ** 2)) < 0.5 * hidden.std()


@each_imputer
@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_the_unit_does_not_matter(imputer, scale):
    x = factor_data(60, 10)[1]
    np.testing.assert_allclose(imputer().impute(x * scale).fills / scale, imputer().impute(x).fills, rtol=1e-9)


@each_imputer
@pytest.mark.parametrize("rows", ["genes", "samples"])
def test_gene_without_a_value_is_marked(imputer, rows):
    x = factor_data(60, 10, 0.05)[1]
    x[3] = np.nan
    result = imputer(rows=rows).impute(x)
    np.testing.assert_array_equal(result.fallback, np.nonzero(np.isnan(x))[0] == 3)
    assert np.abs(result.fills[result.fallback] - 5).max() < 4


@each_imputer
@pytest.mark.parametrize(
    "x",
    [
        [[1, np.nan], [np.nan, 2]],
        [[1], [np.nan], [3]],
        [[7, 7, np.nan], [7, 7, 7], [np.nan, 7, 7], [7, 7, 7]],
        [[1, 1, 0.1], [2, np.nan, 0.1], [3, 3, np.nan], [4, 4, 0.1], [5, 5, 0.1]],
        [[2, np.nan, np.nan, np.nan], *(10 + np.sin(np.arange(76.0) ** 2).reshape(19, 4))],
    ],
)
def test_degenerate_inputs_stay_near_the_data(imputer, x):
    x = np.array(x, dtype=np.float64)
    low, high = np.nanmin(x), np.nanmax(x)
    fills = imputer().impute(x).fills
    assert ((low - (high - low) <= fills) & (fills <= high + (high - low)) & (fills != 0)).all()


@pytest.mark.parametrize("imputer", [BPCAImputer, MCMCImputer])
def test_nearly_equal_samples_fill_each_other(imputer):
    truth, x = factor_data(300, 6, 0)
    truth[:, 1] = x[:, 1] = x[:, 0] + np.random.default_rng(1).normal(0, 1e-3, 300)
    x[:20, 1] = np.nan
    assert np.abs(imputer().impute(x).fills - truth[:20, 1]).max() < 0.1


@pytest.mark.parametrize(
    "imputer", [SVDImputer(n_components=20, max_iter=2), BPCAImputer(max_iter=3), MCMCImputer(m=2, steps=1)]
)
def test_threads_change_nothing(imputer):
    x = factor_data(7000, 40)[1]
    one, two = (imputer.set_params(n_jobs=n_jobs).impute(x).fills for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


@each_imputer
def test_new_samples_are_filled_one_by_one(imputer):
    truth, x = factor_data(200, 23)
    fitted = imputer().fit(x[:, :20].T)
    together = fitted.transform(x[:, 20:].T)
    np.testing.assert_array_equal(fitted.transform(x[:, 21:22].T)[0], together[1])
    assert np.sqrt(np.mean((together.T - truth[:, 20:])[np.isnan(x[:, 20:])] ** 2)) < 0.5


@pytest.mark.parametrize(
    ("imputer", "message"),
    [
        (SVDImputer(n_components=10), "below 10"),
        (SVDImputer(tol=-1), "tol"),
        (BPCAImputer(n_components=0), "n_components"),
        (BPCAImputer(max_iter=0), "max_iter"),
        (MCMCImputer(m=0), "m must"),
        (MCMCImputer(steps=0), "steps"),
    ],
)
def test_bad_options(imputer, message):
    with pytest.raises(InputError, match=message):
        imputer.impute(factor_data(30, 10)[1])


def test_both_e_steps_of_bpca_agree(monkeypatch):
    x = factor_data(50, 12, 0.2)[1]
    fills = []
    for by_gaps in (True, False):
        monkeypatch.setattr(bpca, "_cheaper_by_gaps", lambda *_, answer=by_gaps: answer)
        fills.append(BPCAImputer(n_components=5).impute(x).fills)
    np.testing.assert_allclose(*fills, atol=1e-10)


def test_mcmc_stores_its_draws_and_prior():
    adata = ek.datasets.simulate(10, (25, 25), missing=0.1)
    ek.pp.impute(adata, "mcmc", m=3, store_draws=True)
    draws = np.array([adata.layers[f"draw_{number}"] for number in (1, 2, 3)])
    np.testing.assert_allclose(draws.mean(axis=0), adata.X)
    np.testing.assert_array_equal(draws[0] != draws[1], adata.layers["was_missing"])
    assert adata.uns["impute"]["info"]["prior_scale"] > 0


def pooled_hits(x, seed, analysis, truth):
    """Whether the pooled 95% intervals of an analysis, which returns estimates and variances, hold the truth."""
    sets = np.repeat(x[None], 5, axis=0)
    sets[:, np.isnan(x)] = MCMCImputer(m=5, steps=10, random_state=seed, colmax=1).impute(x).draws
    estimates, variances = map(np.array, zip(*map(analysis, sets), strict=True))
    pooled = pool_estimates(estimates, variances, len(x) - 1)
    return np.abs(pooled.estimate - truth) < half_width(pooled.total, pooled.df, 0.95)


def test_mcmc_intervals_cover_when_gaps_depend_on_another_variable():
    """The mean of the observed values would be far too low. 300 runs put 0.95 within 0.04 at three standard errors."""

    def mean_and_slope(complete):
        (slope, _), covariance = np.polyfit(complete[:, 0], complete[:, 1], 1, cov=True)
        return [complete[:, 1].mean(), slope], [complete[:, 1].var(ddof=1) / len(complete), covariance[0, 0]]

    hits = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        x = random.multivariate_normal([0, 3, 0], [[1, 0.6, 0.3], [0.6, 1, 0.3], [0.3, 0.3, 1]], 150)
        x[random.random(150) < np.where(x[:, 0] > 0, 0.6, 0.1), 1] = np.nan
        x[random.random(150) < 0.2, 2] = np.nan
        hits.append(pooled_hits(x, seed, mean_and_slope, [3, 0.6]))
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.04)


@pytest.mark.parametrize("shape", [(20, 20), (10, 50)])
def test_mcmc_intervals_cover_with_many_variables(shape):
    def means(complete):
        return complete.mean(axis=0), complete.var(axis=0, ddof=1) / len(complete)

    hits = [pooled_hits(factor_data(*shape, 0.15, seed)[1], seed, means, 5) for seed in range(100)]
    assert np.mean(hits) == pytest.approx(0.95, abs=0.04)
