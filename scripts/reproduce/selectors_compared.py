"""Measure signatures of ten genes by each selector, for the table of docs/methods/gene-selection.md."""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from classifiers import logged, read
from sklearn.pipeline import make_pipeline

import exprkit as ek

#: Each set and its column of classes. The forward selector's constants were chosen on the first six.
SETS = {
    **dict.fromkeys(["alon1999_colon", "armstrong2002_leukemia", "singh2002_prostate"], "group"),
    **dict.fromkeys(["gse12470_ovarian", "golub", "breast_vdx", "gordon2002_lung", "breast_expo"], "group"),
    "sacurine_metabolomics": "gender",
}
#: SVM-RFE on all genes takes minutes for each set, and K-S alone is a screen.
METHODS = ("forward", "fscore_svm_rfe", "fscore", "s2n", "relieff", "relief", "ks_relief")


def errors(data: Path, name: str, column: str) -> pd.Series:
    classifier = ek.estimators.ExpressionClassifier(calibrate=False)
    models = {method: make_pipeline(ek.estimators.SELECTORS[method](n_genes=10), classifier) for method in METHODS}
    table = ek.tl.compare_classifiers(logged(data, name), column, models, n_folds=5, repeats=3, n_jobs=1)
    return 1 - table.groupby("method", observed=True)["balanced_accuracy"].mean()


def second_cohort(data: Path, method: str) -> float:
    train = read(data, "breast_vdx")
    train.var["symbol"] = pd.read_csv(data / "breast_vdx.features.tsv", sep="\t")["symbol"].to_numpy()
    ek.tl.select_genes(train, "group", method=method, n_genes=10, n_folds=2)
    model = ek.estimators.load_model(train, key="select_genes")
    return ek.predict(model, read(data, "breast_expo"), "group", verbose=False).uns["predict"]["scores"]["auc"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    table = pd.DataFrame({name: errors(data, name, column) for name, column in SETS.items()}).T[list(METHODS)]
    table.loc["Mean"] = table.mean()
    table.loc["AUC, breast_vdx to breast_expo"] = [second_cohort(data, method) for method in METHODS]
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
