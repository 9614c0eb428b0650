"""The report, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import exprkit as ek
from exprkit.cli import main

NAMES = [
    "</script><script>alert(1)</script>",
    "=1+1",
    'a"b',
    "WT/KO",
    "<img src=x onerror=alert(2)>",
    "$a_$",
    "{{7*7}}",
]
CLASSES = ["<b>WT/KO</b>", "$x^$ & co"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    adata = ek.datasets.simulate(120, (8, 8), changed=0.2, effect=3, missing=0.03)
    changed = adata.var_names[adata.var["changed"]]
    adata.var_names = adata.var_names.map(lambda name: dict(zip(changed, NAMES, strict=False)).get(name, name))
    adata.obs_names = adata.obs_names.map(lambda name: f"<i>{name}</i>")
    adata.obs["group"] = [None] + CLASSES[:1] * 7 + CLASSES[1:] * 7 + [None]
    ek.write(adata, folder / "data.h5ad")
    with pytest.raises(SystemExit, match="0"):
        main(["analyze", str(folder / "data.h5ad"), "--group", "group", "--impute", "knn", "-o", str(folder)])
    return folder


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def page(browser, folder):
    """The open report. Any script error, dialog or request for another file fails the test."""
    page, trouble, address = browser.new_page(), [], (folder / "report.html").as_uri()
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith((address, "data:")) or trouble.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert not trouble


def column(page, position):
    return page.locator(f"#gene-table tbody td:nth-child({position})").all_text_contents()


def test_every_section_and_figure_is_there(page):
    assert page.locator("h2").all_text_contents() == [
        *("What was read and assumed", "Gaps", "Samples", "Differential genes"),
        *("Signature", "Decision tree", "Predicted labels", "Methods"),
    ]
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 500).length") == 11
    for words in ("How good are the fills?", "Tusher", "exprkit analyze", f"exprkit {ek.__version__}"):
        assert words in page.inner_text("main")


def test_names_stay_text(page):
    for name in NAMES:
        page.fill("#gene-table input", name)
        assert column(page, 1) == [name]
    assert all(name in page.inner_text("#data") for name in CLASSES)
    assert "<i>sample1</i>" in page.inner_text("#label-table")


def test_table_sorts_by_number_and_pages(page, folder):
    scores = ek.read(folder / "result.h5ad").varm["sam"]["score"].sort_values()
    page.click("#gene-table th:has-text('Score')")
    shown = column(page, 2)
    page.click("#gene-table button:has-text('Next')")
    assert [float(text) for text in shown + column(page, 2)] == pytest.approx(list(scores[:30]), rel=0.005)
    assert page.inner_text("#gene-table [role=status]") == "16 to 30 of 120"
    page.click("#gene-table th:has-text('Score')")
    assert float(column(page, 2)[0]) == pytest.approx(scores.max(), rel=0.005)


def test_search_without_a_match_says_so(page):
    page.fill("#gene-table input", "no such gene")
    assert (column(page, 1), page.inner_text("#gene-table [role=status]")) == ([], "Nothing matches")


def test_stored_result_gives_the_same_page(folder, tmp_path):
    ek.report.write(ek.read(folder / "result.h5ad"), tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (folder / "report.html").read_bytes()


def test_noise_and_bare_data_get_an_honest_page(tmp_path):
    adata = ek.datasets.simulate(100, (6, 6), changed=0, n_factors=0).T
    ek.report.write(adata, tmp_path / "bare.html")
    assert "Steps left out" in (tmp_path / "bare.html").read_text("utf-8")
    ek.tl.sam(adata, "group")
    with pytest.warns(ek.ExprkitWarning, match="No gene is significant"):
        ek.tl.multistep_tree(adata, "group")
    ek.report.write(adata, tmp_path / "noise.html")
    text = (tmp_path / "noise.html").read_text("utf-8")
    assert "No gene is significant" in text
    assert "not clearly better" in text
