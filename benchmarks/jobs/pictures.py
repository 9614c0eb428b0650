"""Every plot, drawn to the last pixel, and the report."""

from functools import partial

import matplotlib
import numpy as np
from matplotlib import pyplot

import exprkit as ek
from benchmarks.job import Job

matplotlib.use("Agg")
_ANALYSED = {}


def _analysed(adata):
    """The study with every result that a plot shows. It is made once for each input."""
    key = adata.shape, int(np.isnan(adata.X).sum())
    if key not in _ANALYSED:
        tables = {"imputation_error": ek.tl.compare_imputers(adata, ["svd", "gene_mean"], repeats=2)}
        ek.pp.impute(adata, "mice", key_added="chains", m=2, maxit=2)
        ek.pp.impute(adata, "gene_mean")
        ek.tl.sam(adata, "group")
        ek.tl.differential(adata, "group")
        ek.tl.classify(adata, "group", n_folds=3)
        ek.tl.select_genes(adata, "group", n_folds=3)
        ek.tl.propagate_labels(adata, "known")
        ek.tl.multistep_tree(adata, "group", n_folds=3)
        tables["classifier_comparison"] = ek.tl.compare_classifiers(adata, "group", ["sam_c45"], repeats=1)
        _ANALYSED[key] = adata, tables
    return _ANALYSED[key]


def _draw(name, data):
    adata, tables = data
    options = {"time_course": {"time": "time"}, "mice_traces": {"layer": "chains"}}
    options["gene_values"] = {"gene": adata.var_names[0]}
    getattr(ek.pl, name)(tables.get(name, adata), **options.get(name, {}))
    pyplot.gcf().canvas.draw()
    pyplot.close("all")


JOBS = [
    *(Job(f"plot {name}", {"AnnData": partial(_draw, name)}, None, None, True, _analysed) for name in ek.pl.__all__),
    Job("report", {"AnnData": lambda data: ek.report.write(data[0], "report.html")}, None, None, True, _analysed),
    Job("analyze", {}, command="analyze --group group -o results", needs_gaps=True),
]
