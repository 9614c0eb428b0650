import numpy as np
import pytest
from anndata import AnnData, read_h5ad
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.signal import lfilter

import exprkit as ek
from exprkit.core.impute.masking import hide
from exprkit.core.impute.mixture import impute as driver
from exprkit.errors import InputError
from exprkit.estimators import KNNImputer, LLSImputer, MinProbImputer, MixtureImputer, QRILCImputer

pytestmark = pytest.mark.filterwarnings("ignore:These genes have no value")

NA = np.nan


def intensities(n_genes=600, n_samples=12, seed=0):
    """Log2 intensities with two factors and noise of about 0.3."""
    generator = np.random.default_rng(seed)
    x = generator.normal(0, 0.3, (n_genes, 2)) @ generator.normal(size=(2, n_samples))
    x += generator.normal(25, 2, (n_genes, 1))
    return x + generator.normal(size=x.shape) * generator.uniform(0.2, 0.4, (n_genes, 1))


def holed(x, rate=0.1, pattern="random", seed=0):
    """Under a soft limit, ``hide`` would spare each gene its highest value, as no instrument does."""
    generator = np.random.default_rng(seed)
    if pattern == "random":
        return np.where(hide(x, rate, pattern, generator), NA, x)
    low = rate if pattern == "intensity" else rate / 2
    signal = x + generator.normal(0, 0.5, x.shape)
    return np.where((signal < np.quantile(signal, low)) | (generator.random(x.shape) < rate - low), NA, x)


def errors(imputer, x, truth):
    return imputer.impute(x).fills - truth[np.isnan(x)]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_it_beats_neighbours_and_local_regression_on_real_data():
    course = ek.datasets.yeast_alpha().X.T.astype(float)
    truth = course[~np.isnan(course).any(axis=1)][:1500]
    truth += np.random.default_rng(0).normal(0, 0.3, (len(truth), 1))
    x = holed(truth)
    ours = rms(errors(MixtureImputer(), x, truth))
    assert ours < 0.9 * rms(errors(KNNImputer(), x, truth))
    assert ours < rms(errors(LLSImputer(), x, truth))


@pytest.mark.parametrize(("n_genes", "n_samples"), [(50, 4), (50, 100), (1000, 4), (50, 2000), (510, 800)])
def test_the_error_is_near_the_noise_at_any_shape(n_genes, n_samples):
    truth = intensities(n_genes, n_samples)
    x = holed(truth, 0.05)
    result = MixtureImputer().impute(x)
    assert rms(result.fills - truth[np.isnan(x)]) < (0.6 if n_samples == 4 else 0.36)
    assert (result.info["rank"] > 0) == (n_samples > 500)


@pytest.mark.parametrize("pattern", ["random", "intensity", "mixed"])
def test_gaps_of_any_kind_are_filled_without_bias_and_with_honest_errors(pattern):
    truth = intensities(1500)
    x = holed(truth, 0.2, pattern)
    result = MixtureImputer(m=20).impute(x)
    missed = (result.fills - truth[np.isnan(x)])[~result.fallback]
    assert result.info["intensity_dependent"] == (pattern != "random")
    assert abs(missed.mean()) < 0.08
    assert 0.93 < np.mean(np.abs(missed) < 1.96 * result.standard_error[~result.fallback]) < 0.97
    assert rms((result.draws - result.fills) / result.standard_error) == pytest.approx(1, abs=0.06)
    for rival in (KNNImputer(), MinProbImputer(), QRILCImputer()):
        assert rms(missed) < rms(errors(rival, x, truth)[~result.fallback])


