"""Write docs/which-imputer.md: the default imputer beside the others, on public data with values hidden."""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from exprkit.core.arrays import Bools, Floats, as_floats
from exprkit.core.impute.masking import hide
from exprkit.core.impute.result import Imputation
from exprkit.estimators.imputers import make_imputer

PAGE = Path(__file__).parents[2] / "docs" / "which-imputer.md"
MOST_GENES = 3000
SHUFFLES = 20

#: The methods by the names in the tables. The first five give the numbers of the R functions.
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "impute.knn": ("knn", {"maxp": 1500}),
    "mice norm": ("mice", {"model": "norm", "m": 1}),
    "missForest": ("missforest", {}),
    "BPCA, 10": ("bpca", {"n_components": 10}),
    "BPCA": ("bpca", {}),
    "LLS": ("lls", {}),
    "MinProb": ("minprob", {}),
    "QRILC": ("qrilc", {}),
    "half-minimum": ("half_minimum", {}),
    "default": ("mixture", {}),
    'default, "random"': ("mixture", {"missingness": "random"}),
}
FROM_R = list(METHODS)[:5]
TOO_SLOW = ("MTBLS79", "missForest")


def complete(x: Floats) -> Floats:
    """A random choice of the genes without gaps."""
    x = x[~np.isnan(x).any(axis=1)]
    return x[np.sort(np.random.default_rng(0).permutation(len(x))[:MOST_GENES])]


def offset(x: Floats) -> Floats:
    """Centred genes give a hidden value away through their sum, so each is moved by a random amount."""
    return x + np.random.default_rng(0).normal(0, 0.3, (len(x), 1))


#: The matrices by the names in the tables: a file, and what is done to it.
SETS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "DeRisi": ("derisi1997", complete),
    "Spellman alpha": ("spellman1998_alpha", lambda x: offset(complete(x))),
    "Spellman cdc15": ("spellman1998_cdc15", lambda x: offset(complete(x))),
    "Alon, log2": ("alon1999_colon", lambda x: np.log2(complete(x))),
    "GSE12470, samples 1-15": ("gse12470_ovarian", lambda x: complete(x[:, :15])),
    "GSE12470, samples 24-53": ("gse12470_ovarian", lambda x: complete(x[:, 23:])),
    "Armstrong filtered, log2": ("armstrong2002_leukemia_compcancer", lambda x: np.log2(complete(x))),
    "Gordon, raw, samples 21-40": ("gordon2002_lung", lambda x: complete(x[:, 20:40])),
    "UbiLength": ("ubilength_proteomics", lambda x: np.log2(complete(x))),
    "MTBLS79": ("mtbls79_metabolomics", lambda x: np.log2(complete(x))),
    "UbiLength, all": ("ubilength_proteomics", np.log2),
    "MTBLS79, all": ("mtbls79_metabolomics", np.log2),
}


@cache
def load(folder: Path, name: str) -> Floats:
    file, prepare = SETS[name]
    return as_floats(prepare(ek.read(folder / f"{file}.tsv.gz").X.T))


def hidden(x: Floats, rate: float, pattern: str) -> Bools:
    """The cells to hide: by a pattern of `hide`, or the lowest values of every other gene."""
    if pattern != "own limits":
        return hide(x, rate, pattern, np.random.default_rng(0))
    ranks = np.argsort(np.argsort(x, axis=1), axis=1)
    return (ranks < round(2 * rate * x.shape[1])) & (np.arange(len(x)) % 2 == 0)[:, None]


def fill(x: Floats, rate: float, pattern: str, label: str) -> tuple[Floats, Imputation]:
    """The truth behind each gap (NaN behind the data's own), and one method's imputation."""
    holed = np.where(hidden(x, rate, pattern), np.nan, x)
    method, options = METHODS[label]
    if options.get("n_components", 0) >= x.shape[1]:
        options = {}
    return x[np.isnan(holed)], make_imputer(method, options | {"colmax": 1.0}).impute(holed)


