"""Files beyond the stated limits are refused quickly and in little memory, and no file makes code run."""

import gzip
import json
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import zarr

import exprkit as ek
from exprkit.io import limits
from exprkit.io.readers import xlsx


def refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ek.InputError, match=message):
            ek.read(path)
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


def integers(*values):
    return struct.pack(f">{len(values)}i", *values)


def rds(body):
    return b"X\n" + integers(2, 0x40000, 0x20300) + body


def symbol(name):
    return integers(1, 0x40009, len(name)) + name


NULL = integers(254)
SEQUENCE = integers(238, 2) + symbol(b"compact_intseq") + NULL + integers(14, 3) + struct.pack(">3d", 2e9, 1, 1) + NULL
DIMENSIONS = integers(14 + 512, 1) + bytes(8) + integers(0x402) + symbol(b"dim") + integers(13, 2, 10**9, 10**9) + NULL


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rds(integers(19, 1) * 100_000 + NULL), "200 deep or more"),
        (rds(SEQUENCE), "sequences of more than"),
        (rds(integers(21, 2**31 - 1)), "sequences of more than"),
        (rds(integers(16, 2**31 - 1)), "cut off"),
        (b"RDX2\n" + rds(integers(0x402) + NULL * 3), "damaged"),
        (rds(DIMENSIONS), "damaged"),
        (rds(DIMENSIONS.replace(integers(10**9), integers(-(2**31)))), "damaged"),
        ("#1.3\n999999999999\t1\t0\t999999999999\nid\ta\nA\t1\n", "declares 999,999,999,999 genes"),
        ("#1.2\n1\t999999999999\nName\tDescription\ta\nA\tna\t1\n", "declares 999,999,999,999 samples"),
    ],
    ids=[
        "nesting",
        "sequence",
        "byte code",
        "length",
        "NULL as a name",
        "dimensions",
        "NA as a dimension",
        "gct rows",
        "gct columns",
    ],
)
def test_declared_sizes(file, content, message):
    refused(file(content), message)


def test_unpacked_size(file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 2**20)
    refused(file(gzip.compress(bytes(2**22)) * 4), "unpacks to more than")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**22))
    refused(tmp_path / "a.xlsx", "unpacks to more than")
    refused(file("@relation r\n" + "@attribute a real\n" * 1000 + "@data\n" + "{}\n" * 1000), "unpacks to more than")


def test_cells_of_a_sheet(file, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_SHEET_CELLS", 50_000)
    refused(file({"s": [{"XFD": 1}] * 10}), "spans more than")


def test_a_store_that_declares_a_huge_matrix(awkward, tmp_path):
    for name in ("a.h5ad", "a.zarr"):
        ek.write(awkward, tmp_path / name)
    with h5py.File(tmp_path / "a.h5ad", "r+") as stored:
        stored.create_dataset("uns/huge", (10**5, 10**5), np.float64, chunks=(10, 10))
    zarr.open_group(tmp_path / "a.zarr").create_array("uns/huge", shape=(10**5, 10**5), dtype=np.float64)
    for name in ("a.h5ad", "a.zarr"):
        refused(tmp_path / name, "unpacks to more than")


def test_h5ad_does_not_lead_to_other_files(awkward, tmp_path):
    ek.write(awkward, tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as stored:
        stored["uns/other"] = h5py.ExternalLink(str(tmp_path / "b.h5ad"), "/")
    refused(tmp_path / "a.h5ad", "points into another file")


def test_zarr_is_never_unpickled(awkward, tmp_path):
    ek.write(awkward, tmp_path / "a.zarr")
    layout = tmp_path / "a.zarr" / "obs" / "sample" / ".zarray"
    layout.write_text(
        json.dumps({**json.loads(layout.read_text()), "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]})
    )
    refused(tmp_path / "a.zarr", "pickled")
