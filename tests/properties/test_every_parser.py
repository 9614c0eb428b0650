"""Every parser reads damaged input or refuses it with an `InputError`. ``--mutations`` sets how often to try."""

import gzip
import io
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.study.times import parsed_times
from tests.io import test_formats as formats

pytestmark = pytest.mark.filterwarnings("ignore::exprkit.ExprkitWarning")

TESTS = Path(__file__).parents[1]
WORDS = [
    *b"\t \n \r , ; \" ' ` # ! ^ % { } [ ] ( ) = ~ : + - * / . | \\ < > & ? NA Inf -1 0 1 1e999 1,5 null".split(b" "),
    *(
        b"",
        b" ",
        b"\t\t",
        b"\n\n",
        b"\0",
        b"\xff",
        b"\xff\xff\xff\xff",
        b"\x7f\xff\xff\xff",
        b"99999999999",
        "é²".encode(),
    ),
]
TEXTS = {
    "series": formats.SERIES.format(rows=formats.ROWS),
    "soft": formats.SOFT,
    "gct 1.2": formats.GCT2,
    "gct 1.3": formats.GCT3,
    "pcl": formats.PCL,
    "arff": formats.ARFF,
    "sam": "\t\t(13.5, 1)\t(7, 0)\n01\tx\t1.5\t2\n02\ty\t\t4\n03\tz\t5\t6\n",
    "plain": 'A title\n\ngene;symbol;a;b;c\ngroup;;x;x;y\ng1;"A;B";1,5;2;NA\ng2;C;3;4,25;5\ng3;D;6;7;8\n',
    "long": "gene,sample,value\ng1,a,1\ng1,b,2\ng2,a,3\ng2,b,4\n",
}
SHEETS = {
    "sheet": "sample,group,time,batch\na,x,6h,1\nb,y,day 2,2\n",
    "cls": "2 2 1\n# x y\n0 1\n",
    "numeric cls": "#numeric\n#dose\n0.5 2\n",
    "series": TEXTS["series"].replace("GSM1", "a").replace("GSM2", "b"),
}
TABLE = pd.DataFrame({"y": list("ppqqpq"), "g": list("aabbcc"), "x": np.arange(1.0, 7), "a b": [3.0, 1, 4, 1, 5, 9]})
EXPRESSIONS = {
    "design": (
        lambda text: ek.r.model_matrix(text, TABLE),
        "~ 0 + g * log2(x + 1) + poly(x, 2) + relevel(factor(y), 'q')",
    ),
    "design with a dot": (lambda text: ek.r.model_matrix(text, TABLE), "y ~ (. - `a b`)^2 + I(x > 2) + g:x"),
    "contrast": (lambda text: ek.r.makeContrasts(text, levels=["A", "B", "a b"]), "(A + B)/2 - 3 * `a b`"),
    "columns": (lambda text: ek.r.J48(text, TABLE), "factor(y) ~ . - x + `a b`"),
    "time": (lambda text: parsed_times(pd.Series(text.split(","))), "0,30 min,6h,day 2"),
}


def damaged(content, rng):
    """The bytes with one to three of their words, lines or bytes changed, or cut off."""
    for _ in range(rng.randint(1, 3)):
        pattern = rng.choice([rb"[\w.]+|.", rb"[\w.]+|.", rb"[^\n]*\n|.+", rb"."])
        parts = re.findall(pattern, content, re.DOTALL) or [b""]
        at, other = rng.randrange(len(parts)), rng.choice(parts)
        if rng.random() < 0.05:
            del parts[at:]
        else:
            word = rng.choice(WORDS)
            parts[at] = rng.choice([b"", other, word, word + parts[at], parts[at] * 2, rng.randbytes(1)])
        content = b"".join(parts)
    return content


