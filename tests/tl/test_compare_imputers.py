"""The table of `tl.compare_imputers`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exprkit as ek
from tests.properties.forms import assert_same


@pytest.fixture(scope="module")
def course():
    return ek.datasets.yeast_alpha()[:, :200].copy()


def compare(adata, **options):
    chosen = {"methods": ["pknn", "knn", "sample_mean"], "rates": [0.05, 0.2], "k": [3, 8], "repeats": 3} | options
    return ek.tl.compare_imputers(adata, time="minutes", **chosen)


def test_one_row_per_method_k_rate_and_repeat(course):
    before = course.copy()
    table = compare(course)
    assert len(table) == len(table.drop_duplicates(["method", "k", "rate", "repeat"])) == (2 + 2 + 1) * 2 * 3
    assert table.loc[table["method"] == "sample_mean", "k"].isna().all()
    errors = table.groupby("method")["nrmse"].mean()
    assert errors["knn"] < 0.85 < errors["sample_mean"]
    assert table["f_score"].between(0, 1).all()
    assert (table["seconds"] > 0).all()
    assert_same(course, before)


def test_intervals_are_students(course):
    table = compare(course, methods="knn", k=5, rates=[0.1])
    expected = stats.t.interval(0.95, 2, table["nrmse"].mean(), stats.sem(table["nrmse"]))
    np.testing.assert_allclose(table.loc[0, ["nrmse_low", "nrmse_high"]].astype(float), expected)


def test_same_table_turned_threaded_or_after_imputation(course):
    expected = compare(course, n_jobs=1).drop(columns="seconds")
    imputed = course.copy()
    ek.pp.impute(imputed, "gene_mean")
    for table in (compare(course.T, n_jobs=3), compare(imputed)):
        pd.testing.assert_frame_equal(table.drop(columns="seconds"), expected, check_exact=True)


def test_options_for_a_method_that_is_not_compared_are_refused(course):
    with pytest.raises(ek.InputError, match="options names 'mice'"):
        compare(course, options={"mice": {"m": 1}})


def test_centred_genes_do_not_give_hidden_values_away():
    noise = ek.datasets.simulate(500, [8], n_factors=0)
    noise.X = noise.X - noise.X.mean(axis=0)
    options = {"methods": "mice", "options": {"mice": {"model": "norm.predict", "m": 1}}, "rates": [0.02], "repeats": 2}
    assert ek.tl.compare_imputers(noise, **options)["nrmse"].min() > 0.95
    assert ek.tl.compare_imputers(noise, recentre=False, **options)["nrmse"].max() < 0.8
