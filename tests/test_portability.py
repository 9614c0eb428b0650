"""What can be checked on one machine of how exprkit fares on others."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


def test_no_two_files_differ_only_in_case():
    """On macOS and Windows they would be one file. Recorded R output is named after tests and their parameters."""
    files = [path for folder in ("tests", "docs") for path in (ROOT / folder).rglob("*")]
    names = Counter(path.relative_to(ROOT).as_posix().lower() for path in files)
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(("change", "verdict"), [(0, "same bits"), (1e-14, "rounding"), (1e-6, "DIFFERS")])
def test_comparing_machines_tells_rounding_from_a_difference(change, verdict, tmp_path, capsys):
    script = runpy.run_path(str(ROOT / "scripts/compare_machines.py"))
    here, there = tmp_path / "here.npz", tmp_path / "there.npz"
    script["record"](here, None, ["voom"])
    script["record"](there, here, ["voom"])
    with np.load(there) as file:
        stored = dict(file)
    stored["results/voom: weights"] *= 1 + change
    np.savez(there, **stored)
    assert script["compare"](here, there) == (verdict != "DIFFERS")
    assert any(line.startswith("voom: weights") and verdict in line for line in capsys.readouterr().out.splitlines())
