"""The forms in which one AnnData can reach a function, and a way to see that nothing in it changed."""

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse


def _with_x(adata, convert):
    copy = adata.copy()
    copy.X = convert(copy.X)
    return copy


def _read_only(x):
    x.flags.writeable = False
    return x


def _turned_without_names(adata):
    turned = adata.T.copy()
    turned.obs_names = turned.obs_names.rename(None)
    turned.var_names = turned.var_names.rename(None)
    return turned


def _view(adata):
    extra = adata[:, :2].copy()
    extra.var_names = ["extra1", "extra2"]
    return anndata.concat([adata, extra], axis="var", merge="first")[:, : adata.n_vars]


def _in_layer(adata):
    return AnnData(np.zeros(adata.shape), obs=adata.obs.copy(), var=adata.var.copy(), layers={"data": adata.X.copy()})


#: Each form: how to make it from a plain samples x genes AnnData, and the options that it needs.
FORMS = {
    "turned": (lambda adata: adata.T.copy(), {}),
    "gene_axis": (_turned_without_names, {"gene_axis": "obs"}),
    "csr": (lambda adata: _with_x(adata, sparse.csr_matrix), {}),
    "csc": (lambda adata: _with_x(adata, sparse.csc_array), {}),
    "fortran": (lambda adata: _with_x(adata, np.asfortranarray), {}),
    "read_only": (lambda adata: _with_x(adata, _read_only), {}),
    "view": (_view, {}),
    "layer": (_in_layer, {"layer": "data"}),
    "one_thread": (AnnData.copy, {"n_jobs": 1}),
    "three_threads": (AnnData.copy, {"n_jobs": 3}),
}


def upright(adata, form):
    """Samples x genes again."""
    return adata.T if form in ("turned", "gene_axis") else adata


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def assert_same(actual, expected, where="adata"):
    """Equal in content, whatever types h5ad or a copy gave the parts."""
    if isinstance(expected, AnnData):
        for part in ("X", "obs", "var", "layers", "obsm", "varm", "obsp", "varp", "uns"):
            assert_same(getattr(actual, part), getattr(expected, part), f"{where}.{part}")
    elif hasattr(expected, "keys") and not isinstance(expected, pd.Series):
        assert set(actual.keys()) == set(expected.keys()), where
        for key in expected.keys():  # noqa: SIM118
            assert_same(actual[key], expected[key], f"{where}[{key!r}]")
        if isinstance(expected, pd.DataFrame):
            assert list(actual.index.astype(str)) == list(expected.index.astype(str)), where
    elif (names := dense(expected).dtype.names) is not None:
        assert_same({name: actual[name] for name in names}, {name: expected[name] for name in names}, where)
    else:
        actual, expected = dense(actual), dense(expected)
        assert actual.shape == expected.shape, where
        present = ~np.asarray(pd.isna(expected))
        np.testing.assert_array_equal(~np.asarray(pd.isna(actual)), present, err_msg=where)
        np.testing.assert_array_equal(actual[present], expected[present], err_msg=where)
