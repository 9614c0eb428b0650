"""Write docs/reproductions/label-propagation.md. The argument is the folder of public data sets."""

import sys
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from anndata import AnnData
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading

import exprkit as ek
from exprkit.core.propagation.review import FLAG_BELOW
from exprkit.estimators import LLEKNN, NormalizedCut, SignalToNoiseKNN, ZhuLabelPropagation
from exprkit.estimators import GaussSeidelLabelPropagation as Propagation

PAGE = Path(__file__).parents[2] / "docs/reproductions/label-propagation.md"
N_DRAWS = 50
PROBLEM_SAMPLES = [18, 20, 52, 55, 58]
AS_PRINTED = {"graph": "complete", "n_neighbors": 7, "bandwidth": 1.0, "space": "euclidean"}
METHODS = {
    "Gauss-Seidel, exprkit's default": Propagation(),
    "Gauss-Seidel, as printed": Propagation(**AS_PRINTED, balance=False),
    "Zhu, on the default graph": ZhuLabelPropagation(tol=1e-6),
    "S2N + KNN": SignalToNoiseKNN(),
    "LLE + KNN": LLEKNN(),
    "Normalised cut, on the default graph": NormalizedCut(),
}


def read(folder: Path, name: str) -> AnnData:
    return ek.read(folder / f"{name}.tsv.gz", samples=folder / f"{name}.samples.tsv")


def arrays(adata: AnnData, column: str = "group") -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(adata.X), np.unique(adata.obs[column].to_numpy(dtype=str), return_inverse=True)[1]


def only(y: np.ndarray, numbers: list[int]) -> np.ndarray:
    """The labels of these samples, counted from 1."""
    return np.where(np.isin(np.arange(1, y.size + 1), numbers), y, -1)


def draws(y: np.ndarray, per_class: int = 1) -> Iterator[np.ndarray]:
    random = np.random.default_rng(1)
    for _ in range(N_DRAWS):
        picks = [random.choice(np.flatnonzero(y == code), per_class, replace=False) for code in np.unique(y)]
        yield only(y, list(np.concatenate(picks) + 1))


def balanced(y: np.ndarray, known: np.ndarray, labels: np.ndarray) -> float:
    """Over the samples that were not known. One left without a label counts as wrong."""
    with warnings.catch_warnings(action="ignore"):
        return 100 * balanced_accuracy_score(y[known < 0], labels[known < 0])


def over_draws(model: object, X: np.ndarray, y: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        return float(np.mean([balanced(y, known, model.fit(X, known).transduction_) for known in draws(y)]))


def listed(numbers: np.ndarray) -> str:
    return ", ".join(map(str, numbers)) or "none"


def outcome(model: object, X: np.ndarray, y: np.ndarray, known: np.ndarray) -> str:
    wrong = np.flatnonzero(model.fit(X, known).transduction_ != y) + 1
    return f"{1 - wrong.size / y.size:.1%}" + (f" (wrong: {listed(wrong)})" if 0 < wrong.size <= 10 else "")


def table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *rows])


def best_setting(X: np.ndarray, y: np.ndarray, known: np.ndarray, n_sweeps: int) -> tuple[str, str]:
    """The range of accuracy of the printed formulas over their free settings, and the best of them."""
    found = []
    for graph, n_neighbors, min_spread, mu in product(("complete", "knn"), (3, 5, 7, 10), (0, 2, 4), (0.01, 0.5)):
        setting = {"graph": graph, "n_neighbors": n_neighbors, "min_spread": min_spread, "mu": mu}
        model = Propagation(**AS_PRINTED | setting, balance=False, n_sweeps=n_sweeps)
        found.append((np.mean(model.fit(X, known).transduction_ == y), setting))
    best, setting = max(found, key=lambda entry: entry[0])
    words = ", ".join(f"{name}={value!r}" for name, value in setting.items())
    return f"{min(entry[0] for entry in found):.1%} to {best:.1%}", f"`{words}`"


def sweep_counts(X: np.ndarray, known: np.ndarray, graph: dict[str, object]) -> list[str]:
    """Sweeps until every score is within 0.001 of its limit: Zhu's, and Gauss-Seidel's at three values of mu."""
    weights = Propagation(**graph).fit(X, known).graph_
    models = [ZhuLabelPropagation(), *(Propagation(mu=mu) for mu in (0.01, 0.5, 0.99))]
    counts = []
    for model in models:
        limit = model.set_params(graph="precomputed", n_sweeps=100_000, tol=1e-12).fit(weights, known).scores_
        low, high = 0, model.changes_.size
        while high - low > 1:
            middle = (low + high) // 2
            near = np.abs(model.set_params(n_sweeps=middle).fit(weights, known).scores_ - limit).max() < 1e-3
            low, high = (low, middle) if near else (middle, high)
        counts.append(str(high))
    return counts


