"""Write docs/reproductions/pattern-knn.md. The argument is the folder of public data sets."""

import sys
from pathlib import Path

import pandas as pd

import exprkit as ek

PAGE = Path(__file__).parents[2] / "docs/reproductions/pattern-knn.md"
#: Each set's file, the paper's range of k, and the k at which its figures are quoted.
SETS = {
    "DeRisi": ("derisi1997", range(5, 11), 6),
    "Spellman alpha": ("spellman1998_alpha", range(16, 21), 20),
    "Spellman cdc15": ("spellman1998_cdc15", range(16, 21), 20),
}
COLUMNS = ["Mean", "Hot deck", "KNN, r", "PKNN, r", "KNN, Euclidean", "PKNN, Euclidean"]
#: The paper's Table 3.1.
PAPER = {
    ("DeRisi", 0.01): (1.437, 0.564, 0.183, 0.182, 0.172, 0.163),
    ("DeRisi", 0.05): (1.476, 0.508, 0.118, 0.117, 0.098, 0.096),
    ("DeRisi", 0.1): (1.468, 0.526, 0.112, 0.110, 0.094, 0.092),
    ("Spellman alpha", 0.01): (1.321, 0.402, 0.107, 0.106, 0.106, 0.087),
    ("Spellman alpha", 0.05): (1.340, 0.393, 0.092, 0.092, 0.092, 0.073),
    ("Spellman alpha", 0.1): (1.347, 0.411, 0.090, 0.090, 0.090, 0.071),
    ("Spellman cdc15", 0.01): (1.992, 0.338, 0.120, 0.121, 0.120, 0.120),
    ("Spellman cdc15", 0.05): (2.010, 0.338, 0.106, 0.106, 0.106, 0.106),
    ("Spellman cdc15", 0.1): (2.013, 0.344, 0.104, 0.104, 0.103, 0.103),
}
DESIGN = {"rates": [0.01, 0.05, 0.1], "repeats": 100, "n_genes": 500, "complete_only": True, "n_clusters": None}


def measure(folder: Path, title: str) -> pd.DataFrame:
    name, ks, _ = SETS[title]
    adata = ek.read(folder / f"{name}.tsv.gz", samples=folder / f"{name}.samples.tsv")
    runs = [ek.tl.compare_imputers(adata, ["sample_mean", "hotdeck"], recentre=False, **DESIGN)]
    runs[0]["method"] = runs[0]["method"].map({"sample_mean": "Mean", "hotdeck": "Hot deck"})
    for distance, label in (("correlation", "r"), ("euclidean", "Euclidean")):
        options = {method: {"distance": distance, "donors": "complete"} for method in ("wknn", "pknn")}
        run = ek.tl.compare_imputers(adata, options, k=ks, time="time", options=options, recentre=False, **DESIGN)
        runs.append(run.assign(method=run["method"].map({"wknn": f"KNN, {label}", "pknn": f"PKNN, {label}"})))
    return pd.concat(runs).assign(set=title)


def row(*cells: object) -> str:
    return "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def main(folder: Path) -> None:
    runs = pd.concat(measure(folder, title) for title in SETS)
    quoted = runs[runs["k"].isna() | (runs["k"] == runs["set"].map(lambda title: SETS[title][2]))]
    ours = quoted.pivot_table("nrmse_range", ["set", "rate"], "method")[COLUMNS]
    beside = "\n".join(
        row(title, f"{rate:.0%}", source, *values)
        for (title, rate), paper in PAPER.items()
        for source, values in (("paper", paper), ("exprkit", ours.loc[title, rate]))
    )
    by_k = runs.dropna(subset="k").pivot_table("nrmse_range", ["set", "rate", "k"], "method")[COLUMNS[2:]]
    every_k = "\n".join(row(title, f"{rate:.0%}", k, *values) for (title, rate, k), values in by_k.iterrows())

    def gains(score: str) -> pd.Series:
        means = quoted[quoted["rate"] == 0.05].pivot_table(score, "set", "method")
        return 1 - means["PKNN, Euclidean"] / means["KNN, Euclidean"]

    gain = "\n".join(
        row(title, *(f"{share:.1%}" for share in (1 - paper[5] / paper[4], gains("nrmse_range")[title], rmse)))
        for title, rmse in gains("rmse").items()
        for paper in [PAPER[title, 0.05]]
    )
    ratios = {title: ours.loc[(title, 0.05), "KNN, Euclidean"] / PAPER[title, 0.05][4] for title in SETS}
    PAGE.write_text(f"""\
# Pattern KNN on three yeast time courses

Lee and Kim (2018) hide 1, 5 and 10% of the values of 500 random complete genes, 100 times. Their error is the RMSE over
the range of the fills. `python scripts/reproduce/pattern_knn.py DATA` repeats the study and writes this page; see
[the data folder](index.md).

## The paper's Table 3.1 beside ours

k is 6 for DeRisi and 20 for Spellman. "r" is the correlation distance.

{row("Set", "Hidden", "Source", *COLUMNS)}
|{"---|" * 9}
{beside}

At 5% hidden, our error for Euclidean KNN is {ratios["DeRisi"]:.1f} times the paper's on DeRisi, \
{ratios["Spellman alpha"]:.1f} times on alpha and {ratios["Spellman cdc15"]:.1f} times on cdc15.
The Spellman figures do not reproduce. The paper's barely move with k or with the distance, which suggests that its
neighbours were chosen or weighted otherwise than it describes. It does not say whether its hot deck draws from the gene
or the sample; ours draws from the gene, and has the lower error.

## Does the pattern index help?

How much lower the error of PKNN is than that of KNN, with Euclidean distance and 5% hidden:

| Set | Paper | exprkit, the paper's measure | exprkit, plain RMSE |
|---|---|---|---|
{gain}

The paper's measure divides by the range of the fills, so it rewards a method whose fills spread more widely. The plain
RMSE does not. For the most accurate fill, see [Which imputer?](../which-imputer.md)

## Every k

{row("Set", "Hidden", "k", *COLUMNS[2:])}
|{"---|" * 7}
{every_k}

## Data

DeRisi, Iyer and Brown 1997, Science 278:680; Spellman et al. 1998, Molecular Biology of the Cell 9:3273. As in the
paper, the centred Spellman genes are not centred again after hiding.
""")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
