"""Reading, writing, and the other small steps around an analysis."""

from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import exprkit as ek
from benchmarks.job import Job, in_python, in_r


def _from_frame(read, path):
    return anndata.AnnData(read(path, index_col=0).T)


#: By ending: the name of the peer, and its writer and reader.
_FORMATS = {
    "tsv": ("pandas", lambda a, path: a.to_df().T.to_csv(path, sep="\t"), partial(_from_frame, pd.read_table)),
    "csv.gz": ("pandas", lambda a, path: a.to_df().T.to_csv(path), partial(_from_frame, pd.read_csv)),
    "xlsx": (
        "pandas",
        lambda a, path: a.to_df().T.to_excel(path),
        partial(_from_frame, partial(pd.read_excel, engine="calamine")),
    ),
    "h5ad": ("anndata", lambda a, path: a.write_h5ad(path), anndata.read_h5ad),
    "zarr": ("anndata", lambda a, path: a.write_zarr(path), anndata.read_zarr),
}


def _written(ending, adata):
    ek.write(adata, f"in.{ending}")
    return f"in.{ending}"


def _both_ways(ending, writer=None, reader=None):
    return [
        Job(f"write {ending}", {"AnnData": lambda a: ek.write(a, f"out.{ending}")}, writer),
        Job(f"read {ending}", {"AnnData": ek.read}, reader, prepare=partial(_written, ending)),
    ]


def _beside_python(ending):
    name, write, read = _FORMATS[ending]
    return _both_ways(
        ending,
        in_python(name, lambda a: write(a, f"peer.{ending}")),
        in_python(name + " with calamine" * (ending == "xlsx"), read),
    )


def _sample_sheet(adata):
    ek.io.write_table(adata.obs, "samples.tsv")
    return anndata.AnnData(adata.X, adata.obs[[]], adata.var)


def _gene_sets(adata):
    sets = np.array_split(adata.var_names.to_numpy(), adata.n_vars // 20)
    Path("sets.gmt").write_text("".join("\t".join([f"set {i}", "", *genes]) + "\n" for i, genes in enumerate(sets)))
    return "sets.gmt"


def _unlogged(adata):
    adata.X = 2**adata.X
    return adata


JOBS = [
    *(job for ending in _FORMATS for job in _beside_python(ending)),
    *_both_ways(
        "rds",
        in_r("saveRDS", "base", "function(x) saveRDS(x, 'peer.rds')"),
        in_r("readRDS", "base", "readRDS", lambda path: (path,)),
    ),
    *_both_ways(
        "arff",
        in_r("write.arff", "RWeka", "function(x) RWeka::write.arff(x, 'peer.arff')", lambda a: (a.to_df(),)),
        in_r("read.arff", "RWeka", "RWeka::read.arff", lambda path: (path,)),
    ),
    *_both_ways("gct"),
    Job("convert", {}, command="convert -o out.csv"),
    Job(
        "write a table",
        {"AnnData": lambda frame: ek.io.write_table(frame, "table.tsv")},
        in_python("pandas", lambda frame: frame.to_csv("peer.tsv", sep="\t")),
        prepare=lambda a: a.to_df().T.iloc[:, :6],
    ),
    Job(
        "read and join a sample sheet",
        {"AnnData": lambda a: ek.io.join_samples(a, ek.io.read_samples("samples.tsv"))},
        prepare=_sample_sheet,
    ),
    Job("read gene sets", {"AnnData": ek.io.read_gmt}, prepare=_gene_sets),
    Job("log2", {"AnnData": ek.pp.log2}, prepare=_unlogged),
    Job("simulate", {"AnnData": lambda a: ek.datasets.simulate(a.n_vars, [a.n_obs // 2] * 2)}),
]
