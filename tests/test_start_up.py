"""Heavy libraries load only when they are used."""

import subprocess
import sys

import pytest

HEAVY = {"numpy", "pandas", "anndata", "numba", "sklearn", "matplotlib", "scanpy", "rpy2"}


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        ("import exprkit", set()),
        ("from exprkit.cli import main; sys.argv[1:] = ['analyze', '--help']; main()", set()),
        ("import exprkit; exprkit.read; exprkit.write", {"numpy", "pandas", "anndata"}),
        ("import exprkit; exprkit.r.impute_knn", {"numpy", "pandas", "numba"}),
    ],
)
def test_modules_loaded(code, allowed):
    script = f"import atexit, sys; atexit.register(lambda: print('loaded', *sys.modules)); {code}"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(output.splitlines()[-1].split()) & HEAVY <= allowed
