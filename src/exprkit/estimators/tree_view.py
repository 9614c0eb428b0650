"""The decision tree inside a model, with the names that explain it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exprkit.attributes import Levels
from exprkit.core.c45.text import tree_text
from exprkit.core.c45.tree import Tree
from exprkit.core.multistep.metagenes import Metagenes
from exprkit.errors import InputError
from exprkit.estimators._c45 import C45Classifier


@dataclass(frozen=True, eq=False)
class TreeView:
    """A multistep or C4.5 tree, for printing, drawing and tracing."""

    c45: C45Classifier
    classes: NDArray[Any]
    #: The genes of the metagenes or, without those, the genes that the tree can test.
    gene_names: NDArray[np.object_]
    metagenes: Metagenes | None

    @classmethod
    def of(cls, model: Any) -> "TreeView":
        """The tree of a `exprkit.estimators.Model`."""
        classifier, inputs = model.classifier, model.inputs
        if not isinstance(c45 := getattr(classifier, "c45_", classifier), C45Classifier):
            raise InputError(f"This model is no tree: its classifier is a {type(classifier).__name__}.")
        names = model.steps[-1].get_feature_names_out() if inputs is None else model.gene_names[inputs]
        if classifier is c45:
            return cls(c45, model.classes, names, None)
        return cls(c45, model.classes, names[classifier.support_], classifier.metagenes_)

    @property
    def tree(self) -> Tree:
        return self.c45.tree_

    @property
    def levels(self) -> Levels:
        return self.c45.category_levels_

    @property
    def feature_names(self) -> list[str]:
        """What the tree can test: the metagenes, or the genes."""
        return list(self.gene_names) if self.metagenes is None else self.metagenes.names

    @property
    def text(self) -> str:
        """The tree as Weka prints it."""
        style = {"pruned": self.c45.pruning is not None, "binary_splits": self.c45.binary_splits}
        return tree_text(self.tree, self.feature_names, self.classes, self.levels, **style)
