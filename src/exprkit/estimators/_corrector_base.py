"""What the corrections of drift and of batches share."""

from typing import Any

from sklearn.base import OneToOneFeatureMixin

from exprkit.core.arrays import Floats
from exprkit.core.correction.encoding import Encoding
from exprkit.estimators._step_base import BaseStep, dense

#: Added to counts while a correction is estimated, so that zeros have their say.
_HALF_COUNT = 0.5


class BaseCorrector(OneToOneFeatureMixin, BaseStep):
    """A step that works on logs and gives the values back on their own scale."""

    encoding_: Encoding

    def _values_and_logs(self, X: Any, *, reset: bool) -> tuple[Floats, Floats]:
        """Genes x samples, as given and in log2 units."""
        x = dense(self._validated(X, reset=reset))
        if reset:
            self.encoding_ = Encoding(self._scale_of(x))
        scale = self.encoding_.scale
        return x, self.encoding_.logs(x + _HALF_COUNT if scale.name == "counts" and not scale.zeros_are_gaps else x)
