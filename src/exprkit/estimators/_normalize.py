"""Normalisation, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats
from exprkit.core.correction.encoding import Encoding
from exprkit.core.correction.normalisers import Loess, Profile, Quantiles, Scaling
from exprkit.core.correction.shallow import are_shallow
from exprkit.core.scale import Scale
from exprkit.core.two_ways import TwoWays
from exprkit.errors import check_choice
from exprkit.estimators._step_base import BaseStep

METHODS = ("mode", "tmm", "median", "quantile", "cyclic_loess", "total", "pqn")
#: These sum up a sample by all its genes, so it matters which genes it has.
_OF_ALL_GENES = ("median", "quantile", "total")


class Normalizer(OneToOneFeatureMixin, BaseStep):
    """Makes samples comparable, as `exprkit.pp.normalize` does. The values stay on their scale, and gaps stay gaps.

    Parameters
    ----------
    method
        As in `exprkit.pp.normalize`.
    scale, zeros_are_gaps
        As in `Log2Transformer`.
    pseudocount
        If the values are logs of counts: what was added before logs were taken.

    Attributes
    ----------
    method_
        The method in effect; None if the values are left as they are.
    size_factors_
        What each training sample's unlogged values were divided by; None for a method that does more than that.

    Examples
    --------
    >>> import numpy as np
    >>> import exprkit as ek
    >>> X = ek.datasets.simulate(300).X
    >>> normalizer = ek.estimators.Normalizer().fit(X[:15])
    >>> np.allclose(normalizer.transform(X[15:] + 1), normalizer.transform(X[15:]), atol=0.01)
    True
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        scale: str | None = None,
        zeros_are_gaps: bool | None = None,
        pseudocount: float | None = None,
    ) -> None:
        self.method = method
        self.scale = scale
        self.zeros_are_gaps = zeros_are_gaps
        self.pseudocount = pseudocount

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X (samples x genes) what samples are compared with. Classes play no part."""
        x = self._validated(X, reset=True)
        return self.fit_blocks(TwoWays.of(x), self._scale_of(x))

    def fit_blocks(self, matrix: TwoWays, scale: Scale) -> Self:
        """`fit` for a matrix that need not be in memory."""
        if self.method is not None:
            check_choice("method", self.method, METHODS)
        of_counts = scale.name == "counts" or (scale.is_log and self.pseudocount is not None)
        encoding = Encoding(scale, (self.pseudocount or 0.0) if scale.is_log else 0.0)
        method = self.method or "mode"
        if self.method is None and of_counts:
            method = "total" if are_shallow(matrix.converted(encoding.unlogged).by_gene) else "tmm"
        self.normaliser_: Scaling | Quantiles | Loess | None = None
        self.size_factors_: Floats | None = None
        if scale.is_log or scale.needs_logs:
            if method in ("quantile", "cyclic_loess"):
                self.normaliser_ = (Quantiles if method == "quantile" else Loess).fit(matrix, encoding)
            else:
                self.normaliser_, levels = Scaling.fit(matrix, encoding, method)
                self.size_factors_ = None if self.normaliser_ is None else np.exp2(levels)
        self.method_ = None if self.normaliser_ is None else method
        self.profile_ = Profile.fit(matrix, encoding) if self.method_ in _OF_ALL_GENES else None
        return self

    def transform(self, X: Any, absent: Bools | None = None) -> Any:
        """Each sample normalised by itself. ``absent`` marks genes whose gaps mean that they were not assayed.

        A sparse matrix of unlogged values stays sparse, if the method only scales it.
        """
        check_is_fitted(self)
        x = self._validated(X, reset=False)
        if self.normaliser_ is None:
            return x.T.copy()
        matrix, normaliser = TwoWays.of(x), self.normaliser_
        if absent is not None and absent.any() and (profile := self.profile_) is not None:
            completed = matrix.per_sample(lambda block: normaliser(profile.completed(block, absent)))
            return np.where(absent, np.nan, completed.T)
        if sparse.issparse(x) and isinstance(normaliser, Scaling) and normaliser.encoding.scale.needs_logs:
            return x.multiply(np.exp2(-matrix.per_sample(normaliser.levels))).T.tocsr()
        return matrix.per_sample(normaliser).T
