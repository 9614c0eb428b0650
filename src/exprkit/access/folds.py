"""The data that cross-validation must start from."""

from typing import TYPE_CHECKING

import numpy as np

from exprkit.access.view import ExpressionView
from exprkit.core.arrays import Floats
from exprkit.estimators.imputers import DEFAULT_IMPUTER, make_imputer

if TYPE_CHECKING:
    from exprkit.estimators.imputers.base import BaseImputer


def data_for_folds(view: ExpressionView, seed: int) -> tuple[Floats, "BaseImputer | None"]:
    """Samples x genes as measured, and the unfitted imputer that each fold must fit first; None without gaps.

    Stored fills drew on all samples, held-out ones included, so they are taken out again. The imputer is the one
    that made them, or the default if there is none or it needs a value per sample, such as a time.
    """
    X = view.measured_values().T
    if not np.isnan(X).any():
        return X, None
    params = view.imputation["params"] if view.imputation else {}
    imputer = make_imputer(params.get("method", DEFAULT_IMPUTER), dict(params.get("options", {})), random_state=seed)
    if imputer.per_sample_options:
        imputer = make_imputer(DEFAULT_IMPUTER, {}, random_state=seed)
    return X, imputer.set_params(colmax=1.0)
