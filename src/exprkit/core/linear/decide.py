"""Which genes go up or down in each of several contrasts: limma's ``decideTests``."""

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.moderate import Moderated
from exprkit.core.linear.tails import f_tail


def select_genes(p: Floats, adjustment: str, level: float) -> tuple[Bools, float]:
    """The genes that pass an overall test, and the unadjusted level that this amounts to."""
    selected = adjust_p(p, adjustment) < level
    n, count = len(p), np.count_nonzero(selected)
    stepwise = 1 / (n - count + 1)
    shares = {"none": 1, "bonferroni": 1 / n, "holm": stepwise, "hochberg": stepwise}
    shares["BY"] = count / n / (1 / np.arange(1, n + 1)).sum()
    return selected, level * shares.get(adjustment, count / n)


def nested_f(moderated: Moderated, genes: Bools, level: float) -> Bools:
    """For these genes, the t that keep F significant when all larger ones are cut down to their size."""
    t, matrix = moderated.t[genes], moderated.decorrelation()
    df = (moderated.fit.df_residual + moderated.prior.df)[genes]
    passed = np.zeros(t.shape, dtype=bool)
    going = np.ones(len(t), dtype=bool)
    rows = np.arange(len(t))
    for columns in np.argsort(-np.abs(t), axis=1, kind="stable").T:
        size = np.abs(t[rows, columns])[:, None]
        going &= f_tail(np.square(np.clip(t, -size, size) @ matrix).sum(axis=1), matrix.shape[1], df) < level
        passed[rows, columns] = going
    return passed
