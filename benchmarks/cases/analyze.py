"""The whole of ``exprkit analyze``, as a new process, beside samr alone."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import exprkit as ek
from benchmarks.case import Case, Race
from r_reference._session import call

_SAMR = """function(x, y) {
  data <- list(x = x, y = y, logged2 = TRUE, geneid = seq_len(nrow(x)), genenames = seq_len(nrow(x)))
  fit <- samr::samr(data, resp.type = "Multiclass", nperms = 100, random.seed = 1)
  table <- samr::samr.compute.siggenes.table(fit, 0, data, samr::samr.compute.delta.table(fit), all.genes = TRUE)
  sum(as.numeric(table$genes.up[, "q-value(%)"]) <= 5)
}"""


def _whole_run(data: Path) -> Race:
    matrix, samples = data / "gse12470_ovarian.tsv.gz", data / "gse12470_ovarian.samples.tsv"
    adata = ek.read(matrix, samples=samples)

    def ours() -> int:
        with TemporaryDirectory() as folder:
            command = ["exprkit", "analyze", matrix, "--samples", samples, "--group", "group", "-o", folder]
            subprocess.run([sys.executable, "-m", *command], capture_output=True, check=True)
            return pd.read_csv(Path(folder) / "sam.tsv", sep="\t")["significant"].sum()

    def check(our_count: int, their_count: list[int]) -> str:
        assert our_count == their_count[0]
        return f"{our_count:,} genes in both"

    return Race(ours, lambda: call(_SAMR, adata.X.T, adata.obs["group"].cat.codes.to_numpy() + 1), check)


CASES = [Case("`exprkit analyze`, with cross-validation and report", "GSE12470", "samr alone", 1 / 3, _whole_run)]
