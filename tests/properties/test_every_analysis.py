"""What must hold for every function in `exprkit.tl` that stores a result."""

from functools import cache, partial

import anndata
import numpy as np
import pytest

import exprkit as ek
from exprkit.estimators import SELECTORS
from exprkit.tl._propagate_labels import METHODS
from tests.properties.forms import FORMS, assert_same, dense, upright

CALLS = {
    "differential": partial(ek.tl.differential, groupby="three", covariates="dose"),
    "sam": partial(ek.tl.sam, groupby="group"),
    "sam multiclass": partial(ek.tl.sam, groupby="three"),
    "sam paired": partial(ek.tl.sam, groupby="group", pairs="patient"),
    "sam quantitative": partial(ek.tl.sam, outcome="dose"),
    "classify": partial(ek.tl.classify, groupby="three", n_folds=2),
    "multistep_tree": partial(ek.tl.multistep_tree, groupby="group", n_folds=3),
    **{name: partial(ek.tl.select_genes, groupby="group", method=name, n_genes=2, n_folds=3) for name in SELECTORS},
    **{name: partial(ek.tl.propagate_labels, known="known", method=name) for name in METHODS},
}
pytestmark = pytest.mark.parametrize("name", CALLS)


def make_data():
    adata = ek.datasets.simulate(70, (9, 9), changed=0.3, effect=2)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", '=a"b'])
    adata.obs["known"] = adata.obs["group"].where(np.arange(18) % 3 == 0)
    adata.obs["three"] = np.repeat(["<a>", "b/c", "d"], 6)
    adata.obs["patient"] = np.arange(18) % 9
    adata.obs["dose"] = np.arange(18.0)
    adata.var_names = adata.var_names.map(lambda gene: {"gene1": "WT/KO", "gene2": "007"}.get(gene, gene))
    return adata


@cache
def plain_result(name):
    adata = make_data()
    CALLS[name](adata)
    return adata


@pytest.mark.parametrize("form", FORMS)
def test_same_answer_in_every_form_and_values_untouched(name, form):
    convert, options = FORMS[form]
    adata = convert(make_data())
    CALLS[name](adata, **options)
    adata, expected = upright(adata, form), plain_result(name)
    np.testing.assert_array_equal(dense(adata.layers["data"] if form == "layer" else adata.X), make_data().X)
    assert set(adata.uns) == set(expected.uns)
    for part in ("obs", "var", "obsm", "varm", "obsp"):
        assert_same(getattr(adata, part), getattr(expected, part), part)


def test_float32_is_worked_on_in_double_precision(name):
    single, double = make_data(), make_data()
    single.X = single.X.astype(np.float32)
    double.X = single.X.astype(np.float64)
    CALLS[name](single)
    CALLS[name](double)
    assert single.X.dtype == np.float32
    assert_same(single, double)


def test_result_survives_h5ad_and_carries_its_versions(name, tmp_path):
    adata = plain_result(name).copy()
    ek.write(adata, tmp_path / "result.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "result.h5ad"), adata)
    (stored,) = (entry for key, entry in adata.uns.items() if key not in ("rank_genes_groups", "scale"))
    assert (stored["version"], stored["format_version"]) == (ek.__version__, 2)


def test_failed_call_changes_nothing(name):
    adata = plain_result(name).copy()
    adata.X[4, 5] = -np.inf
    before = adata.copy()
    with pytest.raises(ek.InputError, match="gene 'gene6', sample 'sample5' is -Inf"):
        CALLS[name](adata)
    assert_same(adata, before)


@pytest.mark.parametrize("unmeasured", [36, 18], ids=["anywhere", "in the samples at hand"])
def test_gene_that_was_never_measured_plays_no_part(name, unmeasured):
    whole = anndata.concat([make_data(), make_data()], index_unique="-")
    whole.X[:unmeasured, 3] = np.nan
    ek.pp.impute(whole, "sample_mean")
    adata, decoy = whole[:18].copy(), whole[:18].copy()
    decoy.X[:, 3] = np.repeat([0.0, 20.0], 9)
    CALLS[name](adata)
    CALLS[name](decoy)
    for part in ("obs", "var", "obsm", "varm"):
        assert_same(getattr(decoy, part), getattr(adata, part), part)