class Study:
    """The measurements. Those of the other methods are slow, and can be kept in a file between runs."""

    def __init__(self, folder: Path, kept: Path | None) -> None:
        self.folder, self.kept = folder, kept
        self.errors = json.loads(kept.read_text()) if kept and kept.exists() else {}

    def error(self, name: str, rate: float, pattern: str, label: str) -> float:
        """The root mean squared error of a method."""
        key = f"{name}|{rate}|{pattern}|{label}"
        if key not in self.errors or label.startswith("default"):
            truth, result = fill(load(self.folder, name), rate, pattern, label)
            self.errors[key] = float(np.sqrt(np.nanmean((result.fills - truth) ** 2)))
            if self.kept:
                self.kept.write_text(json.dumps(self.errors, indent=0))
        return self.errors[key]

    def row(self, name: str, rate: float, pattern: str, rivals: list[str]) -> dict[str, Any]:
        x = load(self.folder, name)
        truth, result = fill(x, rate, pattern, "default")
        misses = np.abs(result.fills - truth)
        errors = {
            label: self.error(name, rate, pattern, label) for label in rivals if (name.split(",")[0], label) != TOO_SLOW
        }
        ours = float(np.sqrt(np.nanmean(misses**2)))
        return {
            "Set": name,
            "Size": f"{x.shape[0]} x {x.shape[1]}",
            "Hidden": f"{100 * rate:g}%, {pattern}",
            **{label: errors.get(label, "") for label in rivals},
            "default": ours,
            "default / best": ours / min(errors.values()),
            "Coverage": f"{np.mean((misses < 1.96 * result.standard_error)[~np.isnan(truth)]):.1%}",
        }

    def empty_lists(self, name: str, rate: float, pattern: str) -> int:
        """Of the runs with new gaps and random labels, those in which SAM lists no gene."""
        x, empty = load(self.folder, name), 0
        for seed in range(SHUFFLES):
            generator = np.random.default_rng(seed)
            genes = x[generator.choice(len(x), 1000, replace=False)]
            adata = AnnData(np.where(hide(genes, rate, pattern, generator), np.nan, genes).T)
            adata.obs["group"] = generator.permutation(np.arange(x.shape[1]) % 2).astype(str)
            ek.pp.impute(adata, rng=seed)
            ek.tl.sam(adata, "group", rng=seed)
            empty += not adata.varm["sam"]["significant"].any()
        return empty

    def on_off(self) -> list[dict[str, Any]]:
        """Per bait: the proteins measured in all three of its samples and in no control, or the reverse."""
        file = self.folder / "ubilength_proteomics"
        adata = ek.read(f"{file}.tsv.gz", samples=f"{file}.samples.tsv")
        adata.X = np.log2(adata.X)
        seen = pd.DataFrame(~np.isnan(adata.X)).groupby(adata.obs["group"].astype(str).to_numpy()).sum()
        ek.pp.impute(adata)
        rows = []
        for bait in ("Ubi1", "Ubi4", "Ubi6"):
            pair = adata[adata.obs["group"].isin([bait, "Ctrl"])].copy()
            ek.tl.sam(pair, "group", reference="Ctrl")
            table, step = pair.varm["sam"], (seen.loc[bait] - seen.loc["Ctrl"]).to_numpy()
            on_off, right = np.abs(step) == 3, table["log2fc"].to_numpy() * step > 0
            listed = table["significant"].to_numpy()
            rows.append(
                {
                    "Against Ctrl": bait,
                    "Listed": listed.sum(),
                    "On/off proteins": on_off.sum(),
                    "Filled lower where off": (on_off & right).sum(),
                    "Listed, lower where off": (on_off & right & listed).sum(),
                    "Listed, higher where off": (on_off & ~right & listed).sum(),
                }
            )
        return rows


