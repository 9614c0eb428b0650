"""Heavy libraries load only when they are used."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import exprkit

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


def test_the_steps_of_an_analysis_leave_the_slow_parts_of_scikit_learn_unloaded():
    code = "import exprkit as ek, sys; ek.tl.select_genes, ek.tl.compare_classifiers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name in loaded if name.startswith(("sklearn.feature_selection", "sklearn.tree"))} == set()


def test_kernels_are_cached_in_the_users_folder_when_the_package_cannot_hold_them(tmp_path):
    package = shutil.copytree(Path(exprkit.__file__).parent, tmp_path / "exprkit", ignore=lambda *_: ["__pycache__"])
    # A file in the cache folder's place stops root too, as permissions would not.
    (package / "core" / "rng" / "__pycache__").touch()
    code = "from exprkit.core.rng.uniform import *; uniforms(seeded_state(1), 1); print(len(uniforms.stats.cache_hits))"
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    settings |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    hits = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=settings, text=True) for _ in "12"]
    assert hits == ["0\n", "1\n"]


def test_kernels_run_where_nothing_can_be_cached(tmp_path):
    package = shutil.copytree(Path(exprkit.__file__).parent, tmp_path / "exprkit", ignore=lambda *_: ["__pycache__"])
    (package / "core" / "rng" / "__pycache__").touch()
    (tmp_path / "home").touch()
    code = "from exprkit.core.rng.uniform import *; print(round(uniforms(seeded_state(1), 1)[0], 4))"
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    settings |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=settings, text=True) == "0.2655\n"
