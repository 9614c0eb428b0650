"""Reading delimited text and parquet and writing a workbook, beside pandas with its defaults."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek
from benchmarks.case import Case, Race, masked


def _race(path: Path, keep: object = None) -> Race:
    def check(ours: AnnData, peer: pd.DataFrame, keep: object = keep) -> str:
        assert len(ours.var_names) == len(peer)
        assert list(ours.obs_names) == list(peer.columns)
        # pandas' default parser is not correctly rounded.
        np.testing.assert_allclose(ours.X.T, peer.to_numpy(), rtol=1e-11)
        return "equal, but for pandas' rounding"

    separator = "," if ".csv" in path.suffixes else "\t"
    return Race(lambda: ek.read(path), lambda: pd.read_csv(path, sep=separator, index_col=0), check)


def _simulated(name: str, shape: tuple[int, int], values: Callable[[np.ndarray], np.ndarray], data: Path) -> Race:
    folder = TemporaryDirectory()  # It lasts as long as the race holds on to it.
    adata = AnnData(values(np.random.default_rng(1).normal(8, 2, shape[::-1])))
    adata.obs_names, adata.var_names = "s" + adata.obs_names, "g" + adata.var_names
    ek.write(adata, Path(folder.name) / name)
    return _race(Path(folder.name) / name, folder)


def _case(description: str, target: float, prepare: Callable[[Path], Race]) -> Case:
    return Case("read text", description, "pandas.read_csv", target, prepare)


def _rounded(x: np.ndarray) -> np.ndarray:
    return masked(x.round(4), 0.02)


def _parquet(data: Path) -> Race:
    folder = TemporaryDirectory()
    path = Path(folder.name) / "x.parquet"
    ek.write(AnnData(_rounded(np.random.default_rng(1).normal(8, 2, (100, 100_000)))), path)

    def check(ours: AnnData, peer: pd.DataFrame, keep: object = folder) -> str:
        np.testing.assert_array_equal(ours.X.T, peer.iloc[:, 1:])
        return "equal"

    return Race(lambda: ek.read(path), lambda: pd.read_parquet(path), check)


def _workbook(data: Path) -> Race:
    folder = TemporaryDirectory()
    paths = [Path(folder.name) / name for name in ("ours.xlsx", "peer.xlsx")]
    table = pd.DataFrame(np.random.default_rng(1).normal(8, 2, (5500, 285))).add_prefix("s").add_prefix("g", axis=0)

    def check(ours: None, peer: None, keep: object = folder) -> str:
        np.testing.assert_allclose(*(pd.read_excel(path, index_col=0, engine="calamine") for path in paths), rtol=1e-14)
        return "equal, but for openpyxl's rounding"

    return Race(lambda: ek.io.write_workbook({"a": table}, paths[0]), lambda: table.to_excel(paths[1]), check)


CASES = [
    Case("read parquet", "100,000 x 100, 2% gaps", "pandas.read_parquet", 0.5, _parquet),
    Case("write xlsx", "5,500 x 285", "DataFrame.to_excel", 5, _workbook),
    _case("100,000 x 100, 4 decimals, 2% gaps", 2, partial(_simulated, "x.tsv", (100_000, 100), _rounded)),
    _case("50,000 x 100, 17 digits", 2, partial(_simulated, "x.csv", (50_000, 100), np.asarray)),
    _case("60,000 x 200 counts", 2, partial(_simulated, "x.tsv", (60_000, 200), lambda x: np.floor(2**x))),
    _case("2,000 x 5,000, wide", 2, partial(_simulated, "x.tsv", (2_000, 5_000), _rounded)),
    _case("100,000 x 100, gzip", 2, partial(_simulated, "x.tsv.gz", (100_000, 100), _rounded)),
    _case("GSE12470, gzip", 2, lambda data: _race(data / "gse12470_ovarian.tsv.gz")),
]
