"""What a test says of each gene."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from exprkit.core.arrays import Floats
from exprkit.core.linear.adjust import adjust_p
from exprkit.core.linear.tails import f_tail

#: No p-value or q-value is smaller, so that all have a logarithm.
SMALLEST_P = 1e-300
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Evidence:
    """One hypothesis, with an entry per gene; NaN where it could not be tested."""

    effect: Floats
    se: Floats
    ci_low: Floats
    ci_high: Floats
    #: t or F.
    statistic: Floats
    pval: Floats
    qvalue: Floats

    @classmethod
    def of_t(cls, effect: Floats, se: Floats, df: Floats) -> "Evidence":
        """A two-sided t test, with Benjamini and Hochberg's q-values."""
        distinct, which = np.unique(df, return_inverse=True)
        margin = se * special.stdtrit(distinct, (1 + CONFIDENCE) / 2)[which]
        t = effect / se
        p = np.maximum(2 * special.stdtr(df, -np.abs(t)), SMALLEST_P)
        return cls(effect, se, effect - margin, effect + margin, t, p, adjust_p(p))

    @classmethod
    def of_f(cls, f: Floats, df: tuple[Floats, Floats], changes: Floats, errors: Floats) -> "Evidence":
        """An F test. Its effect is the largest of the genes x changes, which have these standard errors."""
        largest = np.arange(len(f)), np.nan_to_num(np.abs(changes)).argmax(axis=1)
        p = np.maximum(f_tail(f, *df), SMALLEST_P)
        return replace(cls.of_t(changes[largest], errors[largest], df[1]), statistic=f, pval=p, qvalue=adjust_p(p))

    @property
    def z(self) -> Floats:
        """The normal score of the p-value, with the sign of the effect."""
        return -special.ndtri(self.pval / 2) * np.sign(self.effect)
