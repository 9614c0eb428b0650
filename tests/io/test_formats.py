"""GEO, GCT, PCL, ARFF, MaxQuant, SAM's layout, xlsx and GMT."""

import datetime
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import exprkit as ek

SERIES = """!Series_title\t"A title"

!Sample_title\t"first"\t"second"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"age: 58"\t"genotype/variation: WT/KO"
!Sample_characteristics_ch1\t"genotype/variation: a: b"\t""
!Sample_platform_id\t"GPL1"\t"GPL1"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
{rows}!series_matrix_table_end
"""
ROWS = "01\t1.5\t2\n02\t\t4\n03\t5\t6\n"
SOFT = """^DATABASE = Geo
^DATASET = GDS1
^SUBSET = GDS1_1
!subset_description = 035
!subset_sample_id = GSM2
!subset_type = individual
#GSM1 = Value for GSM1: liver
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGene ID
01\tA\t1.5\t2\t7
02\tB\tnull\t4\t8
03\tC\t5\t6\t9
!dataset_table_end
"""
GCT2 = "#1.2\t\t\t\n3\t2\t\t\nName\tDescription\ta\tb\n01\t7\t1.5\t2\n02\tna\t\t4\n03\t9\t5\t6\n"
GCT3 = "#1.3\n3\t2\t0\t2\nid\ta\tb\ndose\t1\t-666\ncell\tx\ty\n" + ROWS
PCL = "YORF\tNAME\tGWEIGHT\ta\tb\n\t\t\t-\t-\nEWEIGHT\t\t\t1\t0.5\n01\tA\t1\t1.5\t2\n02\t\t1\t\t4\n03\tC\t2\t5\t6\n"
ARFF = """% A comment
@RELATION 'a name'
@attribute 01 numeric
@attribute '02' REAL
@attribute class {'W T', KO}
@attribute "03" integer
@data
1.5, ?, KO, 5 % a remark
{0 2, 1 4, 3 6}
"""
MAXQUANT = (
    "Protein IDs\tMajority protein IDs\tScore\tIntensity\tIntensity a\tIntensity b\tLFQ intensity a\tLFQ intensity b\t"
    "Reverse\tEvidence IDs\n01\t01\t1\t9\t7\t8\t1.5\t2\t\t1;2\n"
    "02\t02\t1\t9\t7\t8\t0\t4\t+\t3\n03\t03\t1\t9\t7\t8\t5\t6\t\t4\n"
)
SAM = [[None, None, "(13.5, 1)", "(7, 0)"], ["01", 101, 1.5, 2], ["02", None, None, 4], ["03", 103, 5, 6]]
BOOK = {
    "About": [["Nothing here"]],
    "Data": [
        [None, "A title"],
        [],
        [None, "gene", "a", "b"],
        [None, "01", 1.5, "2"],
        [None, "02", "#N/A", 4],
        [None, "03", 5, 6],
    ],
}


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("content", "kind", "samples", "genes"),
    [
        (SERIES.format(rows=ROWS), "series_matrix", {"age": [58, None], "genotype_variation": ["a: b", "WT/KO"]}, {}),
        (SOFT, "soft", {"individual": [None, "035"]}, {"IDENTIFIER": ["A", "B", "C"], "Gene ID": [7, 8, 9]}),
        (GCT2, "gct", {}, {"Description": [7, None, 9]}),
        (GCT3, "gct", {"dose": [1, None], "cell": ["x", "y"]}, {}),
        (PCL, "pcl", {"EWEIGHT": [1, 0.5]}, {"NAME": ["A", None, "C"], "GWEIGHT": [1, 1, 2]}),
        (ARFF, "arff", {"class": ["KO", "W T"]}, {}),
        (MAXQUANT, "maxquant", {"original_name": ["LFQ intensity a", "LFQ intensity b"]}, {"Reverse": [0, 1, 0]}),
        ({"s": SAM}, "sam", {"time": [13.5, 7], "event": [1, 0]}, {"name": ["101", None, "103"]}),
        ("\t\t1\t2\n01\tx\t1.5\t2\n02\ty\t\t4\n03\tz\t5\t6\n", "sam", {"response": [1, 2]}, {}),
        (BOOK, "xlsx", {}, {}),
    ],
    ids=["series", "soft", "gct 1.2", "gct 1.3", "pcl", "arff", "maxquant", "sam", "sam as text", "xlsx"],
)
def test_values_and_annotations(file, content, kind, samples, genes):
    adata = ek.read(file(content))
    assert adata.uns["read"]["format"] == kind
    assert_array_equal(adata.X, [[1.5, np.nan, 5], [2, 4, 6]])
    assert list(adata.var_names) == ["01", "02", "03"]
    for table, expected in ((adata.obs, samples), (adata.var, genes)):
        found = table[list(expected)].astype(object)
        assert found.where(found.notna(), None).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SERIES.format(rows=""), "describes 2 samples but holds no values"),
        (SERIES.format(rows=ROWS)[:-30], "cut off"),
        (SERIES.format(rows=ROWS).replace('\t""', ""), "Line 6 has 1 values for 2 samples"),
        (SOFT[:-20], "cut off"),
        ("^SERIES = GSE1\n", "series matrix file instead"),
        (GCT2.rpartition("03")[0], "declares 3 genes, but there are 2"),
        (GCT2.replace("3\t2", "3\t5"), "declares 5 samples"),
        (GCT2.replace("1.2", "1.9"), "version 1.9"),
        (GCT3.replace("\t6", "\tsix"), "'six', which is not a number"),
        (PCL.partition("01")[0], "no rows"),
        (MAXQUANT.partition("01")[0], "no rows"),
        (ARFF.replace("1.5", "x"), "Line 8 has 'x' for '01'"),
        (ARFF.replace("KO, 5", "het, 5"), "does not declare: 'het'"),
        (ARFF.replace("?, ", ""), "3 values for 4 attributes"),
        (ARFF.replace("3 6", "4 6"), "not a sparse row"),
        (ARFF.replace("5 %", "5, {2} %"), "weight"),
        (ARFF.replace("REAL", "relational"), "Line 4 is not a numeric"),
        (ARFF.partition("@data")[0], "no line @data"),
        ("3 2 1\n# a b\n0 1 1\n", "pass this one as samples="),
        (
            {"s": [["gene", "a"], ["A", 1], ["B", "=1+1"]]},
            "Cell B3 holds a formula that was never calculated",
        ),
        ({"s": [["gene", "a"], ["A", 1], ["B", "#DIV/0!"]]}, "'#DIV/0!', which is not a number"),
        ({"s": [[], {"C": "gene", "D": "a"}, {"C": "A", "D": 1}, {"C": "B", "D": "1 mg"}]}, "Line 4, column 'a'"),
        ({"s": [["gene", "a"], ["A", 1], ["B", datetime.date(2020, 3, 1)]]}, "'2020-03-01', which is not a number"),
        (b"PK\x03\x04" + bytes(40), "not an xlsx workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(file, content, message):
    with pytest.raises(ek.InputError, match=message):
        ek.read(file(content))


def test_a_series_without_values_serves_as_a_sample_sheet(file):
    adata = ek.read(file("gene,second,first\nA,1,2\n", "counts.csv"), samples=file(SERIES.format(rows="")))
    assert list(adata.obs["geo_accession"]) == ["GSM2", "GSM1"]


def test_maxquant_options_and_names(file):
    path = file(MAXQUANT.replace("1;2", "1;" * 100_000))
    adata = ek.read(path, samples=file("sample,group\nLFQ intensity b,KO\na,WT\n", "sheet.csv"))
    assert adata.obs["group"].to_dict() == {"a": "WT", "b": "KO"}
    assert "1 zeros were taken as gaps" in " ".join(adata.uns["read"]["notes"])
    assert ek.read(path, zeros_are_gaps=False).X[0, 1] == 0
    assert_array_equal(ek.read(path, assay="Intensity").X, [[7] * 3, [8] * 3])


def test_choosing_a_sheet(file):
    path = file({"one": [["gene", "a"], ["A", 1]], "two": [["gene", "a"], ["A", 1.234], ["B", 567]]})
    assert "one of 'one', 'two'" in ek.read(path).uns["read"]["notes"][1]
    assert_array_equal(ek.read(path, sheet="two").X, [[1.234, 567]])
    assert_array_equal(ek.read(path, sheet="two", decimal=",").X, [[1.234, 567]])
    with pytest.raises(ek.InputError, match="sheet must be one of 'one', 'two'"):
        ek.read(path, sheet="three")


def test_a_formula_gives_its_saved_result_and_a_wrong_size_loses_nothing(file, tmp_path):
    original = zipfile.ZipFile(file({"s": [["gene", "a"], ["A", "=1+1"]]}))
    with original, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in original.namelist():
            content = original.read(name).replace(b'"A1:B2"', b'"A1"')
            saved.writestr(name, content.replace(b"<v />", b"<v>5</v>").replace(b"<v></v>", b"<v>5</v>"))
    assert_array_equal(ek.read(tmp_path / "saved.xlsx").X, [[5]])


def test_gmt(file):
    path = file("\ufeffone set\t\tA\t007\tA\t\r\n\r\ntwo\tabout it\tNA\r\n")
    assert ek.io.read_gmt(path) == {"one set": ["A", "007"], "two": ["NA"]}
    for text, message in {"a\t\tA\na\t\tB\n": "repeats the name", "a,,A\n": "tabs", "a\tb\n": "no gene sets"}.items():
        with pytest.raises(ek.InputError, match=message):
            ek.io.read_gmt(file(text))


def test_faults_in_the_text_of_a_series_are_borne(file):
    lines = [
        '!Sample_scan_protocol\t"5" disk\t"at 37 \N{DEGREE SIGN}C',
        '!Sample_source_name_ch1\t"a 5" flask"\t"\N{MICRO SIGN}m"',
        '!Sample_characteristics_ch1\t"genotype: null"\t"genotype: het"',
        '!Sample_label_ch1\t"Cy3"\t"Cy5"',
        '!Sample_label_ch2\t"Cy5"\t"Cy3"',
    ]
    text = SERIES.format(rows=ROWS).replace("!Sample_platform_id", "\n".join([*lines, "!Sample_platform_id"]))
    obs = ek.read(file(text.encode("latin-1"))).obs
    assert list(obs["source_name_ch1"]) == ['a 5" flask', "\N{MICRO SIGN}m"]
    assert (list(obs["genotype"]), list(obs["label_ch2"])) == (["null", "het"], ["Cy5", "Cy3"])


def test_gct_annotations_of_minus_666_are_missing_and_classes_have_one_spelling(file):
    with pytest.warns(ek.ExprkitWarning, match="one class"):
        obs = ek.read(file(GCT3.replace("-666", "-666.0").replace("x\ty", "Tumor\ttumor"))).obs
    assert (list(obs["dose"].isna()), list(obs["cell"])) == ([False, True], ["Tumor", "Tumor"])


def test_parquet_as_pandas_writes_it(tmp_path, file):
    pd.DataFrame({"a": [1.5, None], "b": [2, 3]}, ["007", "B"]).to_parquet(tmp_path / "a.parquet")
    adata = ek.read(tmp_path / "a.parquet")
    assert (list(adata.var_names), list(adata.obs_names)) == (["007", "B"], ["a", "b"])
    assert_array_equal(adata.X, [[1.5, np.nan], [2, 3]])
    with pytest.raises(ek.InputError, match="damaged, cut off"):
        ek.read(file((tmp_path / "a.parquet").read_bytes()[:-20]))
