"""A copy of the mask of fills for ``uns``, which stays with an AnnData when its layers are dropped."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools
from exprkit.study.fingerprint import positions
from exprkit.study.matrix import MatrixView


def packed_mask(filled: Bools, view: MatrixView) -> dict[str, Any]:
    """Genes x samples at one bit a cell, with their names."""
    return {
        "bits": np.packbits(filled, axis=1),
        "genes": view.genes.index.to_numpy(dtype=object),
        "samples": view.samples.index.to_numpy(dtype=object),
    }


def unpacked_mask(packed: Mapping[str, Any], view: MatrixView) -> Bools | None:
    """The mask for the genes and samples of the view; None if they cannot be matched.

    Along each axis they are matched by name or, if there are as many and the names do not serve, by position.
    """
    filled = np.unpackbits(np.asarray(packed["bits"]), axis=1, count=len(packed["samples"])).astype(bool)
    for axis, (table, names) in enumerate(((view.genes, packed["genes"]), (view.samples, packed["samples"]))):
        found = positions(pd.Index(names), table.index)
        if (found < 0).any() and len(table) == len(names):
            continue
        if (found < 0).all():
            return None
        # What was not there when the matrix was imputed holds no fills.
        filled = filled.take(found, axis) & np.expand_dims(found >= 0, 1 - axis)
    return filled
