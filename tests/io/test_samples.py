"""Sample sheets are joined by name, and mismatches are named."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.io import join_samples


@pytest.fixture
def matrix(file):
    return file("gene,1a,s-2,S3\nA,1,2,3\nB,4,5,6\n", "matrix.csv")


SHEET = "sample,group,dose\nS3,KO,2.5\n1a,WT,1\ns-2,None,NA\n"


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        "\ufeffStudy;;\n;;\n" + SHEET.replace(",", ";").replace(".", ",") + ";;\n",
        "Study,Liver,mouse\n" + SHEET,
        SHEET.replace(",", " ,").replace(" ,NA", ""),
        SHEET + "1a,WT,1\n",
        "group\tdose\tarray\nKO\t2.5\tS3\nWT\t1\t1a\nNone\t\ts-2\n",
        '"group" "dose"\n"s3" "KO" 2.5\n"X1a" "WT" 1\n"s.2" "None" NA\n',
        {
            "notes": [["x"]],
            "Samples": [["sample", "group", "dose"], ["S3", "KO", 2.5], ["1a", "WT", 1], ["s-2", "None"]],
        },
    ],
    ids=["clean", "spreadsheet", "title", "typed", "row twice", "names last", "from R", "xlsx"],
)
def test_joined_by_name(file, matrix, sheet):
    obs = ek.read(matrix, samples=file(sheet)).obs
    assert list(obs.index) == ["1a", "s-2", "S3"]
    assert list(obs.columns) == ["group", "dose"]
    assert list(obs["group"]) == ["WT", "None", "KO"]
    assert obs["group"].dtype == "category"
    np.testing.assert_array_equal(obs["dose"], [1, np.nan, 2.5])


def test_extra_and_missing_samples_are_named(file, matrix):
    with pytest.warns(ek.ExprkitWarning) as caught:
        adata = ek.read(matrix, samples=file("sample,group,age\nS3,KO,3\nS4,other,old\n1a,WT,1\n"))
    lacks, extra = (str(warning.message) for warning in caught)
    assert "lacks 's-2'" in lacks
    assert "also lists 'S4'" in extra
    assert {lacks, extra} < set(adata.uns["read"]["notes"])
    assert list(adata.obs["group"].cat.categories) == ["KO", "WT"]
    np.testing.assert_array_equal(adata.obs["age"], [1, np.nan, 3])


def test_signs_tell_samples_apart(file):
    with pytest.warns(ek.ExprkitWarning):
        adata = ek.read(file("gene,CD4+,CD8-,b\nA,1,2,3\n", "m.csv"), samples=file("sample,n\nCD4-,1\nCD8+,2\nb,3\n"))
    assert adata.obs["n"].isna().tolist() == [True, True, False]


def test_labels_that_differ_in_case_are_one_class(file, matrix):
    with pytest.warns(ek.ExprkitWarning, match="'WT', 'wt' differ only in case"):
        group = ek.read(matrix, samples=file(SHEET.replace("None", "wt"))).obs["group"]
    assert (list(group), list(group.cat.categories)) == (["WT", "WT", "KO"], ["KO", "WT"])


def test_codes_stay_text(file, matrix):
    obs = ek.read(
        matrix, samples=file("sample\tcode\tdose\tsick\n1a\t01\t1,234\tTRUE\ns-2\t1\t5\tfalse\nS3\t2\t6\tTRUE\n")
    ).obs
    assert obs.iloc[0].tolist() == ["01", "1,234", True]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,group\nx,WT\ny,KO\n", "No column names the samples"),
        ("sample,group\nA,WT\nB,KO\n", "transpose=True"),
        (SHEET + "1a,KO,1\n", "'1a' twice"),
        (SHEET.partition("\n")[2], "Add a header row"),
        ("sample,group\n", "no rows"),
        (SHEET.replace("WT", "WT\0"), "NUL character"),
        ("2 2 1\n# a b\na b\n", "2 labels, but the matrix has 3"),
        ("3 2 1\n# a b\n1 0 0\n", "unclear which"),
        ("3 2 1\n# a b\na b\n", "has 2 labels"),
    ],
)
def test_a_refused_sheet_changes_nothing(file, matrix, sheet, message):
    adata = ek.read(matrix)
    notes = list(adata.uns["read"]["notes"])
    with pytest.raises(ek.InputError, match=message):
        join_samples(adata, file(sheet))
    assert adata.obs.columns.empty
    assert list(adata.uns["read"]["notes"]) == notes


@pytest.mark.parametrize("labels", ["0 1 0", "WT KO WT", "w\tk\tw"])
def test_cls_keeps_the_order_of_its_classes(file, matrix, labels):
    group = ek.read(matrix, samples=file(f"3 2 1\n# WT KO\n{labels}\n")).obs["group"]
    assert (list(group), list(group.cat.categories)) == (["WT", "KO", "WT"], ["WT", "KO"])


def test_numeric_cls(file, matrix):
    assert list(ek.read(matrix, samples=file("#numeric\n#time\n0 1.5 3\n")).obs["time"]) == [0, 1.5, 3]


def test_a_data_frame_joins_a_turned_view(matrix):
    adata = ek.read(matrix)
    turned = adata.T[:1]
    join_samples(turned, pd.DataFrame({"group": ["c", "a", "b"]}, index=["S3", "1a", "s-2"]))
    assert list(turned.var["group"]) == ["a", "b", "c"]
    assert turned.var_names.name == "sample"
    assert adata.obs.columns.empty


@pytest.mark.parametrize("label", ["null", "NULL", "Na", "None"])
def test_a_class_may_sound_like_a_gap(file, matrix, label):
    obs = ek.read(matrix, samples=file(f"sample,group,dose\n1a,WT,1\ns-2,{label},null\nS3,N/A,2\n")).obs
    assert list(obs["group"].dropna()) == ["WT", label]
    np.testing.assert_array_equal(obs["dose"], [1, np.nan, 2])


def test_genotypes_differ_by_case(file, matrix):
    assert ek.read(matrix, samples=file("sample,group\n1a,AA\ns-2,Aa\nS3,aa\n")).obs["group"].nunique() == 3


def test_the_header_of_a_cbioportal_sheet(file, matrix):
    top = "#Sample\tType\tAge\n#The id\tThe type\tThe age\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\n"
    sheet = file(top + "SAMPLE_ID\tTYPE\tAGE\n1a\tx\t1\ns-2\ty\t2\nS3\tx\t3\n")
    assert ek.read(matrix, samples=sheet).obs.to_dict("list") == {"TYPE": ["x", "y", "x"], "AGE": [1, 2, 3]}


def test_paths_join_by_their_file_unless_two_share_it(file):
    matrix = file("gene,D:\\raw\\a1.raw,/data/b.mzML.gz,x/c.bam,y/c.bam,WT/KO\nA,1,2,3,4,5\n", "matrix.csv")
    with pytest.warns(ek.ExprkitWarning):
        obs = ek.read(matrix, samples=file("sample,n\na1,1\nB.raw,2\nc,3\nKO,4\n")).obs
    np.testing.assert_array_equal(obs["n"], [1, 2, np.nan, np.nan, np.nan])


def test_cls_labels_in_another_case_go_by_name(file, matrix):
    assert list(ek.read(matrix, samples=file("3 2 1\n# ALL AML\naml aml all\n")).obs["group"]) == ["AML", "AML", "ALL"]
