"""h5ad and zarr: in memory, backed, and between generations of anndata."""

import subprocess
import sys
import tracemalloc

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from anndata import AnnData
from numpy.testing import assert_array_equal
from scipy import sparse

import exprkit as ek
from exprkit.study.record import FORMAT_VERSION, record

both = pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])


def dense(matrix):
    matrix = matrix.compute() if isinstance(matrix, da.Array) else matrix[:]
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@both
def test_every_part_comes_back(awkward, tmp_path, name):
    awkward.raw = awkward
    awkward.X = np.ones(awkward.shape, np.float32)
    awkward.layers["counts"] = sparse.csr_matrix(np.eye(4, 9))
    awkward.obsp["graph"] = sparse.csr_matrix(np.eye(4))
    awkward.obs["text"] = ["a", None, "b", "c"]
    awkward.varm["table"] = pd.DataFrame({"label": pd.array([None, *"abcdefgh"], "string")}, awkward.var_names)
    ranked = np.rec.fromarrays([np.array(["=1+1"], dtype=object)], names=["WT/KO"])
    awkward.uns["result"] = record({"k": 3}, groups=["WT/KO"], ranked=ranked, table=pd.DataFrame({"a": ["x"]}))
    ek.write(awkward, tmp_path / name)
    assert awkward.obs["text"].dtype != "category"
    found = ek.read(tmp_path / name)
    assert found.X.dtype == np.float32
    assert_array_equal(found.raw.X, awkward.raw.X)
    assert_array_equal(found.layers["counts"].toarray(), np.eye(4, 9))
    assert found.obsp["graph"].nnz == 4
    assert list(found.obs["text"].dropna()) == ["a", "b", "c"]
    assert list(found.varm["table"]["label"].dropna()) == list("abcdefgh")
    assert found.uns["result"]["ranked"]["WT/KO"][0] == "=1+1"
    assert list(found.uns["result"]["groups"]) == ["WT/KO"]


