"""Where limma, edgeR or sva is wrong: R's value beside exprkit's, and the notice that names the row."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from r_reference import RError
from r_reference._session import call
from tests.parity.limma_cases import DESIGN, MEANS, SAMPLES, assert_close, counts, logs, weights


@pytest.fixture
def both(from_r, request):
    """Run a script in exprkit, where it must name this test's row once, and in R. R's error comes back as text.

    Further scripts are run by R alone.
    """

    def run(script, **others):
        with pytest.warns(ek.DiffersFromRWarning) as caught:
            ours = script(ek.r)
        row = request.node.name.removeprefix("test_")
        assert sum(row in warning.message.rows for warning in caught) == 1
        assert {warning.filename for warning in caught} == {__file__}
        scripts = {"same": script} | others
        return ours, *from_r(lambda: {name: _in_r(each) for name, each in scripts.items()}).values()

    return run


@pytest.fixture
def refused(from_r):
    """R's result of a script that exprkit refuses with these words."""

    def run(script, words):
        with pytest.raises(ek.InputError, match=words):
            script(ek.r)
        return from_r(lambda: {"same": _in_r(script)})["same"]

    return run


def _in_r(script):
    try:
        return script(r_reference)
    except RError as error:
        return f"error: {error}"


def _stops(outcome):
    return str(outcome).startswith("error")


def test_confidence_limits_after_a_filter(both):
    def widths(r, **options):
        table = r.topTable(r.eBayes(r.lmFit(logs(), DESIGN)), 2, np.inf, sort_by="none", confint=True, **options)
        return table["CI.R"] - table["CI.L"]

    ours, theirs, unfiltered = both(lambda r: widths(r, lfc=2), unfiltered=widths)
    assert_close(ours, unfiltered[logs().index.get_indexer(ours.index)])
    assert (theirs / ours).min() < 0.5


def test_a_gene_without_the_reference_group(both):
    x = pd.DataFrame([[np.nan, np.nan, 5, 5.2, 7, 7.2, 8, 8.2]])
    design = ek.r.model_matrix("~ g", {"g": list("aabbccdd")})
    ours, theirs = both(lambda r: r.lmFit(x, design).coefficients.iloc[0])
    assert_close(theirs, [8.1, -3, -1, np.nan])
    assert ours.isna().all()
    with pytest.warns(ek.DiffersFromRWarning):
        fit = ek.r.lmFit(x, design)
    assert_close(ek.r.contrasts_fit(fit, [0, -1, 1, 0]).coefficients, [[2.0]])


def test_weights_of_a_square_matrix(both):
    x, w = logs(12), weights()[0]
    ours, theirs = both(lambda r: r.lmFit(x, weights=w).coefficients["x1"])
    assert_close(ours, np.average(x, axis=1, weights=w))
    assert_close(theirs, x.mean(axis=1))


def test_contrasts_are_matched_by_name(both):
    contrast = ek.r.makeContrasts("groupKO - groupctrl", levels=["groupKO", "groupctrl", "groupwt"])
    ours, theirs = both(lambda r: r.contrasts_fit(r.lmFit([[1, 4, 9] * 4], MEANS), contrast).coefficients)
    assert_close(ours, [[3.0]])
    assert_close(theirs, [[-3.0]])


@pytest.mark.parametrize(("text", "expected"), [("a - 1", [0, -1]), ("a * b", [0, 0])])
def test_a_contrast_must_be_linear(refused, text, expected):
    theirs = refused(lambda r: r.makeContrasts(text, levels=["a", "b"]), "adds and subtracts levels")
    assert list(theirs[:, 0]) == expected


def _prior_df(r, x, **options):
    return np.max(r.eBayes(r.lmFit(x, MEANS), **options).df_prior)


def test_constant_genes_stay_out_of_the_prior(both):
    x = logs(1000)[:-3].copy()
    x.iloc[:10] = 5.0
    ours, theirs, without = both(lambda r: _prior_df(r, x), without=lambda r: _prior_df(r, x[10:]))
    assert_close(ours, without)
    assert theirs < 0.6 * ours


