"""Counting the ways to choose some of the samples."""

from scipy.special import gammaln

from exprkit.core.arrays import Floats, Ints


def log_choices(n_samples: int, n_chosen: Ints) -> Floats:
    """The log of the number of ways to choose so many samples."""
    return gammaln(n_samples + 1) - gammaln(n_chosen + 1) - gammaln(n_samples - n_chosen + 1)
