"""Repeat the comparison of Ma et al. on GSE12470, and write it up as a docs page."""

import argparse
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.core.classify.forest_ranking import forest_ranking
from exprkit.estimators._multistep import tree_input

PAGE = Path(__file__).parents[2] / "docs" / "reproductions" / "multistep-tree.md"
FOREST_SIZES = (50, 100, 200, 300)
METHODS = {"Multistep tree": "multistep", "SAM + C4.5": "sam_c45"} | {
    f"Forest top {size} + C4.5": f"forest{size}_c45" for size in FOREST_SIZES
}
CONTRASTS: dict[str, dict[str, Any]] = {
    "All three classes": {},
    "Early against normal": {"groups": "early", "reference": "normal"},
    "Advanced against normal": {"groups": "advanced", "reference": "normal"},
    "Advanced against early": {"groups": "advanced", "reference": "early"},
    "Tumour against normal": {"groups": {"tumour": ["early", "advanced"]}, "reference": "normal"},
}
SCORES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "information_score": "Information"}
PROTOCOLS = ("selected first", "honest")


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def selected_first(adata: AnnData, contrast: dict[str, Any], repeats: int) -> pd.DataFrame:
    """The paper's protocol: features are chosen on all samples, and only C4.5 is cross-validated."""
    members = adata.uns["multistep_tree"]["params"]["contrast"]
    y = adata.obs["group"].astype(str).map(dict(zip(members["labels"], members["classes"], strict=True)))
    ranking = forest_ranking(adata.X[y.notna()], y.dropna().to_numpy(), 500, 1)
    features = [adata.obsm["X_metagenes"], adata.X[:, adata.var["gene_cluster"].notna()]]
    features += [adata.X[:, np.sort(ranking[:size])] for size in FOREST_SIZES]
    tree = ek.estimators.C45Classifier(min_samples_leaf=0.1)
    return pd.concat(
        ek.tl.compare_classifiers(
            AnnData(tree_input(X), obs=adata.obs[["group"]]),
            "group",
            {name: tree},
            n_folds=10,
            repeats=repeats,
            **contrast,
        )
        for name, X in zip(METHODS, features, strict=True)
    )


def both_protocols(adata: AnnData, contrast: dict[str, Any], repeats: int) -> pd.DataFrame:
    """Grow the tree in ``adata``, and score all methods in both ways on the same folds."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No gene is significant")
        ek.tl.multistep_tree(adata, "group", n_folds=0, **contrast)
    tables = [
        selected_first(adata, contrast, repeats),
        ek.tl.compare_classifiers(adata, "group", METHODS, n_folds=10, repeats=repeats, **contrast),
    ]
    return pd.concat(table.assign(protocol=name) for name, table in zip(PROTOCOLS, tables, strict=True))


def score_table(scores: pd.DataFrame, metrics: dict[str, str]) -> str:
    """Mean ± SD in percent, with a column for each metric and protocol."""
    table = pd.DataFrame({"Method": list(METHODS)}, index=list(METHODS))
    for metric, title in metrics.items():
        for protocol in PROTOCOLS:
            values = scores[scores["protocol"] == protocol].groupby("method")[metric]
            table[f"{title}, {protocol}"] = values.apply(
                lambda own: f"{round(100 * own.mean())} ± {100 * own.std():.0f}"
            )
    return markdown(table)


def wins(scores: pd.DataFrame, protocol: str) -> str:
    """How the multistep tree fares against each rival, in each contrast and score."""
    means = scores[scores["protocol"] == protocol].groupby(["method", "contrast"])[list(SCORES)].mean()
    leads = means.drop("Multistep tree").rsub(means.loc["Multistep tree"], level="contrast").round(9).to_numpy()
    return f"better in {(leads > 0).sum()}, equal in {(leads == 0).sum()}, worse in {(leads < 0).sum()}"


def shuffled(adata: AnnData, seed: int) -> AnnData:
    copy = adata.copy()
    copy.obs["group"] = np.random.default_rng(seed).permutation(adata.obs["group"])
    return copy


def page(adata: AnnData, repeats: int) -> str:
    runs, results = {}, {}
    for name, contrast in CONTRASTS.items():
        runs[name] = both_protocols(adata, contrast, repeats).assign(contrast=name)
        results[name] = adata.uns["multistep_tree"]
    scores = pd.concat(runs.values())
    noise = pd.concat(both_protocols(shuffled(adata, seed), {}, 1) for seed in range(repeats))
    trees = pd.DataFrame(
        [name, f"{own['n_genes']:,}", len(own["metagenes"]), ", ".join(own["used"]) or "none"]
        for name, own in results.items()
    ).set_axis(["Contrast", "Significant genes", "Metagenes", "In the tree"], axis=1)
    whole = results["All three classes"]
    per_cluster = ", ".join(map(str, Counter(name.split("-")[0] for name in whole["metagenes"]).values()))
    sections = "\n\n".join(f"### {name}\n\n{score_table(run, SCORES)}" for name, run in runs.items())
    overall = scores.groupby(["protocol", "method", "repeat"])[list(SCORES)].mean().reset_index()
    return f"""# The multistep decision tree on GSE12470

