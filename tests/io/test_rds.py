"""Files that R wrote, read without R; and ours, opened by R."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import exprkit as ek
from r_reference._session import call

VALUES = np.array([[0.1, np.nan, 3], [4, 1 / 3, 6]])


@pytest.mark.parametrize("name", ["matrix", "ascii", "frame", "eset_in_list", "se", "ranged"])
def test_values_and_names(r_files, name):
    adata = ek.read(r_files / f"{name}.rds")
    assert adata.X.tobytes() == VALUES.tobytes()
    assert list(adata.obs_names) == ["s1", "WT/KO"]
    assert list(adata.var_names) == ["007", 'a"b', "gène"]


@pytest.mark.parametrize("name", ["eset_in_list", "se", "ranged"])
def test_annotations_keep_their_types_and_survive_h5ad(r_files, tmp_path, name):
    ek.write(ek.read(r_files / f"{name}.rds"), tmp_path / "a.h5ad")
    adata = ek.read(tmp_path / "a.h5ad")
    expected = {
        "group": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
        "dose_kg": [1.5, np.nan],
        "count": pd.array([None, 2], "Int64"),
        "treated": [True, False],
        "label": pd.Categorical(["10", None]),
        "day": pd.Categorical(["2020-02-29", None]),
    }
    pd.testing.assert_frame_equal(adata.obs, pd.DataFrame(expected, adata.obs_names))
    expected = {"symbol": pd.Categorical(["A", None, "NA"]), "rank": [3, 2, 1]}
    pd.testing.assert_frame_equal(adata.var, pd.DataFrame(expected, adata.var_names))


def test_other_assays_become_layers(r_files):
    assert_array_equal(ek.read(r_files / "se.rds").layers["counts"], VALUES)
    adata = ek.read(r_files / "eset_in_list.rds", assay="error")
    assert_array_equal(adata.X, VALUES / 10)
    assert_array_equal(adata.layers["exprs"], VALUES)


def test_whole_numbers_without_names(r_files):
    adata = ek.read(r_files / "unnamed.rds")
    assert_array_equal(adata.X, [[1, 2, 3], [4, 5, np.nan]])
    assert list(adata.var_names) == ["1", "2", "3"]


def test_a_workspace_needs_a_name_and_its_code_is_not_run(r_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ek.InputError, match=r"'x', 'eset'. Choose with name="):
        ek.read(r_files / "workspace.RData")
    assert ek.read(r_files / "workspace.RData", name="eset").uns["read"]["object"] == "eset"
    assert not list(tmp_path.iterdir())


@pytest.mark.live_r
def test_r_opens_what_we_write(awkward, tmp_path):
    ek.write(awkward, tmp_path / "a.rds")
    source = """function(path) {
      x <- readRDS(path)
      list(x = x, plain = is.matrix(x) && !any(is.nan(x)), names = dimnames(x), samples = attr(x, "samples"))
    }"""
    found = call(source, str(tmp_path / "a.rds"))
    assert found["plain"].all()
    assert_array_equal(found["x"], awkward.X.T)
    assert [list(names) for names in found["names"]] == [list(awkward.var_names), list(awkward.obs_names)]
    pd.testing.assert_frame_equal(found["samples"], awkward.obs, check_names=False)


@pytest.mark.live_r
def test_weka_opens_our_arff(awkward, tmp_path):
    ek.write(awkward, tmp_path / "a.arff")
    found = call("function(path) RWeka::read.arff(path)", str(tmp_path / "a.arff"))
    assert list(found.columns[-2:]) == ["dose", "group"]
    assert_array_equal(found.iloc[:, :-2], awkward.X)
    assert list(found["group"].dropna()) == ["=1+1", "WT/KO", 'a"b']


@pytest.mark.parametrize("name", ["dgeMatrix", "dgTMatrix", "dgRMatrix", "DGEList", "EList"])
def test_other_containers(r_files, name):
    adata = ek.read(r_files / "containers.RData", name=name)
    assert_array_equal(adata.X, VALUES)
    assert list(adata.obs_names) == ["s1", "WT/KO"]
    if name.endswith("List"):
        assert list(adata.obs["group"]) == ["low", "high"]
        assert adata.uns["scale"]["X"]["name"] == {"DGEList": "counts", "EList": "log2"}[name]


def test_integer_row_names_and_64_bit_integers(r_files):
    adata = ek.read(r_files / "containers.RData", name="entrez")
    assert list(adata.var_names) == ["7157", "672"]
    assert_array_equal(adata.X, [[3e9, np.nan], [1, 2]])


def test_zstd(r_files, file):
    packed = pa.compress((r_files / "unnamed.rds").read_bytes(), "zstd", asbytes=True)
    assert ek.read(file(packed)).shape == (2, 3)
    with pytest.raises(ek.InputError, match="compressed file is"):
        ek.read(file(packed[:-5]))
