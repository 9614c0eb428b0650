"""SAM and the gene selectors."""

from scipy.stats import ks_2samp
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import exprkit as ek
from benchmarks.job import Job, as_counts, codes, in_python, in_r, matrix_and_classes
from exprkit.estimators import SELECTORS

_SAMR = """function(x, y) {
  data <- list(x = x, y = y, logged2 = TRUE)
  fit <- samr::samr(data, "Two class unpaired")
  samr::samr.compute.siggenes.table(fit, 0, data, samr::samr.compute.delta.table(fit), all.genes = TRUE)
}"""


def _samr(adata):
    data = {"x": adata.X.T, "y": codes(adata) + 1, "logged2": True}
    fit = ek.r.samr(data, resp_type="Two class unpaired", random_seed=1)
    return ek.r.samr_compute_siggenes_table(fit, 0, data, ek.r.samr_compute_delta_table(fit), all_genes=True)


def _beside_samr(source):
    return in_r("samr", "samr", source, matrix_and_classes)


def _after_sam(adata):
    ek.tl.sam(adata, "group")
    return adata


def _ks(X, y):
    return ks_2samp(X[y == 0], X[y == 1]).pvalue


def _relief(X, y, n_neighbors=1):
    from fast_select import ReliefF

    return ReliefF(1, discrete_limit=1, n_neighbors=min(n_neighbors, len(X) // 2 - 1), backend="cpu").fit(X, y)


def _f_test(X, y, count=5):
    return SelectKBest(k=min(count, X.shape[1])).fit(X, y)


def _rfe(X, y):
    return RFE(SVC(kernel="linear"), n_features_to_select=1).fit(scale(X), y)


_PEERS = {
    "forward": ("SelectKBest", "sklearn.feature_selection", _f_test),
    "ks_relief": ("SciPy, fast-select", "fast_select", lambda X, y: _relief(X[:, _ks(X, y) <= 0.05], y)),
    "ks": ("SciPy", "scipy.stats", _ks),
    "relief": ("fast-select", "fast_select", _relief),
    "relieff": ("fast-select", "fast_select", lambda X, y: _relief(X, y, 10)),
    "fscore": ("SelectKBest", "sklearn.feature_selection", _f_test),
    "svm_rfe": ("RFE", "sklearn.feature_selection", _rfe),
    "fscore_svm_rfe": ("RFE", "sklearn.feature_selection", lambda X, y: _rfe(_f_test(X, y, 500).transform(X), y)),
    "s2n": ("SelectKBest", "sklearn.feature_selection", _f_test),
}


def _selecting(method):
    name, module, peer = _PEERS[method]
    calls = {
        "AnnData": lambda a: ek.tl.select_genes(a, "group", method=method, n_genes=5, n_folds=0),
        "estimator": lambda a: SELECTORS[method](n_genes=5).fit(a.X, codes(a)),
    }
    command = f"select-genes --group group --method {method} --n-genes 5 --folds 0"
    return Job(f"select genes, {method}", calls, in_python(name, lambda a: peer(a.X, codes(a)), module), command)


JOBS = [
    Job(
        "SAM",
        {
            "AnnData": lambda a: ek.tl.sam(a, "group"),
            "estimator": lambda a: ek.estimators.SAMSelector().fit(a.X, codes(a)),
            "R-shaped": _samr,
        },
        _beside_samr(_SAMR),
        "sam --group group",
    ),
    Job(
        "SAM in one call",
        {"R-shaped": lambda a: ek.r.SAM(a.X.T, codes(a) + 1, resp_type="Two class unpaired", logged2=True)},
        _beside_samr("function(x, y) samr::SAM(x, y, resp.type = 'Two class unpaired', logged2 = TRUE)"),
    ),
    Job(
        "SAMseq",
        {
            "AnnData": lambda a: ek.tl.sam(a, "group", scale="counts"),
            "R-shaped": lambda a: ek.r.SAMseq(a.X.T, codes(a) + 1, resp_type="Two class unpaired"),
        },
        # No peer: on these inputs samr's sorting routine can hang. The races time it on another.
        prepare=as_counts,
    ),
    Job("SAM at another FDR", {"AnnData": lambda a: ek.tl.sam_threshold(a, fdr=0.1)}, prepare=_after_sam),
    *map(_selecting, SELECTORS),
]
