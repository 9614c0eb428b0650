"""SAM, from the matrix to a q-value for every gene, beside samr."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
import r_reference
from benchmarks.case import Case, Race
from exprkit.core.arrays import Floats
from exprkit.estimators import SAMSelector
from r_reference._data import all_leukemia

Input = tuple[Floats, Any]


def _q_values(package: Any, x: Floats, y: Any, resp_type: str, **options: Any) -> Floats:
    data = {"x": x, "y": y, "logged2": True, "censoring_status": (np.arange(len(y)) % 3 > 0).astype(float)}
    fit = package.samr(data, resp_type, random_seed=1, **options)
    genes = package.samr_compute_siggenes_table(fit, 0, data, package.samr_compute_delta_table(fit), all_genes=True)
    return pd.concat([genes.genes_up, genes.genes_lo]).sort_values("Row")["q-value(%)"].to_numpy() / 100


def _same(ours: Floats, theirs: Floats) -> str:
    difference = np.abs(np.minimum(ours, 1) - np.minimum(theirs, 1)).max()
    assert difference < 1e-9, f"q-values differ by {difference}"
    return f"q-values within {difference:.0e}"


def _through_anndata(adata: AnnData, nperms: int) -> Floats:
    ek.tl.sam(adata, "group", nperms=nperms)
    return adata.varm["sam"]["qvalue"].to_numpy()


def _race(load: Callable[[], Input], resp_type: str, interface: str, options: dict[str, Any], folder: Path) -> Race:
    x, y = load()
    samples = np.ascontiguousarray(x.T)
    adata = AnnData(samples, obs={"group": y})
    ours = {
        "r.samr": lambda: _q_values(ek.r, x, y, resp_type, **options),
        "tl.sam": lambda: _through_anndata(adata, **options),
        "SAMSelector": lambda: SAMSelector(**options).fit(samples, y).qvalues_,
    }
    return Race(ours[interface], lambda: _q_values(r_reference, x, y, resp_type, **options), _same)


def _leukemia() -> Input:
    x, labels = all_leukemia()
    return x, np.where(labels["lineage"] == "B", 1, 2)


def _simulated(genes: int, sizes: tuple[int, ...], y: Any = None, counts: bool = False) -> Input:
    adata = ek.datasets.simulate(genes, sizes)
    x = np.ascontiguousarray(adata.X.T)
    if counts:
        x = np.random.default_rng(0).poisson(2**x).astype(float)
    return x, adata.obs["group"].cat.codes.to_numpy().astype(int) + 1 if y is None else y


def _case(
    input: str,
    load: Callable[[], Input],
    target: float = 1,
    resp_type: str = "Two class unpaired",
    interface: str = "r.samr",
    nperms: int = 100,
    **options: Any,
) -> Case:
    name = (
        f"{'SAMseq' if options.get('assay_type') else 'SAM'}, {resp_type.lower()}, {nperms} permutations ({interface})"
    )
    return Case(name, input, "samr", target, partial(_race, load, resp_type, interface, {"nperms": nperms, **options}))


_ALL = "ALL 12625 x 128, B against T"
_PAIRS = np.repeat(np.arange(1, 21), 2) * np.tile([-1, 1], 20)
_TIMES = np.random.default_rng(0).exponential(size=40)

CASES = [
    *(_case(_ALL, _leukemia, 50, interface=interface) for interface in ("r.samr", "tl.sam", "SAMSelector")),
    _case(_ALL, _leukemia, 50, nperms=1000),
    _case("simulated 100 x 6", partial(_simulated, 100, (3, 3)), interface="tl.sam"),
    _case("simulated 100,000 x 12", partial(_simulated, 100_000, (6, 6)), interface="tl.sam"),
    _case("simulated 1000 x 1000", partial(_simulated, 1000, (500, 500)), interface="tl.sam"),
    _case("simulated 5000 x 40", partial(_simulated, 5000, (10, 10, 10, 10)), resp_type="Multiclass"),
    _case("simulated 5000 x 40", partial(_simulated, 5000, (20, 20), _PAIRS), resp_type="Two class paired"),
    _case("simulated 5000 x 40", partial(_simulated, 5000, (20, 20), _TIMES), resp_type="Quantitative"),
    _case("simulated 5000 x 40", partial(_simulated, 5000, (20, 20), _TIMES), resp_type="Survival"),
    _case("simulated counts 5000 x 20", partial(_simulated, 5000, (10, 10), counts=True), assay_type="seq"),
]
