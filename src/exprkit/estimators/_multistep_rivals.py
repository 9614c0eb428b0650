"""What the multistep tree is compared with: C4.5 on single genes, chosen by SAM or by a random forest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from exprkit.core.arrays import Floats, Ints
from exprkit.estimators._c45 import C45Classifier
from exprkit.estimators._multistep import tree_input
from exprkit.estimators._sam import significant_genes
from exprkit.estimators.labelled import Labelled


class TreeOnGenes:
    """C4.5, fitted to some columns. They keep their order, which settles its ties. With none it is a single leaf."""

    def __init__(self, tree: C45Classifier, genes: Ints, X: Floats, y: Ints) -> None:
        self.genes = genes
        self.tree = clone(tree).fit(tree_input(X[:, genes]), y)

    def predict(self, X: Floats) -> Any:
        return self.tree.predict(tree_input(X[:, self.genes]))

    def predict_proba(self, X: Floats) -> Floats:
        return self.tree.predict_proba(tree_input(X[:, self.genes]))


def forest_ranking(X: Floats, y: Ints, n_trees: int, seed: int) -> Ints:
    """The genes by falling Gini importance in a random forest. Equal ones, such as all unused, come in random order."""
    from sklearn.tree import DecisionTreeClassifier

    # The trees work in single precision and ignore differences below 1e-7, so they get each gene on its own scale.
    spread = np.ptp(X, axis=0)
    scaled = np.asfortranarray((X - X.min(axis=0)) / np.where(spread > 0, spread, 1.0), dtype=np.float32)
    random = np.random.RandomState(seed % 2**32)
    importances = np.zeros(X.shape[1])
    # RandomForestClassifier resets the process's warning filters for each tree, so two cannot run on threads at once.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for _ in range(n_trees):
            draws = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y)).astype(np.float64)
            tree = DecisionTreeClassifier(max_features="sqrt", random_state=random)
            importances += tree.fit(scaled, y, draws, check_input=False).tree_.compute_feature_importances(False)
    return np.lexsort((random.permutation(X.shape[1]), -importances))


def fit_after_sam(name: str, sam: dict[str, Any], tree: C45Classifier, X: Floats, y: Ints) -> dict[str, TreeOnGenes]:
    """C4.5 on SAM's significant genes. ``sam`` holds the options of `significant_genes`."""
    return {name: TreeOnGenes(tree, np.flatnonzero(significant_genes(Labelled(X.T, y), **sam)), X, y)}


def fit_after_forest(
    sizes: Mapping[str, int], n_trees: int, seed: int, tree: C45Classifier, X: Floats, y: Ints
) -> dict[str, TreeOnGenes]:
    """C4.5 on the top genes of one forest, for each named number of genes."""
    ranking = forest_ranking(X, y, n_trees, seed)
    return {name: TreeOnGenes(tree, np.sort(ranking[:size]), X, y) for name, size in sizes.items()}
