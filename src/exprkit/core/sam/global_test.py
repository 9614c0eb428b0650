"""A test of the hypothesis that no gene changes. SAM's median FDR is 0 for the top gene of half of all noise."""

import numpy as np
from scipy.special import stdtr

from exprkit.core.arrays import Floats
from exprkit.core.sam.labellings import Labellings, observed_labelling

#: The test is made at the FDR asked for, but at no level below this, which a hundred permutations can just resolve.
LOWEST_LEVEL = 0.01
_LEAST_SPREAD = 0.01
_ROWS_AT_ONCE = 1024


def tail_profiles(ascending: Floats) -> Floats:
    """For each row of scores, the mean of its 1, 4, 16, ... most extreme, up to a quarter, on the stronger side."""
    sizes = [4**k for k in range(16) if k == 0 or 4 ** (k + 1) <= ascending.shape[1]]
    return np.column_stack([np.maximum(ascending[:, -k:].mean(axis=1), -ascending[:, :k].mean(axis=1)) for k in sizes])


def global_p_value(scores: Floats, profiles: Floats, labels: Labellings) -> float:
    """The rank of the observed tail profile among those of the distinct labellings, as a share.

    If it ranks first, the share is only a bound: 1 in 10 at three against three. Its lead over the others then
    sharpens it, through a t prediction interval on the log scale.
    """
    others = _distinct_others(labels)
    table = np.vstack([tail_profiles(np.sort(scores)[None]), profiles[others]])
    if not table[0, 0] > 0:
        return 1.0
    table = np.log(np.maximum(table, table.max() * 1e-6))
    standing = ((table - table.mean(axis=0)) / np.maximum(table.std(axis=0), _LEAST_SPREAD)).max(axis=1)
    rank = np.count_nonzero(standing >= standing[0] - 1e-9)
    if rank > 1 or len(others) < 2:
        return rank / len(table)
    spread = np.maximum(table[1:].std(axis=0, ddof=1), _LEAST_SPREAD) * np.sqrt(1 + 1 / len(others))
    lead = np.max((table[0] - table[1:].mean(axis=0)) / spread)
    return min(1 / len(table), float(table.shape[1] * stdtr(len(others) - 1, -lead)))


def any_gene_changes(global_p: float, fdr: float) -> bool:
    """Whether a list at this FDR may be given at all."""
    return bool(global_p <= max(fdr, LOWEST_LEVEL))


def _distinct_others(labels: Labellings) -> list[int]:
    """One position for each labelling that is not the observed one in disguise."""
    first = {hash(observed_labelling(labels.design).fingerprints()[0]): -1}
    for start in range(0, len(labels), _ROWS_AT_ONCE):
        for position, fingerprint in enumerate(labels[start : start + _ROWS_AT_ONCE].fingerprints(), start):
            first.setdefault(hash(fingerprint), position)
    return list(first.values())[1:]