def labelled_sets(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Every set with classes as it is read, and intensities also after logs. Gaps get the default imputer."""
    for path in sorted(folder.glob("*.samples.tsv")):
        name = path.name.removesuffix(".samples.tsv")
        adata = read(folder, name)
        for column in {"group", "phase"} & set(adata.obs.columns):
            forms = {f"`{name}`": adata}
            if np.nanmax(adata.X) > 100:
                forms[f"`{name}`, log2"] = AnnData(np.log2(np.maximum(adata.X, 1)), obs=adata.obs)
            for title, form in forms.items():
                ek.pp.impute(form)
                yield title, *arrays(form, column)


def beside_peers(title: str, X: np.ndarray, y: np.ndarray) -> list[str]:
    # A rotation keeps all distances, which are all that the peers see, and makes them quick.
    rotated = np.linalg.qr((X - X.mean(axis=0)).T, mode="r").T
    nearest = [KNeighborsClassifier(1).fit(rotated[k >= 0], k[k >= 0]).predict(rotated) for k in draws(y)]
    peers = [
        over_draws(LabelSpreading(), rotated, y),
        over_draws(LabelSpreading(kernel="knn"), rotated, y),
        np.mean([balanced(y, known, labels) for known, labels in zip(draws(y), nearest, strict=True)]),
    ]
    ours = over_draws(Propagation(), X, y)
    return [title, f"{ours:.1f}" + (" (lower)" if ours < max(peers) else ""), *(f"{peer:.1f}" for peer in peers)]


def one_bad_label(X: np.ndarray, y: np.ndarray, sample: int) -> list[str]:
    """A problem sample known beside four ordinary ones per class: how often it is flagged, and what dropping does."""
    ordinary = np.setdiff1d(np.arange(y.size), np.array(PROBLEM_SAMPLES) - 1)
    results = []
    for some in draws(y[ordinary], per_class=4):
        known = only(y, [*(ordinary[some >= 0] + 1), sample])
        kept, dropped = (Propagation(drop_flagged=drop).fit(X, known) for drop in (False, True))
        flagged = 100 * (kept.label_support() < FLAG_BELOW)
        scores = [balanced(y, known, model.transduction_) for model in (kept, dropped)]
        results.append([flagged[sample - 1], flagged[ordinary[some >= 0]].mean(), *scores])
    return [str(sample), *(f"{value:.0f}%" for value in np.mean(results, axis=0))]


def five_more_labels(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Balanced accuracy with one label per class, with five random ones more, and with the five suggested."""
    random, results = np.random.default_rng(2), []
    for known in draws(y):
        model = Propagation().fit(X, known)
        additions = [], random.choice(np.flatnonzero(known < 0), 5, replace=False), model.suggest(5)
        more = [np.where(np.isin(np.arange(y.size), added), y, known) for added in additions]
        results.append([balanced(y, labels, model.fit(X, labels).transduction_) for labels in more])
    return np.mean(results, axis=0)


def main(folder: Path) -> None:
    tissues = read(folder, "alon1999_colon")
    colon = arrays(tissues[np.argsort(tissues.obs["normals_first_order"].to_numpy())])
    leukemia = arrays(read(folder, "armstrong2002_all_aml"))
    trials = [(*leukemia, only(leukemia[1], [1, 25, 52])), (*colon, only(colon[1], [1, 62]))]

    def row(title: str, **settings: object) -> list[str]:
        stops = zip(trials, (5, 20), strict=True)
        return [title, *(outcome(Propagation(**{"n_sweeps": n} | settings), *trial) for trial, n in stops)]

    ranges, settings = zip(*(best_setting(*trial, n) for trial, n in zip(trials, (5, 20), strict=True)), strict=True)
    figures = [
        ["Paper", "100%", f"91.94% (wrong: {listed(np.array(PROBLEM_SAMPLES))})"],
        row("As printed", **AS_PRINTED, balance=False),
        ["As printed, over 48 settings", *ranges],
        ["The first best of those", *settings],
        row("exprkit's default, as many sweeps"),
        row("exprkit's default, the limit", n_sweeps=None),
    ]
    rivals = [
        [name, *(outcome(model, *trial).split()[0] for trial in trials)]
        + [f"{over_draws(model, X, y):.1f}%" for X, y, _ in trials]
        for name, model in METHODS.items()
    ]
    sweeps = [
        [f"{name}, {title}", *sweep_counts(X, known, graph)]
        for name, (X, _, known) in zip(("Leukemia", "Colon"), trials, strict=True)
        for title, graph in (("as printed", AS_PRINTED), ("default graph", {}))
    ]
    outliers = [
        [listed(np.array(numbers)), outcome(Propagation(), *colon, only(colon[1], numbers)).split()[0]]
        for numbers in ([1, 23], [1, 20, 23], [1, 23, 52], [1, 23, 55])
    ]
    flagged = np.flatnonzero(Propagation().fit(*colon).label_support() < FLAG_BELOW) + 1
    bad_labels = [one_bad_label(*colon, sample) for sample in PROBLEM_SAMPLES]
    start, at_random, suggested = five_more_labels(*colon)
    every_set = [beside_peers(*entry) for entry in labelled_sets(folder)]

    PAGE.write_text(f"""\
# Label propagation by Gauss-Seidel

Wang, Ge, Wang and Tang label a leukemia and a colon study from two or three known samples. This page repeats their
experiments, then tests exprkit's default. `python scripts/reproduce/label_propagation.py DATA` writes it.

## The paper's figures beside ours

Accuracy over all samples. Leukemia has samples 1, 25 and 52 known, and 5 sweeps. Colon, with the normal samples first,
has 1 and 62 known, and 20 sweeps. "As printed" is the paper's formulas on the raw values, with every pair of samples
joined. The paper gives no number of neighbours, mu or gene threshold; that row takes 7, 0.5 and none.

{table(["", "Leukemia", "Colon"], figures)}

With the printed formulas the result hangs on those settings, and the best ones were found here by looking at the
answers. No setting that we tried reaches the colon figure.

## The rivals

The paper's table of rivals is lost from our copy of its text, which says that they were less accurate. The first two
columns use its known samples, with sweeps run to their limit. The others are the mean balanced accuracy on the
unknown samples over {N_DRAWS} draws of one known sample per class.

{table(["Method", "Leukemia", "Colon", "Leukemia, draws", "Colon, draws"], rivals)}

## Fewer sweeps than Zhu's?

Sweeps until every score is within 0.001 of its limit, on the same graph.

{table(["Graph", "Zhu", "Gauss-Seidel, mu = 0.01", "mu = 0.5", "mu = 0.99"], sweeps)}

The claim holds for a small mu, where both methods have nearly the same limit and sweeping in place takes about half as
many rounds. A larger mu holds the known samples loosely, and can take more sweeps than Zhu's method.

## Bad labels and the next label

The paper shows that giving one of its five problem samples as known spoils the colon result. With the default:

{table(["Known samples", "Accuracy"], outliers)}

With all 62 labels given, the flagged samples are {listed(flagged)}. That includes \
{np.isin(PROBLEM_SAMPLES, flagged).sum()} of the paper's five.

Below, one problem sample is known beside four ordinary samples per class, over {N_DRAWS} draws. Accuracy is balanced.

{table(["Problem sample", "It is flagged", "Others flagged", "Accuracy", "With `drop_flagged`"], bad_labels)}

One known sample per class gives a balanced accuracy of {start:.1f}% on colon. Five more random labels raise it to
{at_random:.1f}%, and the five suggested ones to {suggested:.1f}%.

## One default on every set

Mean balanced accuracy in percent on the unknown samples, over {N_DRAWS} draws of one known sample per class.
All methods get the same values and draws. The default was developed on these sets, so expect a smaller lead on others.
The two time courses are labelled by five cell-cycle phases, where chance is 20%.

{table(["Set", "exprkit", "LabelSpreading", "LabelSpreading, knn", "Nearest known sample"], every_set)}

## Data

Alon et al. 1999, PNAS 96:6745; Armstrong et al. 2002, Nature Genetics 30:41; Gordon et al. 2002, Cancer Research
62:4963; Singh et al. 2002, Cancer Cell 1:203; the CompCancer versions by de Souto et al. 2008, BMC Bioinformatics
9:497; GSE12470 by Yoshihara et al. 2009, Cancer Science 100:1421; MTBLS79 by Kirwan et al. 2014, Scientific Data
1:140012; Spellman et al. 1998, Molecular Biology of the Cell 9:3273; UbiLength by Zhang et al. 2017, Molecular Cell
65:941.
""")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