def table(rows: list[dict[str, Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        return "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"

    return "\n".join([line(rows[0]), "|---" * len(rows[0]) + "|", *(line(row.values()) for row in rows)])


def mean_ratios(by_rate: dict[float, list[dict[str, Any]]], rivals: list[str]) -> str:
    """Per share of gaps, the geometric mean over the sets of the default's error over the best of these rivals'."""
    logs = {
        rate: [np.log(row["default"] / min(row[rival] for rival in rivals)) for row in rows]
        for rate, rows in by_rate.items()
    }
    return ", ".join(f"**{np.exp(np.mean(values)):.3f}** at {rate:.0%}" for rate, values in logs.items())


def page(study: Study) -> str:
    names, low_rivals = list(SETS), ["impute.knn", "BPCA", "missForest", "LLS", "MinProb", "QRILC"]
    patterns = ("intensity", "mixed", "random")
    by_rate = {rate: [study.row(name, rate, "random", FROM_R) for name in names[:5]] for rate in (0.05, 0.1, 0.3)}
    further = [study.row(name, 0.1, "random", FROM_R) for name in names[5:8]]
    low = [study.row(name, 0.2, pattern, low_rivals) for name in names[8:10] for pattern in patterns]
    beside_own = [
        study.row(name, 0.1, pattern, low_rivals)
        | {'missingness="random"': study.error(name, 0.1, pattern, 'default, "random"')}
        for name in names[10:]
        for pattern in patterns
    ]
    own_rivals = ["impute.knn", "LLS", "MinProb", "half-minimum"]
    own = [study.row(name, 0.125, "own limits", own_rivals) for name in (names[3], names[5], names[9])]
    shuffled = [
        {"Set": name, "Hidden": f"{rate:.0%}, {pattern}", "Empty lists": f"{study.empty_lists(name, rate, pattern)}"}
        for name in ("UbiLength", "GSE12470, samples 1-15")
        for rate, pattern in ((0.2, "random"), (0.4, "random"), (0.2, "intensity"), (0.4, "intensity"))
    ]
    return f"""\
# Which imputer?

Use the default: `ek.pp.impute(adata)`. [The method](methods/default-imputer.md) picks its own settings, fills low where
gaps lie under a detection limit, and gives each fill a standard error. Name another only for a reason of its own:

| You want | Use |
|---|---|
| The numbers of an R script | `"knn"` with `maxp=1500`, `"missforest"`, `"mice"`, `"bpca"` |
| Draws for multiple imputation | the default with `m=5`, or `"mice"` |
| Gaps that you know have nothing to do with intensity | the default with `missingness="random"` |
| TMT plexes that lack some proteins | the default with `batch="plex"` |
| A protocol that prescribes them | `"half_minimum"`, `"minprob"`, `"qrilc"` |
| The comparison below on your own data | `ek.tl.compare_imputers(adata)` |

Each row below hides known values once, fills them, and gives the root mean squared error in the unit of the data.
"Coverage" is the share of hidden values within 1.96 standard errors of the default's fill. The other methods are
exprkit's own versions of the R functions, with the defaults of their estimators; for BPCA, all components
but one, or at most 10 where it says so. The page is written by

```{{code-block}} console
$ python scripts/reproduce/which_imputer.py DATA_FOLDER
```

## Gaps at random

Up to {MOST_GENES:,} genes without gaps. The Spellman genes were centred before publication, which gives a hidden
value away through the gene's sum, so each is first moved by a normal draw with standard deviation 0.3.
The geometric mean of "default / best" is {mean_ratios(by_rate, FROM_R)}.
If BPCA has at most 10 components, it is {mean_ratios(by_rate, FROM_R[:-1])}.

{table([row for rows in by_rate.values() for row in rows])}

The mixtures' constants were chosen on DeRisi, Spellman alpha, Alon, samples 1-15 of GSE12470, UbiLength, MTBLS79 and
Singh's prostate set. Those for related genes also saw Spellman cdc15, Golub's set and the first two sets below, but
not Gordon's:

{table(further)}

## Gaps under a detection limit

Log2 intensities of the proteins and metabolites without gaps. "intensity" hides the values under a soft limit, and
"mixed" hides half that way and half at random. MinProb and QRILC give one random draw, as they are meant to.
missForest is left out for MTBLS79, where each run takes over a minute.

{table(low)}

The same with all features, so that the hidden values lie among the data's own gaps (44% in UbiLength, 4% in MTBLS79):

{table(beside_own)}

This second test is biased against any method that fills low. A hidden value was high enough to be measured, but no
method can tell it from the real gaps around it, most of which were not. A protein seen in one sample alone, once that
value is hidden, looks like one that is off. So with values hidden at random here, the methods that ignore the limit
can come out ahead, as does the default when told to ignore it (last column).

## A limit per analyte

Every other gene loses its own lowest quarter.

{table(own)}

## False discoveries

The imputer never sees the groups, so its fills cannot favour one labelling over another. Each of {SHUFFLES} runs
takes 1,000 genes, hides values, imputes, assigns two groups at random and runs SAM at an FDR of 5%.

{table(shuffled)}

Real differences survive. In UbiLength, imputed as a whole, an on/off protein has all three values in one group and
none in the other:

{table(study.on_off())}

## Data

DeRisi et al. 1997, Spellman et al. 1998, Alon et al. 1999, Armstrong et al. 2002 (filtered by de Souto et al. 2008),
Gordon et al. 2002, Singh et al. 2002, Yoshihara et al. 2009 (GSE12470), Zhang et al. 2017 (UbiLength) and Kirwan et al.
2014 (MTBLS79).
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--keep", type=Path, help="a JSON file that keeps the other methods' errors between runs")
    arguments = parser.parse_args()
    PAGE.write_text(page(Study(arguments.data, arguments.keep)))


if __name__ == "__main__":
    main()