Ma, Hou, Li and Li (Harbin Medical University) proposed the [multistep tree](../methods/multistep-tree.md) in
多步骤决策树方法在基因表达数据上的应用研究, and compared it with C4.5 on genes chosen by SAM or by a random forest.
This page repeats their comparison on the ovarian cancer arrays of Yoshihara et al. (2009), GEO series GSE12470: 10
normal, 8 early and 35 advanced samples. It is written by

```{{code-block}} sh
python scripts/reproduce/multistep_tree.py DATA
```

where the folder `DATA` holds `gse12470_ovarian.tsv.gz` and `gse12470_ovarian.samples.tsv`.

## The paper beside exprkit

| | Paper | exprkit |
| --- | --- | --- |
| Features | about 22,000, judging by its forest's 148 per split | {adata.n_vars:,} genes |
| Genes with q ≤ 0.05, three classes | 256 | {whole["n_genes"]:,} |
| Metagenes per cluster | 1, 1, 1, 1, 1, 2 | {per_cluster} |
| Metagenes | 7 | {len(whole["metagenes"])} |
| The tree against its rivals, selected first | better "in most cases" | {wins(scores, "selected first")} |
| The same, everything refitted in each fold | not tried | {wins(scores, "honest")} |

A case is one of five rivals, five contrasts and three scores; the tables below hold them all.

The number of genes is not reproduced. The data here are the gene-level copy in curatedOvarianData, not GEO's table of
probes, and the paper does not state its preprocessing or SAM's other settings. The paper's table of scores is missing
from the text that was available, so only its conclusion can be compared. It also used GSE18520 and GSE26712, which are
not repeated here.

## The trees

The paper grows five trees: one for all classes and others for two at a time. Tumour against normal is assumed to be
the fifth.

{markdown(trees)}

The tree for all three classes:

```{{code-block}} text
{whole["tree"].strip()}
```

## Cross-validation

**Selected first** is the paper's protocol: genes and metagenes are chosen on all samples, and only C4.5 is
cross-validated. **Honest** is what `ek.tl.compare_classifiers` does: every step is refitted in each fold. Both use the
same 10 folds. Figures are percentages, as mean ± SD over {repeats} draws of the folds. The paper does not define its
"information ratio"; the relative Kononenko-Bratko score stands in for it. The class named first is the positive one.

### Mean of the five contrasts

{score_table(overall, SCORES)}

{sections}

## Shuffled labels

With the three labels shuffled ({repeats} times) there is nothing to learn: a balanced accuracy of 33% is chance.
What a method gains by selecting first is flattery.

{score_table(noise, {"balanced_accuracy": "Balanced accuracy", "information_score": "Information"})}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with gse12470_ovarian.tsv.gz and its .samples.tsv")
    parser.add_argument("-o", "--output", type=Path, default=PAGE, help="the page to write")
    parser.add_argument("--repeats", type=int, default=3, help="draws of the folds, and shuffles of the labels")
    arguments = parser.parse_args()
    stem = arguments.data / "gse12470_ovarian"
    adata = ek.read(f"{stem}.tsv.gz", samples=f"{stem}.samples.tsv")
    arguments.output.write_text(page(adata, arguments.repeats), encoding="utf-8")


if __name__ == "__main__":
    main()
