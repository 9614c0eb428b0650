"""The classifiers by name. To add one, write its module and give it a line here.

It is then a choice of ``classify``, ``compare_classifiers`` and ``analyze``, and is cross-validated, saved and applied.
"""

from importlib import import_module
from typing import Any

from exprkit.errors import check_choice

DEFAULT_CLASSIFIER = "linear"

CLASSIFIERS = {
    "linear": "_classifier.ExpressionClassifier",
    "tree": "_multistep.MultistepTreeClassifier",
}


def make_classifier(name: str, **where_taken: Any) -> Any:
    """The unfitted classifier of a name, with those of the settings, such as a seed, that it has."""
    check_choice("classifier", name, CLASSIFIERS)
    module, kind = CLASSIFIERS[name].split(".")
    classifier = getattr(import_module(f"exprkit.estimators.{module}"), kind)()
    return classifier.set_params(**{key: item for key, item in where_taken.items() if key in classifier.get_params()})
