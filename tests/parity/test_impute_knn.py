"""impute.knn against R: the same bits and stream where R is right, and R's value beside ours where it is not."""

import warnings

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from exprkit.core.rng.uniform import uniforms
from exprkit.errors import ExprkitWarning, InputError
from r_reference._data import all_leukemia, khanmiss
from r_reference._session import RError, call
from r_reference.crosscheck import impute_knn as check

pytestmark = pytest.mark.filterwarnings("ignore:.*filled with the column means")

NA = np.nan
SEED = 362436069


def masked(x, rate, seed=0):
    return np.where(np.random.RandomState(seed).random_sample(x.shape) < rate, NA, x)


def assert_equal_but_for_defects(x, ours, theirs, **options):
    cells = np.argwhere(ours != theirs)
    found = check.defects(x, theirs, cells, **options)
    assert None not in found, cells[found.index(None)]
    assert np.isfinite(ours).all()
    return found


def noticed(x, **options):
    """The completed matrix, and the rows of the differences that the call names."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = ek.r.impute_knn(x, **options).data
    return data, {row for warning in caught for row in getattr(warning.message, "rows", ())}


@pytest.fixture
def both(from_r, request):
    """Our completed matrix and R's. The call must name the test's own row."""

    def run(rows, **options):
        x = np.array(rows, dtype=float)
        theirs = from_r(lambda: {"data": r_reference.impute_knn(x, **options).data})["data"]
        with pytest.warns(ek.DiffersFromRWarning, match=request.node.name.removeprefix("test_")):
            return ek.r.impute_knn(x, **options).data, theirs

    return run


@pytest.mark.parametrize("maxp", [300, 1500, 4000])
def test_golub_bits_and_stream(maxp, from_r):
    x = masked(ek.datasets.golub().X.T, 0.02)

    def run(module):
        stream = module.set_seed(SEED)
        fills = module.impute_knn(x, maxp=maxp, rng_seed=stream).data[np.isnan(x)]
        return {"fills": fills, "next": uniforms(stream.state, 2)}

    expected = from_r(lambda: run(r_reference))
    for name, value in run(ek.r).items():
        np.testing.assert_array_equal(value, expected[name])


def test_a_script_that_seeds_once_and_makes_several_calls(from_r):
    x = masked(ek.datasets.golub().X.T[:600], 0.01)
    script = """function(x) {
      set.seed(12345); first <- runif(1); saved <- .Random.seed
      result <- impute::impute.knn(x, maxp = 200)
      after <- runif(1)
      assign(".Random.seed", result$rng.state, globalenv())
      list(fills = t(result$data)[is.na(t(x))], seed = result$rng.seed, draws = c(first, runif(1)), after = after)
    }"""
    expected = from_r(lambda: call(script, x))
    stream = ek.r.set_seed(12345)
    first = uniforms(stream.state, 1)
    result = ek.r.impute_knn(x, maxp=200)
    np.testing.assert_array_equal(result.data[np.isnan(x)], expected["fills"])
    assert result.rng_seed == expected["seed"]
    np.testing.assert_array_equal([*first, *uniforms(stream.state, 1)], expected["draws"])
    following = ek.r.set_seed(SEED)
    ek.r.impute_knn(x, maxp=200, rng_seed=following)
    assert uniforms(following.state, 1) == expected["after"]


@pytest.mark.live_r
@pytest.mark.parametrize("maxp", [30, 100, 1500, 3000])
def test_khanmiss(maxp):
    x = khanmiss()
    (ours, rows), theirs = noticed(x, maxp=maxp), r_reference.impute_knn(x, maxp=maxp).data
    assert bool(rows) == (ours != theirs).any()
    assert set(assert_equal_but_for_defects(x, ours, theirs, maxp=maxp)) <= {check.SMALL_CLUSTER}


@pytest.mark.live_r
def test_masked_all():
    x = masked(all_leukemia()[0], 0.05)
    streams = ek.r.set_seed(7), ek.r.set_seed(7)
    ours, _ = noticed(x, rng_seed=streams[0])
    theirs = r_reference.impute_knn(x, rng_seed=streams[1]).data
    assert set(assert_equal_but_for_defects(x, ours, theirs, seed=7)) <= {check.SMALL_CLUSTER}
    np.testing.assert_array_equal(streams[0].state, streams[1].state)


@pytest.mark.live_r
def test_random_small_inputs():
    compared, seen = 0, set()
    for seed in range(500):
        rng = np.random.default_rng(seed)
        p, n = rng.integers(2, 90), rng.integers(3, 9)
        x = rng.integers(0, 3, (p, n)) if seed % 3 == 0 else rng.normal(size=(p, n)) + rng.choice([0, 1000])
        x = x[rng.integers(p, size=p)] if seed % 4 == 0 else x
        x = masked(x * rng.choice([1, 1, 0.1, 1e-30, 1e6, 1e30]), rng.choice([0.05, 0.3]), seed)
        options = {"k": int(rng.integers(1, 8)), "rowmax": rng.choice([0.5, 0.7, 1]), "maxp": rng.choice([4, 15, 99])}
        if np.isnan(x).all(axis=0).any() or check.r_would_stop(x, options["rowmax"], options["maxp"]):
            continue
        streams = ek.r.set_seed(seed), ek.r.set_seed(seed)
        ours, rows = noticed(x, colmax=1, rng_seed=streams[0], **options)
        theirs = r_reference.impute_knn(x, colmax=1, rng_seed=streams[1], **options).data
        seen.update(assert_equal_but_for_defects(x, ours, theirs, seed=seed, **options))
        np.testing.assert_array_equal(streams[0].state, streams[1].state)
        # What R reads outside the data can happen to give the right fill.
        assert bool(rows) == (ours != theirs).any() or rows == {"fewer_genes_than_k"}, (seed, rows)
        compared += 1
    assert compared > 400
    assert seen >= {check.SMALL_CLUSTER, check.SET_ASIDE, check.FIRST_MEAN, check.BEST_DROPPED, check.NO_OVERLAP}


def test_small_cluster_borrows_from_all_genes(both):
    ours, theirs = both([[1] * 3, [2] * 3, [3] * 3, [4] * 3, [100, 100, NA], [101] * 3], k=2, maxp=5)
    assert (theirs[4, 2], ours[4, 2]) == (0, (101 + 4) / 2)


def test_single_sparse_gene_takes_the_means(both):
    with pytest.warns(ExprkitWarning, match="1 of 5 rows are over 50% missing"):
        ours, theirs = both([[9, NA, NA], [1, 1, 3], [3, 3, 30], [4, 4, 6], [5, 5, 9]], k=2)
    assert (theirs[0].tolist(), ours[0].tolist()) == ([9, 0, 0], [9, 3.25, 12])


def test_mean_of_the_first_column(both):
    ours, theirs = both([[100, 50, 50], [NA, 1, 1], [NA, 1.1, 1.1], [200, 60, 60]], k=1)
    assert (theirs[1, 0], ours[1, 0]) == (100, 150)


def test_best_neighbour_is_kept(both):
    ours, theirs = both([[1, 1, 5], [1, 1, NA], [2, 2, 7], [9, 9, 30]], k=1)
    assert (theirs[1, 2], ours[1, 2]) == (14, 5)


def test_fewer_genes_than_k(both):
    ours, theirs = both([[1, 10, NA], [2, 20, 200], [3, 30, 300]], k=10)
    assert (theirs[0, 2], ours[0, 2]) == (74, 250)


def test_more_identical_genes_than_maxp(from_r):
    x = np.ones((6, 3))
    x[:, 2] = 0
    x[0, 2] = NA
    # A low limit on nesting turns R's overflow of the C stack into an error that can be caught.
    script = """function(x) {
      old <- options(expressions = 200); on.exit(options(old))
      list(error = tryCatch(impute::impute.knn(x, k = 2, maxp = 5)$rng.seed, error = conditionMessage))
    }"""
    assert "recursion" in from_r(lambda: call(script, x))["error"][0]
    with pytest.warns(ek.DiffersFromRWarning, match="more_identical_genes"):
        result = ek.r.impute_knn(x, k=2, maxp=5)
    assert result.data[0, 2] == 0
    assert not result.fallback.any()


def test_callers_stream_is_left_alone(from_r):
    x = np.array([[1, 1, 5], [1, 2, NA], [2, 2, 7], [9, 9, 30]])
    script = "function(x) list(u = sapply(1:2, function(s) { set.seed(s); impute::impute.knn(x, k = 1); runif(1) }))"
    np.testing.assert_allclose(from_r(lambda: call(script, x))["u"], [0.2518986] * 2, atol=1e-7)
    streams = [ek.r.set_seed(seed) for seed in (1, 2)]
    ek.r.impute_knn(x, k=1)
    np.testing.assert_allclose([uniforms(s.state, 1)[0] for s in streams], [0.2655087, 0.1848823], atol=1e-7)


def test_gene_without_a_shared_sample_is_no_neighbour(both):
    ours, theirs = both(1e6 * np.array([[1, 1, NA, NA], [NA, NA, 77, 77], [2, 2, 5, 5], [3, 3, 6, 6]]), k=1)
    assert (theirs[0, 2], ours[0, 2]) == (77e6, 5e6)


def test_no_usable_gene(both):
    ours, theirs = both([[9, NA, NA], [NA, 1, NA], [NA, NA, 3]], k=1)
    # R's fills are often 0, but change from run to run.
    assert theirs[0].tolist() != ours[0].tolist() == [9, 1, 3]


def test_one_usable_gene(from_r):
    x = np.array([[1, 2, 3], [NA, NA, 4], [5, NA, NA]])

    def fails():
        with pytest.raises(RError) as error:
            r_reference.impute_knn(x, k=1)
        return {"error": str(error.value)}

    assert from_r(fails)["error"]
    with pytest.warns(ek.DiffersFromRWarning, match="one_usable_gene"):
        assert ek.r.impute_knn(x, k=1).data.tolist() == [[1, 2, 3], [1, 2, 4], [5, 2, 3]]


def test_no_neighbours_asked_for(from_r):
    x = np.array([[1, 1, 5], [1, 2, NA], [2, 2, 7], [9, 9, 30]])
    assert from_r(lambda: {"fill": r_reference.impute_knn(x, k=0).data[1, 2]})["fill"] == 14
    with pytest.raises(InputError, match="k must be"):
        ek.r.impute_knn(x, k=0)


def test_sample_observed_only_in_sparse_genes(both):
    ours, theirs = both([[1, 1, NA], [2, 2, NA], [3, 3, NA], [NA, NA, 4], [NA, NA, 6]], k=1)
    assert np.isnan(theirs[0, 2])
    assert ours[0, 2] == 5


def test_infinity_in_a_sparse_gene(from_r):
    x = np.array([[np.inf, NA, NA], [1, NA, NA], [1, 2, 3], [2, 2, 7], [9, 9, 30]])
    script = "function(x) list(cell = impute::impute.knn(x, k = 1)$data[1, 1])"
    assert from_r(lambda: call(script, x))["cell"] == np.inf
    with pytest.raises(InputError, match="row 1, column 1 is Inf"):
        ek.r.impute_knn(x, k=1)


@pytest.mark.live_r
def test_crosscheck_names_the_cells_and_their_defect():
    x = pd.DataFrame(masked(ek.datasets.golub().X.T[:200], 0.02)).rename(index="g{}".format, columns="s{}".format)
    x.iloc[5, 1:] = NA
    comparison = check.crosscheck(x, None, 1)
    assert comparison.compared == x.isna().sum().sum()
    assert comparison.explained == {check.SET_ASIDE: [f"g5, s{i}" for i in range(1, 38)]}
    assert comparison.unexplained == []


def test_crosscheck_does_not_explain_away_a_wrong_value():
    x = masked(ek.datasets.golub().X.T[:200], 0.02)
    cells = np.argwhere(np.isnan(x))
    assert set(check.defects(x, ek.r.impute_knn(x).data + 0.01, cells)) == {None}
    assert set(check.defects(x, np.nan_to_num(x), cells)) == {None}
