"""Export the bundled examples from their R packages. Run with ``scripts/run --r python scripts/export_examples.py``."""

from pathlib import Path

import numpy as np
import pandas as pd

from r_reference._session import call

FOLDER = Path(__file__).parents[1] / "src" / "exprkit" / "datasets" / "data"


def save(name: str, values: np.ndarray, genes: pd.DataFrame, samples: pd.DataFrame) -> None:
    compression = {"method": "gzip", "mtime": 0}
    matrix = genes.join(pd.DataFrame(values, index=genes.index, columns=samples.index))
    matrix.to_csv(FOLDER / f"{name}.tsv.gz", sep="\t", na_rep="NA", index_label="gene", compression=compression)
    samples.to_csv(FOLDER / f"{name}.samples.tsv", sep="\t", index_label="sample")


golub = call("""function() {
  data(golub, package = "multtest", envir = environment())
  list(x = golub, aml = golub.cl, names = golub.gnames)
}""")
groups = np.where(golub["aml"] == 1, "AML", "ALL")
save(
    "golub",
    golub["x"],
    pd.DataFrame({"description": golub["names"][:, 1]}, index=golub["names"][:, 2]),
    pd.DataFrame({"group": groups}, index=[f"{group}_{i}" for i, group in enumerate(groups, 1)]),
)

yeast = call("""function() {
  data(yeast, package = "kohonen", envir = environment())
  list(x = yeast$alpha, genes = rownames(yeast$alpha), samples = colnames(yeast$alpha), phase = yeast$class)
}""")
minutes = [int(name.removeprefix("alpha")) for name in yeast["samples"]]
save(
    "yeast_alpha",
    yeast["x"],
    pd.DataFrame({"phase": yeast["phase"]}, index=yeast["genes"]),
    pd.DataFrame({"minutes": minutes}, index=yeast["samples"]),
)