def test_a_panel_of_few_genes_is_turned():
    truth = ek.datasets.golub().X[:, :400].astype(float)
    x = holed(truth)
    x[0] = NA
    turned, served = MixtureImputer(m=1, colmax=1).impute(x), np.nonzero(np.isnan(x))[0] > 0
    missed = (turned.fills - truth[np.isnan(x)])[served]
    assert turned.info["turned"]
    assert np.array_equal(turned.fallback, ~served)
    assert rms(missed) < 1.03 * rms(errors(MixtureImputer(), x[1:].T.copy(), truth[1:].T))
    assert rms((turned.draws - turned.fills) / turned.standard_error) == pytest.approx(1, abs=0.1)


def test_the_limit_is_found_per_sample_and_can_be_ignored():
    truth, limits = intensities(1500, 6), np.linspace(22, 24, 6)
    x = np.where(truth < limits, NA, truth)
    np.testing.assert_allclose(MixtureImputer().impute(x).info["detection_limit"], limits, atol=0.25)
    assert not MixtureImputer(missingness="random").impute(x).info["intensity_dependent"]


def test_low_gaps_do_not_sink_when_samples_outnumber_genes():
    truth = intensities(50, 70)
    x = holed(truth, 0.4, "intensity")
    result = MixtureImputer().impute(x)
    assert rms((result.fills - truth[np.isnan(x)])[~result.fallback]) < 0.8


def test_low_gaps_among_many_samples():
    truth = intensities(200, 400)
    x = holed(truth, 0.3, "intensity")
    result = MixtureImputer().impute(x)
    assert result.info["rank"]
    assert rms(result.fills - truth[np.isnan(x)]) < 0.7 * rms(errors(MixtureImputer(missingness="random"), x, truth))


@pytest.mark.parametrize(("rate", "pattern"), [(0, None), (0.005, "random"), (0.15, "intensity"), (0.05, "mixed")])
def test_a_protein_missing_from_half_the_samples_is_filled_low_but_a_stray_gap_is_not(rate, pattern):
    background = holed(intensities(500, 6), rate, pattern) if rate else intensities(500, 6)
    x = np.vstack([[NA, NA, NA, 25, 25, 25], [25, NA, 25, 25, 25, 25], background])
    fills = MixtureImputer().impute(x).fills
    assert (fills[:3] < 24).all()
    assert fills[3] == pytest.approx(25, abs=0.4)


@pytest.mark.parametrize("n_off", [30, 150])
def test_genes_that_are_off_in_a_group_are_filled_just_under_the_limit(n_off):
    truth = intensities()
    truth[:n_off, :6] -= 20
    filled = MixtureImputer().fit_transform(np.where(truth < 23, NA, truth).T).T
    genes = filled[:n_off][truth[:n_off, 6:].min(axis=1) > 24.5]
    assert 22 < genes[:, :6].min() < genes[:, :6].max() < 23
    assert (genes[:, :6].max(axis=1) < genes[:, 6:].min(axis=1) - 1.5).all()


def test_a_gene_that_is_prone_to_random_gaps_is_not_off():
    x = np.vstack([[34, NA, 34, NA, NA, 34, NA, 34, NA, 34, 34, NA], holed(intensities(), 0.2, "mixed")])
    assert MixtureImputer().impute(x).fills[:6] == pytest.approx(34, abs=1)


def honest_error(x, truth):
    """The error of the fills, after a check that the intervals and draws allow for it."""
    result = MixtureImputer(m=10).impute(x)
    missed = result.fills - truth[np.isnan(x)]
    assert 0.92 < np.mean(np.abs(missed) < 1.96 * result.standard_error) < 0.98
    assert rms((result.draws - result.fills) / result.standard_error) == pytest.approx(1, abs=0.06)
    return rms(missed)


def test_a_gene_is_filled_from_its_second_spot_wherever_that_lies():
    generator = np.random.default_rng(1)
    truth = generator.permutation(np.repeat(intensities(400, 30), 2, axis=0))
    truth += generator.normal(0, 0.05, truth.shape)
    assert honest_error(holed(truth), truth) < 0.15  # The noise of a gene on its own is 0.3.


