import numpy as np
import pytest
from scipy import stats

from exprkit.errors import InputError
from exprkit.estimators import MinProbImputer, QRILCImputer

pytestmark = pytest.mark.filterwarnings("ignore:These genes have no value")

NA = np.nan
IMPUTERS = [MinProbImputer, QRILCImputer]


@pytest.fixture(scope="module")
def truth():
    return np.random.default_rng(0).normal([20, 25, 30], [1, 2, 3], (20_000, 3))


@pytest.fixture(scope="module")
def censored(truth):
    return np.where(truth < np.quantile(truth, 0.25, axis=0), NA, truth)


def test_minprob_draws_around_a_quantile_with_the_typical_spread_of_a_gene():
    x = np.tile([[1, 2, 3], [10, 12, 14], [20, 26, 32], [NA, NA, 5]], (3000, 1))
    fills = MinProbImputer(q=0.5, tune_sigma=0.5, scale="log2").impute(x).fills.reshape(-1, 2)
    np.testing.assert_allclose(fills.mean(axis=0), [10, 12], atol=0.06)
    np.testing.assert_allclose(fills.std(axis=0), 0.5 * 2, atol=0.05)


def test_qrilc_restores_the_lost_tail(truth, censored):
    result = QRILCImputer().impute(censored)
    np.testing.assert_allclose(result.info["means"], [20, 25, 30], atol=0.06)
    np.testing.assert_allclose(result.info["spreads"], [1, 2, 3], rtol=0.03)
    for filled, true, gaps in zip(result.complete(censored).T, truth.T, np.isnan(censored.T), strict=True):
        assert stats.ks_2samp(filled[gaps], true[gaps]).statistic < 0.05


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_the_seed_fixes_the_draws(imputer, censored):
    first, same, other = (imputer(random_state=seed).impute(censored[:200]).fills for seed in (1, 1, 2))
    assert np.array_equal(first, same)
    assert (first != other).all()


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_a_new_sample_is_filled_from_its_own_low_end(imputer, censored):
    filled = imputer().fit(censored[:500, :2].T).transform(censored[:500, 2:].T + 100)[0]
    assert 120 < filled[np.isnan(censored[:500, 2])].mean() < 129


@pytest.mark.parametrize("imputer", IMPUTERS)
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_genes_without_values_are_marked_at_any_scale(imputer, unit):
    result = imputer().impute(unit * np.array([[1, NA], [NA, NA], [NA, 2], [3, 5]]))
    assert result.fallback.tolist() == [False, True, True, False]
    assert (np.abs(result.fills / unit) < 50).all()


@pytest.mark.parametrize("imputer", [MinProbImputer(q=2), MinProbImputer(tune_sigma=0), QRILCImputer(tune_sigma="1")])
def test_bad_options_are_refused(imputer):
    with pytest.raises(InputError, match="must be"):
        imputer.impute(np.array([[1, NA], [2, 3]]))


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_raw_intensities_are_filled_as_their_logs_would_be(imputer, truth):
    x = np.where(truth < np.quantile(truth, 0.2, axis=0), NA, truth)[:2000].T
    on_logs, on_raw = (imputer().fit(data[:2]).transform(data) for data in (x, 2**x))
    np.testing.assert_allclose(np.log2(on_raw), on_logs)


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_zeros_among_raw_intensities_do_not_sink_the_fills(imputer, truth):
    x = 2 ** np.where(truth < np.quantile(truth, 0.2, axis=0), NA, truth)[:2000].T
    x[:, :60] = 0
    filled = imputer().fit(x[:2]).transform(x)
    assert np.median(filled[np.isnan(x)]) > x[x > 0].min() / 10
