"""AnnData to Bioconductor's classes and back."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_array_equal
from scipy import sparse

import exprkit as ek
import r_reference
from r_reference._session import call, call_raw

pytestmark = pytest.mark.live_r
both = pytest.mark.parametrize("convert", ["to_expression_set", "to_summarized_experiment"])


@pytest.fixture
def adata():
    obs = {
        "group": pd.Categorical(["WT/KO", None], ["z", "WT/KO"], ordered=True),
        "dose in mg": [np.nan, 0.1],
        "count": pd.array([1, None], "Int64"),
        "treated": pd.array([None, True], "boolean"),
        "batch": [1, 2],
    }
    X = np.array([[0.1, np.nan, 3], [4, 1 / 3, 0]])
    return AnnData(
        X,
        obs=pd.DataFrame(obs, pd.Index(["<script>", '"); stop("ran'], name="sample")),
        var=pd.DataFrame(index=pd.Index(["=1+1", "007", "gène"], name="gene")),
        layers={"was_missing": np.isnan(X), "counts": sparse.csr_matrix(np.eye(2, 3))},
    )


@both
@pytest.mark.parametrize("turned", [False, True])
def test_round_trip(adata, convert, turned):
    found = r_reference.to_anndata(getattr(r_reference, convert)(adata.T if turned else adata))
    assert_array_equal(found.X, adata.X)
    pd.testing.assert_frame_equal(found.obs, adata.obs)
    pd.testing.assert_index_equal(found.var_names, adata.var_names)
    assert_array_equal(found.layers["was_missing"], adata.layers["was_missing"], strict=True)
    assert_array_equal(found.layers["counts"], np.eye(2, 3))


@both
def test_r_sees_a_valid_object_and_saves_what_we_read(adata, convert, tmp_path):
    source = """function(x, path) {
      saveRDS(x, path)
      values <- if (methods::is(x, "eSet")) Biobase::exprs(x) else SummarizedExperiment::assay(x)
      c(methods::validObject(x, test = TRUE), dim(x) == 3:2, is.ordered(x$group), is.na(values[2, 1]), !is.nan(values))
    }"""
    assert call(source, getattr(r_reference, convert)(adata), str(tmp_path / "a.rds")).all()
    found = ek.read(tmp_path / "a.rds")
    assert_array_equal(found.X, adata.X)
    pd.testing.assert_frame_equal(found.obs, adata.obs)
    assert_array_equal(found.layers["was_missing"], adata.layers["was_missing"], strict=True)


def test_choosing_the_matrix(adata):
    assert_array_equal(r_reference.to_anndata(r_reference.to_expression_set(adata, layer="counts")).X, np.eye(2, 3))
    experiment = r_reference.to_summarized_experiment(adata)
    assert_array_equal(r_reference.to_anndata(experiment, assay="counts").X, np.eye(2, 3))


def test_an_experiment_without_names():
    found = r_reference.to_anndata(call_raw("function() SummarizedExperiment::SummarizedExperiment(matrix(1:6, 3))"))
    assert_array_equal(found.X, [[1, 2, 3], [4, 5, 6]])
    assert list(found.obs_names) == ["1", "2"]


def test_other_objects_are_refused():
    with pytest.raises(ek.InputError, match="Expected an ExpressionSet"):
        r_reference.to_anndata(call_raw("function() 1:3"))
