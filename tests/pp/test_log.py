"""Recognising and logging unlogged data."""

import numpy as np
import pytest
from anndata import AnnData

import exprkit as ek

RANDOM = np.random.default_rng(0)
LOGS = RANDOM.normal(8, 2, (6, 500))


def logged(x, **options):
    adata = AnnData(x.copy())
    ek.pp.log2(adata, **options)
    return adata


@pytest.mark.parametrize(
    "x",
    [LOGS, LOGS + 20, LOGS - 8, RANDOM.beta(0.3, 0.6, (6, 500)), 100 * RANDOM.beta(0.3, 0.6, (6, 500))],
    ids=["log2 arrays", "log2 proteomics", "log ratios", "methylation fractions", "percentages"],
)
def test_logged_and_bounded_data_are_left(x):
    adata = logged(x)
    np.testing.assert_array_equal(adata.X, x)
    assert not adata.uns["log2"]["applied"]


@pytest.mark.parametrize("logs", [LOGS, (LOGS - 8) / 2], ids=["intensities", "ratios"])
def test_unlogged_data_are_logged_once_and_kept(logs):
    adata = logged(2**logs)
    ek.pp.log2(adata, force=True)
    np.testing.assert_allclose(adata.X, logs, atol=1e-12)
    np.testing.assert_array_equal(adata.layers["unlogged"], 2**logs)


@pytest.mark.parametrize(
    "counts", [np.floor(2 ** (LOGS * 1.5 - 7)), np.floor(2 ** (LOGS / 2 - 3))], ids=["deep", "low"]
)
def test_zeros_among_counts_are_values(counts):
    np.testing.assert_array_equal(logged(counts).X, np.log2(counts + 1))


def test_zeros_far_below_all_intensities_are_gaps():
    intensities = np.where(LOGS < 6, 0, 2 ** (LOGS + 12))
    intensities[0, 0] = 50
    adata = logged(intensities)
    np.testing.assert_array_equal(np.isnan(adata.X), intensities == 0)
    assert "zeros as gaps" in adata.uns["log2"]["note"]


def test_negative_values_keep_their_order():
    x = 2**LOGS - 50
    result = logged(x).X
    np.testing.assert_array_equal(np.argsort(result, axis=None), np.argsort(x, axis=None))
    np.testing.assert_allclose(result[x > 3000], np.log2(x[x > 3000]), atol=1e-3)


def test_force():
    np.testing.assert_array_equal(logged(LOGS + 9, force=True).X, np.log2(LOGS + 9))


def test_logs_after_imputation_are_refused():
    adata = AnnData(np.where(LOGS < 4, np.nan, 2**LOGS))
    ek.pp.impute(adata, "gene_mean")
    with pytest.raises(ek.InputError, match="Take logs first"):
        ek.pp.log2(adata)


def test_fold_changes_are_log2_whatever_the_scale():
    import scanpy

    logs = ek.datasets.simulate(200, (6, 6), changed=0.2, effect=2)
    logs.X = logs.X + 10
    raw = AnnData(2**logs.X, obs=logs.obs, var=logs.var)
    natural = raw.copy()
    scanpy.pp.log1p(natural)
    for adata in (logs, raw, natural):
        ek.tl.sam(adata, "group", min_fold_change=3.5)
    np.testing.assert_allclose(natural.varm["sam"]["log2fc"], logs.varm["sam"]["log2fc"], atol=1e-3)
    np.testing.assert_array_equal(natural.varm["sam"]["significant"], logs.varm["sam"]["significant"])
    np.testing.assert_allclose(raw.varm["sam"]["log2fc"], np.log2(raw.X[6:].mean(axis=0) / raw.X[:6].mean(axis=0)))
    ek.pp.log2(raw)
    with pytest.raises(ek.InputError, match="logs were taken"):
        ek.tl.sam(raw, "group", scale="linear")
