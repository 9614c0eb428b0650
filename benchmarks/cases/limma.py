"""Linear models and normalisations, beside limma, edgeR and sva. R gets its arguments ready made."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Case, Race, masked
from exprkit import r
from exprkit.core.arrays import Floats
from r_reference._convert import from_r, to_r
from r_reference._session import call_raw

_GENES, _SAMPLES = 20_000, 100
_DESIGN = np.column_stack(
    [np.eye(4)[np.arange(_SAMPLES) % 4], np.random.default_rng(1).normal(size=_SAMPLES)],
)
_BLOCKS, _BATCHES = np.arange(_SAMPLES) // 4, np.arange(_SAMPLES) // 25


def _logs(gaps: float = 0.0) -> Floats:
    rng = np.random.default_rng(0)
    level = rng.normal(8, 2, (_GENES, 1))
    noise = rng.normal(size=(_GENES, _SAMPLES)) + 0.5 * rng.normal(size=(_GENES, 25))[:, _BLOCKS]
    return masked(level + noise * np.sqrt(4 / rng.chisquare(6, (_GENES, 1))) * np.exp(-level / 8), gaps)


def _counts() -> Floats:
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(4, 2, (_GENES, 1))) * rng.uniform(0.5, 2, _SAMPLES)
    return rng.negative_binomial(8, 8 / (8 + means)).astype(np.float64)


def _same(ours: Any, theirs: Any) -> str:
    expected = from_r(theirs)
    difference = np.max(np.abs(np.asarray(ours) - expected) / np.maximum(np.abs(expected), 1))
    assert difference < 1e-9, f"the results differ by {difference}"
    return f"within {difference:.0e}"


def _race(load: Callable[[], Floats], ours: Callable[[Floats], Any], body: str, folder: Path) -> Race:
    x = load()
    arguments = [to_r(value) for value in (x, _DESIGN, _BLOCKS, _BATCHES)]
    call_raw("function() for (package in c('limma', 'statmod', 'edgeR', 'sva')) loadNamespace(package)")
    return Race(partial(ours, x), partial(call_raw, f"function(x, design, block, batch) {body}", *arguments), _same)


def _table(x: Floats) -> Any:
    return r.topTable(r.eBayes(r.lmFit(x, _DESIGN), trend=True), 5, np.inf)["adj.P.Val"]


_TABLE = "limma::topTable(limma::eBayes(limma::lmFit(x, design), trend = TRUE), 5, Inf)$adj.P.Val"
_LOGS, _COUNTS = "simulated 20,000 x 100", "simulated counts 20,000 x 100"

CASES = [
    Case(name, data, peer, target, partial(_race, *race))
    for name, data, peer, target, *race in [
        ("lmFit, eBayes with trend, topTable", f"{_LOGS}, 5 terms", "limma", 4, _logs, _table, _TABLE),
        ("lmFit, eBayes with trend, topTable", f"{_LOGS}, 10% gaps", "limma", 10, partial(_logs, 0.1), _table, _TABLE),
        (
            "duplicateCorrelation",
            f"{_LOGS}, 25 blocks",
            "limma",
            50,
            _logs,
            lambda x: r.duplicateCorrelation(x, _DESIGN, block=_BLOCKS).atanh_correlations,
            "limma::duplicateCorrelation(x, design, block = block)$atanh.correlations",
        ),
        ("TMM", _COUNTS, "edgeR", 10, _counts, r.calcNormFactors, "edgeR::calcNormFactors(x)"),
        ("voom", _COUNTS, "limma", 4, _counts, lambda x: r.voom(x, _DESIGN).weights, "limma::voom(x, design)$weights"),
        ("quantile normalisation", _LOGS, "limma", 5, _logs, r.normalizeQuantiles, "limma::normalizeQuantiles(x)"),
        ("cyclic loess", _LOGS, "limma", 20, _logs, r.normalizeCyclicLoess, "limma::normalizeCyclicLoess(x)"),
        ("ComBat", f"{_LOGS}, 4 batches", "sva", 10, _logs, partial(r.ComBat, batch=_BATCHES), "sva::ComBat(x, batch)"),
    ]
]
