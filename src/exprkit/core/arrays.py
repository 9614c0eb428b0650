"""Array types and the checks that every interface applies to its input."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exprkit.errors import InputError, Option

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Names = Sequence[Any] | NDArray[Any]

#: Keeps a divisor, or the argument of a log, from zero, and changes no other number.
TINY = 1e-300


def as_floats(x: Any) -> Floats:
    """A C-contiguous float64 array, copied only if need be. Never write to it: it may be the caller's."""
    values = np.ascontiguousarray(x, dtype=np.float64)
    # numba would compile every kernel a second time for a read-only array.
    return values if values.flags.writeable else values.copy()


def check_no_infinity(x: Floats, genes: Names | None = None, samples: Names | None = None) -> None:
    """Refuse a genes x samples matrix with an infinite cell. Without names, positions count from 1."""
    infinite = np.isinf(x)
    if not infinite.any():
        return
    row, column = divmod(int(infinite.argmax()), x.shape[1])
    gene = f"row {row + 1}" if genes is None else f"gene {str(genes[row])!r}"
    sample = f"column {column + 1}" if samples is None else f"sample {str(samples[column])!r}"
    sign, cause = ("-", "the log of zero") if x[row, column] < 0 else ("", "a division by zero")
    raise InputError(
        f"The value at {gene}, {sample} is {sign}Inf, probably from {cause}. To treat infinite values as "
        f"missing, read the file with {Option('missing', ['Inf', '-Inf'])}, or set them to NaN."
    )


def check_count(option: str, value: object, minimum: int = 1) -> int:
    """A whole-number option of at least ``minimum``."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or int(value) < minimum:  # type: ignore[call-overload]
        raise InputError(f"{option} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)  # type: ignore[call-overload]


def check_fraction(option: str, value: object, *, exclusive: bool = False) -> float:
    """An option between 0 and 1; with ``exclusive``, strictly between."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (0 < number < 1 if exclusive else 0 <= number <= 1):
        raise InputError(f"{option} must be a fraction {'strictly ' * exclusive}between 0 and 1; got {value!r}.")
    return number
