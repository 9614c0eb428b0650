"""Label propagation and the trees."""

from functools import partial

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.feature_selection import SelectKBest
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelPropagation, LabelSpreading

import exprkit as ek
import r_reference
from benchmarks.job import Job, Peer, codes, in_python, in_r
from exprkit.tl._propagate_labels import METHODS
from r_reference._session import call_raw

_J48 = "function(frame) RWeka::J48(cls ~ ., frame)"
_METAGENES = """function(x) {
  clusters <- cutree(hclust(dist(cor(x))), 5)
  lapply(1:5, function(k) prcomp(x[, clusters == k, drop = FALSE])$x)
}"""


def _vote(points, y):
    return KNeighborsClassifier(1).fit(points[y >= 0], y[y >= 0]).predict(points)


_PEERS = {
    "gauss_seidel": ("LabelSpreading", lambda X, y: LabelSpreading(kernel="knn").fit(X, y)),
    "zhu": ("LabelPropagation", lambda X, y: LabelPropagation(kernel="knn").fit(X, y)),
    "s2n_knn": ("SelectKBest, kNN", lambda X, y: _vote(SelectKBest(k=50).fit(X[y >= 0], y[y >= 0]).transform(X), y)),
    "lle_knn": (
        "LLE, kNN",
        lambda X, y: _vote(LocallyLinearEmbedding(n_neighbors=9, n_components=3).fit_transform(X), y),
    ),
    "ncut": (
        "SpectralClustering",
        lambda X, y: SpectralClustering(2, affinity="nearest_neighbors", n_neighbors=5).fit(X),
    ),
}


def _propagating(method):
    name, peer = _PEERS[method]
    calls = {
        "AnnData": lambda a: ek.tl.propagate_labels(a, "known", method=method, check_labels=False, n_suggestions=0),
        "estimator": lambda a: getattr(ek.estimators, METHODS[method])().fit(a.X, codes(a, "known")),
    }
    beside = in_python(name, lambda a: peer(a.X, codes(a, "known")), "sklearn.semi_supervised")
    return Job(f"propagate labels, {method}", calls, beside, f"propagate-labels --known known --method {method}")


def _frame(adata):
    return adata.to_df().assign(cls=adata.obs["group"])


def _weka_tree(adata):
    return (call_raw(_J48, _frame(adata)),)


def _with(fit):
    return lambda adata: (adata, fit(adata))


def _with_tree(adata):
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    ek.estimators.save_model(adata, "model.json")
    return adata


def _enrich(adata):
    sets = np.array_split(adata.var_names.to_numpy(), adata.n_vars // 20)
    return ek.tl.enrich_metagenes(adata, {f"set {number}": list(genes) for number, genes in enumerate(sets)})


JOBS = [
    *map(_propagating, METHODS),
    Job("propagate, check and suggest labels", {"AnnData": lambda a: ek.tl.propagate_labels(a, "known")}),
    Job(
        "label new samples",
        {"estimator": lambda data: data[1].predict(data[0].X)},
        Peer(
            "LabelSpreading",
            lambda data: partial(_PEERS["gauss_seidel"][1](data[0].X, codes(data[0], "known")).predict, data[0].X),
        ),
        prepare=_with(lambda a: ek.estimators.GaussSeidelLabelPropagation().fit(a.X, codes(a, "known"))),
    ),
    Job(
        "C4.5",
        {
            "estimator": lambda data: ek.estimators.C45Classifier().fit(data[0].X, codes(data[0])),
            "R-shaped": lambda data: ek.r.J48("cls ~ .", data[1]),
        },
        in_r("J48", "RWeka", _J48, lambda data: data[1:]),
        prepare=_with(_frame),
    ),
    Job(
        "C4.5, ten folds",
        {"R-shaped": lambda data: ek.r.evaluate_Weka_classifier(data[1], numFolds=10, seed=1)},
        in_r(
            "J48",
            "RWeka",
            "function(tree) RWeka::evaluate_Weka_classifier(tree, numFolds = 10)",
            lambda data: _weka_tree(data[0]),
        ),
        prepare=_with(lambda a: ek.r.J48("cls ~ .", _frame(a))),
    ),
    Job(
        "metagenes",
        {"estimator": lambda X: ek.estimators.MetageneTransformer().fit_transform(X)},
        in_r("dist, hclust, prcomp", "stats", _METAGENES, lambda X: (X,)),
        prepare=lambda a: a.X[:, : a.n_vars // 10].copy(),
    ),
    Job(
        "multistep tree",
        {
            "AnnData": lambda a: ek.tl.multistep_tree(a, "group", n_folds=0),
            "estimator": lambda a: ek.estimators.MultistepTreeClassifier().fit(a.X, codes(a)),
        },
        Peer(
            "the pipeline in R",
            lambda a: partial(r_reference.multistep_tree, a.X.T, a.obs["group"]),
            ("Rscript", "-e", "library(samr); library(RWeka); x <- read.delim('data.tsv')"),
        ),
        "multistep-tree --group group --folds 0",
    ),
    Job("trace metagenes", {"AnnData": ek.tl.trace_metagenes}, prepare=_with_tree),
    Job("enrich metagenes", {"AnnData": _enrich}, prepare=_with_tree),
    Job("save a tree", {"AnnData": lambda a: ek.estimators.save_model(a, "again.json")}, prepare=_with_tree),
    Job(
        "load a tree and predict",
        {"AnnData": lambda a: ek.estimators.load_model("model.json").predict(a)},
        command="predict model.json",
        prepare=_with_tree,
    ),
    Job(
        "cross-validate SAM + C4.5",
        {"AnnData": lambda a: ek.tl.compare_classifiers(a, "group", ["sam_c45"], repeats=1)},
        command="compare-classifiers --group group --method sam_c45 --repeats 1",
    ),
]
