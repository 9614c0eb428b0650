"""The examples in docstrings run in an empty folder, and print what they show. The site's build runs the plots."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import exprkit as ek

SOURCE = Path(__file__).parents[1] / "src"
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_examples_print_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module), verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted
    assert not failed


@pytest.mark.parametrize(("package", "mark"), [("pp", ">>> "), ("tl", ">>> "), ("get", ">>> "), ("pl", ".. plot::")])
def test_every_function_has_an_example(package, mark):
    module = getattr(ek, package)
    assert [name for name in module.__all__ if mark not in getattr(module, name).__doc__] == []
