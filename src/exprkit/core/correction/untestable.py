"""Genes that no test can use.

The rules on gaps and constants are monotone: a gene that passes them in some samples passes them in all. A filter of
the whole study therefore takes no gene from a fold that the fold's own filter would keep.
"""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.linear.design import indicators


def seldom_measured(x: Floats, classes: Ints, least: int) -> Bools:
    """The rows with fewer than ``least`` values in every class. Samples without a class (-1) count as one more.

    If a class has fewer samples than that, all samples count together.
    """
    if np.unique(classes[classes >= 0], return_counts=True)[1].min(initial=least) < least:
        classes = np.zeros_like(classes)
    return (~np.isnan(x) @ indicators(classes)).max(axis=1) < least


def constant(x: Floats) -> Bools:
    """The rows with one value throughout. One with gaps is not constant: it may be switched on and off."""
    return (x == x[:, :1]).all(axis=1)
