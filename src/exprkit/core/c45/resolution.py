"""How close two values may be before no cut is placed between them.

Weka's answer is 1e-5 in any unit, so it cannot split data whose unit is small. Such attributes get a finer answer.
"""

import numpy as np

from exprkit.core.arrays import Floats, Ints

WEKA_RESOLUTION = 1e-5
_ALWAYS_WIDE_ENOUGH = 0.1
_ROUNDING_NOISE = 1e-12


def resolutions(values: Floats, rows: Ints) -> Floats:
    """One per attribute of an attributes x rows matrix, from these rows alone.

    The unit is small if the values span under 0.1 and are on average less than two of Weka's steps apart. They are
    then resolved as if they spanned 1, though never so finely that rounding noise could be split.
    """
    limit = min(_ALWAYS_WIDE_ENOUGH, 2 * WEKA_RESOLUTION * rows.size)
    result = np.full(len(values), WEKA_RESOLUTION)
    with np.errstate(over="ignore"):
        # Two rows are enough to rule out nearly every attribute.
        suspects = (~(np.abs(values[:, rows[0]] - values[:, rows[-1]]) >= limit)).nonzero()[0]
        if suspects.size:
            seen = values[suspects][:, rows]
            high = np.fmax.reduce(seen, axis=1)
            span = high - np.fmin.reduce(seen, axis=1)
            finer = np.maximum(WEKA_RESOLUTION * span, _ROUNDING_NOISE * np.abs(high))
            result[suspects] = np.where(span < limit, np.minimum(finer, WEKA_RESOLUTION), WEKA_RESOLUTION)
    return result
