"""The one way kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call and cache on disk. Kernels release the GIL, so `thread_map` runs them side by side.

    Arithmetic stays in the order written: agreement with R depends on it.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def fast_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered and fused, for results that need not match R's bits. NaN still works."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)


def inlined(function: F) -> F:
    """A small helper that is copied into the kernels that call it."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", forceinline=True)(function)