def test_genes_without_a_variance_are_no_outliers(both):
    x = logs(1000, gaps=True)
    x.iloc[:200, 3:] = np.nan
    ours, theirs, without = both(
        lambda r: _prior_df(r, x, robust=True), without=lambda r: _prior_df(r, x[200:], robust=True)
    )
    assert_close(ours, without)
    assert theirs > 1.1 * ours


def _trend(r, x):
    return r.eBayes(r.lmFit(x, MEANS), trend=True).s2_post[1:]


def test_a_trend_with_an_empty_gene(both):
    x = logs(30, gaps=True)
    x.iloc[0] = np.nan
    ours, theirs, without = both(
        lambda r: _trend(r, x), without=lambda r: r.eBayes(r.lmFit(x[1:], MEANS), trend=True).s2_post
    )
    assert _stops(theirs)
    assert_close(ours, without)


def test_an_infinite_value_is_a_gap(both):
    x = logs(gaps=True)
    x.iloc[0, 0] = -np.inf
    ours, theirs, as_gap = both(
        lambda r: _prior_df(r, x, trend=True), as_gap=lambda r: _prior_df(r, x.replace(-np.inf, np.nan), trend=True)
    )
    assert_close(ours, as_gap)
    assert theirs > 8000 > 10 > ours


def test_a_prior_from_two_genes(both):
    x = logs(5)
    x.iloc[0, 0] = x.iloc[2:, 3:] = np.nan
    ours, theirs = both(lambda r: r.eBayes(r.lmFit(x, MEANS)).s2_post)
    assert _stops(theirs) or np.isnan(theirs).all()
    assert (ours > 0).all()


def test_a_gene_seen_only_where_the_design_is_zero(both):
    x = [[1, 2, np.nan, np.nan], [1, 2, 3, 5]]
    ours, theirs = both(lambda r: r.lmFit(x, [0, 0, 1, 1]).coefficients["x1"])
    assert _stops(theirs)
    assert_close(ours, [np.nan, 4])


def test_top_treat_resorts(both):
    ours, theirs = both(lambda r: r.topTreat(r.treat(r.lmFit(logs(), DESIGN)), 2, resort_by="logFC")["logFC"])
    assert_close(ours, np.sort(theirs)[::-1])
    assert (np.diff(theirs) > 0).any()


def test_a_table_after_treat_is_sorted_by_p(both):
    def table(r, **options):
        return r.topTable(r.treat(r.lmFit(logs(), DESIGN)), 2, **options)["P.Value"]

    ours, theirs, by_p = both(table, by_p=lambda r: table(r, sort_by="p"))
    assert _stops(theirs)
    assert_close(ours, by_p)


@pytest.mark.parametrize("median", [-1, 0])
def test_scaling_needs_positive_medians(refused, median):
    x = np.array([[-2, 1], [median, 2], [3, 4.0]])
    theirs = refused(lambda r: r.normalizeBetweenArrays(x, "scale"), "Sample 1 has the median")
    assert np.isnan(theirs[:, 1]).all() if median else not theirs[:, 1].any()


def test_quantiles_of_a_nearly_empty_sample(both):
    x = np.array([[1, 2, np.nan, np.nan], [2, 4, 9, np.nan], [6, 8, np.nan, np.nan]])
    ours, theirs = both(lambda r: r.normalizeBetweenArrays(x))
    assert _stops(theirs)
    assert_close(ours, [[1.5, 1.5, np.nan, np.nan], [3, 3, 3, np.nan], [7, 7, np.nan, np.nan]])


def test_an_infinite_value_is_not_normalised(refused):
    theirs = refused(lambda r: r.normalizeBetweenArrays([[-np.inf, 1], [2, 3], [4, 5]]), "row 1, column 1 is -Inf")
    assert not np.isfinite(theirs[0, 1])


def test_rows_without_an_id_stay_apart(both):
    ours, theirs = both(lambda r: r.avereps([[1], [2], [4], [9]], ["a", None, "a", None]))
    assert_close(ours, [[2.5], [2], [9]])
    assert_close(theirs, [[2.5], [5.5]])


