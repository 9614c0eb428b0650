"""Allowing for covariates and subjects: a linear model whose other terms stay in place while the labels move."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints

#: Directions of columns of unit length that are shorter than this are rounding errors.
_NO_DIRECTION = 1e-7


def indicators(codes: Ints | Floats) -> Floats:
    """Samples x distinct values: 1 where the sample has the value."""
    return (codes[:, None] == np.unique(codes)).astype(np.float64)


def _unit_length(columns: Floats) -> Floats:
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


@dataclass(frozen=True)
class Adjustment:
    """The nuisance terms of a design. Make one with `of`."""

    #: Samples x terms. A centred gene x has the sum of squares ``|x|² - |basis' x|²`` beside them.
    basis: Floats
    #: The number of dimensions that they leave.
    free: int
    #: Their part of a gene in the model that also has the response is ``terms @ estimator @ x``.
    terms: Floats
    estimator: Floats

    @classmethod
    def of(
        cls, response: Floats, covariates: Floats, subjects: Ints | None = None, correlation: float = 1.0
    ) -> "Adjustment":
        """The adjustment for these columns of the response and the covariates.

        Samples of one subject correlate as given: each subject has a level that is shrunk towards the mean, as in a
        mixed model. At 1 the levels are not shrunk, as in a paired test.
        """
        n = len(response)
        response = _unit_length(response)
        covariates = _unit_length(covariates)
        levels = np.empty((n, 0)) if subjects is None else indicators(subjects)
        # Shrinking is least squares with one more row for each level, which asks it to be 0.
        penalty = np.sqrt((1 - correlation) / correlation) * np.eye(levels.shape[1])
        terms = np.column_stack([np.ones(n), covariates, levels])
        nuisance = np.vstack([terms, np.pad(penalty, ((0, 0), (1 + covariates.shape[1], 0)))])
        left, lengths, _ = np.linalg.svd(nuisance, full_matrices=False)
        basis = left[:n, lengths > _NO_DIRECTION]
        whole = np.column_stack([nuisance, np.pad(response, ((0, len(penalty)), (0, 0)))])
        estimator = np.linalg.pinv(whole, _NO_DIRECTION)[: terms.shape[1], :n]
        free = n + np.count_nonzero(penalty) - basis.shape[1]
        return cls(basis, int(free), terms - terms.mean(axis=0), estimator)

    def removed_from(self, columns: Floats) -> Floats:
        """Samples x genes without the nuisance terms. The differences between class means are then the model's."""
        return columns - self.terms @ (self.estimator @ (columns - columns[0]))

    def remainder(self, columns: Floats) -> Floats:
        """What the nuisance terms alone leave of each column; the first of the last two axes is the samples."""
        return columns - self.basis @ (self.basis.T @ columns)

    def directions(self, responses: Floats) -> tuple[Floats, Floats]:
        """For labellings x samples x columns: weights that give a gene's independent effects, and their lengths.

        The squares of the effects add up to the sum of squares that the response explains. A direction that the
        nuisance terms leave nothing of has length 0, and so has its effect.
        """
        remainders = self.remainder(responses)
        squares, axes = np.linalg.eigh(responses.swapaxes(1, 2) @ remainders)
        left = squares > _NO_DIRECTION * (responses**2).sum(axis=(1, 2))[:, None]
        lengths = np.sqrt(np.where(left, squares, 0))
        return remainders @ axes / np.where(left, lengths, np.inf)[:, None], lengths
