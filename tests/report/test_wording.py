"""What the report says, which needs no browser."""

import re
import subprocess
import sys

import numpy as np
import pytest
from anndata import read_h5ad

import exprkit as ek
from exprkit.report import tables
from tests.report.reader import text_of


@pytest.fixture
def written(tmp_path):
    def write(adata, **options):
        ek.report.write(adata, tmp_path / "report.html", **options)
        return text_of(tmp_path / "report.html")

    return write


def between(text, start, end):
    return text[text.rindex(start) :].split(end)[0]


def test_two_chosen_classes_are_named_and_the_others_are_not_unlabelled(written):
    adata = ek.datasets.simulate(200, (4, 5, 6), changed=0.2, effect=3)
    ek.tl.differential(adata, "group", groups=["g3"], reference="g1", fdr=0.125)
    text = written(adata)
    assert text.startswith("g3 vs g1 10 samples were compared by “group”: g1 (n = 4) and g3 (n = 6).")
    assert "Left out of the tests: g2 (n = 5)." in text
    methods = between(text, "The data were analysed", "References")
    assert "g1 (n = 4) and g3 (n = 6)" in methods
    assert "false discovery rate of 12.5%" in methods


def test_classes_that_are_batches_come_first_and_no_list_is_trusted(written):
    adata = ek.datasets.simulate(200, (6, 6), changed=0.3, effect=3)
    adata.obs["batch"] = np.repeat(["May", "June"], 6)
    ek.tl.check_samples(adata, "group", batch="batch")
    ek.tl.differential(adata, "group")
    ek.tl.sam(adata, "group")
    text = written(adata)
    assert "batch" in text.split(". ")[0]
    assert "Not to be trusted" in between(text, "What was found", "What to distrust")
    assert "Top:" not in text
    assert text.count("Do not rely on these results") == 2


def test_only_the_leading_test_is_in_the_summary(written):
    adata = ek.datasets.simulate(200, (6, 6), changed=0.2, effect=1)
    result = ek.analyze(adata, "group", test="sam", verbose=False)
    found = between(written(result), "What was found", "What to distrust")
    assert re.findall(r"(\d+) of 200 genes", found) == [str(result.varm["sam"]["significant"].sum())]


def test_noise_gets_its_verdict_in_the_summary(written):
    adata = ek.datasets.simulate(100, (6, 6), changed=0, n_factors=0).T
    ek.tl.sam(adata, "group")
    ek.tl.classify(adata, "group")
    text = written(adata)
    found = between(text, "What was found", "What to distrust")
    assert "None of 100 genes" in found
    assert re.search(r"Not clearly better than guessing\..*95% interval \d+% to \d+%", found)
    assert "No gene is significant" in text


@pytest.mark.parametrize(("n_genes", "n_samples"), [(100, 12), (1, 3), (5, 1)])
def test_bare_data_with_gaps_get_a_page(written, n_genes, n_samples):
    adata = ek.datasets.simulate(n_genes, (n_samples,))
    adata.X[0, 0] = np.nan
    text = written(adata)
    assert "No classes were compared." in text
    assert "They have not been filled." in text


def test_every_citation_has_a_dated_reference(report):
    text = text_of(report)
    cited = set(
        re.findall(r"[(;] ?([A-Z][a-z]+)[^();]*, (\d{4})", between(text, "The data were analysed", "References"))
    )
    listed = between(text, "References", "To reproduce")
    assert len(cited) == len(re.findall(r"\(\d{4}\)", listed)) > 5
    assert all(re.search(rf"{author} [^()]*\({year}\)", listed) for author, year in cited)


def test_the_authors_folders_are_left_out(written):
    adata = ek.datasets.simulate(20)
    command = r"exprkit analyze /home/ann/x.tsv --samples='C:\Users\ann\s.tsv' --reference WT/KO"
    adata.uns["analyze"] = {"source": "/home/ann/x.tsv", "command": command, "skipped": {"sam": "No classes."}}
    text = written(adata)
    assert "exprkit analyze x.tsv --samples=s.tsv --reference WT/KO" in text
    assert "SAM. No classes." in text
    assert not re.search(r"\bann\b", text)


def test_a_stored_result_gives_the_same_page(result, report, tmp_path):
    result.copy().write_h5ad(tmp_path / "result.h5ad")
    ek.report.write(read_h5ad(tmp_path / "result.h5ad"), tmp_path / "again.html")
    assert text_of(tmp_path / "again.html") == text_of(report)


def test_predictions_get_a_short_page(written, result):
    text = written(ek.predict(ek.estimators.load_model(result), result, "group"))
    assert text.startswith("Predictions for new samples")
    assert "Better than guessing. On these samples" in text
    assert "Volcano" not in text


def test_tables_have_symbols_beside_ids_and_mark_untested_genes(result):
    table = tables.differential_genes(result)
    assert table.columns[0] == tables.signature(result).columns[0] == "symbol"
    last = table.iloc[-1]
    assert (last["symbol"], last["tested"], np.isnan(last["pval"])) == ("EMPTY", False, True)
    means = result.to_df().groupby(result.obs["group"], observed=True).mean()
    assert list(table["highest_in"][:10]) == list(means[table.index[:10]].idxmax())


def test_writing_imports_no_plotting_library(tmp_path):
    code = "import sys, exprkit as ek; ek.report.write(ek.datasets.simulate(20), 'r.html'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"matplotlib", "plotly", "itables"} & set(loaded)
