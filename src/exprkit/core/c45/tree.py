"""A fitted tree as flat arrays, and its predictions."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.tolerance import EPS
from exprkit.errors import require

#: What a node tests: nothing; ``<=`` and ``>`` a threshold; one branch per level; one level against the rest.
LEAF, THRESHOLD, EACH_LEVEL, ONE_LEVEL = range(4)


@dataclass(frozen=True, eq=False)
class Tree:
    """One entry per node. The root is node 0, and the children of a node are consecutive and come after it."""

    #: `LEAF`, `THRESHOLD`, `EACH_LEVEL` or `ONE_LEVEL`.
    test: Ints
    #: The attribute tested; -1 at a leaf.
    feature: Ints
    #: The first child takes values up to this one, or for `ONE_LEVEL` the level of this number. Otherwise NaN.
    threshold: Floats
    #: The decimals that the threshold is printed with: 6, or more if the attribute's unit is small.
    decimals: Ints
    first_child: Ints
    n_children: Ints
    #: Nodes x classes: the training rows that reach the node. Rows with a gap arrive in fractions.
    class_weights: Floats
    weight: Floats
    #: The class printed for the node, with its weight and errors as its parent counts them.
    label: Ints
    branch_weight: Floats
    branch_errors: Floats

    def children(self, node: int) -> range:
        """The nodes directly below this one, in the order of its branches."""
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def places(self) -> tuple[Floats, Floats]:
        """Across and down for each node: leaves one apart, and each parent midway above its children."""
        across, depth = np.zeros((2, self.test.size))
        pending, leaves = [0], 0
        while pending:
            node = pending.pop()
            depth[self.children(node)] = depth[node] + 1
            pending += reversed(self.children(node))
            if self.test[node] == LEAF:
                across[node], leaves = leaves, leaves + 1
        for node in np.flatnonzero(self.test != LEAF)[::-1]:
            across[node] = across[self.children(node)].mean()
        return across, depth

    @property
    def used_features(self) -> Ints:
        """The attributes that some node tests, in ascending order."""
        return np.unique(self.feature[self.feature >= 0])

    def check(self, n_levels: Ints, n_classes: int) -> None:
        """Refuse a loaded tree with which a prediction would fail, or never end. Numeric attributes have 0 levels."""
        require(self.test.size and self.class_weights.shape == (self.test.size, n_classes), "its nodes do not match")
        require(((self.label >= 0) & (self.label < n_classes)).all(), "a node has an unknown class")
        require(((self.decimals >= 0) & (self.decimals <= 400)).all(), "a threshold has too many decimals")
        require((self.feature[self.test == LEAF] == -1).all(), "a leaf has a test")
        reached: list[int] = []
        for node in np.flatnonzero(self.test != LEAF).tolist():
            test, feature, threshold = self.test[node], self.feature[node], self.threshold[node]
            require(0 <= feature < n_levels.size, "a node tests an unknown feature")
            levels = n_levels[feature]
            suits = {
                THRESHOLD: not levels and np.isfinite(threshold),
                EACH_LEVEL: levels,
                ONE_LEVEL: 0 <= threshold < levels,
            }
            require(suits.get(test) and self.weight[node] > 0, "a node has an impossible test")
            is_whole = self.n_children[node] == (levels if test == EACH_LEVEL else 2)
            require(is_whole and self.first_child[node] > node, "its nodes do not form a tree")
            reached += self.children(node)
        require(sorted(reached) == list(range(1, self.test.size)), "its nodes do not form a tree")


def branches(test: int, threshold: float, values: Floats) -> Ints:
    """The branch that each value takes; -1 for a gap."""
    taken: np.ndarray
    if test == EACH_LEVEL:
        taken = values
    elif test == THRESHOLD:
        taken = values > threshold
    else:
        taken = values != threshold
    return np.where(np.isnan(values), -1, taken).astype(np.int64, copy=False)


def class_probabilities(tree: Tree, values: Floats, *, laplace: bool = False) -> Floats:
    """Rows x classes, for an attributes x rows matrix. A row with a gap follows every branch in proportion."""
    n_rows, n_classes = values.shape[1], tree.class_weights.shape[1]
    distribution = (tree.class_weights + laplace) / np.maximum(tree.weight + laplace * n_classes, EPS)[:, None]
    # Each visit is (node, rows, their weights, the visit above, the rows' places in it).
    visits = [(0, np.arange(n_rows), np.ones(n_rows), -1, np.arange(n_rows))]
    sums = []
    for number, (node, rows, weights, above, _) in enumerate(visits):
        if tree.test[node] == LEAF:
            source = visits[above][0] if node and tree.weight[node] < EPS else node
            sums.append(weights[:, None] * distribution[source])
            continue
        sums.append(np.zeros((rows.size, n_classes)))
        taken = branches(tree.test[node], tree.threshold[node], values[tree.feature[node], rows])
        unknown = taken < 0
        # Last branch first, so that the way back up adds them first to last, as Weka does.
        for branch, child in reversed(list(enumerate(tree.children(node)))):
            places = ((taken == branch) | (unknown & (tree.weight[child] >= EPS))).nonzero()[0]
            if places.size:
                shares = np.where(unknown[places], tree.branch_weight[child] / tree.weight[node], 1.0)
                visits.append((child, rows[places], weights[places] * shares, number, places))
    for *_, above, places in reversed(visits[1:]):
        below = sums.pop()
        sums[above][places] += below
    return sums[0]


def predict_codes(tree: Tree, values: Floats) -> Ints:
    """The most probable class of each row, without smoothing; the first of those equal within the tolerance."""
    probabilities = class_probabilities(tree, values)
    chosen = np.zeros(len(probabilities), np.int64)
    highest = probabilities[:, 0].copy()
    for code in range(1, probabilities.shape[1]):
        better = probabilities[:, code] - highest > EPS
        chosen[better], highest[better] = code, probabilities[better, code]
    return chosen
