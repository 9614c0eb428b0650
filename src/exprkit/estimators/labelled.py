"""The training data of an estimator that compares classes, with what is known of its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.blocks import RowSource
from exprkit.core.row_subsets import take_columns
from exprkit.errors import InputError


@dataclass(frozen=True)
class Labelled:
    """Complete genes x samples, and for each sample its class and its place in the design."""

    values: RowSource
    #: Classes, counted from 0.
    codes: Ints
    #: Genes x samples: the cells that an imputer filled.
    filled: RowSource | None = None
    #: Codes; a sample with -1 is a subject of its own.
    subjects: Ints | None = None
    blocks: Ints | None = None
    #: Samples x numeric columns.
    covariates: Floats | None = None

    @classmethod
    def of(
        cls, X: Floats, codes: Ints, filled: Bools | None, subjects: Any, blocks: Any, covariates: Any
    ) -> "Labelled":
        """Gather the arguments of ``fit``, in which X and ``filled`` are samples x genes."""
        for name, value in (("subjects", subjects), ("blocks", blocks), ("covariates", covariates)):
            if value is not None and np.shape(value)[:1] != (len(X),):
                raise InputError(f"{name} needs an entry for each of the {len(X)} samples; got {np.shape(value)}.")
        turned = None if filled is None else filled.T
        return cls(X.T, codes, turned, _codes(subjects), _codes(blocks), _numbers(covariates))  # type: ignore[arg-type]

    def among(self, samples: Ints) -> "Labelled":
        """Only these samples, with their classes counted anew."""
        per_sample = (
            None if known is None else known[samples] for known in (self.subjects, self.blocks, self.covariates)
        )
        filled = None if self.filled is None else take_columns(self.filled, samples)
        codes = np.unique(self.codes[samples], return_inverse=True)[1]
        return Labelled(take_columns(self.values, samples), codes, filled, *per_sample)  # type: ignore[arg-type]


def _codes(labels: Any) -> Ints | None:
    return None if labels is None else pd.factorize(pd.Series(np.ravel(labels)), sort=True)[0]


def _numbers(covariates: Any) -> Floats | None:
    if covariates is None:
        return None
    try:
        values = np.asarray(covariates, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"covariates must be numbers, with a column of 0 and 1 for each category: {error}.") from error
    if not np.isfinite(values).all():
        raise InputError("covariates must have a finite number for every sample.")
    return values.reshape(len(values), values.size // len(values))
