"""Where samr is wrong or fails: its value beside ours."""

import numpy as np
import pytest
from scipy import stats

import exprkit as ek
import r_reference
from exprkit.errors import InputError
from r_reference import RError

UNPAIRED, PAIRED = "Two class unpaired", "Two class paired"


@pytest.fixture
def notice(request):
    """Some call of the test must say that it differs from R, naming the test's own row."""
    with pytest.warns(ek.DiffersFromRWarning) as notices:
        yield
    assert any(request.node.originalname.removeprefix("test_") in notice.message.rows for notice in notices)


said = pytest.mark.usefixtures("notice")


def matrix(samples, genes=600, effect=3, seed=0):
    x = np.random.default_rng(seed).normal(size=(genes, samples))
    x[:40, samples // 2 :] += effect
    x[40:80, samples // 2 :] -= effect
    return x


def data(x, y, **more):
    return {"x": x, "y": y, "logged2": True, **more}


def failure(run):
    """R's error message, for a recording."""
    with pytest.raises(RError) as error:
        run(r_reference)
    return {"error": str(error.value)}


def all_listed(package, given, resp_type, **options):
    fit = package.samr(given, resp_type, nperms=20, **options)
    return package.samr_compute_siggenes_table(fit, 0, given, package.samr_compute_delta_table(fit), all_genes=True)


@pytest.mark.parametrize("resp_type", [PAIRED, UNPAIRED])
@said
def test_pairs_and_blocks_need_not_be_adjacent(resp_type, from_r):
    x = matrix(12) + 3 * np.tile(np.random.default_rng(1).normal(size=(600, 6)), 2)
    y = np.r_[-np.arange(1, 7), 1:7]
    if resp_type == UNPAIRED:
        y = np.array([f"{1 + (label > 0)}Block{abs(label)}" for label in y])
    adjacent = np.arange(12).reshape(2, 6).T.ravel()

    def run(package, order):
        return package.samr(data(x[:, order], y[order]), resp_type, nperms=30).evo[::20]

    r = from_r(lambda: {"apart": run(r_reference, slice(None)), "adjacent": run(r_reference, adjacent)})
    assert np.abs(r["apart"] - r["adjacent"]).max() > 0.1
    np.testing.assert_allclose(run(ek.r, slice(None)), r["adjacent"], atol=1e-9)


@said
def test_a_gap_does_not_cancel_the_seed(from_r):
    x = matrix(10)
    x[3, 4] = np.nan

    def run(package, seed):
        return package.samr(data(x, [1] * 5 + [2] * 5), UNPAIRED, nperms=5, random_seed=seed)

    def in_r():
        first, second = run(r_reference, 1), run(r_reference, 2)
        return {"first": first.permsy, "second": second.permsy, "tt": first.tt[:9]}

    r = from_r(in_r)
    np.testing.assert_array_equal(r["first"], r["second"])
    assert (run(ek.r, 1).permsy != run(ek.r, 2).permsy).any()
    np.testing.assert_allclose(run(ek.r, 1).tt[:9], r["tt"], atol=1e-9)
    np.testing.assert_array_equal(run(ek.r, None).permsy, r["first"])


@said
def test_sam_stays_within_the_fdr(from_r):
    golub = ek.datasets.golub()

    def run(package):
        y = golub.obs["group"].cat.codes.to_numpy() + 1
        out = package.SAM(golub.X.T, y, resp_type=UNPAIRED, fdr_output=0.05, logged2=True, nperms=30)
        return {"table": out.delta_table.to_numpy(), "up": out.siggenes_table.genes_up.iloc[:200, 2:].to_numpy()}

    r, ours = from_r(lambda: run(r_reference)), run(ek.r)
    assert ours["table"][0, 4] <= 0.05 < r["table"][0, 4]
    np.testing.assert_allclose(ours["table"], r["table"][1:], atol=1e-9)
    np.testing.assert_allclose(ours["up"], r["up"], atol=1e-9)


@said
def test_sam_lists_nothing_in_noise(from_r):
    def run(package):
        genes = package.SAM(matrix(20, effect=0), [1, 2] * 10, resp_type=UNPAIRED, fdr_output=0.05).siggenes_table
        return {"listed": genes.ngenes_up + genes.ngenes_lo}

    assert from_r(lambda: run(r_reference))["listed"] > 0
    assert run(ek.r)["listed"] == 0


@pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")
def test_sam_on_one_class(from_r):
    def run(package):
        return package.SAM(matrix(16)[:, 8:], [1] * 8, resp_type="One class", nperms=20)

    assert "subscript out of bounds" in str(from_r(lambda: failure(run))["error"])
    assert 40 <= run(ek.r).siggenes_table.ngenes_up < 70


@pytest.mark.parametrize("resp_type", ["One class", PAIRED])
@said
def test_wilcoxon_uses_signed_ranks(resp_type, from_r):
    x = matrix(12, genes=100)
    y, differences = ([1] * 12, x) if resp_type == "One class" else ([-1, 1] * np.c_[1:7], x[:, 1::2] - x[:, ::2])

    def run(package):
        fit = package.samr(data(x, np.ravel(y)), resp_type, testStatistic="wilcoxon", nperms=20)
        return {"numer": fit.numer, "null": np.abs(fit.ttstar0).max()}

    r, ours = from_r(lambda: run(r_reference)), run(ek.r)
    np.testing.assert_allclose(r["numer"], differences.mean(axis=1), atol=1e-12)
    assert (r["null"] == 0) == (resp_type == "One class")
    n = differences.shape[1]
    positive_ranks = stats.wilcoxon(differences, alternative="greater", axis=1).statistic
    np.testing.assert_array_equal(ours["numer"], positive_ranks - n * (n + 1) / 4)
    assert ours["null"] > 0


@pytest.mark.parametrize(
    ("resp_type", "y", "options"),
    [(UNPAIRED, [1, 2] * 5, {}), (UNPAIRED, [1, 2] * 5, {"s0": 0}), ("Multiclass", [1, 2, 3] * 3, {})],
    ids=["search", "zero", "multiclass"],
)
def test_constant_genes(resp_type, y, options, from_r):
    x = matrix(len(y))
    x[100:112] = 0.1

    def run(package):
        return all_listed(package, data(x, y), resp_type, **options)

    assert str(from_r(lambda: failure(run))["error"])
    genes = run(ek.r).genes_up.set_index("Row")
    assert np.isfinite(genes.select_dtypes("number")).all(axis=None)
    assert (genes.loc[list(range(102, 114)), "Score(d)"] == 0).all()


def test_tied_standard_errors(from_r):
    x = ek.datasets.golub().X.T[:1000, :7]

    def run(package):
        return package.samr(data(x, [1, 2, 1, 1, 2, 2, 1]), UNPAIRED, nperms=5)

    assert str(from_r(lambda: failure(run))["error"])
    assert 0 < run(ek.r).s0 < 1


def test_one_multiclass_gene(from_r):
    given = data(matrix(9, effect=0), [1, 2, 3] * 3)
    given["x"][7, ::3] += 20

    def run(package):
        fit = package.samr(given, "Multiclass", nperms=20)
        return package.samr_compute_siggenes_table(fit, 3, given, package.samr_compute_delta_table(fit))

    assert str(from_r(lambda: failure(run))["error"])
    assert run(ek.r).genes_up["Gene ID"].tolist() == ["g8"]


def test_all_genes_without_a_negative_score(from_r):
    def run(package):
        return all_listed(package, data(matrix(8) + 9, [1] * 8), "One class")

    assert str(from_r(lambda: failure(run))["error"])
    assert (run(ek.r).ngenes_up, run(ek.r).ngenes_lo) == (600, 0)


@said
def test_multiclass_colours_follow_the_gene_table(from_r):
    given = data(matrix(9), [1, 1, 1, 2, 2, 2, 3, 3, 3])

    def run(package):
        fit = package.samr(given, "Multiclass", nperms=20)
        genes = package.samr_compute_siggenes_table(fit, 0.3, given, package.samr_compute_delta_table(fit))
        contrasts = genes.genes_up.filter(like="contrast").to_numpy()
        return {"colours": genes.color_ind_for_multi, "contrasts": contrasts, "rows": genes.genes_up["Row"].to_numpy()}

    r, ours = from_r(lambda: run(r_reference)), run(ek.r)
    assert (r["colours"] * r["contrasts"] < 0).any()
    assert (ours["colours"] * ours["contrasts"] >= 0).all()
    np.testing.assert_array_equal(ours["colours"][np.argsort(ours["rows"])], r["colours"])


@said
def test_sam_reads_centred_data_as_logs(from_r):
    def run(package):
        return package.SAM(matrix(10), [1] * 5 + [2] * 5, resp_type=UNPAIRED, nperms=10).samr_obj

    assert from_r(lambda: {"lowest": run(r_reference).foldchange.min()})["lowest"] < -10
    np.testing.assert_allclose(run(ek.r).foldchange, 2 ** run(ek.r).numer)


def test_logged2_has_a_default(from_r):
    def run(package):
        return package.samr({"x": matrix(6), "y": [1, 2] * 3}, UNPAIRED, nperms=5)

    assert str(from_r(lambda: failure(run))["error"])
    np.testing.assert_allclose(run(ek.r).foldchange, 2 ** run(ek.r).numer)


def test_a_status_of_two_is_refused(from_r):
    given = data(matrix(8), np.arange(8.0), censoring_status=[1, 2] * 4)
    assert from_r(lambda: {"genes": r_reference.samr(given, "Survival", nperms=5).n})["genes"] == 600
    with pytest.raises(InputError, match="status of 1"):
        ek.r.samr(given, "Survival")


def test_a_block_of_one(from_r):
    def run(package):
        return package.samr(data(matrix(5), ["1Block1", "2Block1", "1Block2", "2Block2", "1Block3"]), UNPAIRED)

    assert str(from_r(lambda: failure(run))["error"])
    np.testing.assert_array_equal(run(ek.r).permsy[:, -1], [1] * 4)


def test_one_resample(from_r):
    def run(package):
        return package.samr(data(np.round(2 ** (matrix(8) + 4)), [1] * 4 + [2] * 4), UNPAIRED, "seq", nresamp=1)

    assert str(from_r(lambda: failure(run))["error"])
    assert np.median(run(ek.r).tt[:40]) == 8


def test_the_local_fdr_repeats(from_r):
    given = data(matrix(8, genes=200), [1] * 4 + [2] * 4)

    def run(package, continue_stream):
        stream = package.set_seed(1)
        fit = package.samr(given, UNPAIRED, nperms=30, random_seed=stream)
        arguments = (fit, 0, given, package.samr_compute_delta_table(fit), 0, True, True)
        tables = [
            package.samr_compute_siggenes_table(*arguments, seed=stream if continue_stream else None) for _ in "12"
        ]
        return {"twice": np.array([table.genes_up["localfdr(%)"] for table in tables])}

    first, second = from_r(lambda: run(r_reference, True))["twice"]
    assert np.abs(first - second).max() > 0.1
    np.testing.assert_allclose(run(ek.r, False)["twice"], [first, first], atol=1e-4)


@said
def test_standard_errors_of_the_permutations_are_kept(from_r):
    def run(package):
        return package.samr(data(matrix(8), [1] * 8), "One class", nperms=3)

    assert from_r(lambda: {"largest": run(r_reference).sdstar_keep.max()})["largest"] == 0
    fit = run(ek.r)
    np.testing.assert_allclose(fit.sdstar_keep[:, 0], stats.sem(matrix(8) * fit.permsy[0], axis=1))


@said
def test_sam_on_ranks_counts_ties(from_r):
    def run(package):
        listed = package.SAM(
            matrix(6), [1, 1, 1, 2, 2, 2], resp_type=UNPAIRED, testStatistic="wilcoxon", fdr_output=0.05, logged2=True
        ).siggenes_table
        return {"listed": listed.ngenes_up + listed.ngenes_lo}

    assert from_r(lambda: run(r_reference))["listed"] > 120  # Only 80 genes change.
    assert run(ek.r)["listed"] == 0


@said
def test_area_follows_the_order_of_time(from_r):
    x, in_order = matrix(12), np.arange(12).reshape(4, 3)[:, [1, 0, 2]].ravel()

    def scores(package, values, times):
        y = [f"{1 + i // 6}Time{times[i % 3]}{['Start', '', 'End'][i % 3]}" for i in range(12)]
        return package.samr(data(values, y), f"{UNPAIRED} timecourse", time_summary_type="signed.area", nperms=5).tt

    r = from_r(
        lambda: {"given": scores(r_reference, x, (5, 0, 10)), "sorted": scores(r_reference, x[:, in_order], (0, 5, 10))}
    )
    np.testing.assert_allclose(scores(ek.r, x, (5, 0, 10)), r["sorted"], atol=1e-12)
    assert np.abs(r["given"] - r["sorted"]).max() > 0.5


@said
@pytest.mark.parametrize("empty", [np.zeros((3500, 38)), np.eye(38)[np.arange(3500) % 38]], ids=["zeros", "one read"])
def test_empty_rows_change_nothing(empty, from_r):
    golub = ek.datasets.golub()

    def run(package, x):
        genes = all_listed(package, data(x, golub.obs["group"].cat.codes.to_numpy() + 1), UNPAIRED)
        rows = [side["Row"][side["q-value(%)"] <= 5] for side in (genes.genes_up, genes.genes_lo)]
        return np.sort(np.concatenate(rows))

    padded = np.vstack([empty[:100], golub.X.T, empty[100:]])
    r = from_r(lambda: {"alone": run(r_reference, golub.X.T), "padded": run(r_reference, padded).size})
    assert abs(r["padded"] - r["alone"].size) > 0.1 * r["alone"].size
    np.testing.assert_array_equal(run(ek.r, padded) - 100, r["alone"])


def test_empty_rows_do_not_set_the_depth(from_r):
    random = np.random.default_rng(0)
    counts = random.poisson(np.outer(random.uniform(5, 50, 300), [1, 1, 1, 1, 2, 2, 2, 2])).astype(float)
    padded = np.vstack([counts, np.eye(8)[np.arange(2000) % 3]])
    r = from_r(
        lambda: {name: r_reference.samr_estimate_depth(x) for name, x in (("alone", counts), ("padded", padded))}
    )
    assert not np.allclose(r["padded"], r["alone"], rtol=0.1)
    with pytest.warns(ek.DiffersFromRWarning, match="empty_rows_change_nothing"):
        np.testing.assert_allclose(ek.r.samr_estimate_depth(padded), r["alone"])
    with pytest.warns(ek.DiffersFromRWarning, match="empty_rows_change_nothing"):
        fit = ek.r.samr(data(padded, [1, 2] * 4), UNPAIRED, "seq", nperms=5, nresamp=2)
    np.testing.assert_allclose(fit.depth, r["alone"])
    assert fit.ttstar.shape == (2300, 5)


@said
def test_a_stray_value_does_not_set_s0(from_r):
    clean = matrix(20, genes=2000, effect=2)
    stray = clean.copy()
    stray[500, 3] = 99

    def s0(package, x):
        return package.samr(data(x, [1] * 10 + [2] * 10), UNPAIRED, nperms=2).s0

    r = from_r(lambda: {"clean": s0(r_reference, clean), "stray": s0(r_reference, stray)})
    assert r["stray"] > 10 * r["clean"]
    assert s0(ek.r, stray) == pytest.approx(r["clean"])


@said
def test_close_draws_are_ranked_in_order(from_r):
    counts = np.random.default_rng(0).poisson(5000, (1000, 20)).astype(float)

    def scores(package):
        return package.samr(data(counts, [1, 2] * 10), UNPAIRED, "seq", nperms=2).tt

    gaps = np.abs(scores(ek.r) - from_r(lambda: {"tt": scores(r_reference)})["tt"])
    # One rank in one of the 20 resamples.
    assert set(gaps.round(9)) == {0, 0.05}
    assert np.count_nonzero(gaps > 1e-9) < 10


def test_the_last_delta_of_survival_calls_nothing(from_r):
    given = data(matrix(12, genes=100), np.arange(12.0), censoring_status=np.arange(12) % 3 > 0)

    def called(package):
        fits = (package.samr(given, "Survival", nperms=10, random_seed=seed) for seed in range(12))
        return np.array([package.samr_compute_delta_table(fit)["# called"] for fit in fits])

    r, ours = from_r(lambda: {"called": called(r_reference)})["called"], called(ek.r)
    assert 0 < np.count_nonzero(r[:, -1]) < 12
    assert not ours[:, -1].any()
    np.testing.assert_array_equal(ours[:, :-1], r[:, :-1])


@said
def test_numerators_follow_the_eigengene(from_r):
    def run(package, number):
        given = {"x": matrix(9, genes=90), "logged2": True, "eigengene_number": number}
        fit = package.samr(given, "Pattern discovery", nperms=10)
        return {"tt": fit.tt, "evo": fit.evo, "numer": fit.numer, "sd": fit.sd}

    r, first, ours = from_r(lambda: run(r_reference, 2)), run(ek.r, 1), run(ek.r, 2)
    np.testing.assert_allclose([r["numer"], r["sd"]], [first["numer"], first["sd"]], atol=1e-9)
    np.testing.assert_allclose([ours["tt"], ours["evo"]], [r["tt"], r["evo"]], atol=1e-9)
    np.testing.assert_allclose(ours["numer"] / ours["sd"], r["tt"], atol=1e-9)
