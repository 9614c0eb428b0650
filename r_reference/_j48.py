"""RWeka's J48 and its evaluation, run by R."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.attributes import match_labels
from exprkit.core.arrays import Floats, Ints
from exprkit.core.rng.stream import Seed, as_integer_seed
from exprkit.errors import InputError
from exprkit.r.shared import Terms, WekaEvaluation, WekaTree, labelled_confusion, model_frame
from r_reference._convert import to_r
from r_reference._session import call, call_raw

# The formula is built from the response's name, so that no text of the user's is ever parsed as R.
_FIT = """function(frame, control) {
  formula <- as.formula(call("~", as.name(names(frame)[ncol(frame)]), quote(.)))
  RWeka::J48(formula, frame, na.action = na.pass, control = do.call(RWeka::Weka_control, control))
}"""

_EVALUATE = """function(...) {
  result <- unclass(RWeka::evaluate_Weka_classifier(...))
  result$classes <- rownames(result$confusionMatrix)
  result$rates <- colnames(result$detailsClass)
  lapply(result, function(entry) if (is.null(names(entry))) entry else as.list(entry))
}"""


def _with_factors(terms: Terms, predictors: pd.DataFrame, response: pd.Series | None = None) -> Any:
    """An R data frame in which text and booleans are factors. Categorical columns keep their own levels."""
    frame = predictors.copy(deep=False) if response is None else pd.concat([predictors, response], axis=1)
    levels = dict(terms.levels) | ({} if response is None else {predictors.shape[1]: terms.classes})
    for position, labels in levels.items():
        if not isinstance((column := frame.iloc[:, position]).dtype, pd.CategoricalDtype):
            frame.isetitem(position, pd.Categorical.from_codes(match_labels(column, labels)[0], labels))
    return to_r(frame)


@dataclass(frozen=True, eq=False, repr=False)
class JavaClassifier:
    """The model that RWeka fitted, and the data frame it was given."""

    model: Any
    terms: Terms
    training: Any

    def _predict(self, newdata: pd.DataFrame | None, kind: str) -> Any:
        frame = self.training if newdata is None else _with_factors(self.terms, self.terms.predictors(newdata))
        return call("function(model, frame, type) predict(model, frame, type)", self.model, frame, kind)

    def codes(self, newdata: pd.DataFrame | None) -> Ints:
        return self._predict(newdata, "class").codes

    def probabilities(self, newdata: pd.DataFrame | None) -> Floats:
        return self._predict(newdata, "probability")

    def plot(self, ax: Any) -> None:
        """On R's graphics device, whatever ``ax`` is. R needs the package partykit."""
        call_raw("function(model) plot(model)", self.model)

    def __str__(self) -> str:
        return call("function(model) rJava::.jcall(model$classifier, 'S', 'toString')", self.model)[0]


def J48(
    formula: str,
    data: pd.DataFrame,
    subset: Any = None,
    na_action: str | None = None,
    control: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> WekaTree:
    """`exprkit.r.J48`, run by RWeka. The rows and columns are chosen before R sees them."""
    terms, predictors, response = model_frame(formula, data, subset, na_action, options)
    frame = _with_factors(terms, predictors, response)
    return WekaTree(JavaClassifier(call_raw(_FIT, frame, control or {}), terms, frame), terms.classes, predictors.index)


def evaluate_Weka_classifier(
    object: WekaTree,
    newdata: pd.DataFrame | None = None,
    cost: Any = None,
    numFolds: int = 0,
    complexity: bool = False,
    class_: bool = False,
    seed: Seed = None,
    normalize: bool = False,
) -> WekaEvaluation:
    """`exprkit.r.evaluate_Weka_classifier`, run by RWeka."""
    java = getattr(object, "classifier", None)
    if not isinstance(java, JavaClassifier):
        raise InputError("object must be a result of r_reference.J48.")
    terms = java.terms
    frame = None if newdata is None else _with_factors(terms, terms.predictors(newdata), terms.response(newdata))
    costs = None if cost is None else np.asarray(cost, dtype=np.float64)
    arguments = {"numFolds": numFolds, "complexity": complexity, "class": class_, "normalize": normalize}
    found = call(_EVALUATE, java.model, frame, costs, seed=as_integer_seed(seed), **arguments)

    def series(name: str) -> pd.Series | None:
        return pd.Series({key: value[0] for key, value in found[name].items()}) if name in found else None

    classes = found["classes"].tolist()
    return WekaEvaluation(
        found["string"][0],
        series("details"),
        labelled_confusion(found["confusionMatrix"].astype(np.int64), classes),
        series("detailsCost"),
        series("detailsComplexity"),
        pd.DataFrame(found["detailsClass"], index=classes, columns=found["rates"].tolist()) if class_ else None,
    )
