"""The one way kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F, **options: Any) -> F:
    compile_ = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(F, compile_(cache=True)(function))
    except RuntimeError:
        # Neither the package nor the user's folder may be written to, as in a container: each run compiles anew.
        return cast(F, compile_(cache=False)(function))


def kernel(function: F) -> F:
    """Compile on first call and cache on disk. Kernels release the GIL, so `thread_map` runs them side by side.

    Arithmetic stays in the order written: agreement with R depends on it.
    """
    return _compiled(function)


def fast_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered and fused, for results that need not match R's bits. NaN still works."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def inlined(function: F) -> F:
    """A small helper that is copied into the kernels that call it."""
    return _compiled(function, forceinline=True)
