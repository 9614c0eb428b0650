"""Tables as people save them read like clean ones, or get a message that names the doubt."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import exprkit as ek

pytestmark = pytest.mark.usefixtures("either_parser")

CLEAN = "gene,s1,s2,s3\nA,1.5,2,-3\nB,NA,0.25,1e3\nIDS,7,8,9\nD,4,5,6\n"
VALUES = [[1.5, np.nan, 7, 4], [2, 0.25, 8, 5], [-3, 1000, 9, 6]]
TABS = CLEAN.replace(",", "\t")


def notes(adata):
    return " ".join(adata.uns["read"]["notes"])


SAME = {
    "clean": CLEAN,
    "tabs": TABS,
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "space before a quote": CLEAN.replace("D,", ' "D",'),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": TABS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Liver, 2020\n\n" + CLEAN,
    "padded title": "Liver,,,\nExported:,today,,\n,,,\n" + CLEAN,
    "groups above the header": ",ctrl,ctrl,treated\n" + CLEAN,
    "comments": "# a, b, c, d\n" + CLEAN.replace("B,", "# checked\nB,"),
    "commented header": "#" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,\n,,,\n",
    "rule": CLEAN.replace("s3\n", "s3\n,-,-,-\n"),
    "footer": CLEAN + ",,,\nSource: the lab,,,\n",
    "total row": CLEAN + "Total,12.5,15.25,1012\n",
    "total column": CLEAN.replace("\n", ",9\n").replace("s3,9", "s3,Total"),
    "empty corner": CLEAN.removeprefix("gene"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("s3,", "s3"),
    "write.table": '"s1" "s2" "s3"\n"A" 1.5 2 -3\n"B" NA 0.25 1000\n"IDS" 7 8 9\n"D" 4 5 6\n',
    "write.table with row numbers": "id\ts1\ts2\ts3\n"
    + "".join(f"{n}\t{line}\n" for n, line in enumerate(TABS.splitlines()[1:], 1)),
    "pandas' index": "".join(f"{n if n >= 0 else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines(), -1)),
    "ids last": "s1,s2,s3,gene\n1.5,2,-3,A\nNA,0.25,1e3,B\n7,8,9,IDS\n4,5,6,D\n",
    "grouped thousands": TABS.replace("1e3", "1,000.0"),
    "typographic minus": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    **{f"gap {word}": CLEAN.replace("NA", word) for word in ["", "NaN", "null", "NULL", "#N/A", "n/a", " NA ", "-"]},
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_reads_like_the_clean_table(file, text):
    adata = ek.read(file(text))
    assert_array_equal(adata.X, VALUES)
    assert (adata.X.dtype, adata.obs_names.name, adata.var_names.name) == (np.float64, "sample", "gene")
    assert list(adata.obs_names) == ["s1", "s2", "s3"]
    assert list(adata.var_names) == ["A", "B", "IDS", "D"]


REFUSED = {
    "stray word": (CLEAN.replace("D,4,5", "D,4,oops"), "Line 5, column 's2', holds 'oops'"),
    "mostly one word": ("gene,a,b\nA,n.d.,1\nB,n.d.,2\nC,n.d.,3\nD,4,5\n", r"missing=\['n.d.'\]"),
    "several words": ("gene,a,b\nA,n.d.,1\nB,failed,2\nC,4,5\n", "column 'a', holds 'n.d.'"),
    "below detection": ("gene,a,b\nA,<0.1,1\nB,<0.2,2\n", "holds '<0.1'"),
    "spreadsheet errors": ("gene,a,b\nA,#DIV/0!,1\nB,#DIV/0!,2\n", "holds '#DIV/0!'"),
    "comma or thousands": ("gene\ta\nA\t5\nB\t6\nC\t7\nD\t1,234\n", "Line 5.*'1,234'.*decimals or thousands"),
    "point or thousands": ("gene;a\nA;5\nB;6\nC;7\nD;1.234\n", "'1.234'.*decimals or thousands"),
    "points beside hundreds": ("gene\ta\nA\t1.234\nB\t987\n", "'1.234'.*decimals or thousands"),
    "both marks": (TABS.replace("\t6", "\t6,125"), "Line 5, column 's3', holds '6,125'.*unclear"),
    "short row": (CLEAN.removesuffix(",6\n"), "Line 5 .* has 3 cells.*cut off"),
    "long row": (CLEAN.replace("D,4", "D,4,5"), "Line 5 .* has 5 cells"),
    "open quote": (CLEAN.replace("IDS", '"IDS').replace("D,", 'D",'), "Line 4 opens a quote"),
    "no header": (CLEAN.partition("\n")[2], "header seems to be missing"),
    "two headers": (CLEAN.replace("s3\n", "s3\nkind,WT,WT,KO\n"), "Line 2 .* second header"),
    "no ids": ("s1,s2\n1.5,2\n2.5,3\n", "id_column="),
    "unnamed sample": (CLEAN.replace("s2", ""), "Column 3 holds numbers but has no name"),
    "a name short": (CLEAN.replace(",s3", ""), "one name short"),
    "no numbers": ("sample,group\na,WT\nb,KO\n", "sample sheet"),
    "one column": ("gene\nA\nB\n", "only one column"),
    "header only": ("gene,s1\n", "no rows"),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "NUL in an annotation": ("gene,symbol,a\nA,x\0,1\n", "NUL character"),
    "short row between spaces": ('"a" "b"\n"A" 1 2\n"B" 1 2\n"C" 1 2\n"D" 1 \n', "Line 5 .* has 2 cells"),
    "another encoding": (CLEAN.replace("D,", "é,").encode("cp1252"), "not UTF-8.*encoding="),
    "cut-off gzip": (gzip.compress(CLEAN.encode())[:-12], "cut off"),
    "damaged gzip": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
    "old Excel": (b"\xd0\xcf\x11\xe0" + bytes(20), "old .xls"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_with_the_cause(file, content, message):
    with pytest.raises(ek.InputError, match=f"^data.txt: .*{message}"):
        ek.read(file(content))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("gene\ta\nA\t1,234\n", {"decimal": ","}, [[1.234]]),
        ("gene\ta\nA\t1,234\n", {"decimal": "."}, [[1234]]),
        ("gene\ta\nA\t1,234\nB\t1,234,567\n", {}, [[1234, 1234567]]),
        ("gene;a\nA;1.234\nB;1.234,5\n", {}, [[1234, 1234.5]]),
        ("gene\ta\nA\t7.125\nB\t8.250\n", {}, [[7.125, 8.25]]),
        ("gene,a\nA,1\nB,2\nC,3\nD,-999\nE,n.d.\n", {"missing": ["n.d.", "-999"]}, [[1, 2, 3, np.nan, np.nan]]),
        ("gene,a\nA,0\nB,2\n", {"zeros_are_gaps": True}, [[np.nan, 2]]),
        ("gene:a\nA:1\n", {"separator": ":"}, [[1]]),
        ("gene,a\né,1\n".encode("utf-16"), {"encoding": "utf-16"}, [[1]]),
        ("Zeit,0,7\nA,1,2\n", {"header_row": 1}, [[1], [2]]),
        ('"a" "b"\n"A" 1 2\n"B" 3 4\n', {}, [[1, 3], [2, 4]]),
        ("Liver, 2020\n,a,b\nA,1,2\nB,3,4\n", {}, [[1, 3], [2, 4]]),
        ("gene,0,7\nA,1,2\n", {}, [[1], [2]]),
        ("gene,GC,a\nA,0.4,2\n", {"annotations": ["GC"]}, [[2]]),
        ("gene,length,a\nA,1,2\n", {"annotations": []}, [[1], [2]]),
        ("gene,RT,start,total,a\nA,1,2,3,4\n", {}, [[1], [2], [3], [4]]),
        ("a,tag\n1.5,7\n2.5,8\n", {"id_column": "tag"}, [[1.5, 2.5]]),
        ("gene,a,b\nA,1,\nB,2,\n", {}, [[1, 2], [np.nan, np.nan]]),
    ],
)
def test_options_and_evidence_settle_doubt(file, content, options, expected):
    assert_array_equal(ek.read(file(content), **options).X, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "a"}, "sheet= does not apply"),
        ({"backed": True}, "Only h5ad and zarr"),
        ({"decimal": ";"}, "decimal must be"),
        ({"separator": "ab"}, "one character"),
        ({"encoding": "klingon"}, "no text encoding"),
        ({"header_row": 99}, "beyond the end"),
        ({"annotations": ["GC"]}, "no column 'GC'"),
    ],
)
def test_no_option_is_ignored(file, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.read(file(CLEAN), **options)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(ek.InputError, match="no such file"):
        ek.read(tmp_path / "absent.tsv")
    with pytest.raises(ek.InputError, match="is a folder"):
        ek.read(tmp_path)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_from_the_content(file, module):
    assert_array_equal(ek.read(file(module.compress(CLEAN.encode()))).X, VALUES)


def test_numbers_are_correctly_rounded(file):
    texts = [
        "0.1234567890123456789",
        "9007199254740993",
        "2.2250738585072011e-308",
        "8.41e21",
        "0.000123456789012345678",
    ]
    adata = ek.read(file("gene,a\n" + "".join(f"g{n},{text}\n" for n, text in enumerate(texts))))
    assert adata.X[0].tolist() == [float(text) for text in texts]


def test_ids_stay_text_and_repeats_are_kept(file):
    ids = ["007", "1.50", "1e5", "007", "007-1", "NA", ""]
    adata = ek.read(file("id,a\n" + "".join(f"{name},{n}\n" for n, name in enumerate(ids))))
    assert list(adata.var_names) == ["007", "1.50", "1e5", "007-2", "007-1", "NA", "unnamed"]
    assert list(adata.var["original_name"]) == ids
    assert_array_equal(adata.X, [range(7)])


def test_a_header_of_classes_becomes_a_column(file):
    adata = ek.read(file("GENES,N,N,T,T\nA,1,2,3,4\n"))
    assert list(adata.obs_names) == ["N", "N-1", "T", "T-1"]
    assert list(adata.obs["group"]) == ["N", "N", "T", "T"]


def test_annotation_columns_go_to_the_genes(file):
    rows = "".join(f"g{n},{n},10,20,{n}0,007,x/y,1.5,2\n" for n in range(1, 5))
    adata = ek.read(file("Geneid,Chr,Start,End,Length,Entrez ID,GO/KEGG,a,b\n" + rows))
    assert list(adata.obs_names) == ["a", "b"]
    assert adata.var.iloc[1].tolist() == [2, 10, 20, 20, "007", "x/y"]
    assert "'Length'" in notes(adata)
    assert "'GO/KEGG' to 'GO_KEGG'" in notes(adata)


def test_what_was_assumed_is_recorded(file):
    adata = ek.read(file("Liver;;\ngene;a;b\n1-Mar;1,5;Inf\nB;2;3\nC;4;5\nTotal;7;8\n"))
    found = adata.uns["read"]
    assert (found["format"], found["separator"], found["decimal"], found["header_row"]) == ("text", ";", ",", 2)
    for words in ["3 genes and 2 samples", "semicolons", "decimal commas", "'Liver'", "Total", "dates", "infinite"]:
        assert words in notes(adata)


def test_rows_of_labels_are_not_genes(file):
    adata = ek.read(file(CLEAN.replace("s3\n", "s3\nGroup,WT,WT,KO\ntime,0,7,14\n")))
    assert_array_equal(adata.X, VALUES)
    assert adata.obs.to_dict("list") == {"Group": ["WT", "WT", "KO"], "time": [0, 7, 14]}
    assert "'Group', 'time'" in notes(adata)


def test_a_row_per_sample(file):
    adata = ek.read(file("sample,group,A,B\ns1,0,1,2\ns2,1,3,4\n"), transpose=True)
    assert_array_equal(adata.X, [[1, 2], [3, 4]])
    assert adata.obs["group"].to_dict() == {"s1": 0, "s2": 1}