def test_noise_that_adjacent_rows_share_is_foretold():
    generator = np.random.default_rng(1)
    truth = intensities(1500, 10) + lfilter([0.3], [1, -0.7], generator.normal(size=(1500, 10)), axis=0)
    x, order = holed(truth), generator.permutation(1500)
    assert honest_error(x, truth) < 0.9 * honest_error(x[order], truth[order])


@pytest.mark.parametrize(
    "order",
    [
        lambda c: leaves_list(linkage(c, "average")),
        lambda c: np.argsort(c[:, :4].mean(axis=1) - c[:, 4:].mean(axis=1)),
        lambda c: np.argsort(c[:, 2]),
    ],
    ids=["clustered", "by fold change", "by one sample"],
)
def test_rows_that_were_sorted_by_their_values_are_filled_no_worse(order):
    truth = intensities(1500, 8)
    x = holed(truth)
    rows = order(np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True)))
    assert honest_error(x[rows], truth[rows]) < 1.01 * honest_error(x, truth)


def test_gaps_that_gather_in_genes_of_any_level_are_not_low():
    truth = intensities()
    x = truth.copy()
    x[:40, :6] = NA
    assert abs(errors(MixtureImputer(), x, truth).mean()) < 0.15


def test_a_few_genes_that_lack_a_batch_are_no_sign_of_a_limit():
    truth = intensities(300, 60)
    for seed in range(8):
        x = truth.copy()
        x[np.random.default_rng(seed).choice(300, 12, replace=False), :20] = NA
        assert not MixtureImputer().impute(x).info["intensity_dependent"]


@pytest.mark.parametrize("scattered", [0, 0.01])
def test_weak_proteins_that_lack_whole_plexes_are_filled_at_their_level(scattered):
    truth, generator = intensities(800, 30), np.random.default_rng(1)
    lacking = generator.random((800, 3)) < 0.5 / (1 + np.exp(truth.mean(axis=1, keepdims=True) - 24))
    lacking[lacking.all(axis=1)] = False
    x = np.where(np.repeat(lacking, 10, axis=1) | (generator.random(truth.shape) < scattered), NA, truth)
    imputer = MixtureImputer().fit(x[:, :29].T)
    assert imputer.imputation_.info["batchwise_gaps"]
    filled = imputer.transform(x.T).T
    for samples in (slice(0, 29), 29):
        assert abs((filled - truth)[:, samples][np.isnan(x[:, samples])].mean()) < 0.1


@pytest.mark.parametrize("code", [-999, 0, 9999])
def test_a_few_stray_values_do_not_sway_the_fills(code):
    truth = intensities()
    x = holed(truth)
    usual = rms(errors(MixtureImputer(), x, truth))
    x.flat[np.random.default_rng(1).choice(x.size, 15)] = code
    assert rms(errors(MixtureImputer(), x, truth)) < 1.05 * usual
    filled = MixtureImputer().fit(x[:, 4:].T).transform(x[:, :4].T).T
    assert rms((filled - truth[:, :4])[np.isnan(x[:, :4])]) < 1.3 * usual


def test_a_strong_effect_that_a_few_replicates_share_is_no_stray():
    truth = intensities(3000, 24) - intensities(3000, 24).mean(axis=1, keepdims=True)
    truth[:20, :3] += 12
    x = holed(truth, 0.02)
    x[:4, 0] = NA
    assert MixtureImputer().impute(x).complete(x)[:4, 0].min() > 6


def test_a_few_weak_proteins_that_are_off_in_a_group_are_not_taken_to_lack_a_plex():
    truth = intensities(1400, 20)
    truth = truth[np.argsort(truth.mean(axis=1))]
    x = truth.copy()
    x[:200:4, :10] = NA
    info = MixtureImputer().impute(x).info
    assert (info["intensity_dependent"], info["batchwise_gaps"]) == (True, False)


