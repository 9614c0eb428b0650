"""The containers of edgeR and limma: counts with their libraries, and logs with their weights."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.errors import InputError, quote_some
from exprkit.r._factors import factor, sample_factor
from exprkit.r._limma_arguments import annotation, axes, design_matrix, positive_per_sample, read_weights, split_key
from exprkit.r._matrix import numeric_matrix


def count_matrix(counts: Any, argument: str) -> Floats:
    """A matrix without missing or negative values."""
    values = numeric_matrix(counts, argument)
    if not values.min() >= 0:
        row, column = np.argwhere(~(values >= 0))[0]
        genes, samples = axes(counts)
        raise InputError(
            f"{argument} must hold counts, but gene {str(genes[row])!r} has {values[row, column]:g} in sample "
            f"{str(samples[column])!r}."
        )
    return values


class DGEList:
    """edgeR's list of counts, genes x samples. ``y[rows]`` and ``y[rows, columns]`` keep the library sizes."""

    counts: pd.DataFrame
    #: The columns ``group``, ``lib.size`` and ``norm.factors``, then any that were given.
    samples: pd.DataFrame
    genes: pd.DataFrame | None

    def __init__(
        self,
        counts: Any,
        lib_size: Any = None,
        norm_factors: Any = None,
        samples: Any = None,
        group: Any = None,
        genes: Any = None,
        remove_zeros: bool = False,
    ) -> None:
        values, (rows, columns) = count_matrix(counts, "counts"), axes(counts)
        others = annotation(samples, "samples", columns)
        if group is None:
            group = others["group"] if others is not None and "group" in others else np.ones(len(columns))
        own = {
            "group": factor(sample_factor(group, "group", columns)),
            "lib.size": values.sum(axis=0) if lib_size is None else positive_per_sample(lib_size, "lib_size", columns),
            "norm.factors": positive_per_sample(1 if norm_factors is None else norm_factors, "norm_factors", columns),
        }
        rest = {} if others is None else {name: column.array for name, column in others.items() if name not in own}
        self.samples = pd.DataFrame(own | rest, columns)
        self.counts = pd.DataFrame(values, rows, columns, copy=True)
        self.genes = annotation(genes, "genes", rows)
        if remove_zeros:
            vars(self).update(vars(self[values.any(axis=1)]))

    @property
    def shape(self) -> tuple[int, int]:
        """Genes and samples."""
        return self.counts.shape

    def subset(self, rows: Any = slice(None), columns: Any = slice(None), keep_lib_sizes: bool = True) -> "DGEList":
        """R's ``y[rows, columns, keep.lib.sizes]``: by mask, name, slice, or number from 1."""
        genes, samples = split_key((rows, columns), *self.counts.axes)
        part = copy(self)
        part.counts, part.samples = self.counts.iloc[genes, samples], self.samples.iloc[samples].copy()
        part.genes = None if self.genes is None else self.genes.iloc[genes]
        part.samples["group"] = factor(part.samples["group"])
        if not keep_lib_sizes:
            part.samples["lib.size"] = part.counts.to_numpy().sum(axis=0)
        return part

    def __getitem__(self, key: Any) -> "DGEList":
        return self.subset(*key) if isinstance(key, tuple) else self.subset(key)

    def __repr__(self) -> str:
        return f"DGEList of {self.shape[0]:,} genes and {self.shape[1]:,} samples\n{self.samples}"


@dataclass(repr=False, eq=False)
class EList:
    """limma's list of log values, genes x samples, as `voom` returns it. ``v[rows, columns]`` takes a part."""

    E: pd.DataFrame
    weights: pd.DataFrame | None = None
    design: pd.DataFrame | None = None
    targets: pd.DataFrame | None = None
    genes: pd.DataFrame | None = None
    #: With ``save_plot``, the points and the line of the mean-variance trend, as columns ``x`` and ``y``.
    voom_xy: pd.DataFrame | None = None
    voom_line: pd.DataFrame | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Genes and samples."""
        return self.E.shape

    def __getitem__(self, key: Any) -> "EList":
        genes, samples = split_key(key, *self.E.axes)

        def part(table: pd.DataFrame | None, *places: Any) -> Any:
            return None if table is None else table.iloc[places]

        cells = part(self.E, genes, samples), part(self.weights, genes, samples)
        return EList(*cells, part(self.design, samples), part(self.targets, samples), part(self.genes, genes))

    def __repr__(self) -> str:
        return f"EList of {self.shape[0]:,} genes and {self.shape[1]:,} samples"


def log_values(x: Any) -> Any:
    """The matrix of an `EList`, or the argument itself."""
    if isinstance(x, DGEList):
        raise InputError("A DGEList holds counts. Take logs first, with voom or with cpm(y, log=True).")
    return x.E if isinstance(x, EList) else x


@dataclass(frozen=True)
class ModelData:
    """What a linear model is fitted to."""

    values: Floats
    genes: pd.Index
    design: pd.DataFrame
    weights: Floats | None

    @classmethod
    def of(cls, x: Any, argument: str, design: Any, weights: Any) -> "ModelData":
        """Read a matrix or an `EList`, whose design and weights serve unless others are given."""
        values = numeric_matrix(log_values(x), argument, allow_infinite=True)
        (genes, samples) = axes(log_values(x))
        if isinstance(x, EList):
            design = x.design if design is None else design
            weights = x.weights if weights is None else weights
        return cls(values, genes, design_matrix(design, samples), read_weights(weights, genes, samples))


@dataclass(frozen=True)
class Libraries:
    """Counts with the effective size of each library."""

    counts: Floats
    sizes: Floats
    #: The matrix as it was given, for its labels.
    original: Any

    @classmethod
    def of(cls, y: Any, argument: str, lib_size: Any = None, normalised: bool = True) -> "Libraries":
        """Read a matrix or a `DGEList`. Without ``lib_size``, the sizes are the list's or the column sums."""
        original = y.counts if isinstance(y, DGEList) else y
        counts, samples = count_matrix(original, argument), axes(original)[1]
        if lib_size is None:
            if isinstance(y, DGEList):
                lib_size = (y.samples["lib.size"] * (y.samples["norm.factors"] if normalised else 1)).to_numpy()
            else:
                lib_size = counts.sum(axis=0)
            if (lib_size == 0).any():
                raise InputError(f"These samples have no counts: {quote_some(samples[lib_size == 0])}. Leave them out.")
        return cls(counts, positive_per_sample(lib_size, "lib_size", samples), original)