def test_large_integers_are_averaged(from_r):
    x = np.full((2, 1), 2_000_000_000, dtype=np.int32)
    theirs = from_r(lambda: {"mean": call("limma::avereps", x, ["a", "a"])})["mean"]
    assert np.isnan(theirs).all()
    assert_close(ek.r.avereps(x, ["a", "a"]), [[2e9]])


def test_a_gene_that_lacks_a_batch(both):
    x = [[10, 10, 12, 12, np.nan, np.nan], [10, 10, np.nan, np.nan, 12, 12]]
    ours, theirs = both(lambda r: r.removeBatchEffect(x, list("aabbcc"))[:, 0])
    assert_close(ours, [11, 11])
    assert_close(theirs, [12, 11])


def test_an_unused_batch_level(both):
    batch = pd.Categorical(list("aabb"), list("abc"))
    ours, theirs = both(lambda r: r.removeBatchEffect([[10, 10, 12, 12]], batch)[0])
    assert_close(ours, [11] * 4)
    assert_close(theirs, [12] * 4)


def test_covariates_are_centred(both):
    ours, theirs = both(lambda r: r.removeBatchEffect([[10, 11, 12, 13]], covariates=[100, 101, 102, 103])[0])
    assert_close(ours, [11.5] * 4)
    assert_close(theirs, [-90] * 4)


def test_a_count_at_the_threshold(both):
    size = next(n for n in np.arange(1e6, 2e6) if max(10 * (1e6 / n), 10 * 1e6 / n) < 10 / n * 1e6)
    ours, theirs = both(lambda r: r.filterByExpr([[10, 10, 10]], lib_size=[size] * 3))
    assert (ours[0], theirs[0]) == (True, False)


def test_voom_refuses_an_empty_library(refused):
    theirs = refused(lambda r: r.voom(counts().assign(s1=0)).E.iloc[0, 0], "no counts: 's1'")
    assert theirs == pytest.approx(18.93, abs=0.01)


def test_voom_leaves_out_constant_genes(both):
    y = counts()
    y.iloc[:100] = 3
    ours, theirs = both(lambda r: r.voom(y, lib_size=[1e5] * 12).weights.to_numpy().max())
    assert theirs > 1e20
    assert ours < 10


def _two_batches():
    rng = np.random.default_rng(0)
    return rng.normal(size=(50, 200)) + rng.normal(size=(50, 1)) * np.repeat([0, 1], 100), np.repeat([1, 2], 100)


def test_combat_of_means_counts_the_samples(both):
    x, batch = _two_batches()

    def difference(values):
        return np.std(values[:, :100].mean(axis=1) - values[:, 100:].mean(axis=1))

    ours, theirs = both(lambda r: difference(r.ComBat(x, batch, mean_only=True)) / difference(x))
    assert theirs > 0.75
    assert ours < 0.05


def test_a_gap_leaves_combats_other_genes(both):
    x = logs(300)
    with_gap = x.copy()
    with_gap.iloc[0, 0] = np.nan
    ours, theirs, complete = both(
        lambda r: r.ComBat(with_gap, SAMPLES["batch"])[1::20], complete=lambda r: r.ComBat(x, SAMPLES["batch"])[1::20]
    )
    assert np.abs(theirs - complete).max() > 0.04
    assert np.abs(ours.to_numpy() - complete).max() < 0.004


def test_combat_to_a_single_sample(both):
    x = logs(20)
    ours, theirs = both(lambda r: r.ComBat(x, ["a"] + ["b"] * 11, ref_batch="a"))
    assert not np.isfinite(theirs[:, 1:]).all()
    assert (ours["s1"] == x["s1"]).all()
    assert (ours.mean(axis=1) - x["s1"]).abs().mean() < 0.2 * (x.mean(axis=1) - x["s1"]).abs().mean()


def test_combat_of_a_sparse_gene(both):
    x = logs() + np.repeat([0, 3, 0, -3], 3)
    x.iloc[0, :3] = x.iloc[1, 3:5] = np.nan
    ours, theirs = both(lambda r: r.ComBat(x, SAMPLES["patient"]))
    assert _stops(theirs)
    assert (ours.isna() == x.isna()).all(axis=None)
    assert (ours.std(axis=1)[:2] < 0.7 * x.std(axis=1)[:2]).all()
