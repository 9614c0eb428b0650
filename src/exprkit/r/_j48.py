"""RWeka's ``J48``."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.c45.fit import fit_tree
from exprkit.core.c45.problem import Options, Problem
from exprkit.core.c45.text import tree_text
from exprkit.core.c45.tree import Tree, class_probabilities, predict_codes
from exprkit.errors import InputError
from exprkit.r._notices import with_notices
from exprkit.r._weka_control import options_from_control
from exprkit.r._weka_frame import Terms, model_frame
from exprkit.r._weka_notices import note_fit, note_labels
from exprkit.r._weka_plot import draw_tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Classifier(Protocol):
    """A fitted model, here or in Java. It prints as Weka's text. Without new data it takes its training rows."""

    def codes(self, newdata: pd.DataFrame | None) -> Ints: ...

    def probabilities(self, newdata: pd.DataFrame | None) -> Floats: ...

    def plot(self, ax: "Axes | None") -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class NativeClassifier:
    """The `Classifier` that exprkit fits."""

    tree: Tree
    options: Options
    terms: Terms
    training: Problem
    #: Whether the formula takes a column out with a minus.
    removes_columns: bool

    def _values(self, newdata: pd.DataFrame | None) -> Floats:
        if newdata is None:
            return self.training.values
        note_labels(self.tree, self.terms, newdata)
        return self.terms.values(newdata)

    def codes(self, newdata: pd.DataFrame | None) -> Ints:
        return predict_codes(self.tree, self._values(newdata))

    def probabilities(self, newdata: pd.DataFrame | None) -> Floats:
        return class_probabilities(self.tree, self._values(newdata), laplace=self.options.laplace)

    def plot(self, ax: "Axes | None") -> "Axes":
        return draw_tree(self.tree, self.terms, ax)

    def __str__(self) -> str:
        style = {"pruned": self.options.pruning is not None, "binary_splits": self.options.binary_splits}
        return tree_text(self.tree, self.terms.predictor_names, self.terms.classes, self.terms.levels, **style)


@dataclass(frozen=True, eq=False, repr=False)
class WekaTree:
    """The result of `J48`. It prints as Weka's text."""

    classifier: Classifier
    #: The classes.
    levels: list[str]
    #: The labels of the rows that were fitted.
    row_names: pd.Index

    @property
    def predictions(self) -> pd.Series:
        """The predicted class of each training row."""
        return self.predict()

    @with_notices
    def predict(self, newdata: pd.DataFrame | None = None, type: str = "class") -> Any:
        """R's ``predict``: a categorical Series of classes or, for ``type="probability"``, a rows x classes DataFrame.

        Columns are found by name and categories by label. Without new data, the training rows are predicted.
        """
        if not (isinstance(type, str) and type and ("class".startswith(type) or "probability".startswith(type))):
            raise InputError(f"type must be 'class' or 'probability'; got {type!r}.")
        wants_class = "class".startswith(type)
        predicted = self.classifier.codes(newdata) if wants_class else self.classifier.probabilities(newdata)
        index = self.row_names if newdata is None else newdata.index
        if wants_class:
            return pd.Series(pd.Categorical.from_codes(predicted, self.levels), index=index)
        return pd.DataFrame(predicted, index=index, columns=self.levels)

    def plot(self, *, ax: "Axes | None" = None) -> Any:
        """R's ``plot``: draw the tree on ``ax``, or on a new figure, and return the axes."""
        return self.classifier.plot(ax)

    def __repr__(self) -> str:
        return str(self.classifier)


@with_notices
def J48(
    formula: str,
    data: pd.DataFrame,
    subset: Any = None,
    na_action: str | None = None,
    control: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> WekaTree:
    """Fit a C4.5 decision tree, equal to that of RWeka's ``J48``.

    Parameters
    ----------
    formula
        Such as ``"cls ~ ."``, ``"cls ~ a + b"`` or ``"factor(cls) ~ . - id"``.
    data
        One row per sample. Categorical, text and boolean columns are categories.
    subset
        True for each row to use.
    na_action
        ``"na.pass"``, the default, keeps rows with gaps, which C4.5 is made for; ``"na.omit"`` drops them, as R does
        by default; ``"na.fail"`` refuses them.
    control
        The arguments of ``Weka_control``, such as ``{"M": 5, "U": True}``: U, O, C, M, R, N, B, S, A, J, Q and
        doNotMakeSplitPointActualValue.
    options
        ``{"model": True}`` is accepted; the data are always kept.

    Returns
    -------
    A tree with ``predict``, ``plot``, ``predictions`` and ``levels``. ``str`` gives Weka's text.
    """
    settings = options_from_control(control)
    terms, predictors, response = model_frame(formula, data, subset, na_action, options)
    training = terms.problem(predictors, response)
    tree = fit_tree(training, settings)
    labelled = [response[:0] if terms.formula.as_factor else response, *(predictors.iloc[:, j] for j in terms.levels)]
    has_text = any(column.size and pd.api.types.infer_dtype(column) == "string" for column in labelled)
    note_fit(tree, training, has_text, gaps_by_default=na_action is None)
    classifier = NativeClassifier(tree, settings, terms, training, "-" in re.sub("`[^`]*`", "", formula))
    return WekaTree(classifier, terms.classes, predictors.index)
