"""The Python examples of each page run, in order, in an empty folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


# The yeast example has genes that are mostly missing, and R warns of those too.
@pytest.mark.filterwarnings("ignore:8 of 800 rows are over 50% missing")
@pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The padding makes a traceback name the line of the page.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


def test_every_difference_from_r_names_a_test_that_exists():
    sources = "\n".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    rows = [line for line in (ROOT / "docs/differences-from-r.md").read_text("utf-8").splitlines() if line[:2] == "| "]
    for row in (row for row in rows if not row.startswith("| Input")):
        named = re.findall(r"\btest_\w+\b(?!\.py)", row)
        assert named, row
        assert all(f"def {name}(" in sources for name in named), row


def test_every_notice_of_a_difference_names_a_row():
    table = (ROOT / "docs/differences-from-r.md").read_text("utf-8")
    sources = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/exprkit/r/**/*.py"))
    assert [row for row in re.findall(r'differs_from_r\(\s*"(\w+)"', sources) if f"`test_{row}`" not in table] == []
