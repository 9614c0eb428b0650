"""Ranking genes by a random forest, as the rivals of the multistep tree do."""

import numpy as np

from exprkit.core.arrays import Floats, Ints


def forest_ranking(X: Floats, y: Ints, n_trees: int, seed: int) -> Ints:
    """The genes by falling Gini importance in a random forest. Equal ones, such as all unused, come in random order."""
    from sklearn import config_context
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