def test_repeated_samples_do_not_narrow_the_intervals_to_nothing():
    truth = intensities()
    x = np.tile(holed(truth), 2)
    result = MixtureImputer().impute(x)
    assert np.mean(np.abs(result.fills - np.tile(truth, 2)[np.isnan(x)]) < 1.96 * result.standard_error) > 0.85


@pytest.mark.parametrize("pattern", ["random", "intensity"])
def test_filling_makes_no_false_discoveries(pattern):
    listed = 0
    for seed in range(10):
        adata = AnnData(holed(intensities(100, 12, seed), 0.3, pattern, seed).T, obs={"group": ["a", "b"] * 6})
        ek.pp.impute(adata)
        ek.tl.sam(adata, "group")
        listed += adata.varm["sam"]["significant"].any()
    assert listed <= 1


@pytest.mark.parametrize("top", [1, 100])
def test_fractions_and_percentages_stay_in_bounds(top):
    truth = top / (1 + np.exp(-3 * (intensities(300) - 25)))
    result = MixtureImputer(m=3).impute(holed(truth))
    assert min(result.fills.min(), result.draws.min()) >= 0
    assert max(result.fills.max(), result.draws.max()) <= top


def test_a_floor_and_a_ceiling_are_kept():
    result = MixtureImputer(m=3).impute(holed(np.clip(intensities(300), 23, 27)))
    assert (result.draws.min(), result.draws.max()) == (23, 27)


def test_rounded_values_at_a_sharp_limit_are_no_floor():
    truth = intensities(300).round(1)
    assert np.median(MixtureImputer().impute(np.where(truth < 23.5, NA, truth)).fills) < 23.3


def test_a_new_sample_may_leave_the_bounds_of_the_training_data():
    truth = intensities(200)
    sample = np.r_[NA, truth[1:, -1] + 100]
    filled = MixtureImputer().fit(truth[:, :-1].T).transform(sample[None])
    assert filled[0, 0] == pytest.approx(truth[0, -1] + 100, abs=1)


def test_raw_intensities_are_filled_as_their_logs_would_be():
    truth = intensities()
    x = holed(truth, 0.2, "mixed")
    result = MixtureImputer().impute(2**x)
    assert result.info["scale"] == "log"
    assert rms(np.log2(result.fills) - truth[np.isnan(x)]) < 1.15 * rms(errors(MixtureImputer(), x, truth))


def test_raw_intensities_less_a_background_can_be_filled_below_zero():
    truth = 2 ** (intensities() - 20) - 20
    x = holed(truth)
    result = MixtureImputer().impute(x)
    assert result.info["scale"] == "log"
    assert (result.fills[truth[np.isnan(x)] < -15] < 0).all()


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_unit_does_not_matter(unit):
    x = holed(intensities(200) - 25)
    np.testing.assert_allclose(MixtureImputer().impute(x * unit).fills / unit, MixtureImputer().impute(x).fills)


def test_a_gene_without_values_is_filled_and_marked():
    x = holed(intensities(100))
    x[3] = NA
    result = MixtureImputer().impute(x)
    assert np.array_equal(result.fallback, np.nonzero(np.isnan(x))[0] == 3)
    np.testing.assert_allclose(result.fills[result.fallback], np.nanmean(x, axis=0), atol=0.3)


