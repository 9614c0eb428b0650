import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.estimators import DriftCorrector
from tests.pp.studies import study, with_gaps

POOLS = np.arange(82) % 41 % 4 == 0


def run():
    """Two batches of 41 injections, and the values without drift. Gene 0 is erratic."""
    rng = np.random.default_rng(4)
    adata = study(200, (41, 41), noise=0)
    adata.obs["order"], adata.obs["batch"] = np.tile(np.arange(41), 2), np.repeat(["x", "y"], 41)
    adata.obs["kind"] = np.where(POOLS, "QC", "urine")
    adata.X[~POOLS] += rng.normal(0, 0.5, ((~POOLS).sum(), 200))
    truth, time = adata.X.copy(), np.tile(np.linspace(0, 1, 41), 2)
    shapes = np.column_stack([time, np.sin(5 * time) * (adata.obs["batch"] == "x"), adata.obs["batch"] == "y"])
    adata.X += shapes @ rng.normal(0, 0.7, (3, 200)) + rng.normal(0, 0.05, adata.shape)
    adata.X[:, 0] += rng.normal(0, 1, 82)
    return adata, truth


def error(x, truth):
    return np.median(np.nanstd((x - truth)[~POOLS], axis=0))


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_drift_and_batches_go_and_erratic_genes_are_marked(gaps):
    adata, truth = run()
    assert error(adata.X, truth) > 0.4
    ek.pp.correct_drift(with_gaps(adata, gaps), "order", batch="batch", pools=("kind", "QC"))
    assert error(adata.X, truth) < 0.09
    assert adata.var["poor_repeatability"].iloc[0]
    assert adata.var["poor_repeatability"].sum() <= 3
    np.testing.assert_array_equal(adata.obs["sample_role"] == "pool", POOLS)


def test_failed_pool_does_not_bend_the_curve():
    adata, truth = run()
    adata.X[20] -= 6
    ek.pp.correct_drift(adata, "order", batch="batch", pools=("kind", "QC"))
    assert np.median(np.abs(adata.X[21] - truth[21] - (adata.X - truth)[~POOLS].mean(axis=0))) < 0.1
    assert adata.var["poor_repeatability"].sum() <= 3


def test_without_drift_little_noise_is_added():
    adata, truth = run()
    adata.X = truth + np.random.default_rng(0).normal(0, 0.2, truth.shape)
    ek.pp.correct_drift(adata, "order", batch="batch", pools=("kind", "QC"))
    assert error(adata.X, truth) < 0.22


def test_new_sample_is_corrected_as_far_as_its_sheet_allows():
    adata, truth = run()
    sheet = adata.obs.assign(sample_role=np.where(POOLS, "pool", "study"))
    fitted = DriftCorrector("order", batch="batch").fit(adata.X, samples=sheet)
    np.testing.assert_allclose(fitted.transform(adata.X[5:6], sheet[5:6]), fitted.transform(adata.X, sheet)[5:6])
    by_batch = error(fitted.transform(adata.X, sheet[["batch"]]), truth)
    assert by_batch < 0.8 * error(adata.X, truth)
    for unknown in (None, pd.DataFrame({"batch": ["z"] * 82, "order": range(82)})):
        assert error(fitted.transform(adata.X, unknown), truth) < 1.1 * by_batch


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "order"}, "No sample is marked as a pool"),
        ({"order": "order", "pools": ("kind", "qc")}, "has no value 'qc'"),
        ({"order": "order", "pools": "QC"}, "a column and its value"),
        ({"order": "batch", "pools": ("kind", "QC")}, "must hold numbers"),
        ({"order": "order", "pools": ("order", 0)}, "at least 3 pools"),
    ],
)
def test_bad_options_are_named(options, message):
    adata = run()[0]
    with pytest.raises(ek.InputError, match=message):
        ek.pp.correct_drift(adata, **options)
    assert "sample_role" not in adata.obs
