"""A decision tree as it is drawn: what its nodes say."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exprkit.core.c45.text import branch_texts
from exprkit.core.c45.tree import THRESHOLD, Tree
from exprkit.estimators.model_file import model_in
from exprkit.estimators.tree_view import TreeView


@dataclass(frozen=True)
class ShownTree:
    """The tree of a model."""

    model: TreeView

    @classmethod
    def of(cls, source: Any, key: str) -> "ShownTree":
        """The tree of an AnnData, of a fitted classifier or of a loaded model."""
        return cls(TreeView.of(model_in(source, key)))

    @property
    def nodes(self) -> Tree:
        return self.model.tree

    def question(self, node: int) -> str:
        """What a node asks about, and for a metagene how many genes it sums up."""
        feature, metagenes = self.nodes.feature[node], self.model.metagenes
        if metagenes is None:
            return str(self.model.feature_names[feature])
        size = int(np.count_nonzero(metagenes.clusters == metagenes.metagene_clusters[feature]))
        return f"{self.model.feature_names[feature]}\n{size:,} gene{'s' * (size != 1)}"

    def conditions(self, node: int) -> list[str]:
        """The answer that leads to each of a node's children."""
        if self.nodes.test[node] == THRESHOLD:
            return [f"{sign} {self.nodes.threshold[node]:.4g}" for sign in "≤>"]
        return branch_texts(self.nodes, node, self.model.levels)

    def leaf_text(self, node: int) -> str:
        """A leaf's class, and how many of its training samples are of that class."""
        counts, label = self.nodes.class_weights[node], self.nodes.label[node]
        return f"{self.model.classes[label]}\n{round(counts[label], 1):g} of {round(counts.sum(), 1):g}"
