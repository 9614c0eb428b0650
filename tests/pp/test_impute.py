"""Where `pp.impute` stores what."""

import anndata
import numpy as np
import pytest

import exprkit as ek


@pytest.fixture
def adata():
    return ek.datasets.simulate(80, (4, 4), missing=0.1)


def test_key_added_leaves_the_input(adata):
    before = adata.X.copy()
    ek.pp.impute(adata, "knn", key_added="filled", k=3, rng=7)
    np.testing.assert_array_equal(adata.X, before)
    assert np.isfinite(adata.layers["filled"]).all()
    stored = adata.uns["impute_filled"]
    assert (stored["params"]["rng"], stored["params"]["options"]["k"]) == (7, 3)
    assert (stored["version"], stored["n_filled"]) == (ek.__version__, np.isnan(before).sum())


def test_the_callers_array_and_a_views_parent_are_not_written_to(adata):
    array, before = adata.X, adata.X.copy()
    view = adata[:6]
    ek.pp.impute(view, "knn")
    ek.pp.impute(adata, "knn")
    assert np.isfinite(view.X).all()
    np.testing.assert_array_equal(array, before)


def filled_by(method, adata):
    ek.pp.impute(adata := adata.copy(), method)
    return adata.X


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_imputing_again_fills_the_same_gaps_anew(adata, dtype):
    adata.X = adata.X.astype(dtype)
    gaps, expected = np.isnan(adata.X), filled_by("knn", adata)
    ek.pp.impute(adata, "gene_mean")
    ek.pp.impute(adata, "knn", key_added="knn")
    ek.pp.impute(adata, "knn")
    for matrix in (adata.X, adata.layers["knn"]):
        np.testing.assert_array_equal(matrix, expected)
    np.testing.assert_array_equal(adata.layers["was_missing"], gaps)


def test_values_put_in_place_of_fills_are_never_overwritten(adata):
    ek.pp.impute(adata, "knn")
    adata.X = adata.layers["truth"].copy()
    with pytest.warns(ek.ExprkitWarning, match="no gaps"):
        ek.pp.impute(adata, "knn")
    np.testing.assert_array_equal(adata.X, adata.layers["truth"])

    gaps = np.random.default_rng(5).random(adata.shape) < 0.2
    adata.X[gaps] = np.nan
    ek.pp.impute(adata, "knn")
    np.testing.assert_array_equal(adata.X[~gaps], adata.layers["truth"][~gaps])
    np.testing.assert_array_equal(adata.layers["was_missing"], gaps)


def test_a_new_gap_in_a_subset_joins_the_mask(adata):
    ek.pp.impute(adata, "knn")
    part = adata[:6].copy()
    gaps = part.layers["was_missing"].copy()
    cell = tuple(np.argwhere(~gaps)[0])
    part.X[cell], gaps[cell] = np.nan, True
    ek.pp.impute(part, "knn")
    np.testing.assert_array_equal(part.layers["was_missing"], gaps)


def test_fills_are_still_known_after_concat_and_in_derived_layers(adata):
    adata.X[:, 0] = np.nan
    ek.pp.impute(adata, "knn")
    adata.layers["doubled"] = adata.X * 2
    joined = anndata.concat([adata[:3], adata[3:]])
    for data, layer, was_filled in ((joined, None, True), (adata, "doubled", True), (adata, "truth", False)):
        ek.tl.sam(data, "group", layer=layer)
        table = data.varm["sam"]
        assert (np.isnan(table["log2fc"].iloc[0]), "qvalue_blinded" in table) == (was_filled, was_filled)
    with pytest.raises(ek.InputError, match="keeps itself"):
        ek.tl.sam(adata, "group", key_added="impute")


@pytest.mark.parametrize("layer", [None, "copy"])
def test_fills_are_still_known_in_a_matrix_that_had_the_same_gaps(adata, layer):
    adata.layers["copy"] = adata.X.copy()
    counts = np.isnan(adata.X).sum(axis=0)
    ek.pp.impute(adata, "knn", key_added="filled")
    adata.X, adata.layers["copy"] = adata.layers["filled"], adata.layers["filled"] - 1
    ek.tl.sam(adata, "group", layer=layer)
    np.testing.assert_array_equal(adata.varm["sam"]["n_filled"], counts)


