"""A study with awkward names, and its report in a headless browser."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import exprkit as ek
from tests.report.reader import CLASSES, NAMES, Reader


@pytest.fixture(scope="session")
def result():
    adata = ek.datasets.simulate(150, (7, 7, 7), changed=0.4, effect=3, missing=0.03)
    symbols = np.array([f"CAR{i}" for i in range(adata.n_vars)], dtype=object)
    symbols[np.flatnonzero(adata.var["changed"])[: len(NAMES)]] = NAMES
    symbols[np.flatnonzero(~adata.var["changed"])[:3]] = ["AR", "MET", "EMPTY"]
    adata.var["symbol"] = symbols
    adata.X[1:, symbols == "EMPTY"] = np.nan
    adata.obs_names = [f"<i>{name}</i>" for name in adata.obs_names]
    adata.obs["group"] = [*np.repeat(CLASSES, 7)[:-1], None]
    adata.obs["site"], adata.obs["weight"] = np.resize(["north", "south"], 21), np.linspace(50, 90, 21)
    ek.pp.impute(adata, "knn")
    ek.tl.check_samples(adata, "group")
    ek.tl.differential(adata, "group", gene_sets={"changed": list(adata.var_names[adata.var["changed"]][::2])})
    for step in (ek.tl.sam, ek.tl.classify, ek.tl.select_genes, ek.tl.multistep_tree, ek.tl.propagate_labels):
        step(adata, "group")
    return adata


@pytest.fixture(scope="session")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ek.report.write(result, path)
    return path


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def opened(playwright):
    """Opens a report in Chromium. Any script error, dialog or request for another file is a failure."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])

    @contextmanager
    def open_report(file):
        reader = Reader(browser.new_page(viewport={"width": 1280, "height": 900}), file)
        yield reader
        reader.page.close()
        assert not reader.trouble

    yield open_report
    browser.close()