def test_constants_and_duplicates_are_filled_exactly():
    truth = intensities(200, 6)
    truth[:, 1], truth[:, 2] = truth[:, 0], 7
    x = truth.copy()
    x[:10, 1] = x[10:20, 2] = NA
    assert np.abs(errors(MixtureImputer(), x, truth)).max() < 0.1
    assert MixtureImputer().impute(np.array([[3, NA], [3, 3], [NA, 3]])).fills == pytest.approx(3)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_small_inputs_get_finite_fills(seed):
    generator = np.random.default_rng(seed)
    shape = generator.choice([1, 2, 3, 10, 130]), generator.choice([2, 3, 5, 40])
    x = generator.normal(size=shape) + 3 * generator.normal(size=(shape[0], 1))
    x = [x, x.round(), np.exp(3 * x), np.zeros(shape), x[:, [0] * shape[1]], x[[0] * shape[0]], x**9][seed % 7]
    x = x * 10.0 ** generator.choice([-30, 0, 0, 30])
    gaps = generator.random(shape) < 0.3 if seed % 2 else x < np.quantile(x, 0.4)
    gaps[generator.integers(shape[0], size=shape[1]), range(shape[1])] = False
    imputer = MixtureImputer(m=1, colmax=1).fit(np.where(gaps, NA, x).T)
    assert np.isfinite(imputer.imputation_.fills).all()
    if gaps.any():
        assert np.isfinite(imputer.imputation_.draws).all()
        assert (imputer.imputation_.standard_error > 0).all()
    if shape[0] > 1:
        assert np.isfinite(imputer.transform(np.r_[NA, x[1:, 0] * 1.5][None])).all()


class OnDisk:
    """Gives rows as a file would."""

    def __init__(self, x):
        self.x, self.shape = x, x.shape

    def __getitem__(self, rows):
        return self.x[rows].copy()


def test_blocks_threads_and_draws_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr(driver, "genes_to_fit", lambda n_samples: 200)
    truth = intensities(3000)
    x = holed(truth)
    source = OnDisk(x)
    in_memory = MixtureImputer(m=2, n_jobs=1).impute(x)
    in_blocks = MixtureImputer(m=2, n_jobs=3).impute(source)
    for field in ("fills", "standard_error", "draws"):
        assert np.array_equal(getattr(in_memory, field), getattr(in_blocks, field))
    assert np.array_equal(MixtureImputer().impute(x).fills, in_memory.fills)
    assert in_memory.info["genes_fitted"] == 200
    assert rms(in_memory.fills - truth[np.isnan(x)]) < 0.38


@pytest.mark.parametrize("pattern", ["random", "intensity", "mixed"])
def test_new_samples_are_filled_about_as_well_as_training_samples(pattern):
    truth = intensities(800, 20)
    x = holed(truth, 0.2, pattern)
    measured = ~np.isnan(x[:, :16]).all(axis=1)
    truth, x = truth[measured], x[measured]
    gaps, imputer = np.isnan(x[:, 16:]), MixtureImputer().fit(x[:, :16].T)
    filled = imputer.transform(x[:, 16:].T)
    missed = (filled.T - truth[:, 16:])[gaps]
    assert rms(missed) < 1.15 * rms(imputer.imputation_.fills - truth[:, :16][np.isnan(x[:, :16])])
    assert abs(missed.mean()) < 0.12
    assert np.array_equal(imputer.transform(x[:, 17:18].T)[0], filled[1])


def test_a_new_sample_shows_its_own_limit_after_complete_training_data():
    truth = intensities(800)
    sample = np.where(truth[:, -1] < 23, NA, truth[:, -1])
    filled = MixtureImputer().fit(truth[:, :-1].T).transform(sample[None])[0]
    assert filled[np.isnan(sample)].max() < 23.2
    assert rms((filled - truth[:, -1])[np.isnan(sample)]) < 0.4


def test_it_is_the_default_and_its_results_survive_h5ad(tmp_path):
    adata = AnnData(holed(intensities(200), 0.2, "intensity").T)
    ek.pp.impute(adata, m=2, store_draws=True)
    adata.write_h5ad(tmp_path / "filled.h5ad")
    again = read_h5ad(tmp_path / "filled.h5ad")
    assert np.array_equal(again.layers["standard_error"] > 0, again.layers["was_missing"])
    assert np.array_equal(again.layers["draw_1"] != again.layers["draw_2"], again.layers["was_missing"])
    assert again.uns["impute"]["info"]["detection_limit"].shape == (12,)


@pytest.mark.parametrize("options", [{"m": -1}, {"m": 1.5}, {"missingness": "low"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MixtureImputer(**options).impute(holed(intensities(20)))
