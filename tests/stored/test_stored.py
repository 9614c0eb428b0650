"""Results and models of every released format open whole. The files are never regenerated.

Each folder is the output of ``exprkit analyze input.tsv --samples samples.tsv --group group``, on simulated data.
"""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit._version import FORMAT_VERSION
from tests.properties.forms import assert_same


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).parent / f"format-{request.param}"


def test_result_opens_whole_and_can_be_saved_again(folder, tmp_path):
    adata = ek.read(folder / "result.h5ad")
    assert_same(adata, anndata.read_h5ad(folder / "result.h5ad"))
    assert {"read", "log2", "impute", "sam", "select_genes", "multistep_tree", "propagate_labels"} < set(adata.uns)
    np.testing.assert_array_equal(adata.layers["unlogged"], ek.read(folder / "input.tsv").X)
    ek.write(adata, tmp_path / "again.h5ad")
    assert_same(ek.read(tmp_path / "again.h5ad"), adata)


def test_result_still_serves_the_functions_that_read_it(folder, tmp_path):
    adata = ek.read(folder / "result.h5ad")
    stored = pd.read_csv(folder / "sam.tsv", sep="\t", index_col=0)["significant"]
    ek.tl.sam_threshold(adata, fdr=0.05)
    assert adata.varm["sam"]["significant"].to_dict() == stored.to_dict()
    assert set(ek.tl.trace_metagenes(adata)["metagene"]) == set(adata.uns["multistep_tree"]["used"])
    has_relief = adata.uns["select_genes"]["params"]["method"] == "ks_relief"
    of_signature = ek.pl.relief_weights if has_relief else ek.pl.signature_curve
    for plot in (ek.pl.gene_dendrogram, ek.pl.scree, of_signature, ek.pl.label_scores):
        assert plot(adata).has_data()
    ek.report.write(adata, tmp_path / "report.html")
    leading = ek.get.differential(adata)["significant"] if "differential" in adata.uns else stored
    assert f"{leading.sum()} of {leading.size} genes" in (tmp_path / "report.html").read_text("utf-8")


def test_tree_of_format_1_predicts_as_it_did():
    folder = Path(__file__).parent / "format-1"
    adata, raw = ek.read(folder / "result.h5ad"), ek.read(folder / "input.tsv")
    for model in (ek.estimators.load_model(folder / "model.json"), ek.estimators.load_model(adata)):
        assert model.export_text() == adata.uns["multistep_tree"]["tree"]
        np.testing.assert_allclose(model.predict_proba(adata[:, ::-1]), adata.obsm["tree_probabilities"], atol=1e-12)
        assert list(model.predict(raw, unlogged=True)[[raw.obs_names[0], raw.obs_names[-1]]]) == ["WT/KO", "treated"]


def test_earlier_results_are_not_taken_for_the_sheet_in_a_new_analysis(folder):
    result = ek.analyze(ek.read(folder / "result.h5ad"), "group", n_folds=0, verbose=False)
    assert "tree_cv_prediction" not in result.obs
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)
    assert set(result.uns["check_samples"]["associations"]["column"]) <= {*sheet, "size_factor"}


@pytest.mark.parametrize(
    ("key", "file"), [("classify", "model.json"), ("select_genes", "signature.json"), ("multistep_tree", None)]
)
def test_models_of_format_2_predict_as_they_did(key, file):
    """``predicted.tsv`` holds what each model made of ``new.tsv``, samples with gaps that it had not seen."""
    folder = Path(__file__).parent / "format-2"
    new, expected = ek.read(folder / "new.tsv"), pd.read_csv(folder / "predicted.tsv", sep="\t")[key]
    models = [ek.estimators.load_model(ek.read(folder / "result.h5ad"), key=key)]
    for model in models + ([ek.estimators.load_model(folder / file)] if file else []):
        np.testing.assert_allclose(model.predict_proba(new)["treated"], expected, atol=1e-5)


def test_genes_of_format_2_are_as_they_were():
    folder = Path(__file__).parent / "format-2"
    found, expected = ek.get.differential(ek.read(folder / "result.h5ad")), pd.read_csv(folder / "genes.tsv", sep="\t")
    assert list(found["gene"]) == list(expected["gene"])
    np.testing.assert_allclose(found[["log2fc", "se", "qvalue"]], expected[["log2fc", "se", "qvalue"]])
