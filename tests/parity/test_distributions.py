"""R's normal, exponential, gamma and Poisson generators, each alone over a long stream."""

import numpy as np
import pytest

from exprkit.core.rng.distributions import exponential, gamma, normal, poisson
from exprkit.core.rng.uniform import uniforms
from exprkit.r import set_seed
from r_reference._session import call

LENGTH = 100_000


def digest(draws, following):
    """A few draws, sums that every draw enters, and the next uniform, which shows that the stream is in step."""
    return np.r_[draws[::4999], np.abs(draws).reshape(10, -1).sum(axis=1), following]


def assert_same_stream(from_r, name, draw, *parameters):
    def run():
        source = "function(name, n, ...) { set.seed(5); list(match.fun(name)(n, ...), runif(1)) }"
        return {"digest": digest(*call(source, name, LENGTH, *parameters))}

    state = set_seed(5).state
    each = [np.resize(np.asarray(parameter, dtype=float), LENGTH).tolist() for parameter in parameters]
    draws = np.array([draw(*arguments) for arguments in zip([state] * LENGTH, *each, strict=True)])
    np.testing.assert_allclose(digest(draws, uniforms(state, 1)), from_r(run)["digest"], rtol=1e-14)


def test_normal(from_r):
    assert_same_stream(from_r, "rnorm", normal)


def test_exponential(from_r):
    assert_same_stream(from_r, "rexp", exponential)


@pytest.mark.parametrize("shape", [0.05, 0.5, 1, 1.5, 3.5, 10, 15, 2850])
def test_gamma(shape, from_r):
    assert_same_stream(from_r, "rgamma", gamma, shape)


@pytest.mark.parametrize("mean", [0.01, 1, 9.99, 10, 14.5, 300, 1e7])
def test_poisson(mean, from_r):
    assert_same_stream(from_r, "rpois", poisson, mean)


def test_poisson_with_a_changing_mean(from_r):
    assert_same_stream(from_r, "rpois", poisson, [0, 3, 3, 25, 3, 25, 25, 11, 0.5, 1e4, 12, 12])
