"""R's ``set.seed``, without a global state, and the draws that scripts make after it."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, check_count
from exprkit.core.rng import uniform
from exprkit.core.rng.distributions import normal
from exprkit.core.rng.stream import Stream, as_stream
from exprkit.core.rng.weighted import weighted_sample
from exprkit.errors import InputError
from exprkit.r._notices import differs_from_r, with_notices


def _count(argument: str, value: Any) -> int:
    """A number of draws. R drops a fraction, as in ``0.7 * n``."""
    return check_count(
        argument, int(value) if isinstance(value, float | np.floating) and 0 <= value < np.inf else value, 0
    )


def _numbers(argument: str, value: Any) -> Floats:
    numbers = np.ravel(value)
    if numbers.dtype.kind not in "biuf" or not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{argument} must hold finite numbers; got {value!r}.")
    return numbers.astype(np.float64)


def _recycled(n: Any, **parameters: Any) -> list[Floats]:
    """Each parameter repeated to one value for each draw. A vector ``n`` stands for its length."""
    size = _count("n", np.ravel(n).tolist()[0]) if np.size(n) == 1 else np.size(n)
    return [np.resize(_numbers(name, value), size) for name, value in parameters.items()]


def _weights(prob: Any, n: int, needed: int) -> Floats:
    weights = _numbers("prob", prob)
    if weights.size != n or (weights < 0).any():
        raise InputError(f"prob must hold a weight of at least 0 for each of the {n} elements of x.")
    if (positive := np.count_nonzero(weights)) < needed:
        raise InputError(f"prob has {positive} positive weights, but this sample needs {needed}.")
    return weights


class RandomStream(Stream):
    """The result of `set_seed`. Each draw, and each call that is given it as a seed, moves it on as in R."""

    @with_notices
    def sample(self, x: Any, size: float | None = None, replace: bool = False, prob: Any = None) -> Any:
        """R's ``sample``.

        Parameters
        ----------
        x
            A vector, or a number n for 1 to n, as in R. For positions that count from 0, pass ``range(n)``.
        size
            The number of draws; by default as many as x has elements.
        replace
            Whether an element can be drawn again.
        prob
            A weight for each element.

        Returns
        -------
        An array; a Series, Index or Categorical if x is one.
        """
        is_number = isinstance(x, Real)
        if not is_number and np.ndim(x) != 1:
            raise InputError("x must be a number or a vector. To draw rows of a table, sample range(len(table)).")
        n = check_count("x", x) if is_number else len(x)
        count = n if size is None else _count("size", size)
        if count > n and not (replace and n):
            raise InputError(f"Cannot draw {count} of {n} elements{' without replace=True' * bool(n)}.")
        if prob is None:
            drawn = (uniform.sample_with_replacement if replace else uniform.sample)(self.state, n, count)
        else:
            drawn = weighted_sample(self.state, _weights(prob, n, 1 if replace else max(count, 1)), count, replace)
        if is_number:
            return drawn + 1
        if n == 1 and (only := np.asarray(x)).dtype.kind in "iuf" and only[0] >= 2:
            differs_from_r("a_vector_of_one_number", "x is its own only element, where R draws from 1 up to it")
        return (x if isinstance(x, pd.Series | pd.Index | pd.Categorical) else np.asarray(x)).take(drawn)

    def runif(self, n: Any, min: Any = 0, max: Any = 1) -> Floats:
        """R's ``runif``: n uniform draws. Vectors of limits are recycled."""
        values, upper = _recycled(n, min=min, max=max)
        if (upper < values).any():
            raise InputError("max must be at least min.")
        varies = upper > values
        values[varies] += (upper - values)[varies] * uniform.uniforms(self.state, int(varies.sum()))
        return values

    def rnorm(self, n: Any, mean: Any = 0, sd: Any = 1) -> Floats:
        """R's ``rnorm``: n normal draws. Vectors of means and standard deviations are recycled."""
        values, spread = _recycled(n, mean=mean, sd=sd)
        if (spread < 0).any():
            raise InputError("sd must be at least 0.")
        varies = spread > 0
        values[varies] += spread[varies] * [normal(self.state) for _ in range(varies.sum())]
        return values


def set_seed(seed: int) -> RandomStream:
    """The random stream after R's ``set.seed(seed)``, with the methods ``sample``, ``runif`` and ``rnorm``.

    Pass it as the seed of several calls to follow a script that seeds once.
    """
    return RandomStream(as_stream(seed).state)
