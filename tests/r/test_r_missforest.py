"""missForest and its companions, as a user calls them."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.errors import InputError


@pytest.fixture
def truth():
    rng = np.random.default_rng(0)
    a = rng.normal(size=200)
    kind = pd.Categorical(np.where(a > 0, "WT/KO", "<b>"), ["unused", "WT/KO", "<b>"])
    columns = {"a": a, "b": a + rng.normal(size=200) / 5, "count": (a * 3).round().astype(int), "kind": kind}
    return pd.DataFrame(columns, index=[f"r{i}" for i in range(200)])


def test_mixed_data_keep_labels_categories_and_observed_values(truth):
    holey = ek.r.prodNA(truth.astype({"count": "Int64"}))
    before = holey.copy()
    found = ek.r.missForest(holey, ntree=20, xtrue=truth)
    pd.testing.assert_frame_equal(holey, before)
    pd.testing.assert_frame_equal(found.ximp.mask(holey.isna()), holey.astype({"count": float}))
    assert holey.isna().sum().sum() == 80
    assert found.ximp.notna().all(axis=None)
    assert found.error["NRMSE"] < 0.4
    assert found.error["PFC"] < 0.2


def test_threads_change_nothing(truth):
    holey = ek.r.prodNA(truth)
    one, several = (ek.r.missForest(holey, maxiter=1, ntree=400, num_threads=count) for count in (1, 3))
    pd.testing.assert_frame_equal(one.ximp, several.ximp, check_exact=True)
    pd.testing.assert_series_equal(one.OOBerror, several.OOBerror, check_exact=True)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([[1], [np.nan], [3]], [[1], [2], [3]]),
        ([[1, np.nan], [np.nan, 2]], [[1, 2], [1, 2]]),
        ([[0, 0], [np.nan, 0]], [[0, 0], [0, 0]]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
    ],
)
def test_tiny_inputs(x, expected):
    np.testing.assert_array_equal(ek.r.missForest(x).ximp, expected)


def test_verbose_reports_each_pass(truth, capsys):
    ek.r.missForest(ek.r.prodNA(truth), maxiter=2, ntree=3, verbose=True, xtrue=truth)
    assert "missForest iteration 2: estimated error" in capsys.readouterr().err


def test_errors_match_categories_by_label(truth):
    reordered = truth.assign(kind=truth["kind"].cat.reorder_categories(["<b>", "WT/KO", "unused"]))
    assert ek.r.mixError(reordered, ek.r.prodNA(truth), truth).tolist() == [0, 0]


def test_nrmse_by_hand():
    assert ek.r.nrmse([[2, 5], [4, 5]], [[np.nan, 5], [np.nan, 5]], [[1, 5], [3, 5]]) == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": [1]}, "cutoff"),
        ({"strata": [1]}, "strata"),
        ({"maxnodes": 4}, "maxnodes"),
        ({"backend": "party"}, "backend"),
        ({"parallelize": "variables"}, "parallelize"),
        ({"maxiter": 0}, "maxiter"),
        ({"ntree": 0}, "ntree"),
        ({"mtry": 4}, "at most 3"),
        ({"nodesize": 5}, "two numbers"),
        ({"sampsize": {"kind": [5, 5]}}, "by class"),
        ({"sampsize": {"a": 500}}, "has only"),
        ({"sampsize": [1]}, "each of the 4 columns"),
        ({"classwt": {"a": [1, 2]}}, "numeric columns 'a'"),
        ({"classwt": {"kind": [1, 2]}}, "each category"),
        ({"classwt": {"z": [1]}}, "'z'"),
        ({"xtrue": np.ones((2, 2))}, "shape of xmis"),
    ],
)
def test_refused_options(truth, options, message):
    with pytest.raises(InputError, match=message):
        ek.r.missForest(ek.r.prodNA(truth), **options)


def test_refused_data(truth):
    with pytest.raises(InputError, match=r"'kind'.*astype"):
        ek.r.missForest(truth.astype({"kind": str}))
    with pytest.raises(InputError, match="log of zero"):
        ek.r.missForest([[1, -np.inf], [np.nan, 2]])