def test_an_outer_join_with_complete_samples_adds_no_fills(adata):
    first, second = adata[::2].copy(), anndata.AnnData(adata.layers["truth"], adata.obs, adata.var)[1::2]
    ek.pp.impute(first, "knn")
    padded = anndata.concat([first, second], join="outer")
    mended = padded.copy()
    mended.layers["was_missing"] = padded.layers["was_missing"] == 1
    for each in (padded, mended):
        ek.tl.sam(each, "group")
        ek.tl.select_genes(each, "group", method="fscore", n_folds=2)
    assert padded.varm["sam"].equals(mended.varm["sam"])
    assert padded.var.equals(mended.var)


def test_the_gaps_of_an_outer_join_are_added_to_the_earlier_ones(adata):
    parts = [adata[:4, :70].copy(), adata[4:, 10:].copy()]
    gaps = np.isnan(anndata.concat(parts, join="outer").X)
    for part in parts:
        ek.pp.impute(part, "knn")
    ek.pp.impute(joined := anndata.concat(parts, join="outer"), "knn")
    np.testing.assert_array_equal(joined.layers["was_missing"], gaps, strict=True)


@pytest.mark.parametrize("key_added", [None, "filled"])
def test_fills_are_still_known_in_raw(key_added, tmp_path):
    adata = ek.datasets.simulate(200, changed=0.2, missing=0.05)
    gaps = np.isnan(adata.X)
    ek.pp.impute(adata, "knn", key_added=key_added)
    adata.X = adata.layers.get("filled", adata.X)
    adata.raw = adata
    adata[2:, :50].copy().write_h5ad(tmp_path / "part.h5ad")
    restored = anndata.read_h5ad(tmp_path / "part.h5ad").raw.to_adata()[:, ::-1].copy()
    ek.tl.sam(restored, "group")
    np.testing.assert_array_equal(restored.varm["sam"]["n_filled"], gaps[2:, ::-1].sum(axis=0))


@pytest.mark.parametrize("step", [ek.tl.sam, ek.tl.multistep_tree])
def test_a_mask_that_cannot_be_found_again_is_noticed(step):
    adata = ek.datasets.simulate(200, changed=0.2, missing=0.05)
    ek.pp.impute(adata, "knn")
    adata.raw = adata
    renamed = adata.raw.to_adata()[:, :150].copy()
    renamed.var_names = "new_" + renamed.var_names
    with pytest.warns(ek.ExprkitWarning, match="'was_missing' is gone"):
        step(renamed, "group")


def test_negative_fills_of_raw_intensities_are_raised_and_pointed_out(adata):
    adata.X = 4**adata.X
    with pytest.warns(ek.ExprkitWarning, match="fills were negative.*Take logs first"):
        ek.pp.impute(adata, "mice", model="norm", m=1)
    assert adata.X.min() > 0


def test_two_imputed_matrices_keep_their_own_masks(adata):
    adata.layers["other"] = adata.X[::-1].copy()
    gaps = np.isnan(adata.X)
    ek.pp.impute(adata, "knn")
    ek.pp.impute(adata, "knn", layer="other")
    np.testing.assert_array_equal(adata.layers["was_missing"], gaps)
    np.testing.assert_array_equal(adata.layers["other_was_missing"], gaps[::-1])


@pytest.mark.parametrize("method", ["mice", "mcmc", "mixture"])
def test_draws_become_layers(adata, method):
    gaps = np.isnan(adata.X)
    ek.pp.impute(adata, method, m=3, store_draws=True)
    draws = np.array([adata.layers[f"draw_{i}"] for i in (1, 2, 3)])
    assert (draws[:, ~gaps] == adata.X[~gaps]).all()
    assert (draws[:, gaps].std(axis=0) > 0).mean() > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nearest"}, "method must be one of 'mixture', 'knn'"),
        ({"method": "knn", "neighbours": 3}, "no option 'neighbours'. It takes: .*k"),
        ({"layer": "counts"}, "no layer 'counts'. The layers are: 'truth'"),
        ({"method": "pknn", "time": "hours"}, "no column 'hours'. Its columns are: 'group'"),
        ({"method": "knn", "store_draws": True}, "no draws"),
        ({"key_added": "a/b"}, "without a slash"),
        ({"method": "knn", "key_added": "was_missing"}, "Choose another"),
        ({"gene_axis": "rows"}, "gene_axis must be one of"),
        ({"rng": "one"}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_options_are_named(adata, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.pp.impute(adata, **options)
    assert not adata.uns


def test_logs_may_be_taken_of_a_source_that_holds_no_fills(adata):
    adata.X = 2**adata.X
    ek.pp.impute(adata, "knn", key_added="filled")
    ek.pp.log2(complete := adata[:, ~np.isnan(adata.X).any(axis=0)].copy())
    assert complete.uns["log2"]["applied"]
