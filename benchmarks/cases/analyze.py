"""The whole of ``exprkit analyze``, as a new process, beside impute.knn and samr alone."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import exprkit as ek
from benchmarks.case import Case, Race
from r_reference._session import call

_IMPUTE_AND_SAMR = """function(x, y) {
  capture.output(x <- impute::impute.knn(x)$data)
  data <- list(x = x, y = y, logged2 = TRUE, geneid = seq_len(nrow(x)), genenames = seq_len(nrow(x)))
  fit <- samr::samr(data, resp.type = "Two class unpaired", nperms = 100, random.seed = 1)
  table <- samr::samr.compute.siggenes.table(fit, 0, data, samr::samr.compute.delta.table(fit), all.genes = TRUE)
  sum(as.numeric(rbind(table$genes.up, table$genes.lo)[, "q-value(%)"]) <= 5)
}"""


def _whole_run(data: Path) -> Race:
    adata = ek.datasets.simulate(5500, (140, 145), effect=0.5, n_factors=10, missing=0.05)
    scratch = TemporaryDirectory()
    adata.to_df().T.round(4).to_csv(Path(scratch.name, "expr.tsv"), sep="\t")
    adata.obs.to_csv(Path(scratch.name, "samples.csv"))

    def ours() -> int:
        command = "exprkit analyze expr.tsv --samples samples.csv --group group -o out --overwrite"
        subprocess.run([sys.executable, "-m", *command.split()], cwd=scratch.name, capture_output=True, check=True)
        return pd.read_csv(Path(scratch.name, "out", "sam.tsv"), sep="\t")["significant"].sum()

    def check(our_count: int, their_count: list[int]) -> str:
        # The fills differ, and only ours are normalised.
        assert 0.8 < our_count / their_count[0] < 1.25
        return f"SAM lists {our_count:,} genes; in R {their_count[0]:,}"

    return Race(ours, lambda: call(_IMPUTE_AND_SAMR, adata.X.T, adata.obs["group"].cat.codes.to_numpy() + 1), check)


CASES = [
    Case("all of `exprkit analyze`", "simulated 5,500 x 285, 5% gaps", "impute.knn, then samr", 1 / 2.5, _whole_run)
]
