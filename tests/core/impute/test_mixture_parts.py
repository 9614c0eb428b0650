"""The parts of the default imputer against direct calculation."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from exprkit.core.impute.mixture.causes import Causes
from exprkit.core.impute.mixture.dense import DenseCovariances
from exprkit.core.impute.mixture.detection import Cells, Detection
from exprkit.core.impute.mixture.em import Mixture, new_sums
from exprkit.core.impute.mixture.genes import FREEDOM, MEAN, SQUARE, Genes
from exprkit.core.impute.mixture.loss import given_lost, given_seen
from exprkit.core.impute.mixture.low_rank import LowRankCovariances
from exprkit.core.impute.mixture.plan import Plan

LOADINGS = np.random.default_rng(0).normal(size=(6, 2))
NOISE = np.linspace(0.3, 0.8, 6)
SHAPE = LOADINGS @ LOADINGS.T + np.diag(NOISE)
CENTER = np.linspace(-1, 1, 6)
GENE = np.array([np.nan, 0.3, np.nan, -1.2, 2.0, np.nan])
GAPS = np.isnan(GENE)
CURVE = np.array([0.05, 0.95, -0.5, 0.6])


@pytest.fixture(
    params=[DenseCovariances.of(SHAPE[None], np.zeros((1, 6))), LowRankCovariances(LOADINGS[None], NOISE[None])],
    ids=["dense", "low"],
)
def mixture(request):
    return Mixture(np.zeros(1), CENTER[None], request.param, np.zeros((1, 1)), np.ones((1, 0)))


def conditional():
    """The mean and covariance of the gaps of GENE, from the textbook."""
    residual, seen = (GENE - CENTER)[~GAPS], SHAPE[np.ix_(~GAPS, ~GAPS)]
    slopes = np.linalg.solve(seen, SHAPE[np.ix_(~GAPS, GAPS)]).T
    inflation = (FREEDOM + residual @ np.linalg.solve(seen, residual)) / (FREEDOM + 3 - 2)
    return CENTER[GAPS] + slopes @ residual, inflation * (SHAPE[np.ix_(GAPS, GAPS)] - slopes @ seen @ slopes.T)


def chance_of_loss(values):
    return CURVE[0] + (CURVE[1] - CURVE[0]) * stats.norm.cdf(CURVE[2], values, CURVE[3])


def see(mixture, curves=None):
    genes = Causes(sample_curves=curves).explain(GENE[None])
    sums = new_sums(genes)
    seen = mixture.see(genes, np.array([-1]), np.ones((1, 1), dtype=bool), np.ones((1, 1)), sums)
    return seen.log_density[0, 0], sums[MEAN], sums[SQUARE] - sums[MEAN] ** 2


def test_moments_and_density_are_those_of_the_t_distribution(mixture):
    density, mean, variance = see(mixture)
    expected_mean, covariance = conditional()
    np.testing.assert_allclose(mean, expected_mean, atol=1e-4)
    np.testing.assert_allclose(variance, covariance.diagonal(), rtol=1e-4)
    constant = gammaln((FREEDOM + 3) / 2) - gammaln(FREEDOM / 2) - 1.5 * np.log(FREEDOM * np.pi)
    expected = stats.multivariate_t.logpdf(GENE[~GAPS], CENTER[~GAPS], SHAPE[np.ix_(~GAPS, ~GAPS)], FREEDOM)
    assert density + constant == pytest.approx(expected, abs=1e-4)


def test_losses_move_the_moments_as_in_a_simulation(mixture):
    values = np.random.default_rng(0).multivariate_normal(*conditional(), 400_000)
    weights = chance_of_loss(values).prod(axis=1)
    expected = np.average(values, 0, weights)
    density, mean, variance = see(mixture, np.tile(CURVE, (6, 1)))
    np.testing.assert_allclose(mean, expected, atol=0.04)
    np.testing.assert_allclose(variance, np.average((values - expected) ** 2, 0, weights), rtol=0.08)
    assert density - see(mixture)[0] == pytest.approx(np.log(weights.mean()), abs=0.04)


def test_draws_have_the_joint_covariance(mixture):
    count = 40_000
    genes = Genes.of(np.tile(GENE, (count, 1)))
    draws = mixture.draw(genes, np.full(count, -1), np.ones((1, count)), np.random.default_rng(0)).reshape(count, 3)
    mean, covariance = conditional()
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.04)


def test_moments_of_one_value_match_integration():
    grid = np.linspace(-12, 12, 20_001)
    arguments = CURVE[None], np.array([0.4]), np.array([1.5])
    lost = chance_of_loss(grid)
    for moments, chance in ((given_lost(*arguments)[1:], lost), (given_seen(*arguments), 1 - lost)):
        weights = stats.norm.pdf(grid, 0.4, np.sqrt(1.5)) * chance
        mean = np.average(grid, weights=weights)
        np.testing.assert_allclose(np.ravel(moments), [mean, np.average((grid - mean) ** 2, weights=weights)])


def test_the_curve_is_recovered_from_known_values():
    generator = np.random.default_rng(0)
    values = generator.normal(0, 1.5, (20_000, 2))
    lost = generator.random(values.shape) < chance_of_loss(values)
    holed = np.where(lost, np.nan, values)
    cells = Cells.observed(holed).with_gaps(
        np.nonzero(lost)[1], values[lost], np.zeros(lost.sum()), np.ones(lost.sum())
    )
    detection = Detection.first_guess(holed, lost)
    for _ in range(10):
        detection = detection.refitted(cells)
    np.testing.assert_allclose(detection.curves, [CURVE, CURVE], atol=0.05)


@pytest.mark.parametrize(("shape", "low_rank"), [((6000, 15), False), ((500_000, 100), False), ((850_000, 2000), True)])
def test_covariances_are_low_rank_when_samples_are_many(shape, low_rank):
    assert bool(Plan.of(shape, np.full(6000, shape[1] // 20), censored=False).rank) == low_rank
