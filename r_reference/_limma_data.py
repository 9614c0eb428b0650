"""The matrices, designs and containers of limma and edgeR, as R takes them. Genes and samples travel without names."""

from typing import Any

import numpy as np

from exprkit.r.shared import DGEList, EList, log_values, numeric_matrix
from r_reference._session import call_raw


def matrix(x: Any) -> np.ndarray | None:
    """The numbers of a matrix or an `EList`."""
    return None if x is None else numeric_matrix(log_values(x), "The matrix", allow_infinite=True)


def numbers(values: Any) -> np.ndarray | None:
    """A vector or matrix as doubles."""
    return None if values is None else np.asarray(values, dtype=np.float64)


def model_arguments(x: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The design and weights that were given, or else an `EList`'s own."""
    own = vars(x) if isinstance(x, EList) else {}
    return {
        name: numbers(own.get(name) if arguments[name] is None else arguments[name]) for name in ("design", "weights")
    }


def counts(y: Any) -> Any:
    """A matrix of counts, or R's DGEList."""
    if not isinstance(y, DGEList):
        return matrix(y)
    columns = {name: y.samples[name] for name in ("lib.size", "norm.factors", "group")}
    return call_raw("edgeR::DGEList", matrix(y.counts), **columns)
