"""Running the command line inside the test process, in a folder with a small study in it."""

from dataclasses import dataclass

import numpy as np
import pytest

import exprkit as ek
from exprkit.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Raw intensities with gaps in expr.tsv, and samples.csv in reverse order. Returns the truth, on the log scale."""
    monkeypatch.chdir(tmp_path)
    adata = ek.datasets.simulate(150, (7, 7), changed=0.2, effect=3, missing=0.02)
    adata.obs["known"] = adata.obs["group"].where(~np.isin(np.arange(14), [0, 13]))
    adata.obs["patient"] = [*range(7), *range(7)]
    adata.obs["lonely"] = ["a"] * 13 + ["b"]
    adata.obs["minutes"] = np.arange(14) * 5
    (2 ** adata.to_df().T).to_csv("expr.tsv", sep="\t", na_rep="NA")
    adata.obs[::-1].to_csv("samples.csv")
    return adata
