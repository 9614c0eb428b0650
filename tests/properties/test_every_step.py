"""What must hold for every step that prepares samples, and for their checks."""

from functools import cache, partial

import anndata
import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import exprkit as ek
from exprkit.estimators import BatchCorrector, DriftCorrector, FloorMasker, GeneFilter, Normalizer
from exprkit.study.design import read_design
from exprkit.study.folds import Folds
from exprkit.study.view import expression_view
from tests.pp.studies import study, with_gaps
from tests.properties.forms import FORMS, assert_same, dense, upright

CALLS = {
    "mask_floors": partial(ek.pp.mask_floors, kind="per_gene"),
    "log2": ek.pp.log2,
    "filter_genes": partial(ek.pp.filter_genes, groupby="group"),
    "normalize": ek.pp.normalize,
    "quantile": partial(ek.pp.normalize, method="quantile"),
    **{method: partial(ek.pp.normalize, method=method) for method in ("median", "total", "pqn", "tmm", "cyclic_loess")},
    "combat": partial(ek.pp.correct_batches, batch="plate", groupby="group", method="combat"),
    "correct_drift": partial(ek.pp.correct_drift, order="order", batch="plate"),
    "correct_batches": partial(ek.pp.correct_batches, batch="plate", groupby="group"),
    "check_samples": partial(ek.tl.check_samples, groupby="group", batch="plate"),
}
every_call = pytest.mark.parametrize("name", CALLS)


def make_data():
    adata = with_gaps(study(60, (9, 9), changed=10), 0.05)
    adata.X = 2**adata.X
    adata.X[:, 7] = np.nan
    adata.X[:2, 9] = 100
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", '=a"b'])
    adata.obs["plate"], adata.obs["order"] = np.tile(["p/1", "p/2"], 9), np.arange(18)
    adata.obs["sample_role"] = np.where(np.arange(18) % 3 == 0, "pool", "study")
    adata.obs_names.name, adata.var_names.name = "sample", "gene"
    return adata


@cache
def plain_result(name):
    adata = make_data()
    CALLS[name](adata)
    return adata


def assert_like_plain(adata, matrix, name):
    expected = plain_result(name)
    np.testing.assert_allclose(dense(matrix), expected.X, rtol=1e-10)
    for key in expected.obsm:
        np.testing.assert_allclose(adata.obsm[key], expected.obsm[key], atol=1e-9)
    assert list(adata.obs) == list(expected.obs)


@every_call
@pytest.mark.parametrize("form", [form for form in FORMS if "thread" not in form])
def test_same_answer_in_every_form(name, form):
    convert, options = FORMS[form]
    adata = convert(make_data())
    CALLS[name](adata, **options)
    adata = upright(adata, form)
    assert_like_plain(adata, adata.layers["data"] if form == "layer" else adata.X, name)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_same_answer_on_disk(name, suffix, tmp_path):
    pytest.importorskip("dask")
    ek.write(make_data(), tmp_path / f"input.{suffix}")
    adata = ek.read(tmp_path / f"input.{suffix}", backed=True)
    CALLS[name](adata)
    assert not expression_view(adata).in_memory
    ek.write(adata, tmp_path / "result.h5ad")
    result = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert_like_plain(result, result.X, name)


@every_call
def test_result_survives_h5ad_and_gives_the_input_back(name, tmp_path):
    adata = plain_result(name).copy()
    ek.write(adata, tmp_path / "result.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "result.h5ad"), adata)
    np.testing.assert_array_equal(ek.get.unprepared(adata).X, make_data().X)


@every_call
def test_failed_call_changes_nothing(name):
    adata = make_data()
    adata.X[4, 5] = np.inf
    before = adata.copy()
    with pytest.raises(ek.InputError, match="gene 'g5', sample 's4' is Inf"):
        CALLS[name](adata)
    assert_same(adata, before)


def test_recorded_steps_give_the_same_matrix_again_and_treat_each_sample_alone():
    adata = make_data()
    for name in ("mask_floors", "filter_genes", "normalize", "correct_drift", "correct_batches"):
        CALLS[name](adata)
    view = expression_view(adata)
    fold = Folds.of(view, read_design(view, "group")).whole()
    measured = ~np.isnan(adata.X[fold.train])
    np.testing.assert_allclose(fold.X_train[measured], adata.X[fold.train][measured], rtol=1e-9)
    alone = fold.pipeline.transform(adata.layers["unlogged"][1:2], samples=adata.obs[1:2])
    np.testing.assert_allclose(alone[0][measured[0]], adata.X[1][measured[0]], rtol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        FloorMasker(),
        GeneFilter(),
        Normalizer(),
        Normalizer("pqn"),
        Normalizer("quantile"),
        BatchCorrector(),
        DriftCorrector(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)
