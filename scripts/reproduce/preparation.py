"""Print the tables of docs/methods/normalisation.md and sample-checks.md. The argument is the folder of public data."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.workflow.log import Log
from exprkit.workflow.preparation import Preparation, prepare
from exprkit.workflow.run import Run

METHODS = (None, "mode", "pqn", "median", "total", "quantile", "cyclic_loess")


def read(folder: Path, name: str) -> AnnData:
    return ek.read(folder / f"{name}.tsv.gz", samples=folder / f"{name}.samples.tsv")


def score(adata: AnnData, signs: pd.Series, reference: str, method: str | None) -> tuple[float, int, float]:
    """The share of changed genes that limma finds, its false calls, and how far the unchanged genes seem to move."""
    adata = adata.copy()
    if method is not None:
        ek.pp.normalize(adata, method)
    ek.pp.log2(adata)
    ek.tl.differential(adata, "group", reference=reference, method="limma")
    table = ek.get.differential(adata).set_index("gene")
    truth = signs[table.index]
    is_right = table["log2fc"] * truth > 0
    found, false = (table["significant"] & is_right).sum(), (table["significant"] & ~is_right).sum()
    return found / np.count_nonzero(truth), false, abs(table["log2fc"][truth == 0].median())


def normalisation(folder: Path) -> None:
    scores = {method: [] for method in METHODS}
    for contrast in pd.read_csv(folder / "contrasts.tsv", sep="\t").itertuples():
        adata = read(folder, contrast.set)[contrast.samples.split(",")].copy()
        features = pd.read_csv(folder / f"{contrast.set}.features.tsv", sep="\t").set_axis(adata.var_names)
        signs = features["changed"].eq(True) * np.where(features["log2_ratio"] < 0, -1, 1)
        adata = adata[:, features["changed"].notna().to_numpy()].copy()
        for method in METHODS:
            scores[method].append(score(adata, signs, contrast.reference, method))
    print("| Method | Changed genes found | False calls | Shift of the unchanged genes (log2) |\n|---|---|---|---|")
    for method, rows in scores.items():
        power, false, shift = np.transpose(rows)
        print(f"| {method or 'none'} | {power.mean():.2f} | {false.sum():,.0f} | {shift.mean():.3f} |")


def alarms(folder: Path) -> None:
    print("\n| Set | Samples | Warnings | Notes |\n|---|---|---|---|")
    for path in sorted(folder.glob("*.tsv.gz")):
        adata = read(folder, path.name.removesuffix(".tsv.gz"))
        groupby = next((name for name in ("group", "gender") if name in adata.obs), None)
        run = Run(adata, {"groupby": groupby}, Log(False))
        prepare(run, Preparation(impute="none"), guess_time=True)
        findings = run.adata.uns["check_samples"]["findings"]
        counts = [Counter(findings["check"][(findings["severity"] == "note") == is_note]) for is_note in (False, True)]
        cells = [", ".join(f"{count} {check}" for check, count in counted.items()) for counted in counts]
        print(f"| {path.name.removesuffix('.tsv.gz')} | {adata.n_obs} | {cells[0]} | {cells[1]} |")


if __name__ == "__main__":
    normalisation(Path(sys.argv[1]) / "truth")
    alarms(Path(sys.argv[1]) / "sets")
