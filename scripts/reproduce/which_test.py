"""Write docs/which-test.md: the default test beside others, on data with a known truth."""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.core.arrays import Floats
from exprkit.core.scale import Scale
from exprkit.study.scale import record_scale
from exprkit.study.view import expression_view

PAGE = Path(__file__).parents[2] / "docs" / "which-test.md"
FDR = 0.05
MEASURES = {"power": "Power", "FDP": "False share", "power_at_true_fdp": "Ranking"}
PEERS = {"limpa": "limpa 1.3", "proDA": "proDA 1.17", "ROTS": "ROTS"}
PLANTINGS, NOISE_RUNS = 20, 40

#: Comparisons that contrasts.tsv does not list: the set, the reference, the group, and a pattern for the samples.
OTHERS = [
    ("cptac6", "A", "B", "_[1-3]$"),
    ("cptac6", "B", "C", "_[4-6]$"),
    ("cptac6", "A", "C", "_[1-3]$"),
    ("cptac6_lfq", "A", "C", "_[4-6]$"),
    ("cptac6_lfq", "B", "C", ""),
    ("ramus", "5000amol", "12500amol", ""),
    ("ramus", "500amol", "2500amol", ""),
    ("ramus", "250amol", "5000amol", ""),
    ("ramus_lfq", "12500amol", "25000amol", ""),
    ("ramus_lfq", "2500amol", "12500amol", ""),
    ("froehlich", "r1-25", "r1-6", ""),
]

_EXPORT_ALL = """suppressMessages(library(ALL)); data(ALL)
kept <- ALL[, grepl("^B", ALL$BT) & ALL$mol.biol %in% c("BCR/ABL", "NEG")]
write.csv(data.frame(group = kept$mol.biol, t(exprs(kept))), commandArgs(TRUE))"""


def tested(adata: AnnData, method: str, **options: Any) -> pd.DataFrame:
    """The table of the one contrast, best first."""
    ek.tl.differential(adata, "group", method=method, **options)
    return ek.get.differential(adata)


def of_logs(x: Floats, group: Any, genes: pd.DataFrame | None = None) -> AnnData:
    """A study of samples x genes in log2."""
    adata = AnnData(x, obs=pd.DataFrame({"group": group}, index=[f"s{i}" for i in range(len(x))]), var=genes)
    record_scale(expression_view(adata), Scale.named("log2"))
    return adata


def spike_in(folder: Path, name: str, reference: str, group: str, samples: list[str] | str) -> AnnData:
    """The samples of a contrast, and the rows with two measured values there, logged and normalised."""
    values = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", index_col=0)
    labels = pd.read_csv(folder / f"{name}.samples.tsv", sep="\t", index_col=0, dtype=str)["group"]
    if isinstance(samples, str):
        samples = list(labels.index[labels.isin([reference, group]) & labels.index.str.contains(samples)])
    x = values[samples].to_numpy(dtype=float).T
    x = x if name in ("golden_spike", "affy_latin") else np.log2(np.where(x > 0, x, np.nan))
    genes = pd.read_csv(folder / f"{name}.features.tsv", sep="\t").rename(index=str)
    truth = genes["changed"].astype(float) * np.where(genes["log2_ratio"] < 0, -1, 1)
    kept = np.isfinite(x).sum(axis=0) > 1
    adata = of_logs(x[:, kept], (labels[samples] == group).to_numpy(int), genes[["peptides"]].assign(truth=truth)[kept])
    ek.pp.normalize(adata)
    return adata


