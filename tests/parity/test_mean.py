"""R's mean to the last bit, also where numpy has no 80-bit numbers."""

import numpy as np

from exprkit.core import extended
from r_reference._session import call


def vectors():
    """Near a mean of zero, the last bits depend on every rounding on the way."""
    rng = np.random.default_rng(0)
    for size in (1, 2, 3, 10, 100, 1000):
        for unit in (1e-300, 1.0, -1e12):
            values = unit * rng.uniform(-1, 1, size) * rng.integers(1, 1000, size)
            yield from (values, values - np.cumsum(values)[-1] / size, values + 1e4 * unit)


def test_mean_by_either_route(from_r, monkeypatch):
    expected = from_r(lambda: {"means": [call("mean", values)[0] for values in vectors()]})["means"].tolist()
    assert [extended.r_mean(values) for values in vectors()] == expected
    monkeypatch.setattr(extended, "_IS_NATIVE", False)
    assert [extended.r_mean(values) for values in vectors()] == expected
