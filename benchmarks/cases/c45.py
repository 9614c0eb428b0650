"""C4.5 beside RWeka, and beside Weka's Java code alone."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import exprkit as ek
import r_reference
from benchmarks.case import Case, Race, masked
from exprkit.estimators import C45Classifier
from r_reference._convert import to_r
from r_reference._data import all_leukemia
from r_reference._session import call, call_raw

_FIT = "function(frame) RWeka::J48(cls ~ ., frame, na.action = na.pass)"
_TEXT = "function(model) rJava::.jcall(model$classifier, 'S', 'toString')"
_INSTANCES = "function(frame) RWeka:::read_model_frame_into_Weka(frame[c(ncol(frame), seq_len(ncol(frame) - 1))])"
_JAVA_FIT = """function(instances) {
  tree <- rJava::.jnew("weka/classifiers/trees/J48")
  rJava::.jcall(tree, "V", "buildClassifier", instances)
  rJava::.jcall(tree, "S", "toString")
}"""
_JAVA_FOLDS = """function(instances) {
  result <- rJava::.jnew("weka/classifiers/Evaluation", instances)
  tree <- rJava::.jcast(rJava::.jnew("weka/classifiers/trees/J48"), "weka/classifiers/Classifier")
  random <- rJava::.jnew("java/util/Random", rJava::.jlong(1))
  rJava::.jcall(result, "V", "crossValidateModel", tree, instances, 10L, random)
  rJava::.jcall(result, "S", "toMatrixString")
}"""


def _frame(x: Any, classes: Any) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(x).add_prefix("g"), pd.Series(classes, name="cls", dtype="category")], axis=1)


@cache
def _leukemia() -> pd.DataFrame:
    x, labels = all_leukemia()
    return _frame(x.T, labels["molecular"])


def _golub(gaps: float = 0.0, n_genes: int | None = None) -> pd.DataFrame:
    golub = ek.datasets.golub()
    return _frame(masked(golub.X[:, :n_genes], gaps), golub.obs["group"].to_numpy())


def _tall() -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 20))
    return _frame(x, np.where(x[:, 0] * x[:, 1] + x[:, 2] + random.normal(size=len(x)) > 0, "up", "down"))


def _same_text(ours: str, theirs: str) -> str:
    assert ours == theirs
    return "identical text"


def _same_confusion(ours: str, theirs: str) -> str:
    assert ours.endswith(theirs)
    return "identical confusion matrix"


def _our_folds(frame: pd.DataFrame) -> Callable[[], str]:
    tree = ek.r.J48("cls ~ .", frame)
    return lambda: ek.r.evaluate_Weka_classifier(tree, numFolds=10, seed=1).string


def _fit(load: Callable[[], pd.DataFrame], _: Path) -> Race:
    frame = load()
    in_r = to_r(frame)
    return Race(lambda: str(ek.r.J48("cls ~ .", frame)), lambda: call(_TEXT, call_raw(_FIT, in_r))[0], _same_text)


def _folds(load: Callable[[], pd.DataFrame], _: Path) -> Race:
    tree = r_reference.J48("cls ~ .", frame := load())
    peer = partial(r_reference.evaluate_Weka_classifier, tree, numFolds=10, seed=1)
    return Race(_our_folds(frame), lambda: peer().string, _same_text)


def _java_fit(load: Callable[[], pd.DataFrame], _: Path) -> Race:
    instances = call_raw(_INSTANCES, frame := load())
    X, y, names = frame.iloc[:, :-1].to_numpy(), frame["cls"].to_numpy(str), frame.columns[:-1].tolist()
    return Race(lambda: C45Classifier().fit(X, y).export_text(names), lambda: call(_JAVA_FIT, instances)[0], _same_text)


def _java_folds(load: Callable[[], pd.DataFrame], _: Path) -> Race:
    instances = call_raw(_INSTANCES, frame := load())
    return Race(_our_folds(frame), lambda: call(_JAVA_FOLDS, instances)[0], _same_confusion)


CASES = [
    Case("C4.5 fit", "ALL, 128 x 12625", "RWeka J48", 100, partial(_fit, _leukemia)),
    Case("C4.5 10-fold", "ALL, 128 x 12625", "RWeka J48", 25, partial(_folds, _leukemia)),
    Case("C45Classifier fit", "ALL, 128 x 12625", "Weka in Java", 5, partial(_java_fit, _leukemia)),
    Case("C4.5 10-fold, no conversion", "ALL, 128 x 12625", "Weka in Java", 5, partial(_java_folds, _leukemia)),
    Case("C4.5 fit", "small: golub, 38 x 5", "RWeka J48", 1, partial(_fit, partial(_golub, n_genes=5))),
    Case("C4.5 10-fold", "small: golub, 38 x 5", "RWeka J48", 1, partial(_folds, partial(_golub, n_genes=5))),
    Case("C4.5 fit", "gaps: golub, 38 x 3051, 10%", "RWeka J48", 1, partial(_fit, partial(_golub, 0.1))),
    Case("C4.5 fit", "tall: simulated, 20,000 x 20", "RWeka J48", 1, partial(_fit, _tall)),
]
