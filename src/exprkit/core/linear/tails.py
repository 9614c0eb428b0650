"""Tails of the t and F distributions, for infinite degrees of freedom and below the smallest float too."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exprkit.core.arrays import Floats

_UNDERFLOW = 1e-290
_NEWTON_STEPS = 50


def t_tail(t: ArrayLike, df: ArrayLike) -> Floats:
    """The probability above t."""
    return special.stdtr(df, np.negative(t))


def f_tail(f: ArrayLike, df1: ArrayLike, df2: ArrayLike, *, lower: bool = False) -> Floats:
    """The probability above f, or below it."""
    f, df1, df2 = np.broadcast_arrays(f, df1, df2)
    tail = np.asarray((special.fdtr if lower else special.fdtrc)(df1, df2, f))
    if (known := np.isinf(df2)).any():
        tail[known] = (special.chdtr if lower else special.chdtrc)(df1[known], f[known] * df1[known])
    return tail


def f_quantile(tail: ArrayLike, df1: float, df2: float, *, lower: bool = False) -> Floats:
    """The inverse of `f_tail`."""
    if np.isinf(df2):
        return (special.gammaincinv if lower else special.gammainccinv)(df1 / 2, tail) * 2 / df1
    if lower:
        share = special.betaincinv(df1 / 2, df2 / 2, tail)
        return df2 / df1 * share / (1 - share)
    rest = special.betaincinv(df2 / 2, df1 / 2, tail)
    with np.errstate(divide="ignore"):
        return df2 / df1 * (1 - rest) / rest


def log_f_tail(f: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> Floats:
    """The logarithm of the probability above f, for finite degrees of freedom."""
    f, df1, df2 = np.broadcast_arrays(f, df1, df2)
    tail = f_tail(f, df1, df2)
    logs = np.asarray(np.log(np.maximum(tail, _UNDERFLOW)))
    if (tiny := tail < _UNDERFLOW).any():
        a, b = df2[tiny] / 2, df1[tiny] / 2
        odds = a / (b * f[tiny])
        # The incomplete beta function as a power times a hypergeometric series, which is near 1 this far out.
        power = a * np.log(odds) - (a + b - 1) * np.log1p(odds) - np.log(a) - special.betaln(a, b)
        logs[tiny] = power + np.log(special.hyp2f1(1 - b, 1, a + 1, -odds))
    return logs


def t_with_log_tails(log_tails: Floats, df: float, start: Floats) -> Floats:
    """The positive t whose two tails have this log probability, by Newton's method from a value above it."""
    t = start.copy()
    for _ in range(_NEWTON_STEPS):
        reached = log_f_tail(t * t, 1, df)
        log_density = -(df + 1) / 2 * np.log1p(t * t / df) - np.log(df) / 2 - special.betaln(df / 2, 0.5)
        step = (reached - log_tails) / (2 * t * np.exp(log_density - reached))
        t *= np.exp(step)
        if not (np.abs(step) > 1e-13).any():
            break
    return t
