"""R's uniform generator and sampler, each alone over a long stream."""

import numpy as np
import pytest

from exprkit.core.rng import uniform
from exprkit.r import set_seed
from r_reference._session import call

THINNED = slice(None, None, 997)


@pytest.mark.parametrize("seed", [1, 0, -7, 362436069, 2**31 - 1])
def test_uniform(seed, from_r):
    expected = from_r(lambda: {"u": call("function(s) { set.seed(s); runif(2e5) }", seed)[THINNED]})
    np.testing.assert_array_equal(uniform.uniforms(set_seed(seed).state, 200_000)[THINNED], expected["u"])


@pytest.mark.parametrize("n", [1, 2, 7, 32768, 32769, 65536, 65537, 2**31 - 1])
def test_sample_with_replacement(n, from_r):
    source = "function(n) { set.seed(3); c(sample.int(n, 1e5, TRUE)[seq(1, 1e5, 997)] - 1, runif(1)) }"
    expected = from_r(lambda: {"draws": call(source, n)})
    state = set_seed(3).state
    ours = [*uniform.sample_with_replacement(state, n, 100_000)[THINNED], *uniform.uniforms(state, 1)]
    np.testing.assert_array_equal(ours, expected["draws"])


@pytest.mark.parametrize(("n", "size"), [(1, 1), (10, 10), (70_000, 70_000), (1500, 2), (10_000_001, 50_000)])
def test_sample_without_replacement(n, size, from_r):
    source = "function(n, k) { set.seed(4); c(sample.int(n, k)[seq(1, k, 997)] - 1, runif(1)) }"
    expected = from_r(lambda: {"draws": call(source, n, size)})
    state = set_seed(4).state
    ours = [*uniform.sample(state, n, size)[THINNED], *uniform.uniforms(state, 1)]
    np.testing.assert_array_equal(ours, expected["draws"])
