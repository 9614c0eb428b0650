"""The report, as a reader uses it in a browser."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import exprkit as ek
from tests.report.reader import CLASSES, NAMES

FIRST = f"{CLASSES[1]} vs {CLASSES[0]}"


@pytest.fixture(scope="module")
def shared(opened, report):
    with opened(report) as reader:
        yield reader


@pytest.fixture
def reader(shared):
    """The page as it opens, without the cost of opening it for each test."""
    shared.page.eval_on_selector("#gene-filter", "form => form.reset()")
    shared.page.select_option("#comparison", index=0)
    yield shared
    assert not shared.trouble


@pytest.fixture(scope="module")
def genes(result):
    return ek.get.differential(result, FIRST).set_index("symbol")


def test_every_section_and_figure_is_there(reader):
    assert reader.page.locator("h2").all_text_contents() == [
        *("What was found", "What to distrust", "Genes", "Contrasts", "SAM", "Samples", "Checks", "Gaps"),
        *("Classifier", "Signature", "Decision tree", "Predicted labels", "Data", "Methods"),
    ]
    figures = reader.page.locator("figure:visible").all()
    assert len(figures) == 18
    for figure in figures:
        assert reader.traces(figure.get_attribute("id"))
        assert figure.locator(".save button").all_text_contents() == ["SVG", "PNG"]


def test_each_contrast_has_its_own_list_with_directions(reader, result):
    for contrast, table in ek.get.differential(result).groupby("contrast", sort=False, observed=True):
        reader.page.select_option("#comparison", label=contrast)
        called, group = table[table["significant"]], contrast.split(" vs ")[0]
        assert reader.column("ID") == list(called["gene"][:10])
        assert reader.column("Result") == [
            f"{'higher' if x > 0 else 'lower'} in {group}" for x in called["log2fc"][:10]
        ]
        assert f"{len(called)} of {table['tested'].sum()} genes" in reader.page.inner_text("#comparison-result")


def test_the_test_of_all_classes_names_the_highest(reader, result):
    reader.page.select_option("#comparison", label="Any difference between the classes")
    means = result.to_df().groupby(result.obs["group"], observed=True).mean()[reader.column("ID")]
    assert reader.column("Result") == [f"highest in {name}" for name in means.idxmax()]
    assert reader.column("Lowest in") == list(means.idxmin())


def test_an_untested_gene_says_so_and_counts_its_measured_values(reader):
    assert reader.search("EMPTY") == ["EMPTY"]
    assert (reader.column("Result"), reader.column("q-value")) == (["not tested"], [""])
    assert reader.column(f"Mean in {CLASSES[1]}") == [" 0/7"]


def test_search_puts_exact_names_first_and_takes_a_pasted_list(reader):
    found = reader.search("ar")
    assert (found[0], len(found)) == ("AR", 10)
    assert reader.search("no such gene") == []
    reader.search("")
    paste = """field => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", "MET\\r\\nAR\\r\\nNOPE\\r\\n");
        field.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    reader.page.eval_on_selector("#gene-filter [name=search]", paste)
    assert sorted(reader.column("Gene")) == sorted(reader.texts("heatmap", ".ytick")) == ["AR", "MET"]
    assert "Not among the analysed genes: NOPE." in reader.page.inner_text("#gene-count")


def test_names_stay_text(reader):
    for name in NAMES:
        reader.search(name)
        assert reader.texts("gene-values", ".gtitle") == [name]
    assert reader.texts("gene-values", ".xtick") == [*CLASSES, "not given"]
    assert all(name in reader.page.inner_text("header") for name in CLASSES)
    assert reader.column("Sample", "label-table") == ["<i>sample21</i>"]


def test_a_point_tells_its_name_and_a_click_shows_its_values(reader, result, genes):
    gene = genes.loc[genes["log2fc"].idxmin()]
    assert gene.name in reader.point_at("volcano", gene["log2fc"], -np.log10(gene["pval"]))
    reader.page.mouse.down()
    reader.page.mouse.up()
    assert reader.texts("gene-values", ".gtitle") == [gene.name]
    reader.page.click("#volcano [data-scatter=ma]")
    points = reader.traces("ma")[-1]
    assert gene.name in reader.point_at("ma", points["x"][np.argmin(points["y"])], min(points["y"]))
    reader.page.click("#ma [data-scatter=volcano]")


def test_a_genes_values_are_shown_with_the_fills_hollow(reader, result):
    gene = result[:, result.var["symbol"] == "EMPTY"]
    reader.search("EMPTY")
    classes = reader.traces("gene-values")[:4]
    assert [y for trace in classes for y in trace["y"]] == pytest.approx(gene.X.ravel().tolist(), abs=0.002)
    hollow = [fill == "#ffffff" for trace in classes for fill in trace["marker"]["color"]]
    assert hollow == gene.layers["was_missing"].ravel().tolist()


