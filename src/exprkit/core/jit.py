"""The one way kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

#: Lets sums be reordered and fused. NaN and infinity still work.
_ANY_ORDER = {"reassoc", "contract", "nsz"}


def _compiled(function: F, **options: Any) -> F:
    compile_ = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return cast(F, compile_(cache=True)(function))
    except RuntimeError:
        # Neither the package nor the user's folder may be written to, as in a container: each run compiles anew.
        return cast(F, compile_(cache=False)(function))


def kernel(function: F) -> F:
    """Compile on first call and cache on disk. Kernels release the GIL, so `thread_map` runs them side by side.

    Arithmetic stays in the order written: agreement with R depends on it.
    """
    return _compiled(function, _nrt=True)


def lean_kernel(function: F) -> F:
    """A `kernel` that neither makes nor returns an array: it writes to those that it is given.

    It needs no reference counts, so it compiles much sooner. That decides how long a user's first run takes.
    """
    return _compiled(function, _nrt=False)


def fast_kernel(function: F) -> F:
    """A `kernel` whose sums may be reordered and fused, for results that need not match R's bits. NaN still works."""
    return _compiled(function, _nrt=True, fastmath=_ANY_ORDER)


def fast_lean_kernel(function: F) -> F:
    """A `lean_kernel` with the arithmetic of a `fast_kernel`."""
    return _compiled(function, _nrt=False, fastmath=_ANY_ORDER)


def inlined(function: F) -> F:
    """A small helper that is copied into the kernels that call it. Called from Python, it is a plain function."""
    return register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(function)