@both
@pytest.mark.parametrize("target", ["a.h5ad", "a.zarr", "a.tsv"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_stays_on_disk_and_can_be_written_even_over_itself(tmp_path, monkeypatch, name, target, storage):
    monkeypatch.setattr("exprkit.core.blocks.row_blocks.__defaults__", (4,))
    values = np.arange(12.0).reshape(3, 4)
    ek.write(AnnData(storage(values)), tmp_path / name)
    backed = ek.read(tmp_path / name, backed=True)
    assert backed.isbacked if name == "a.h5ad" else isinstance(backed.X, da.Array)
    ek.write(backed, tmp_path / target)
    assert_array_equal(dense(ek.read(tmp_path / target).X), values)


@both
def test_a_lazy_matrix_is_never_whole_in_memory(tmp_path, name):
    adata = AnnData(da.ones((2000, 5000), chunks=(100, 5000)))
    tracemalloc.start()
    with da.core.config.set(num_workers=2):
        ek.write(adata, tmp_path / "first.h5ad")
        ek.write(ek.read(tmp_path / "first.h5ad", backed=True), tmp_path / name)
    found = ek.read(tmp_path / name, backed=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * adata.X.nbytes
    assert np.asarray(found.X[-1]).sum() == 5000


def test_the_file_remembers_its_orientation(tmp_path):
    ek.write(AnnData(np.ones((3, 2))), tmp_path / "a.h5ad", gene_axis="obs")
    assert ek.read(tmp_path / "a.h5ad").obs_names.name == "gene"
    AnnData(np.ones((3, 2))).write_h5ad(tmp_path / "b.h5ad")
    turned = ek.read(tmp_path / "b.h5ad", transpose=True)
    assert (turned.shape, turned.obs_names.name) == ((2, 3), "sample")


def test_repeated_names_are_made_unique(tmp_path):
    with pytest.warns(UserWarning, match="not unique"):
        ek.write(AnnData(np.ones((1, 2)), var=pd.DataFrame(index=["A", "A"])), tmp_path / "a.h5ad")
    assert ek.read(tmp_path / "a.h5ad").var["original_name"].to_dict() == {"A": "A", "A-1": "A"}


def test_the_first_reading_is_still_on_record(file, tmp_path):
    first = ek.read(file("gene;a\nA;1,5\n"))
    ek.write(first, tmp_path / "a.h5ad")
    assert list(ek.read(tmp_path / "a.h5ad").uns["read"]["notes"]) == list(first.uns["read"]["notes"])


def test_text_is_stored_as_every_anndata_can_read_and_write_it(awkward, tmp_path):
    awkward.obs["text"] = pd.array(list("abcd"), "string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        awkward.write_h5ad(tmp_path / "new.h5ad", convert_strings_to_categoricals=False)
    ek.write(ek.read(tmp_path / "new.h5ad"), tmp_path / "a.h5ad")
    encodings = set()
    with h5py.File(tmp_path / "a.h5ad") as stored:
        stored.visititems(lambda _, item: encodings.add(item.attrs["encoding-type"]))
    assert "string-array" in encodings
    assert "nullable-string-array" not in encodings


def test_a_result_from_a_later_release_is_refused(awkward, tmp_path):
    awkward.uns["sam"] = {**record({"k": 1}), "version": "9.0", "format_version": FORMAT_VERSION + 1}
    ek.write(awkward, tmp_path / "a.h5ad")
    with pytest.raises(ek.InputError, match=r"'sam' was stored by exprkit 9.0.*Upgrade"):
        ek.read(tmp_path / "a.h5ad")


def test_a_cut_off_file(awkward, tmp_path, file):
    ek.write(awkward, tmp_path / "a.h5ad")
    with pytest.raises(ek.InputError, match="damaged, cut off"):
        ek.read(file((tmp_path / "a.h5ad").read_bytes()[:3000]))


def delete(path):
    path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize(
    ("entry", "damage"),
    [("X/0.0", delete), ("X/0.0", cut), ("layers/mask/0.0", delete), ("layers/mask/.zarray", delete), ("var/n/0", cut)],
)
def test_a_damaged_zarr_store(tmp_path, entry, damage, backed):
    adata = AnnData(np.random.default_rng(0).normal(size=(4, 9)), layers={"mask": np.zeros((4, 9), bool)})
    adata.var["n"] = range(9)
    ek.write(adata, tmp_path / "a.zarr")
    damage(tmp_path / "a.zarr" / entry)
    with pytest.raises(ek.InputError, match="It is damaged"):
        ek.read(tmp_path / "a.zarr", backed=backed)


@pytest.mark.filterwarnings("ignore:.*(autosharding|vlen-utf8)")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_other_writers_leave_out_only_chunks_of_zeros(tmp_path, zarr_format):
    for name, values in {"zeros": np.eye(8), "none": 1 + np.eye(8)}.items():
        group = zarr.open_group(tmp_path / name, mode="w", zarr_format=zarr_format)
        group.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for axis in ("obs", "var"):
            anndata.io.write_elem(group, axis, pd.DataFrame(index=list("abcdefgh")))
        matrix = group.create_array("X", data=values, chunks=(4, 4))
        matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    assert_array_equal(ek.read(tmp_path / "zeros").X, np.eye(8))
    delete(tmp_path / "none" / ("X/0.1" if zarr_format == 2 else "X/c/0/1"))
    with pytest.raises(ek.InputError, match="'X' has 3 of its 4 chunks"):
        ek.read(tmp_path / "none")


LIMITED = """
import resource, sys, anndata, numpy, exprkit
adata = anndata.AnnData(numpy.random.default_rng(0).normal(size=(50, 2000)))
for limit in (1_000, 50_000, 500_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for ending in ("h5ad", "tsv", "xlsx", "rds", "parquet"):
        try:
            exprkit.write(adata, f"a.{ending}")
        except exprkit.InputError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of files")
def test_a_full_disk_gives_one_message_and_leaves_nothing(tmp_path):
    done = subprocess.run([sys.executable, "-B", "-c", LIMITED], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert ["File too large" in line for line in done.stdout.splitlines()] == [True] * 15
    assert not list(tmp_path.iterdir())
