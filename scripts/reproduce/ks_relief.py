"""Write docs/reproductions/ks-relief.md. The argument is the folder of public data sets."""

import sys
from pathlib import Path

import numpy as np
from anndata import AnnData
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import exprkit as ek
from exprkit.estimators import FScoreSVMRFESelector, KSReliefSelector, KSSelector, ReliefSelector

PAGE = Path(__file__).parents[2] / "docs/reproductions/ks-relief.md"
SETS = {
    "Prostate": "singh2002_prostate",
    "Leukemia, ALL and AML": "armstrong2002_all_aml",
    "Leukemia, three classes": "armstrong2002_leukemia",
    "Lung": "gordon2002_lung",
    "Prostate, CompCancer": "singh2002_prostate_compcancer",
    "Leukemia, CompCancer": "armstrong2002_leukemia_compcancer",
    "Lung, CompCancer": "gordon2002_lung_compcancer",
}
SELECTORS = {
    "K-S + Relief": KSReliefSelector(n_genes=5),
    "K-S, best 5": KSSelector(n_genes=5),
    "Relief": ReliefSelector(n_genes=5),
    "F-score + SVM-RFE": FScoreSVMRFESelector(n_genes=5),
    "K-S, all that pass": KSSelector(),
}


def accuracy(X: np.ndarray, y: np.ndarray, *steps: object) -> float:
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=1)
    model = make_pipeline(*steps, StandardScaler(), SVC(kernel="linear"))
    return 100 * cross_val_score(model, X, y, cv=folds).mean()


def measure(adata: AnnData) -> dict[str, float]:
    X, y = np.ascontiguousarray(adata.X), adata.obs["group"].to_numpy(dtype=str)
    ek.tl.select_genes(adata, "group", n_genes=5)
    return {name: accuracy(X, y, selector) for name, selector in SELECTORS.items()} | {
        "leaky": accuracy(X[:, adata.var["selected"].to_numpy()], y),
        "passed": adata.var["selected_relief_weight"].notna().sum(),
        "stability": adata.uns["select_genes"]["stability"],
    }


def main(folder: Path) -> None:
    data = {
        title: ek.read(folder / f"{name}.tsv.gz", samples=folder / f"{name}.samples.tsv")
        for title, name in SETS.items()
    }
    found = {title: measure(adata) for title, adata in data.items()}
    prostate, leukemia = found["Prostate"], found["Leukemia, three classes"]
    level = np.sort(data["Prostate"].var["selected_ks_pval"])[12_436]
    accuracies = "\n".join(
        f"| {title} | " + " | ".join(f"{row[name]:.1f}" for name in [*SELECTORS, "leaky"]) + " |"
        for title, row in found.items()
    )
    sizes = "\n".join(
        f"| {title} | {data[title].n_obs} | {data[title].n_vars:,} | {row['passed']:,} | {row['stability']:.0%} |"
        for title, row in found.items()
    )
    wins = {name: sum(row["K-S + Relief"] > row[name] + 1e-9 for row in found.values()) for name in SELECTORS}
    PAGE.write_text(f"""\
# K-S test with Relief

Cheng, Li, Wang, Deng and Xing screen genes with the Kolmogorov-Smirnov test, weigh the rest by Relief and drop
redundant ones. This page repeats their comparison. `python scripts/reproduce/ks_relief.py DATA` writes it.

## The paper's figures beside ours

| Figure | Paper | exprkit |
|---|---|---|
| Prostate samples | 54 | 102 |
| Prostate genes that pass the K-S test | 12,437 of 12,600 | {prostate["passed"]:,} at level 0.05 |
| Prostate, K-S + Relief, 5 genes | 98.57% | {prostate["K-S + Relief"]:.1f}% |
| Leukemia, K-S + Relief | 87.0% | {leukemia["K-S + Relief"]:.1f}% |
| Leukemia, F-score + SVM-RFE | 81.8% | {leukemia["F-score + SVM-RFE"]:.1f}% |

The prostate figures are out of reach. The paper does not say which 54 samples it used, nor which classifier, nor
whether it selected inside the folds. No usual level keeps 12,437 genes: here that takes a level of {level:.3f}.
Choosing the five genes on all samples before cross-validating does not explain the gap: it gives
{prostate["leaky"]:.1f}%. The paper's weight threshold of 4000 has no counterpart either, since
Relief weights of normalised genes lie between -1 and 1.

The leukemia rows are for all three classes; the paper does not say which it compared. Its text gives no lung figure.

## All methods

Accuracy in percent of a linear SVM on standardised genes, over three repeats of stratified 10-fold cross-validation.
Each fold selects anew, and keeps five genes unless the heading says otherwise. The last column is the mistake of
selecting on all samples first.

| Set | {" | ".join(SELECTORS)} | K-S + Relief, selected outside the folds |
|{"---|" * (len(SELECTORS) + 2)}
{accuracies}

The paper finds K-S + Relief better than each rival. Of these {len(found)} sets, it beats the best five of K-S on
{wins["K-S, best 5"]}, Relief on {wins["Relief"]}, F-score + SVM-RFE on {wins["F-score + SVM-RFE"]} and all genes that \
pass K-S on {wins["K-S, all that pass"]}.
One sample is 0.6 to 1.9 points, so small differences mean little.

## Stability

The last column is the share of ten folds that choose a gene of the five-gene signature again, on average.

| Set | Samples | Genes | Pass the K-S test | Chosen again |
|---|---|---|---|---|
{sizes}

## Data

Prostate: Singh et al. 2002, Cancer Cell 1:203. Leukemia: Armstrong et al. 2002, Nature Genetics 30:41. Lung: Gordon et
al. 2002, Cancer Research 62:4963. The CompCancer versions, which the paper names as its source, were filtered by
de Souto et al. 2008, BMC Bioinformatics 9:497. Values are used as published, without logs.
""")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
