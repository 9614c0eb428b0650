"""Write docs/reproductions/missforest-study.md. The argument is the folder of public data sets."""

import sys
from pathlib import Path

import pandas as pd

import exprkit as ek

PAGE = Path(__file__).parents[2] / "docs/reproductions/missforest-study.md"
RATES = [0.05, 0.1, 0.2, 0.3]
METHODS = {"missforest": "missForest", "knn": "impute.knn", "mcmc": "MCMC", "mice": "Bayesian regression"}
#: The two multiple imputers give one draw each; impute.knn has R's blocks.
OPTIONS = {"knn": {"maxp": 1500}, "mcmc": {"m": 1}, "mice": {"m": 1, "model": "norm"}}
#: What the paper states in words for its breast cancer set, by method and rate.
PAPER_NRMSE = {
    "missforest": [0.195, 0.278, 0.400, 0.497],
    "knn": [None, 0.319],
    "mcmc": [None, 0.320],
    "mice": [None, 0.412],
}
PAPER_F = {
    "missforest": [1.0, 0.91, 0.88, 0.82],
    "knn": [None, None, 0.87],
    "mcmc": [None, None, 0.75],
    "mice": [None, None, 0.79],
}


def table(runs: pd.DataFrame, paper: bool) -> str:
    lines = ["| Hidden | Method | NRMSE | SD | 95% interval | F |" + " Paper: NRMSE | Paper: F |" * paper]
    lines.append("|" + "---|" * (6 + 2 * paper))
    for (rate, method), rows in runs.groupby(["rate", "method"]):
        first = rows.iloc[0]
        cells = [f"{rate:.0%}", METHODS[method], f"{rows['nrmse'].mean():.3f}", f"{rows['nrmse'].std():.4f}"]
        cells += [f"{first['nrmse_low']:.3f} to {first['nrmse_high']:.3f}", f"{rows['f_score'].mean():.2f}"]
        for figures, digits in ((PAPER_NRMSE, 3), (PAPER_F, 2)) if paper else ():
            stated = dict(zip(RATES, figures[method], strict=False)).get(rate)
            cells.append("" if stated is None else f"{stated:.{digits}f}")
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def ranking(runs: pd.DataFrame) -> str:
    errors = runs.pivot_table("nrmse", "rate", "method")
    order = ", ".join(METHODS[method] for method in errors.loc[0.1].sort_values().index)
    wins = (errors.idxmin(axis=1) == "missforest").sum()
    return f"missForest has the lowest error at {wins} of the 4 rates. At 10% the order, best first, is: {order}."


def main(folder: Path) -> None:
    ovarian = ek.read(folder / "gse12470_ovarian.tsv.gz")[:15, :6365].copy()
    simulated = ek.datasets.simulate(1024, [15])
    real, normal = (
        ek.tl.compare_imputers(adata, list(METHODS), rates=RATES, repeats=10, options=OPTIONS, linkage="single")
        for adata in (ovarian, simulated)
    )
    crude = ek.tl.compare_imputers(ovarian, "gene_mean", rates=[0.3], repeats=3, linkage="single")["f_score"].mean()
    forest = real[real["method"] == "missforest"].groupby("rate")["nrmse"].mean()
    PAGE.write_text(f"""\
# missForest against three other imputers

Wu et al. hide 5 to 30% of a matrix ten times, and compare four imputers by NRMSE (the RMSE over the SD of the hidden
values) and by F, the agreement between gene clusters before hiding and after filling.
`python scripts/reproduce/missforest_study.py DATA` repeats the study and writes this page; see
[the data folder](index.md).

## Real data

The paper's breast cancer matrix, 6365 x 15, is not at hand. In its place stand the first 6365 genes and 15 samples of
GSE12470 (Yoshihara et al. 2009, Cancer Science 100:1421), so the order of the methods can be compared, but not the
figures. The paper states only some of its figures in numbers.

{table(real, paper=True)}

{ranking(real)}
The paper has missForest first at every rate, then impute.knn, MCMC and regression. Its missForest error
grows 2.5-fold from 5% to 30% hidden; ours grows {forest[0.3] / forest[0.05]:.2f}-fold.

## Simulated data

1024 genes x 15 samples from `ek.datasets.simulate`: normal levels, three shared factors and normal noise. The paper
does not give the parameters of its simulation.

{table(normal, paper=False)}

{ranking(normal)}

## Reading the figures

- MCMC and regression give one random draw each. A draw carries the noise of the data on purpose, which raises its error
  by about the square root of 2. The comparison therefore favours missForest and impute.knn, which give means.
- F is counted over pairs among 1,000 of the genes, in 6 clusters by single linkage; the paper does not give its number
  of clusters. Single linkage puts nearly all genes in one cluster, so F says little: filling 30% of the real matrix
  with gene means scores {crude:.2f}. `compare_imputers` uses Ward's linkage by default.
""")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