def test_samples_tell_their_names_and_take_the_colours_of_any_column(reader):
    reader.page.select_option("#sample-controls [name=colour]", label="site")
    north, south = reader.traces("sample-components")
    assert (north["name"], len(north["x"]), south["name"], len(south["x"])) == ("north", 11, "south", 10)
    assert "<i>sample1</i>" in reader.point_at("sample-components", north["x"][0], north["y"][0])
    reader.page.select_option("#sample-controls [name=colour]", label="weight")
    assert reader.traces("sample-components")[-1]["marker"]["color"] == list(range(50, 91, 2))


def test_the_filtered_list_is_downloaded_whole_and_in_the_order_shown(reader, genes):
    reader.page.select_option("#gene-filter [name=show]", label=f"lower in {CLASSES[1]}")
    reader.page.fill("#gene-filter [name=change]", "2.8")
    reader.page.click("#gene-table .on-screen th:has-text('log2 fold change')")
    wanted = genes[genes["significant"] & (genes["log2fc"] <= -2.8)].sort_values("log2fc")
    saved = pd.read_csv(reader.download("gene-table", "CSV").path())
    assert 0 < len(wanted) < genes["significant"].sum()
    assert list(saved["ID"]) == list(wanted["gene"])
    for column, stored in {
        "log2 fold change": "log2fc",
        "q-value": "qvalue",
        f"Mean in {CLASSES[0]}": f"mean_{CLASSES[0]}",
        f"Measured in {CLASSES[0]}, of 7": f"n_{CLASSES[0]}",
    }.items():
        np.testing.assert_allclose(saved[column], wanted[stored], rtol=0.006)


def test_downloads_hold_no_formula_and_keep_names_as_text(reader, genes):
    reader.page.select_option("#gene-filter [name=show]", "all")
    workbook = io.BytesIO(reader.download("gene-table", "Excel").path().read_bytes())
    assert list(pd.read_excel(workbook, dtype=object, engine="openpyxl")["Gene"]) == list(genes.index)
    text = pd.read_csv(reader.download("gene-table", "CSV").path(), dtype=str)
    assert list(text["Gene"]) == [f"'{name}" if name == "=1+1" else name for name in genes.index]


def test_figures_are_saved_as_vectors_and_for_print(reader, genes):
    drawing = ElementTree.parse(reader.download("volcano", "SVG").path())
    assert sum("point" in mark.get("class", "").split() for mark in drawing.iter()) == genes["tested"].sum()
    assert f"log2 fold change, {FIRST}" in drawing.getroot().itertext()
    with Image.open(reader.download("gene-values", "PNG").path()) as picture:
        assert picture.width > 2000
        assert picture.convert("L").getextrema()[0] < 100


def test_the_keyboard_reaches_a_gene_from_the_table(reader):
    reader.page.focus("#gene-table .on-screen tbody button")
    reader.page.keyboard.press("Tab")
    reader.page.keyboard.press("Enter")
    assert reader.page.inner_text("#gene-result").startswith(reader.column("Gene")[1])


def test_print_cuts_nothing_silently(reader, result, genes):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    reader.page.select_option("#gene-filter [name=show]", "all")
    pdf = reader.page.pdf(prefer_css_page_size=True)
    text = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    assert "The first 40 of 150 rows are printed." in text
    for gene in genes[:40].itertuples():
        assert any({gene.gene, f"{gene.log2fc:.2f}"} <= set(line.split()) for line in text.splitlines())
    assert all(name in text for name in result.obs_names)
    # These are the axis titles of the volcano and of the MA plot, which is hidden on the screen.
    assert all(title in text for title in ("-log10 p-value", "Mean log2 value", "Benjamini Y"))


def test_nothing_sticks_out_on_a_phone(reader):
    reader.page.set_viewport_size({"width": 360, "height": 700})
    reader.page.wait_for_function("[...document.querySelectorAll('.main-svg')].every(svg => svg.clientWidth <= 360)")
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= 360
    reader.page.set_viewport_size({"width": 1280, "height": 900})


def test_a_large_time_course_says_what_it_leaves_out(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("exprkit.report.sections.genes.MOST_VALUES", 1200)
    adata = ek.datasets.simulate(4001, (12,), changed=0, n_factors=0)
    adata.obs["hours"] = np.repeat([0, 6, 24], 4)
    adata.X[:, 7] += adata.obs["hours"] / 4
    adata.X[:, -1] = 5
    ek.pp.filter_genes(adata)
    ek.tl.differential(adata, time="hours")
    ek.report.write(adata, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as reader:
        assert (reader.column("Gene")[0], reader.column("Result")[0]) == ("gene8", "rising above the start")
        assert reader.traces("gene-values")[0]["x"] == [0, 6, 24]
        assert "only for the strongest 100 of 4,000 genes" in reader.page.inner_text("#genes")
        reader.search("gene4001")
        assert "gene4001 (filtered out: constant)" in reader.page.inner_text("#gene-count")
        reader.search(ek.get.differential(adata).query("tested")["gene"].iloc[-1])
        assert any("left out" in text for text in reader.texts("gene-values"))
        assert sum(len(trace["x"]) for trace in reader.traces("volcano")) < 4000
        drawing = ElementTree.parse(reader.download("volcano", "SVG").path())
        assert sum("point" in mark.get("class", "").split() for mark in drawing.iter()) == 4000
