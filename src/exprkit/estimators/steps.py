"""The preparation steps by name. To add one, write its transformer and give it a line here.

Cross-validation then refits it, a model saves it, and ``predict`` replays it.
"""

from importlib import import_module
from typing import Any

from exprkit.errors import check_choice
from exprkit.estimators.imputers import imputer_class

#: The name of the ``pp`` function, and its transformer in `exprkit.estimators`. Imputers have their own table.
STEPS = {
    "mask_floors": "FloorMasker",
    "filter_genes": "GeneFilter",
    "normalize": "Normalizer",
    "log2": "Log2Transformer",
    "correct_drift": "DriftCorrector",
    "correct_batches": "BatchCorrector",
    "impute": None,
}


def make_step(name: str, options: dict[str, Any]) -> Any:
    """The unfitted transformer of a step. An imputer is named by the option ``method``."""
    check_choice("step", name, STEPS)
    if (transformer := STEPS[name]) is None:
        return imputer_class(options["method"])(**{key: value for key, value in options.items() if key != "method"})
    return getattr(import_module("exprkit.estimators"), transformer)(**options)
