"""`analyze` and `predict` on a matrix too large to load give the results of one in memory."""

from functools import partial

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.cli import main
from exprkit.core import logs
from exprkit.core.scale import Scale
from exprkit.study import matrix
from tests.scale.small_blocks import SMALL_BLOCK, assert_same_lists, stored_as, study

pytestmark = pytest.mark.usefixtures("small_limits")
MODELS = {"select_genes", "multistep_tree", "classify"}


@pytest.mark.parametrize(
    ("kind", "values", "options"),
    [
        ("h5ad", "intensities with gaps", {"batch": "plate"}),
        ("turned h5ad", "counts", {"batch": "plate", "correct_batches": "combat"}),
        ("dask", "logged counts", {}),
        ("zarr", "logs", {"normalize": "quantile"}),
        ("turned zarr", "imputed logs", {}),
        ("dask", "intensities with pools", {}),
    ],
)
def test_same_lists_as_in_memory(kind, values, options, tmp_path):
    adata = study(values)
    options = {"nperms": 10, "verbose": False, "n_jobs": 1, **options}
    expected = ek.analyze(adata, "group", n_folds=0, selector="ks", **options)
    result = ek.analyze(stored_as(kind, adata, tmp_path), "group", out=tmp_path / "out", **options)

    assert all(isinstance(each, dask.array.Array) for each in (result.X, *result.layers.values()))
    found = anndata.read_h5ad(tmp_path / "out/result.h5ad")
    assert_same_lists(found, expected)
    assert list(found.uns["steps"]) == list(expected.uns["steps"])
    np.testing.assert_allclose(found.X.T if "turned" in kind else found.X, expected.X, rtol=1e-9)
    np.testing.assert_array_equal(found.uns["filter_genes"]["values"], expected.uns["filter_genes"]["values"])
    assert all("read the data without backed=True" in found.uns["analyze"]["skipped"][key] for key in MODELS)
    assert "evenly spaced genes" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_small_matrix_is_loaded_and_gets_every_analysis(monkeypatch, tmp_path):
    adata = study("logs")
    monkeypatch.setattr(matrix, "MOST_LOADED", adata.X.size)
    options = {"nperms": 10, "n_folds": 2, "selector": "ks", "verbose": False}
    found, expected = (ek.analyze(each, "group", **options) for each in (stored_as("h5ad", adata, tmp_path), adata))
    assert found.uns.keys() >= MODELS
    pd.testing.assert_frame_equal(found.var, expected.var)


def test_the_command_says_what_it_leaves_out(tmp_path, capsys):
    adata = study("logs")
    adata.obs["specimen"] = [f"s{number // 2}" for number in range(adata.n_obs)]
    adata.obs.loc[adata.obs_names[:2], "group"] = np.nan
    ek.write(adata, tmp_path / "data.h5ad")
    options = ["--group", "group", "--replicates", "specimen", "--nperms", "10", "-o", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="0"):
        main(["analyze", str(tmp_path / "data.h5ad"), "--backed", *options])
    record = anndata.read_h5ad(tmp_path / "out/result.h5ad").uns["analyze"]
    assert all("--backed" in record["skipped"][key] for key in (*MODELS, "propagate_labels", "average_replicates"))
    assert record["params"]["subject"] == "specimen"


@pytest.mark.parametrize(
    "function",
    [
        ek.tl.classify,
        ek.tl.multistep_tree,
        ek.tl.propagate_labels,
        partial(ek.tl.select_genes, method="forward"),
        ek.get.unprepared,
    ],
)
def test_what_needs_memory_refuses_a_large_matrix(function, tmp_path):
    arguments = () if function is ek.get.unprepared else ("group",)
    with pytest.raises(ek.InputError, match="needs the matrix in memory"):
        function(stored_as("h5ad", study("logs"), tmp_path), *arguments)


@pytest.mark.parametrize(("kind", "n_genes"), [("h5ad", 100), ("turned h5ad", 500), ("zarr", 500)])
def test_predictions_are_those_in_memory(kind, n_genes, largest_read, tmp_path):
    """With 100 genes the model's values are loaded, and with 500 they are read a block of samples at a time."""
    training, new = study("logs")[:, :n_genes].copy(), study("intensities with gaps")
    ek.pp.impute(training)
    ek.tl.classify(training, "group", n_folds=0)
    expected = ek.predict(training, new, "group", verbose=False)
    found = ek.predict(training, stored_as(kind, new, tmp_path), "group", verbose=False)
    assert 0 < largest_read() <= SMALL_BLOCK
    assert expected.obs["predicted"].notna().all()
    pd.testing.assert_frame_equal(ek.get.predictions(found), ek.get.predictions(expected))
    np.testing.assert_array_equal(np.asarray(found.X), expected.X)


def test_predict_command(tmp_path, capsys):
    adata = study("logs")
    ek.write(adata, tmp_path / "new.h5ad")
    ek.tl.classify(adata, "group", n_folds=0)
    ek.estimators.save_model(adata, tmp_path / "model.json")
    command = ["predict", str(tmp_path / "model.json"), str(tmp_path / "new.h5ad"), "--backed"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--group", "group", "-o", str(tmp_path / "out")])
    assert list(anndata.read_h5ad(tmp_path / "out/result.h5ad").obs["predicted"]) == list(adata.obs["group"])
    with pytest.raises(SystemExit, match="1"):
        main([*command, "--align-cohort"])
    assert "Predict fewer at a time" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("count", [4000, 4001])
def test_the_generalized_log_finds_its_median_in_blocks(count, monkeypatch):
    monkeypatch.setattr(logs, "BLOCK_CELLS", 100)
    x = np.random.default_rng(0).lognormal(3, 2, (300, 40))
    x.ravel()[:count] *= -1
    assert logs.Log2.suited_to(x, Scale.named("intensities")).constant == 2 * np.median(-x[x < 0])
