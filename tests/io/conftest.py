"""Small files of every format, and the means to write more."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from anndata import AnnData

from exprkit.io.tables import rows as _rows


@pytest.fixture
def file(tmp_path):
    """Write text, bytes or a dict of sheets, and give the path."""

    def write(content, name="data.txt"):
        path = tmp_path / name
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            book.remove(book.active)
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["small", "large"])
def either_parser(request, monkeypatch):
    """Have a small file read as it is, and by the route that large ones take."""
    if request.param == "large":
        monkeypatch.setattr(_rows, "HEAD_CELLS", 1)


@pytest.fixture
def r_files():
    """The folder that scripts/make_r_files.R fills."""
    return Path(__file__).parent / "data"


@pytest.fixture
def awkward():
    """Names and numbers that writers tend to get wrong."""
    samples = ["<script>", "=1+1", 'a"b', "WT/KO"]
    genes = ["=SUM(A1)", "007", "NA", "a,b;c d", "it's 5% \\", "gène", "@x", "'=x", "-Dox"]
    X = np.random.default_rng(0).normal(size=(4, 9)) * 10.0 ** np.arange(-8, 10, 2)
    X[0, :5] = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, np.nan, 0]
    X[3, 8] = np.nan
    obs = pd.DataFrame(
        {"group": pd.Categorical(["=1+1", "WT/KO", None, 'a"b']), "dose": [0.5, np.nan, 2, 1 / 3]},
        index=pd.Index(samples, name="sample"),
    )
    return AnnData(X, obs=obs, var=pd.DataFrame({"length": range(9)}, index=pd.Index(genes, name="gene")))
