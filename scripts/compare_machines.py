"""Check that two machines give the same results, without R.

    python scripts/compare_machines.py record here.npz
    python scripts/compare_machines.py record there.npz --inputs here.npz      # on the other machine
    python scripts/compare_machines.py compare here.npz there.npz

`record` runs each method that promises R's numbers, and the default analysis, on small inputs. The file holds the
inputs as well, so that the second machine starts from the same bits. `compare` fails if a result differs by more than
rounding.
"""

import argparse
import platform
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek

Arrays = dict[str, np.ndarray]
Results = dict[str, Any]

#: A difference up to this share of an array's largest value counts as rounding.
ROUNDING = 1e-9
N_GENES, N_SAMPLES, N_ROWS = 400, 24, 90
GROUP = np.repeat([1, 2], N_SAMPLES // 2)
BATCH = np.tile([1, 2, 3], N_SAMPLES // 3)
DESIGN = np.column_stack([np.ones(N_SAMPLES), GROUP == 2])


def make_inputs() -> Arrays:
    """Logs and counts as genes x samples, and a table of rows x variables. Rounding gives ties, as in real data."""
    rng = np.random.default_rng(1)
    spread = rng.lognormal(-0.5, 0.4, (N_GENES, 1))
    logs = rng.normal(8, 2, (N_GENES, 1)) + spread * rng.normal(size=(N_GENES, N_SAMPLES)) + 0.3 * BATCH
    logs[:40, GROUP == 2] += rng.normal(0, 1.5, (40, 1))
    logs = logs.round(2)
    table = (rng.normal(size=(N_ROWS, 1)) + rng.normal(size=(N_ROWS, 8))).round(1)
    return {
        "logs": logs,
        "logs with gaps": np.where(rng.random(logs.shape) < 0.05, np.nan, logs),
        "counts": rng.poisson(2 ** (logs - 3)).astype(float),
        "table": table,
        "table with gaps": np.where(rng.random(table.shape) < 0.1, np.nan, table),
    }


def with_factors(table: np.ndarray) -> pd.DataFrame:
    """The table with its last three columns cut into two levels, three levels and four ordered levels."""
    frame = pd.DataFrame(table, columns=[*"abcde", "two", "three", "ordered"])
    for name, cuts in {"two": [0], "three": [-0.5, 0.5], "ordered": [-1, 0, 1]}.items():
        levels = list("pqrs")[: len(cuts) + 1]
        frame[name] = pd.cut(frame[name], [-np.inf, *cuts, np.inf], labels=levels, ordered=name == "ordered")
    return frame


def generators(inputs: Arrays) -> Results:
    stream = ek.r.set_seed(1)
    return {
        "runif": stream.runif(10_000),
        "rnorm": stream.rnorm(10_000),
        "sample": stream.sample(10_000),
        "sample with weights": stream.sample(N_GENES, 1000, replace=True, prob=inputs["counts"][:, 0]),
    }


def impute_knn(inputs: Arrays) -> Results:
    x = inputs["logs with gaps"]
    return {"one block": ek.r.impute_knn(x).data, "split": ek.r.impute_knn(x, maxp=100).data}


def sam_results(fit: Any) -> Results:
    table = ek.r.samr_compute_delta_table(fit)
    return {"scores": fit.tt, "expected scores": fit.evo, "s0": fit.s0, "pi0": fit.pi0, "delta table": table}


def samr(inputs: Arrays) -> Results:
    outcome = np.abs(inputs["table"][:N_SAMPLES, 0]) + 1
    pairs = np.arange(1, N_SAMPLES // 2 + 1)
    designs = {
        "Two class unpaired": {"y": GROUP},
        "Two class paired": {"y": np.concatenate([-pairs, pairs])},
        "Multiclass": {"y": BATCH},
        "Quantitative": {"y": outcome},
        "Survival": {"y": outcome, "censoring_status": (BATCH > 1).astype(int)},
    }
    results = {}
    for kind, response in designs.items():
        fit = ek.r.samr({"x": inputs["logs"], **response}, kind, random_seed=1)
        results |= {f"{kind}, {name}": value for name, value in sam_results(fit).items()}
    return results


def samseq(inputs: Arrays) -> Results:
    return sam_results(ek.r.SAMseq(inputs["counts"], GROUP, resp_type="Two class unpaired", random_seed=1).samr_obj)


def limma(inputs: Arrays) -> Results:
    x, subject = inputs["logs with gaps"], np.arange(N_SAMPLES) // 2
    correlation = ek.r.duplicateCorrelation(x, DESIGN, block=subject).consensus_correlation
    fit = ek.r.lmFit(x, DESIGN)
    moderated = {
        "eBayes": ek.r.eBayes(ek.r.lmFit(inputs["logs"], DESIGN)),
        "with gaps": ek.r.eBayes(fit),
        "trend and robust": ek.r.eBayes(fit, trend=True, robust=True),
        "treat": ek.r.treat(fit),
        "blocks": ek.r.eBayes(ek.r.lmFit(x, DESIGN, block=subject, correlation=correlation)),
    }
    results: Results = {"duplicateCorrelation": correlation}
    for name, tests in moderated.items():
        table = ek.r.topTable(tests, 2, np.inf, sort_by="p")
        results |= {name: table.sort_index(), f"{name}, order": table.index.to_numpy()}
    sets = {"changed": np.arange(1, 41), "unchanged": np.arange(101, 151)}
    results["camera"] = ek.r.camera(inputs["logs"], sets, DESIGN, inter_gene_cor=None)
    return results


def voom(inputs: Arrays) -> Results:
    weighted = ek.r.voom(inputs["counts"], DESIGN)
    return {"logs": weighted.E, "weights": weighted.weights, "t": ek.r.eBayes(ek.r.lmFit(weighted)).t}


def normalisation(inputs: Arrays) -> Results:
    counts, x = inputs["counts"], inputs["logs with gaps"]
    return {
        "TMM": ek.r.calcNormFactors(counts),
        "TMM of two samples": ek.r.calcNormFactors(counts[:, :2]),
        "filterByExpr": ek.r.filterByExpr(counts, group=GROUP),
        "quantile": ek.r.normalizeQuantiles(x),
        "cyclic loess": ek.r.normalizeCyclicLoess(x),
        "removeBatchEffect": ek.r.removeBatchEffect(x, BATCH, design=DESIGN),
        "ComBat": ek.r.ComBat(x, BATCH, DESIGN),
        "ComBat, not parametric": ek.r.ComBat(inputs["logs"], BATCH, DESIGN, par_prior=False),
    }


def mice(inputs: Arrays) -> Results:
    numbers = inputs["table with gaps"]
    runs = {method: ek.r.mice(numbers, 3, method, printFlag=False) for method in ("pmm", "norm", "cart")}
    runs["factors"] = ek.r.mice(with_factors(numbers), 3, printFlag=False)
    return {name: ek.r.complete(imputed, "stacked") for name, imputed in runs.items()}


def missforest(inputs: Arrays) -> Results:
    results = {}
    for backend in ("ranger", "randomForest"):
        found = ek.r.missForest(with_factors(inputs["table with gaps"]), maxiter=4, ntree=30, backend=backend)
        results |= {backend: found.ximp, f"{backend}, error": found.OOBerror}
    return results


def random_forest(inputs: Arrays) -> Results:
    data = with_factors(inputs["table"])
    results = {}
    for response in ("a", "three"):
        forest = ek.r.randomForest(f"{response} ~ .", data=data, ntree=100, importance=True)
        results |= {f"{forest.type}, predicted": forest.predicted, f"{forest.type}, importance": forest.importance}
    return results


def j48(inputs: Arrays) -> Results:
    tree = ek.r.J48("three ~ .", with_factors(inputs["table with gaps"]))
    evaluation = ek.r.evaluate_Weka_classifier(tree, numFolds=10, class_=True)
    return {"tree": str(tree), "probabilities": tree.predict(type="probability"), "evaluation": evaluation.string}


def analyze(inputs: Arrays) -> Results:
    samples = pd.DataFrame({"group": np.where(GROUP == 1, "A", "B")}, [f"s{i}" for i in range(N_SAMPLES)])
    adata = AnnData(inputs["logs with gaps"].T.copy(), samples)
    result = ek.analyze(adata, "group", verbose=False)
    genes = ek.get.differential(result).sort_values("gene")
    return {
        "prepared values": result.X,
        **{column: genes[column] for column in ("log2fc", "pval", "qvalue", "significant")},
        "predicted": ek.get.predictions(ek.predict(result, adata, verbose=False)),
    }


CASES: dict[str, Callable[[Arrays], Results]] = {
    case.__name__: case
    for case in (
        *(generators, impute_knn, samr, samseq, limma, voom, normalisation),
        *(mice, missforest, random_forest, j48, analyze),
    )
}


def as_arrays(name: str, result: Any) -> Arrays:
    """A result as arrays of numbers or text. A table gives one for each of these two kinds that it holds."""
    if not isinstance(result, pd.Series | pd.DataFrame):
        return {name: np.asarray(result)}
    table = pd.DataFrame(result)
    numbers, labels = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    parts = {name: numbers.to_numpy(float), f"{name}, labels": labels.to_numpy(str)}
    return {part: values for part, values in parts.items() if values.size}


def read(path: Path, section: str) -> Arrays:
    """The "inputs" or the "results" of a file."""
    with np.load(path) as file:
        return {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{section}/")}


def record(path: Path, inputs_from: Path | None, cases: list[str]) -> None:
    """Run the cases, and write the file after each, since an emulator takes minutes for some."""
    warnings.simplefilter("ignore", ek.ExprkitWarning)
    inputs = make_inputs() if inputs_from is None else read(inputs_from, "inputs")
    stored = {f"inputs/{name}": values for name, values in inputs.items()}
    stored["machine"] = np.array(f"{platform.system()} {platform.machine()}, exprkit {ek.__version__}")
    for case in cases:
        for name, result in CASES[case](inputs).items():
            stored |= as_arrays(f"results/{case}: {name}", result)
        np.savez_compressed(path, **stored)
        print(case, flush=True)


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference as a share of the largest value. It is infinite if anything differs but finite numbers."""
    if first.shape != second.shape:
        return np.inf
    if first.dtype.kind != "f":
        return 0.0 if np.array_equal(first, second) else np.inf
    finite = np.isfinite(first) & np.isfinite(second)
    if not np.array_equal(first[~finite], second[~finite], equal_nan=True):
        return np.inf
    largest = np.abs(first[finite] - second[finite]).max(initial=0)
    return float(largest / np.abs([first[finite], second[finite]]).max()) if largest else 0.0


def compare(first: Path, second: Path) -> bool:
    """Print how each result of the second file differs from the first's, and return whether all agree."""
    for path in (first, second):
        with np.load(path) as file:
            print(f"{path}: {file['machine']}")
    other_inputs = read(second, "inputs")
    if any(difference(values, other_inputs[name]) for name, values in read(first, "inputs").items()):
        sys.exit(f"The inputs differ. Record {second} again with --inputs {first}.")
    expected, found = read(first, "results"), read(second, "results")
    agree = True
    for name in expected | found:
        if name not in expected or name not in found:
            print(f"{name:60}in one file only")
            continue
        size = difference(expected[name], found[name])
        if size == 0:
            verdict = "same bits"
        elif size <= ROUNDING:
            verdict = f"rounding ({size:.0e})"
        else:
            verdict, agree = f"DIFFERS ({size:.0e})", False
        print(f"{name:60}{verdict}")
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record", help="write this machine's results")
    recording.add_argument("file", type=Path)
    recording.add_argument("--inputs", type=Path, help="take the inputs of this earlier file")
    recording.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="run only these cases")
    commands.add_parser("compare", help="compare two files").add_argument("files", nargs=2, type=Path)
    arguments = parser.parse_args()
    if arguments.command == "compare":
        return 0 if compare(*arguments.files) else 1
    record(arguments.file, arguments.inputs, arguments.only)
    return 0


if __name__ == "__main__":
    sys.exit(main())
