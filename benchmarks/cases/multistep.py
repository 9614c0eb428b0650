"""The multistep tree beside the same pipeline in R, and its gene clustering beside SciPy.

R's ``dist`` is cubic in the significant genes, so R is given only the first genes of the large set. The ratio grows
with their number.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

import exprkit as ek
import r_reference
from benchmarks.case import Case, Race
from exprkit.core.multistep.linkage import complete_linkage
from exprkit.core.multistep.metagenes import correlation_points


def _public(name: str, data: Path) -> AnnData:
    return ek.read(data / f"{name}.tsv.gz", samples=data / f"{name}.samples.tsv")


def _same_tree(adata: AnnData, r: Any) -> str:
    fitted = ek.estimators.load_model(adata).classifier
    np.testing.assert_array_equal(np.flatnonzero(fitted.support_), r.genes)
    np.testing.assert_array_equal(fitted.metagenes_.clusters, r.clusters)
    np.testing.assert_allclose(np.abs(fitted.metagenes_.loadings), np.abs(r.loadings), atol=1e-9)
    assert adata.uns["multistep_tree"]["tree"] == r.tree
    return f"same {r.genes.size:,} genes, clusters and tree"


def _one_fit(adata: AnnData) -> Race:
    def ours() -> AnnData:
        ek.tl.multistep_tree(adata, "group", n_folds=0)
        return adata

    r_reference.multistep_tree(adata.X.T[:100], adata.obs["group"], fdr=1, nperms=10)  # Starts R and Java.
    return Race(ours, partial(r_reference.multistep_tree, adata.X.T, adata.obs["group"]), _same_tree)


def _same_dendrogram(ours: Any, peer: Any) -> str:
    np.testing.assert_array_equal(ours[:, [0, 1, 3]], peer[:, [0, 1, 3]])
    np.testing.assert_allclose(ours[:, 2], peer[:, 2], rtol=1e-9)
    return "same merges"


def _clustering(adata: AnnData) -> Race:
    points = correlation_points(adata.X)
    return Race(partial(complete_linkage, points), lambda: linkage(pdist(points), "complete"), _same_dendrogram)


_FIT, _PIPELINE = "multistep tree, one fit", "samr, dist, hclust, prcomp, J48"

CASES = [
    Case(
        _FIT,
        "GSE12470, first 5,000 of 16,889 genes x 53",
        _PIPELINE,
        100,
        lambda data: _one_fit(_public("gse12470_ovarian", data)[:, :5000].copy()),
    ),
    Case(_FIT, "golub 3051 x 38", _PIPELINE, 1, lambda data: _one_fit(ek.datasets.golub())),
    Case(
        _FIT, "simulated 200 x 12", _PIPELINE, 1, lambda data: _one_fit(ek.datasets.simulate(200, (6, 6), changed=0.2))
    ),
    Case(
        "complete linkage of genes",
        "prostate 12600 x 102",
        "SciPy on the same points",
        1,
        lambda data: _clustering(_public("singh2002_prostate", data)),
    ),
]
