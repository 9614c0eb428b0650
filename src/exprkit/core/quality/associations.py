"""How much of one variable of the samples another explains."""

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats


def _residuals(response: Floats, terms: Floats) -> tuple[Floats, int]:
    coefficients, _, rank, _ = np.linalg.lstsq(terms, response, rcond=1e-9)
    return response - terms @ coefficients, int(rank)


def explained(response: Floats, terms: Floats, given: Floats | None = None) -> tuple[Floats, Floats]:
    """The share of each response column's variance that the terms explain beyond ``given``, and its p-value.

    The share is adjusted for the number of terms, so that it is about 0 by chance alone.
    """
    n_samples = len(response)
    base = np.ones((n_samples, 1)) if given is None else np.column_stack([np.ones(n_samples), given])
    sizes = terms.std(axis=0)
    standard = (terms - terms.mean(axis=0)) / np.where(sizes > 0, sizes, 1)
    before, base_rank = _residuals(response, base)
    after, rank = _residuals(response, np.column_stack([base, standard]))
    total = n_samples * response.var(axis=0)
    if rank in (base_rank, n_samples):
        return np.zeros(total.size), np.ones(total.size)
    tiny = 1e-12 * total + np.finfo(float).tiny
    error = np.square(after).sum(axis=0) + tiny
    gain = np.maximum(np.square(before).sum(axis=0) - error, 0)
    df, error_df = rank - base_rank, n_samples - rank
    share = np.maximum(gain - df * error / error_df, 0) / (total + tiny)
    return share, special.fdtrc(df, error_df, (gain / df) / (error / error_df))
