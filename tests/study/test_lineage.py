"""The record of a matrix's scale and steps follows the matrix, and lapses when another tool changes it."""

import anndata
import numpy as np
import pytest
import scanpy

import exprkit as ek
from exprkit.core.scale import Scale
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.scale import record_scale
from exprkit.study.view import expression_view


@pytest.fixture
def raw():
    adata = ek.datasets.simulate(200, (6, 6), missing=0.05)
    adata.X = 2**adata.X
    del adata.layers["truth"]
    return adata


def steps(adata, layer=None):
    return [step.name for step in expression_view(adata, layer).lineage.steps]


def test_steps_follow_subsets_copies_and_files(raw, tmp_path):
    ek.pp.log2(raw)
    ek.pp.impute(raw, "gene_mean")
    ek.pp.impute(raw, "knn", k=3)
    raw.layers["copy"] = raw.X.copy()
    raw[3:, ::3].copy().write_h5ad(tmp_path / "part.h5ad")
    part = anndata.read_h5ad(tmp_path / "part.h5ad")
    assert steps(part) == steps(part, "copy") == steps(part.T) == ["log2", "impute"]
    assert expression_view(part).scale.origin == "intensities"
    assert expression_view(part, "unlogged").scale.name == "intensities"


def test_a_stated_scale_outlives_renaming_and_shifting(raw):
    raw.X = np.log10(raw.X)
    record_scale(expression_view(raw), Scale.named("log10"))
    raw.X = raw.X - 1
    assert expression_view(raw).scale.name == "log10"
    raw.var_names = "new_" + raw.var_names
    assert expression_view(raw).scale.name == "log10"


@pytest.mark.parametrize(("log", "name"), [(np.log1p, "ln"), (np.log2, "log2"), (np.log10, "log10")])
def test_logs_taken_elsewhere_are_recognised_with_their_base(raw, log, name):
    record_scale(expression_view(raw), Scale.named("intensities"))
    raw.X = log(raw.X)
    assert expression_view(raw).scale.name == name


@pytest.mark.filterwarnings("ignore:The argument layer is deprecated")
@pytest.mark.parametrize("layer", [None, "other"])
def test_scanpys_log1p_is_credited_to_the_matrix_that_it_changed(raw, layer):
    raw.X = np.nan_to_num(raw.X, nan=100)
    values = raw.X.copy()
    raw.X, raw.layers["other"] = (values, np.log2(values))[:: 1 if layer is None else -1]
    scanpy.pp.log1p(raw, layer=layer)
    names = {each: expression_view(raw, each).scale.name for each in (None, "other")}
    assert names == {None: "log2", "other": "log2"} | {layer: "ln"}


def test_a_matrix_changed_elsewhere_has_no_steps(raw):
    ek.pp.log2(raw)
    raw.X = raw.X - np.nanmean(raw.X, axis=0)
    assert steps(raw) == []


def test_folds_refit_the_steps_and_held_out_samples_lend_nothing(raw):
    def first_fold(adata):
        ek.pp.log2(adata)
        ek.pp.impute(adata, "gene_mean")
        view = expression_view(adata)
        folds = Folds.of(view, read_design(view, "group"))
        return folds.fold(*folds.splits[0])

    fold = first_fold(raw.copy())
    logs = np.log2(raw.X)
    expected = np.where(np.isnan(logs), np.nanmean(logs[fold.train], axis=0), logs)
    np.testing.assert_allclose(fold.X_train, expected[fold.train])
    np.testing.assert_allclose(fold.X_test, expected[fold.test])
    np.testing.assert_array_equal(fold.training.filled, np.isnan(logs[fold.train]))
    raw.X[fold.test] *= 50
    np.testing.assert_array_equal(first_fold(raw).X_train, fold.X_train)
