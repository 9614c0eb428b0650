"""Measure the default classifier beside its peers, and on a second cohort, for the tables of docs/classifying.md."""

import argparse
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from joblib import Memory
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

import exprkit as ek

#: Each set and its column of classes. The classifier's constants were chosen on these.
TUNED_ON = {
    "alon1999_colon": "group",
    "armstrong2002_leukemia": "group",
    "singh2002_prostate": "group",
    "gse12470_ovarian": "group",
    "gordon2002_lung": "group",
    "golub": "group",
    "breast_vdx": "group",
    "sacurine_metabolomics": "gender",
}
KEPT_ASIDE = [("breast_expo", "group"), ("breast_expo", "grade"), ("breast_vdx", "grade")]


class TunedElasticNet(ClassifierMixin, BaseEstimator):
    """A class-balanced least-squares elastic net for each class, with its penalty chosen by an inner 3-fold split."""

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = np.unique(y)
        weights, inner = compute_sample_weight("balanced", y), KFold(3, shuffle=True, random_state=0)
        self.nets_ = [
            ElasticNetCV(alphas=15, eps=0.02, cv=inner, tol=1e-3).fit(X, np.where(y == own, 1.0, -1.0), weights)
            for own in self.classes_[len(self.classes_) == 2 :]
        ]
        return self

    def predict(self, X: Any) -> Any:
        scores = np.column_stack([net.predict(X) for net in self.nets_])
        return self.classes_[(scores[:, 0] > 0).astype(int) if len(self.nets_) == 1 else scores.argmax(axis=1)]


PEERS = {
    "Multistep tree": "multistep",
    "Random forest": RandomForestClassifier(300, class_weight="balanced"),
    "Top 50 + nearest centroid": make_pipeline(SelectKBest(k=50), NearestCentroid()),
    "Linear SVM": make_pipeline(StandardScaler(), SVC(kernel="linear", class_weight="balanced")),
    "Elastic net": make_pipeline(StandardScaler(), TunedElasticNet()),
}


def read(data: Path, name: str) -> AnnData:
    if name == "golub":
        return ek.datasets.golub()
    return ek.read(data / f"{name}.tsv.gz", samples=data / f"{name}.samples.tsv")


def logged(data: Path, name: str) -> AnnData:
    ek.pp.log2(adata := read(data, name))
    return adata


def error(data: Path, name: str, column: str, method: Any) -> float:
    table = ek.tl.compare_classifiers(logged(data, name), column, {"it": method}, n_folds=5, repeats=3, n_jobs=1)
    return 1 - table["balanced_accuracy"].mean()


def errors(data: Path, sets: list[tuple[str, str]], cache: Memory) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            f"{name}, {column}".removesuffix(", group"): {
                "Default": error(data, name, column, "linear"),
                **{title: cache.cache(error)(data, name, column, peer) for title, peer in PEERS.items()},
            }
            for name, column in sets
        }
    ).T
    table.loc["Mean"] = table.mean()
    return table


def calibration(data: Path, sets: list[tuple[str, str]]) -> pd.DataFrame:
    """The held-out predictions of all sets, pooled with equal weight for each set and each of its classes."""
    parts = []
    for name, column in sets:
        ek.tl.classify(adata := logged(data, name), column, n_jobs=1)
        samples = adata.obs.assign(confidence=adata.obsm["classify_cv_probabilities"].max(axis=1))
        samples = samples[samples["classify_cv_fold"] > 0]
        truth = samples[column].map(lambda label: f"{label:g}" if isinstance(label, float) else label).astype(str)
        weight = compute_sample_weight("balanced", truth) / len(truth)
        parts.append(samples[["confidence"]].assign(right=samples["classify_cv_prediction"] == truth, weight=weight))
    pooled = pd.concat(parts)
    bins = pd.cut(pooled["confidence"], [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1])
    sums = pooled[["confidence", "right"]].mul(pooled["weight"], axis=0).groupby(bins, observed=True).sum()
    weights = pooled["weight"].groupby(bins, observed=True)
    return sums.div(weights.sum(), axis=0).assign(samples=weights.size())


def second_cohort(data: Path) -> pd.DataFrame:
    rows, new = {}, read(data, "breast_expo")
    for classifier in ("linear", "tree"):
        for is_normalised in (True, False):
            train = read(data, "breast_vdx")
            if is_normalised:
                ek.pp.normalize(train)
            ek.tl.classify(train, "group", classifier=classifier, n_folds=0)
            for align in (False, True):
                result = ek.predict(train, new, "group", align_cohort=align, verbose=False)
                scores = {name: result.uns["predict"]["scores"][name] for name in ("balanced_accuracy", "auc", "brier")}
                title = classifier + ", normalised" * is_normalised + ", aligned" * align
                rows[title] = scores | {"marked": result.obs["predicted"].isna().sum()}
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the peers' results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    data, cache = arguments.data, Memory(arguments.cache, verbose=0)
    for sets in (list(TUNED_ON.items()), KEPT_ASIDE):
        print(errors(data, sets, cache).round(3).to_string(), end="\n\n", flush=True)
    print(calibration(data, [*TUNED_ON.items(), *KEPT_ASIDE]).round(2).to_string(), end="\n\n", flush=True)
    print(second_cohort(data).round(3).to_string())


if __name__ == "__main__":
    main()
