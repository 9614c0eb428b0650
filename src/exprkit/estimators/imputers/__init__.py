"""The imputers by name. To add one, write its module and give it a line here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from exprkit.errors import check_choice
from exprkit.estimators.options import configure

if TYPE_CHECKING:
    from exprkit.estimators.imputers.base import BaseImputer

DEFAULT_IMPUTER = "mixture"

IMPUTERS = {
    "mixture": "mixture.MixtureImputer",
    "knn": "knn.KNNImputer",
    "pknn": "pattern_knn.PatternKNNImputer",
    "wknn": "pattern_knn.WeightedKNNImputer",
    "seqknn": "sequential_knn.SequentialKNNImputer",
    "lls": "lls.LLSImputer",
    "missforest": "missforest.MissForestImputer",
    "mice": "mice.MiceImputer",
    "svd": "svd.SVDImputer",
    "bpca": "bpca.BPCAImputer",
    "mcmc": "mcmc.MCMCImputer",
    "minprob": "left_censored.MinProbImputer",
    "qrilc": "left_censored.QRILCImputer",
    "half_minimum": "left_censored.HalfMinimumImputer",
    "gene_mean": "simple.GeneMeanImputer",
    "sample_mean": "simple.SampleMeanImputer",
    "hotdeck": "simple.HotDeckImputer",
}


def imputer_class(method: str) -> type["BaseImputer"]:
    """The estimator behind a method name."""
    check_choice("method", method, IMPUTERS)
    module, name = IMPUTERS[method].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)


def make_imputer(method: str, options: dict[str, Any], **where_taken: Any) -> "BaseImputer":
    """An imputer with the given options. ``where_taken`` holds settings, such as a seed, that not all methods have."""
    return configure(imputer_class(method)(), method, options, **where_taken)
