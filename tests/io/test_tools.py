"""Each tool's layout. Every file in tools/ is made up, is named after its tool, and holds the same matrix."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import exprkit as ek
from exprkit.io.registry import TOOLS
from exprkit.study.view import expression_view

FOLDER = Path(__file__).parent / "tools"
FILES = sorted(path.name for path in FOLDER.iterdir())
VALUES = [[100, 200, 300], [400, np.nan, 600]]
#: The files whose tool has its own way to name samples.
SAMPLES = {
    "proteome_discoverer.txt": ["F1: 126, Sample, WT", "F1: 127N, Sample, KO"],
    "proteome_discoverer-peptides.txt": ["F1: Sample", "F2: Sample"],
    "mztab.mzTab": ["assay[1]", "assay[2]"],
    "mztab-m.mzTab": ["assay[1]", "assay[2]"],
}


def tool_of(name):
    return re.split("[-.]", name)[0]


def listed(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_the_matrix(name, forced):
    adata = ek.read(FOLDER / name, format=tool_of(name) if forced else None)
    assert adata.uns["read"]["format"] == tool_of(name)
    assert_array_equal(adata.X, VALUES)
    assert list(adata.obs_names) == SAMPLES.get(name, ["A", "B"])
    assert "original_name" not in adata.var


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("name", ["maxquant.txt", "diann-report.tsv", "diann-matrix.tsv", "spectronaut-pivot.tsv"])
def test_large_files_read_alike(name):
    assert_array_equal(ek.read(FOLDER / name).X, VALUES)


def test_every_tool_has_a_file():
    tested_elsewhere = {"perseus", "pcl", "sam", "metaboanalyst"}
    read_as = " ".join(ek.read(FOLDER / name).uns["read"]["notes"][0] for name in FILES)
    assert {tool.name for tool in TOOLS if f"as {tool.description}." not in read_as} == tested_elsewhere


@pytest.mark.parametrize(
    ("name", "scale", "genes", "samples"),
    [
        ("maxquant.txt", "intensities", {"peptides": [3, 2, 1], "decoy": [False, False, True]}, {}),
        ("diann-matrix.tsv", "intensities", {"symbol": ["TP53", "MYC", None], "peptides": [3, 2, 1]}, {}),
        ("diann-report.tsv", "intensities", {"symbol": ["TP53", "MYC", None], "peptides": [3, 1, 1]}, {}),
        ("spectronaut-long.tsv", "intensities", {"symbol": ["TP53", "MYC", None]}, {"group": ["WT", "KO"]}),
        ("fragpipe.tsv", "intensities", {"symbol": ["TP53", "MYC", None], "peptides": [3, 2, 1]}, {}),
        ("fragpipe-tmt.tsv", "log2", {"symbol": ["TP53", "MYC", None]}, {}),
        ("proteome_discoverer.txt", "intensities", {"peptides": [3, 2, 1]}, {"group": ["WT", "KO"]}),
        ("olink-long.tsv", "log2", {"LOD": [1, 2, 3]}, {"sample_type": ["SAMPLE", "PLATE_CONTROL"]}),
        ("olink-wide.tsv", "log2", {"symbol": ["TP53", "MYC", "EGFR"]}, {"batch": ["one", "two"]}),
        ("mztab.mzTab", "intensities", {}, {"group": ["WT", "KO"]}),
        (
            "msdial.txt",
            "intensities",
            {"symbol": ["alanine", None, "serine"]},
            {"group": ["WT", "KO"], "sample_type": ["Sample", "QC"], "batch": [1, 2], "injection_order": [2, 1]},
        ),
        ("progenesis.tsv", "intensities", {"symbol": ["alanine", None, "serine"]}, {"group": ["WT", "KO"]}),
        ("metabolon.tsv", "intensities", {"HMDB": ["HMDB1", None, "HMDB3"]}, {"group": ["WT", "KO"], "batch": [1, 2]}),
        ("featurecounts.txt", "counts", {"Length": [81, 52, 81]}, {}),
    ],
)
def test_what_else_the_file_says(name, scale, genes, samples, tmp_path):
    ek.write(ek.read(FOLDER / name), tmp_path / "a.h5ad")
    adata = ek.read(tmp_path / "a.h5ad")
    assert expression_view(adata).scale.name == scale
    assert {column: listed(adata.var[column]) for column in genes} == genes
    assert {column: listed(adata.obs[column]) for column in samples} == samples


@pytest.mark.parametrize("name", ["maxquant.txt", "fragpipe.tsv", "proteome_discoverer.txt", "spectronaut-pivot.tsv"])
def test_headers_as_r_rewrites_them(name, file):
    header, rest = (FOLDER / name).read_text().split("\n", 1)
    names = [re.sub(r"^(?=\.)", "X", re.sub(r"\W", ".", cell)) for cell in header.split("\t")]
    adata = ek.read(file("\t".join(names) + "\n" + rest))
    assert adata.uns["read"]["format"] == tool_of(name)
    assert_array_equal(adata.X, VALUES)


@pytest.mark.parametrize("name", ["diann-report.tsv", "olink-long.tsv", "fragpipe.tsv"])
def test_in_parquet(name, tmp_path):
    pd.read_csv(FOLDER / name, sep="\t").to_parquet(tmp_path / "a.parquet")
    assert_array_equal(ek.read(tmp_path / "a.parquet").X, VALUES)


def test_another_quantity():
    counts = ek.read(FOLDER / "fragpipe.tsv", quantity="spectral count")
    assert_array_equal(counts.X, [[4, 4, 1], [5, 0, 1]])
    assert expression_view(counts).scale.name == "counts"
    assert ek.read(FOLDER / "diann-report.tsv", quantity="PG.Quantity").X[0, 0] == 8
    with pytest.raises(ek.InputError, match=r"no quantity 'iBAQ'.*'MaxLFQ Intensity', 'Intensity'"):
        ek.read(FOLDER / "fragpipe.tsv", quantity="iBAQ")
    with pytest.raises(ek.InputError, match="several values for 'P1' in the sample 'A'"):
        ek.read(FOLDER / "diann-report.tsv", quantity="Precursor.Quantity")


def test_the_sheet_chooses_the_quantity_and_finds_samples_by_their_files(file):
    sheet = file("sample,group\nA Intensity,WT\nB Intensity,KO\n")
    assert_array_equal(ek.read(FOLDER / "fragpipe.tsv", samples=sheet).X, [[7, 7, 7], [8, np.nan, 8]])
    adata = ek.read(FOLDER / "mztab.mzTab", samples=file("sample,dose\nB,2\nA,1\n"))
    assert list(adata.obs["dose"]) == [1, 2]


@pytest.mark.parametrize(
    ("columns", "samples"),
    [
        (
            ["", " L", " H", " Exp1", " L Exp1", " H Exp1", " Exp2", " L Exp2", " H Exp2"],
            ["L Exp1", "H Exp1", "L Exp2", "H Exp2"],
        ),
        (["", " L", " H"], ["L", "H"]),
        (["", " 1 ctrl", " 2 ctrl", " ctrl"], ["1 ctrl", "2 ctrl", "ctrl"]),
    ],
)
def test_maxquants_totals_are_no_samples(file, columns, samples):
    header = "".join(f"\tIntensity{column}" for column in columns)
    text = f"Protein IDs\tMajority protein IDs{header}\nP1\tP1" + "\t5" * len(columns)
    assert list(ek.read(file(text)).obs_names) == samples


def test_maxquants_plexes_are_batches(file):
    columns = ["1", "2", "1 a", "2 a", "1 b", "2 b"]
    header = "".join(f"\tReporter intensity {kind}{column}" for kind in ("corrected ", "count ") for column in columns)
    adata = ek.read(file(f"Protein IDs\tMajority protein IDs{header}\nP1\tP1" + "\t5" * 12))
    assert list(adata.obs["batch"]) == ["a", "a", "b", "b"]


def test_a_control_on_each_plate_is_kept_twice(file):
    text = (FOLDER / "olink-long.tsv").read_text() + "B\tPLATE_CONTROL\tOID1\tTP53\tthree\t1\t7\n"
    adata = ek.read(file(text))
    assert adata.obs["batch"].to_dict() == {"A": "one", "B": "two", "B-1": "three"}
    assert list(adata.X[:, 0]) == [100, 400, 7]


def test_metabolons_sheets_of_annotations(file):
    book = {
        "Chemical Annotation": [["CHEM_ID", "CHEMICAL_NAME"], [50, "serine"], [35, "alanine"]],
        "Sample Meta Data": [["PARENT_SAMPLE_NAME", "GROUP_NAME"], ["B", "KO"], ["A", "WT"]],
        "Peak Area Data": [["PARENT_SAMPLE_NAME", 35, 50], ["A", 1, 2], ["B", 3, 4]],
    }
    adata = ek.read(file(book))
    assert_array_equal(adata.X, [[1, 2], [3, 4]])
    assert (list(adata.var["symbol"]), list(adata.obs["group"])) == (["alanine", "serine"], ["WT", "KO"])


def test_logs_under_a_tools_header_are_logs(file):
    values = np.random.default_rng(0).normal(25, 2, (60, 2))
    rows = "".join(f"P{n}\tP{n}\t{a}\t{b}\n" for n, (a, b) in enumerate(values))
    adata = ek.read(file("Protein IDs\tMajority protein IDs\tLFQ intensity A\tLFQ intensity B\n" + rows))
    assert expression_view(adata).scale.name == "log2"


def test_a_format_that_does_not_fit():
    with pytest.raises(ek.InputError, match=r"format= takes 'table', .*'diann'"):
        ek.read(FOLDER / "xcms.tsv", format="sequest")
    for name in ("fragpipe", "msdial", "progenesis", "metabolon", "olink", "perseus"):
        with pytest.raises(ek.InputError):
            ek.read(FOLDER / "diann-matrix.tsv", format=name)


def test_symbols_in_fasta_headers(file):
    text = "Accession,Description,Abundance: F1: Sample\nP1,p53 OS=Homo sapiens GN=TP53 PE=1,5\nP2,unknown,6\n"
    assert listed(ek.read(file(text)).var["symbol"]) == ["TP53", None]
