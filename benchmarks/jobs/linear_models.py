"""The tests of differential genes and of gene sets, and limma's functions around them."""

from pathlib import Path

import numpy as np

import exprkit as ek
from benchmarks.job import Job, as_counts, codes, design, in_r, matrix_and_classes

_LIMMA = """function(x, y) {
  fit <- limma::eBayes(limma::lmFit(x, model.matrix(~ y)), trend = TRUE)
  limma::topTable(fit, 2, number = Inf, confint = TRUE)
}"""
_VOOM = """function(x, y) {
  counts <- edgeR::calcNormFactors(edgeR::DGEList(x[edgeR::filterByExpr(x, group = y), ]))
  fit <- limma::eBayes(limma::lmFit(limma::voom(counts, model.matrix(~ y))))
  limma::topTable(fit, 2, number = Inf, confint = TRUE)
}"""
_WITH_SUBJECTS = """function(x, y, block) {
  design <- model.matrix(~ y)
  correlation <- limma::duplicateCorrelation(x, design, block = block)$consensus.correlation
  fit <- limma::eBayes(limma::lmFit(x, design, block = block, correlation = correlation))
  limma::topTable(fit, 2, number = Inf, confint = TRUE)
}"""
_CONTRASTS = """function(x, y) {
  fit <- limma::contrasts.fit(limma::lmFit(x, model.matrix(~ y)), c(0, 1))
  limma::decideTests(limma::treat(fit, robust = TRUE))
}"""
_CAMERA = """function(x, y, sets, genes) {
  limma::camera(x, limma::ids2indices(sets, genes), model.matrix(~ y), inter.gene.cor = NA)
}"""


def _differential(**options):
    def run(adata):
        ek.tl.differential(adata, "group", **options)
        return ek.get.differential(adata)

    return run


def _top_table(fit, **options):
    return ek.r.topTable(ek.r.eBayes(fit, **options), 2, np.inf, confint=True)


def _limma(adata):
    return _top_table(ek.r.lmFit(adata.X.T, design(adata)), trend=True)


def _voom(adata):
    expressed = adata.X.T[ek.r.filterByExpr(adata.X.T, group=codes(adata))]
    counts = ek.r.calcNormFactors(ek.r.DGEList(expressed))
    return _top_table(ek.r.lmFit(ek.r.voom(counts, design(adata))))


def _of_subjects(adata):
    """A tenth of the genes, since limma takes minutes on all, with two samples from each subject."""
    adata.obs["patient"] = [f"{group} {sample // 2}" for sample, group in enumerate(adata.obs["group"])]
    return adata[:, : max(100, adata.n_vars // 10)].copy()


def _with_subjects(adata):
    x, block = adata.X.T, adata.obs["patient"]
    correlation = ek.r.duplicateCorrelation(x, design(adata), block=block).consensus_correlation
    return _top_table(ek.r.lmFit(x, design(adata), block=block, correlation=correlation))


def _contrasts(adata):
    fit = ek.r.contrasts_fit(ek.r.lmFit(adata.X.T, design(adata)), [0, 1])
    return ek.r.decideTests(ek.r.treat(fit, robust=True))


def _with_gene_sets(adata):
    """The study with a set of 40 random genes for every ten genes, in ``uns["sets"]`` and in the file sets.gmt."""
    rng, genes = np.random.default_rng(0), adata.var_names.to_numpy()
    sets = {f"set {number}": rng.choice(genes, 40, replace=False) for number in range(adata.n_vars // 10)}
    Path("sets.gmt").write_text("".join("\t".join([name, "", *members]) + "\n" for name, members in sets.items()))
    adata.uns["sets"] = sets
    return adata


def _test_gene_sets(adata):
    ek.tl.differential(adata, "group", method="limma", gene_sets=adata.uns["sets"])
    return ek.get.gene_sets(adata)


def _camera(adata):
    index = ek.r.ids2indices(adata.uns["sets"], adata.var_names)
    return ek.r.camera(adata.X.T, index, design(adata), inter_gene_cor=None)


_BESIDE_LIMMA = in_r("limma", "limma", _LIMMA, matrix_and_classes)
_BY_LIMMA = {"AnnData": _differential(method="limma", trend=True), "R-shaped": _limma}

JOBS = [
    Job("differential", {"AnnData": _differential()}, _BESIDE_LIMMA, "differential --group group"),
    Job("differential, gaps", {"AnnData": _differential()}, _BESIDE_LIMMA, needs_gaps=True),
    Job("differential by limma", _BY_LIMMA, _BESIDE_LIMMA, "differential --group group --method limma"),
    Job("differential by limma, gaps", _BY_LIMMA, _BESIDE_LIMMA, needs_gaps=True),
    Job(
        "differential by voom",
        {"AnnData": _differential(method="voom"), "R-shaped": _voom},
        in_r("edgeR, limma", "edgeR", _VOOM, matrix_and_classes),
        "differential --group group --method voom",
        prepare=as_counts,
    ),
    Job(
        "differential with subjects",
        {"AnnData": _differential(method="limma", subject="patient"), "R-shaped": _with_subjects},
        in_r("limma", "limma", _WITH_SUBJECTS, lambda a: (*matrix_and_classes(a), a.obs["patient"])),
        prepare=_of_subjects,
    ),
    Job("contrasts, robust treat", {"R-shaped": _contrasts}, in_r("limma", "limma", _CONTRASTS, matrix_and_classes)),
    Job(
        "gene sets",
        {"AnnData": _test_gene_sets, "R-shaped": _camera},
        in_r("camera", "limma", _CAMERA, lambda a: (*matrix_and_classes(a), a.uns["sets"], a.var_names.to_numpy())),
        "differential --group group --method limma --gene-sets sets.gmt",
        prepare=_with_gene_sets,
    ),
]
