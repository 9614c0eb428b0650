"""From a graph and some known labels to a label for every sample that they reach."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from exprkit.core.arrays import TINY, Floats, Ints
from exprkit.core.propagation.solve import closed_form, one_hot

#: The weight of a sample's own likeness to the known ones, which decides where the graph says little.
_LIKENESS = 0.04
#: A further reading of the scores wins only if its normalised cut is at most this much of the plainest one's.
_CLEANER = 0.85
_STEPS = 3
#: Samples are no cluster if they leak more than this share of what as many chosen at random would.
_NO_CLUSTER = 0.8


def winners(shares: Floats) -> Ints:
    """The class with the largest share; -1 where all are 0."""
    return np.where(shares.any(axis=1), shares.argmax(axis=1), -1)


def margins(shares: Floats) -> Floats:
    """The lead of the first class over the second."""
    ordered = np.sort(shares, axis=1)
    return ordered[:, -1] - ordered[:, -2]


def as_shares(scores: Floats) -> Floats:
    """Rows that add up to 1, or stay 0."""
    total = scores.sum(axis=1, keepdims=True)
    return scores / np.where(total > 0, total, 1.0)


def _readings(weights: sparse.csr_array, degrees: Floats, codes: Ints, scores: Floats) -> Iterator[Floats]:
    """Ways to read the scores as evidence for each class, the plainest first.

    With few labels the scores are nearly flat, at heights that only say how many labels each class has and how
    central they are. So each is measured from its mean over the graph. That cuts into a class that is much the
    largest, and overlooks one that lies between two others. The further readings mend both: they are the steps of
    k-means on the scores, once from that first reading and once from the known samples alone.
    """
    centred = scores - degrees @ scores / degrees.sum()
    yield centred
    # A known sample's own score is a spike, which says nothing of where its class lies.
    level = np.where(codes[:, None] < 0, centred, weights @ centred / degrees[:, None])
    for labels in (_labels(codes, centred), codes):
        for _ in range(_STEPS):
            members = one_hot(labels, scores.shape[1])
            centres = (members / members.sum(axis=0)).T @ level
            evidence = level @ centres.T - np.square(centres).sum(axis=1) / 2
            before, labels = labels, _labels(codes, evidence)
            yield evidence
            if np.array_equal(before, labels):
                break


def _labels(codes: Ints, evidence: Floats) -> Ints:
    return np.where(codes < 0, evidence.argmax(axis=1), codes)


def _leaks(weights: sparse.csr_array, degrees: Floats, labels: Ints) -> Floats:
    """The share of each class's edge weight that leaves it. Their mean is the normalised cut."""
    members = one_hot(labels, labels.max() + 1)
    return 1 - (members * (weights @ members)).sum(axis=0) / (degrees @ members)


def _balanced_shares(weights: sparse.csr_array, codes: Ints, scores: Floats) -> Floats:
    """Shares for a connected graph in which every class has a known sample."""
    degrees = weights.sum(axis=1)
    readings = list(_readings(weights, degrees, codes, scores))
    leaks = [_leaks(weights, degrees, _labels(codes, evidence)).mean() for evidence in readings]
    best = int(np.argmin(leaks)) if min(leaks) < _CLEANER * leaks[0] else 0
    evidence, leak = readings[best], np.clip(leaks[best], 0.01, 0.45)
    # The median sample gets the odds that an edge stays within its class.
    odds = (evidence - evidence.max(axis=1, keepdims=True)) / max(np.median(margins(evidence)), TINY)
    return as_shares(np.exp(odds * np.log((1 - leak) / leak)))


def _without_strays(weights: sparse.csr_array, codes: Ints, scores: Floats, totals: Ints) -> Floats | None:
    """`_balanced_shares`, or None if only one class is left to balance. ``totals`` counts labels in the whole graph.

    Balancing would give half of a uniform component to a single wrong label. So a class gets no part of it if most of
    its labels are elsewhere, it is outnumbered four to one here, and the part would be no cluster.
    """
    shares = _balanced_shares(weights, codes, scores)
    here = np.bincount(codes[codes >= 0])
    stray = (2 * here < totals) & (4 * here <= here.max())
    if stray.any():
        degrees, labels = weights.sum(axis=1), _labels(codes, shares)
        stray &= _leaks(weights, degrees, labels) > _NO_CLUSTER * (1 - np.bincount(labels, degrees) / degrees.sum())
    if not stray.any():
        return shares
    if np.count_nonzero(~stray) == 1:
        return None
    renumbered = np.append(np.where(stray, -1, np.cumsum(~stray) - 1), -1)[codes]
    shares[:, stray] = 0
    shares[:, ~stray] = _balanced_shares(weights, renumbered, scores[:, ~stray])
    return shares


class Labelling:
    """A graph, ready to be labelled from any known samples. No label passes between its components.

    ``profiles`` are the samples as unit vectors, if the graph was built from such.
    """

    def __init__(
        self, weights: sparse.csr_array, n_classes: int, *, mu: float, balance: bool, profiles: Floats | None = None
    ) -> None:
        self.weights = weights
        self.n_classes = n_classes
        self.mu = mu
        self.balance = balance
        self.profiles = profiles
        self.n_components, self.components = connected_components(weights, connection="strong")

    @cached_property
    def degrees(self) -> Floats:
        return self.weights.sum(axis=1)

    def _present(self, codes: Ints) -> Floats:
        """Components x classes: 1 where there is a known sample."""
        present = np.zeros((self.n_components, self.n_classes))
        present[self.components[codes >= 0], codes[codes >= 0]] = 1
        return present

    def _contested(self, codes: Ints) -> Iterator[tuple[Ints, Ints, sparse.csr_array, Ints]]:
        """Each component with several classes: its samples, classes, edges, and codes among those classes."""
        present = self._present(codes)
        for component in np.flatnonzero(present.sum(axis=1) > 1):
            samples = np.flatnonzero(self.components == component)
            classes = np.flatnonzero(present[component])
            weights = self.weights if self.n_components == 1 else self.weights[samples][:, samples]
            yield samples, classes, weights, np.where(codes[samples] < 0, -1, np.searchsorted(classes, codes[samples]))

    def limit(self, codes: Ints, tol: float = 1e-8) -> Floats:
        """Samples x classes: the scores that the sweeps tend to; in a large graph, to this relative residual."""
        scores = self._present(codes)[self.components]
        for samples, classes, weights, local in self._contested(codes):
            scores[np.ix_(samples, classes)] = closed_form(weights, local, classes.size, mu=self.mu, tol=tol)
        return scores

    def shares(self, codes: Ints, scores: Floats) -> Floats:
        """Samples x classes, adding up to 1: all for its label if a sample is known, and none if it is not reached."""
        shares = as_shares(np.maximum(scores, 0))
        if self.balance:
            totals = np.bincount(codes[codes >= 0])
            for samples, classes, weights, local in self._contested(codes):
                cells = np.ix_(samples, classes)
                evidence = scores[cells]
                if self.profiles is not None:
                    profiles, known = self.profiles[samples], one_hot(local, classes.size)
                    evidence += _LIKENESS * profiles @ (profiles.T @ (known / known.sum(axis=0)))
                balanced = _without_strays(weights, local, evidence, totals[classes])
                if balanced is not None:
                    shares[cells] = balanced * scores[cells].any(axis=1, keepdims=True)
        return np.where(codes[:, None] < 0, shares, one_hot(codes, self.n_classes))
