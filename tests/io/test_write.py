"""What is written comes back, text stays text, and a file is whole or absent."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import exprkit as ek
from exprkit.io.writers.table import write_table

ENDINGS = ["tsv", "csv", "TXT.gz", "csv.bz2", "tsv.xz", "gct", "arff", "xlsx", "rds", "parquet", "h5ad", "zarr"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_round_trip(awkward, tmp_path, ending):
    awkward.X[1, 1] = -np.inf
    before = awkward.copy()
    ek.write(awkward, tmp_path / f"a.{ending}")
    found = ek.read(tmp_path / f"a.{ending}")
    assert_array_equal(found.X, before.X)
    pd.testing.assert_index_equal(found.obs_names, before.obs_names)
    pd.testing.assert_index_equal(found.var_names, before.var_names)
    pd.testing.assert_frame_equal(awkward.obs, before.obs)
    if ending in ("gct", "xlsx", "rds", "h5ad", "zarr"):
        pd.testing.assert_frame_equal(found.obs, before.obs)
        pd.testing.assert_frame_equal(found.var, before.var)
    if ending == "arff":
        pd.testing.assert_series_equal(found.obs["group"], before.obs["group"])


def test_storage_and_orientation_do_not_change_the_file(awkward, tmp_path):
    adata = awkward[:, 5:].copy()
    adata.X = adata.X.astype(np.float32)
    adata.layers["sparse"] = sparse.csr_matrix(adata.X)
    unnamed = adata.T.copy()
    unnamed.obs_names.name = unnamed.var_names.name = None
    calls = [(adata, {}), (adata.T, {}), (adata[:], {}), (adata, {"layer": "sparse"}), (unnamed, {"gene_axis": "obs"})]
    for number, (data, options) in enumerate(calls):
        ek.write(data, tmp_path / f"{number}.tsv", **options)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    assert_array_equal(ek.read(tmp_path / "0.tsv").X, adata.X)


def test_gct_is_version_1_2_without_annotations(file, tmp_path):
    ek.write(ek.read(file("gene,a,b\nA,1.5,NA\n")), tmp_path / "a.gct")
    assert (tmp_path / "a.gct").read_text() == "#1.2\n1\t2\nName\tDescription\ta\tb\nA\tna\t1.5\t\n"
    ek.write(ek.read(tmp_path / "a.gct"), tmp_path / "a.h5ad")
    assert ek.read(tmp_path / "a.h5ad").var["Description"].isna().all()


TABLE = pd.DataFrame(
    {"=score": [-1.5, np.nan, 0.1 + 0.2, np.inf], "hit": [True, False, True, False], "sign": ["+", "-1", "#N/A", "@a"]},
    index=pd.Index(["=1+1", 'a"b', "<script>", "WT/KO,\n"], name="gene"),
)


def test_a_table_in_xlsx_has_no_formula(tmp_path):
    write_table(TABLE, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert list(zip(*sheet.values, strict=True)) == [
        ("gene", *TABLE.index),
        ("=score", -1.5, None, 0.1 + 0.2, "Inf"),
        ("hit", *TABLE["hit"]),
        ("sign", *TABLE["sign"]),
    ]
    assert {cell.data_type for row in sheet for cell in row if isinstance(cell.value, str)} == {"s"}


def test_a_table_as_text_has_no_formula(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as text:
        assert list(csv.reader(text)) == [
            ["gene", "'=score", "hit", "sign"],
            ["'=1+1", "-1.5", "True", "+"],
            ['a"b', "NA", "False", "-1"],
            ["<script>", "0.30000000000000004", "True", "#N/A"],
            ["WT/KO,\n", "Inf", "False", "'@a"],
        ]


def test_a_table_leaves_out_row_numbers(tmp_path):
    write_table(pd.DataFrame({"a": [1], "b": [0.5]}), tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "a\tb\n1\t0.5\n"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.doc", {}, "Cannot tell the format"),
        ("a.h5ad.gz", {}, "Cannot tell the format"),
        ("a.tsv", {"layer": "absent"}, "no layer 'absent'"),
        ("a.tsv", {"overwrite": False}, "exists already"),
        ("a.h5ad", {"layer": "x"}, "holds every layer"),
        ("a.h5ad", {}, "'WT/KO' in uns"),
        ("a.xlsx", {}, "control character"),
    ],
)
def test_a_refused_write_leaves_the_old_file(awkward, file, tmp_path, name, options, message):
    awkward.uns["WT/KO"] = 1
    awkward.var["note"] = "\a"
    path = file("old", name)
    with pytest.raises(ek.InputError, match=message):
        ek.write(awkward, path, **options)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_atomic_path(tmp_path):
    path = tmp_path / "new" / "a.txt"
    with ek.io.atomic_path(path) as temporary:
        temporary.write_text("whole")
        assert not path.exists()

    def interrupted():
        with ek.io.atomic_path(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["whole"]


def test_only_a_zarr_folder_is_replaced(awkward, tmp_path):
    ek.write(awkward, tmp_path / "a.zarr")
    ek.write(awkward[:2], tmp_path / "a.zarr")
    assert ek.read(tmp_path / "a.zarr").n_obs == 2
    (tmp_path / "b.zarr" / "thesis").mkdir(parents=True)
    with pytest.raises(ek.InputError, match="holds other files"):
        ek.write(awkward, tmp_path / "b.zarr")


def test_xlsx_keeps_names_that_look_like_escapes_and_long_whole_numbers(tmp_path):
    adata = ek.datasets.simulate(2, (1, 1))
    adata.var_names, adata.var["barcode"] = ["tile_x0020_y0002", "_x005F_x0041_"], [20230101120000122, 7]
    ek.write(adata, tmp_path / "a.xlsx")
    stored = ek.read(tmp_path / "a.xlsx")
    assert list(stored.var_names) == list(adata.var_names)
    assert list(stored.var["barcode"]) == ["20230101120000122", "7"]


def test_a_workbook_of_several_tables(tmp_path):
    mixed = pd.DataFrame({"a": [True, 1, "007", None], "b": pd.Categorical(["<&>", None, " x", "<&>"])})
    long = "a contrast with a name that is far too long"
    titles = ["WT/KO vs [x]", "wt:ko vs [X]", long, long + "er", "'History'", "history"]
    ek.io.write_workbook(
        dict(zip(titles, [TABLE, mixed, mixed[:0], mixed[[]], mixed, mixed], strict=True)), tmp_path / "a.xlsx"
    )
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    legal = ["WT_KO vs _x_", "wt_ko vs _X_ (2)", long[:31], long[:27] + " (2)", "_History_", "history (2)"]
    assert book.sheetnames == legal
    rows = list(book.worksheets[1].values)
    assert rows == [("a", "b"), (True, "<&>"), (1, None), ("007", " x"), (None, "<&>")]
    assert [type(row[0]) for row in rows[1:3]] == [bool, int]
    assert list(book.worksheets[2].values) == [("a", "b")]