def swapped(adata: AnnData) -> AnnData:
    """The same study with the groups, which must be of equal size, swapped in a random half of the rows."""
    sides = np.concatenate([np.flatnonzero(adata.obs["group"] == code) for code in (0, 1)])
    signs = np.random.default_rng(0).choice([-1, 1], adata.n_vars)
    x = np.where(signs > 0, adata.X[sides], adata.X[np.roll(sides, len(sides) // 2)])
    return of_logs(x, adata.obs["group"].to_numpy()[sides], adata.var.assign(truth=adata.var["truth"] * signs))


def scores(table: pd.DataFrame) -> dict[str, float]:
    """A call in the wrong direction is false."""
    table = table[table["truth"].notna()]
    is_right, is_called = (np.sign(table["log2fc"]) == table["truth"]) & (table["truth"] != 0), table["significant"]
    found, changed = is_right.cumsum().to_numpy(), (table["truth"] != 0).sum()
    is_clean = found >= (1 - FDR) * np.arange(1, len(table) + 1)
    return {
        "power": (is_right & is_called).sum() / changed,
        "FDP": (is_called & ~is_right).sum() / max(is_called.sum(), 1),
        "power_at_true_fdp": found[is_clean].max(initial=0) / changed,
    }


def both_methods(adata: AnnData, **labels: Any) -> Iterator[dict[str, Any]]:
    yield {**labels, "method": "default", **scores(tested(adata, "mixture"))}
    yield {**labels, "method": "limma-trend", **scores(tested(adata, "limma", trend=True))}


def on_spike_ins(folder: Path) -> pd.DataFrame:
    rows = []
    for one in pd.read_csv(folder / "contrasts.tsv", sep="\t").itertuples():
        adata = spike_in(folder, one.set, one.reference, one.group, one.samples.split(","))
        has_gaps = np.isnan(adata.X).any()
        rows += both_methods(adata, contrast=one.contrast, part="gaps" if has_gaps else "complete")
        if has_gaps:
            rows += both_methods(swapped(adata), contrast=one.contrast, part="swapped")
    for number, other in enumerate(OTHERS):
        rows += both_methods(spike_in(folder, *other), contrast=number, part="others")
    ours = pd.DataFrame(rows)
    peers = pd.read_csv(folder / "peers.tsv", sep="\t").merge(
        ours.query("part == 'gaps'")[["contrast", "part"]].drop_duplicates()
    )
    return pd.concat([ours, peers.assign(method=peers["method"].map(PEERS)).dropna(subset="method")])


def real_studies(folder: Path) -> dict[str, AnnData]:
    """Each with two classes; the larger serves for planting."""
    ovarian = ek.read(folder / "gse12470_ovarian.tsv.gz", samples=folder / "gse12470_ovarian.samples.tsv")
    stage = ovarian.obs.iloc[:, 0].astype(str).to_numpy()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["Rscript", "-e", _EXPORT_ALL, file := Path(scratch, "all.csv")], check=True)
        leukemia = pd.read_csv(file, index_col=0)
    golub = ek.datasets.golub()
    return {
        "Golub": of_logs(golub.X, golub.obs["group"].to_numpy()),
        "ALL, BCR/ABL against none": of_logs(leukemia.iloc[:, 1:].to_numpy(), leukemia["group"].to_numpy()),
        "GSE12470, advanced against normal": of_logs(ovarian.X[stage != "early"], stage[stage != "early"]),
    }


def list_lengths(studies: dict[str, AnnData]) -> pd.DataFrame:
    rows = {}
    for name, adata in studies.items():
        ours, theirs = (tested(adata, method)["significant"].sum() for method in ("mixture", "limma"))
        rows[name] = {"Default": str(ours), "limma": str(theirs), "Ratio": ours / theirs}
    return pd.DataFrame(rows).T.rename_axis("Study")


def planted(studies: dict[str, AnnData]) -> pd.DataFrame:
    random, rows = np.random.default_rng(0), {}
    pools = [adata.X[(adata.obs["group"] == adata.obs["group"].mode()[0]).to_numpy()] for adata in studies.values()]
    for n in (4, 15):
        runs = []
        for pool in [pool for pool in pools if len(pool) >= 2 * n] * PLANTINGS:
            x = random.choice(random.choice(pool, 2 * n, replace=False), 3000, replace=False, axis=1)
            effects = random.normal(size=3000) * (random.random(3000) < 0.1)
            x[n:] += effects
            genes = pd.DataFrame({"truth": np.sign(effects)}).rename(index=str)
            adata = of_logs(x, np.repeat([0, 1], n), genes)
            runs += [{"method": method, **scores(tested(adata, method))} for method in ("mixture", "limma")]
        means = pd.DataFrame(runs).groupby("method").mean()
        rows[f"{n} against {n}"] = {
            "True calls over limma's": means.at["mixture", "power"] / means.at["limma", "power"],
            "False share": means.at["mixture", "FDP"],
            "limma's false share": means.at["limma", "FDP"],
        }
    return pd.DataFrame(rows).T.rename_axis("Samples")


def on_noise() -> pd.DataFrame:
    random, rows = np.random.default_rng(0), {}
    for n in (3, 8):
        calls: dict[str, list[bool]] = {"No gaps": [], "10% at random": [], "20% under a limit": []}
        for _ in range(NOISE_RUNS):
            spreads = 0.4 * np.sqrt(6 / random.chisquare(6, 1000))
            x = random.normal(22, 2, 1000) + spreads * random.normal(size=(2 * n, 1000))
            blurred = x + random.normal(0, 0.7, x.shape)
            masks = (False, random.random(x.shape) < 0.1, blurred < np.quantile(blurred, 0.2))
            for runs, mask in zip(calls.values(), masks, strict=True):
                adata = of_logs(np.where(mask, np.nan, x), np.repeat([0, 1], n))
                runs.append(tested(adata, "mixture")["significant"].any())
        rows[f"{n} against {n}"] = {name: np.mean(runs) for name, runs in calls.items()}
    return pd.DataFrame(rows).T.rename_axis("Samples")


def markdown(table: pd.DataFrame, digits: int = 2) -> str:
    lines = [[table.index.name, *table.columns], *table.itertuples(name=None)]
    cells = ([f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines)
    head, *body = (f"| {' | '.join(line)} |" for line in cells)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def page(data: Path) -> str:
    found, studies = on_spike_ins(data / "truth"), real_studies(data / "sets")

    def means(part: str) -> str:
        table = found[found["part"] == part].groupby("method", sort=False)[list(MEASURES)].mean()
        return markdown(table.rename(columns=MEASURES).rename_axis("Method"), 3)

    listed = found[
        found["part"].isin(["gaps", "complete"]) & found["method"].isin(["default", "limma-trend", "limpa 1.3"])
    ]
    cells = listed[list(MEASURES)].apply(lambda row: " / ".join(f"{value:.2f}" for value in row), axis=1)
    each = listed.assign(cell=cells).pivot_table("cell", "contrast", "method", "first", fill_value="", sort=False)
    return f"""# Which test?

Use the default: `ek.tl.differential(adata, "group")`. Counts get limma-voom, and all else
[exprkit's own test](methods/differential.md). Name another only for a reason of its own:

| You want | Use |
|---|---|
| The numbers of a limma script | `method="limma"`, with `trend=` and `robust=` as in `eBayes` |
| Shifts of a few percent, in a large study | `method="limma"`: the default may take them for handling noise |
| Survival, a rank test, or permutations that assume no distribution | [`ek.tl.sam`](methods/sam.md) |

This page is written by the command below, which needs R's package ALL. No figure depends on the hardware.

```{{code-block}} console
$ python scripts/reproduce/which_test.py DATA_FOLDER
```

## Spike-ins with gaps

Means over 12 contrasts of proteomes in which the changed proteins are known. Each method gets the contrast's samples
and the rows with two or more measured values, normalised by the mode of their log ratios. At an FDR of {FDR},
*power* is the share of changed rows that are called, and *false share* is the share of calls that are unchanged or
point the wrong way. *Ranking* is the power of the longest list whose true false share is at most {FDR}. The rows of
limpa, proDA and ROTS were recorded from those packages, and come with the data.

{means("gaps")}

No method holds the nominal rate, partly because the background of a spike-in does shift a little. The default's
constants were chosen on these contrasts and on the checks below, so expect other data to fare somewhat worse.
On {len(OTHERS)} further contrasts of the same sets, most of which were watched meanwhile but not aimed at:

{means("others")}

Spike-ins change one way, which the default can learn. Here are the 12 contrasts with the groups swapped in a random
half of the rows, before any gap is filled:

{means("swapped")}

Each contrast, as power / false share / ranking. The four without a figure for limpa have no gaps.

{markdown(each.rename_axis("Contrast"))}

## Real studies

Real effects are smaller than spiked ones, and go both ways. The lengths of the lists:

{markdown(list_lengths(studies))}

Effects with a standard deviation of 1 in log2, planted in a tenth of 3,000 genes, in random samples of the larger class
of these studies. Means over {PLANTINGS} draws from each study that has enough samples:

{markdown(planted(studies), 3)}

## Noise

The share of {NOISE_RUNS} runs on 1,000 unchanged genes in which the default calls any gene:

{markdown(on_noise(), 3)}

## Data

Paulovich et al. 2010 (CPTAC), Ramus et al. 2016, Giai Gianetto et al. 2016, Cox et al. 2014, Zhu et al. 2020, Fröhlich
et al. 2022, Choe et al. 2005 (Golden Spike), Affymetrix's Latin square, Golub et al. 1999, Bioconductor's package ALL
and Yoshihara et al. 2009 (GSE12470).
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    PAGE.write_text(page(parser.parse_args().data), encoding="utf-8")


if __name__ == "__main__":
    main()