def damaged_inside(archive, rng):
    """A sound zip archive with one damaged member."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as given, zipfile.ZipFile(packed, "w") as changed:
        victim = rng.choice([*given.namelist(), *(name for name in given.namelist() if "worksheets/" in name)])
        for name in given.namelist():
            changed.writestr(name, damaged(given.read(name), rng) if name == victim else given.read(name))
    return packed.getvalue()


@pytest.fixture
def fuzz(request, tmp_path):
    """Give a parser damaged copies of some content, as a file."""

    def run(parse, content, name="data.txt", damage=damaged):
        path = tmp_path / name
        path.write_bytes(content)
        parse(path)
        faults = {}
        for seed in range(request.config.getoption("--mutations")):
            # A reader may still have the last file mapped into memory.
            path = tmp_path / f"{seed}-{name}"
            path.write_bytes(damage(content, random.Random(seed)))
            try:
                parse(path)
            except ek.InputError:
                pass
            except Exception as error:
                faults.setdefault(f"{type(error).__name__}: {error}"[:90], str(path))
        assert not faults

    return run


@pytest.mark.parametrize("name", TEXTS)
def test_text_formats(fuzz, name):
    fuzz(ek.read, TEXTS[name].encode())


@pytest.mark.parametrize("path", sorted((TESTS / "io" / "tools").iterdir()), ids=lambda path: path.name)
def test_tables_of_tools(fuzz, path):
    fuzz(ek.read, path.read_bytes())


@pytest.mark.parametrize("name", ["ascii.rds", "frame.rds", "matrix.rds", "se.rds", "ranged.rds", "eset_in_list.rds"])
def test_files_of_r(fuzz, name):
    content = (TESTS / "io" / "data" / name).read_bytes()
    fuzz(ek.read, gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content, "data.rds")


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.tsv.gz"])
def test_packed_formats(fuzz, name, tmp_path):
    ek.write(ek.datasets.simulate(5, (2, 2)), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    fuzz(ek.read, content, f"outside-{name}")
    if name.endswith("xlsx"):
        fuzz(ek.read, content, f"inside-{name}", damaged_inside)


@pytest.mark.parametrize("name", SHEETS)
def test_sample_sheets(fuzz, name, tmp_path):
    (tmp_path / "values.tsv").write_text("gene\ta\tb\ng1\t1\t2\ng2\t3\t4\n")
    fuzz(lambda path: ek.read(tmp_path / "values.tsv", samples=path), SHEETS[name].encode())


def test_gene_sets(fuzz):
    fuzz(ek.io.read_gmt, b"first\tabout\tA\tB\nsecond\t\tC\tA\n")


def test_companion_of_a_filled_table(fuzz, tmp_path):
    adata = ek.datasets.simulate(8, (2, 2), missing=0.2)
    ek.pp.impute(adata, "gene_mean")
    ek.write(adata, tmp_path / "filled.tsv")
    companion = ek.io.companion_path(tmp_path / "filled.tsv")

    def read(path):
        companion.write_bytes(path.read_bytes())
        ek.read(tmp_path / "filled.tsv")

    fuzz(read, companion.read_bytes())


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_models(fuzz, version):
    fuzz(ek.estimators.load_model, (TESTS / "stored" / version / "model.json").read_bytes())


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_formulas_and_times(fuzz, name):
    parse, text = EXPRESSIONS[name]
    fuzz(lambda path: parse(path.read_bytes().decode("latin-1")), text.encode())


def test_a_high_power_of_terms_is_refused_at_once():
    with pytest.raises(ek.InputError, match="power over 6"):
        ek.r.model_matrix("~ (g + x + y)^22", TABLE)


def test_a_line_of_mztab_with_only_its_code_is_skipped(tmp_path):
    given = TESTS / "io" / "tools" / "mztab.mzTab"
    (tmp_path / "data.mzTab").write_text(given.read_text().replace("\nPRT", "\nPRT\nPRT", 1))
    np.testing.assert_array_equal(ek.read(tmp_path / "data.mzTab").X, ek.read(given).X)
