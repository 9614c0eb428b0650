"""Studies with a known truth, each with a trap, that `ek.analyze` must get right by default."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.core import progress

GENES = 600
CHANGED = 60


def study(values, **sheet):
    names = pd.Index([f"s{i}" for i in range(len(values))], name="sample")
    genes = pd.Index([f"gene{i}" for i in range(values.shape[1])], name="gene")
    return AnnData(np.asarray(values, dtype=float), pd.DataFrame(sheet, names), pd.DataFrame(index=genes))


def halves(count):
    return np.repeat(["a", "b"], count // 2)


def logs(count, seed=0, effect=0.0):
    """Samples x genes. In the second half of the samples, the first genes go up and down in turn."""
    random = np.random.default_rng(seed)
    values = random.normal(20, 2, GENES) + random.normal(0, 0.3, (count, GENES))
    values[count // 2 :, :CHANGED] += effect * np.resize([1, -1], CHANGED)
    return values


def analyzed(adata, **options):
    return ek.analyze(adata, "group", verbose=False, **{"n_folds": 0} | options)


def called(result):
    genes = ek.get.differential(result).query("significant")
    return set(genes["gene"].str[4:].astype(int))


def sam_calls(result):
    return result.varm["sam"]["significant"].sum()


def assert_finds_the_changed_genes(result):
    found = called(result)
    assert len(found & set(range(CHANGED))) > 0.85 * CHANGED
    assert len(found - set(range(CHANGED))) <= 0.15 * len(found)


def counts(values, depth, seed=0):
    return np.random.default_rng(seed).poisson(2 ** (values - 14) * np.reshape(depth, (-1, 1)))


def test_depth_alone_calls_nothing():
    result = analyzed(study(counts(logs(12), np.repeat([1, 1.5], 6)), group=halves(12)))
    assert result.uns["differential"]["params"]["method"] == "voom"
    assert len(called(result)) + sam_calls(result) <= 4


def test_paired_counts_with_many_empty_rows_go_both_ways():
    patients = np.random.default_rng(1).normal(0, 0.7, (4, GENES))
    table = counts(logs(8, effect=2) + np.tile(patients, (2, 1)), [1, 2, 1, 3, 0.6, 0.7, 1, 0.5])
    result = analyzed(study(np.hstack([table, np.zeros((8, 2000))]), group=halves(8), patient=list("pqrs") * 2))
    assert result.uns["analyze"]["params"]["subject"] == "patient"
    assert_finds_the_changed_genes(result)
    assert len(ek.get.differential(result)) == GENES + 2000


def test_loading_of_one_class_leaves_the_list():
    values = 2 ** logs(10, effect=1)
    plain, loaded = (analyzed(study(values * np.repeat([1, by], 5)[:, None], group=halves(10))) for by in (1, 1.3))
    assert called(plain) == called(loaded)
    assert_finds_the_changed_genes(loaded)


def with_batches(batches, effect=0.0):
    shifts = np.random.default_rng(2).normal(0, 1, (2, GENES))
    return study(logs(len(batches), effect=effect) + shifts[batches], group=halves(len(batches)), batch=batches)


def test_a_batch_that_mostly_coincides_with_the_classes_is_in_the_model():
    result = analyzed(with_batches(np.repeat([0, 1, 0, 1], [17, 3, 3, 17])), n_folds=None)
    assert len(called(result)) + sam_calls(result) <= 2
    assert result.uns["classify"]["cv"]["accuracy"] < 0.72
    assert "'batch' was taken as the batch" in " ".join(result.uns["analyze"]["guesses"])


def test_real_differences_survive_the_batch_and_the_guess_can_be_overruled():
    adata = with_batches(np.repeat([0, 1, 0, 1], [9, 3, 3, 9]), effect=1)
    assert_finds_the_changed_genes(analyzed(adata))
    assert "batch" not in analyzed(adata, batch="none").uns["analyze"]["params"]


def test_a_batch_that_is_the_classes_is_the_first_thing_said(tmp_path):
    result = analyzed(with_batches(np.repeat([0, 1], 5)), out=tmp_path)
    (sentence,) = result.uns["analyze"]["distrust"]
    assert sentence.startswith("Class and batch cannot be told apart")
    assert next(iter(pd.read_excel(tmp_path / "results.xlsx", None, engine="openpyxl"))) == "Read this first"


@pytest.mark.parametrize("noise", [0, 0.02])
def test_noise_with_every_sample_twice_gives_nothing(noise):
    twice = np.repeat(logs(24), 2, axis=0) + np.random.default_rng(3).normal(0, noise, (48, GENES))
    result = analyzed(study(twice, group=halves(48)), n_folds=None)
    assert len(called(result)) + sam_calls(result) <= 2
    assert max(result.uns[key]["cv"]["accuracy"] for key in ("classify", "multistep_tree", "select_genes")) < 0.76


def test_noise_with_repeated_patients_gives_nothing():
    values = np.repeat(logs(20), 3, axis=0) + np.random.default_rng(3).normal(0, 0.25, (60, GENES))
    result = analyzed(study(values, group=halves(60), patient=np.repeat(range(20), 3)), n_folds=None)
    assert len(called(result)) + sam_calls(result) <= 2
    assert result.uns["classify"]["cv"]["accuracy"] < 0.76


@pytest.mark.parametrize("options", [{}, {"pairs": "donor"}])
def test_two_injections_of_paired_samples_count_once(options):
    single = logs(10, effect=0.5) + np.tile(np.random.default_rng(1).normal(0, 1, (5, GENES)), (2, 1))
    twice = np.repeat(single, 2, axis=0) + np.random.default_rng(2).normal(0, 0.05, (20, GENES))
    donors = np.tile(list("vwxyz"), 2)
    result = analyzed(study(twice, group=halves(20), donor=np.repeat(donors, 2)), normalize="none", **options)
    means = twice.reshape(10, 2, GENES).mean(axis=1)
    expected = analyzed(study(means, group=halves(10), donor=donors), normalize="none", **options)
    assert (result.n_obs, called(result)) == (10, called(expected))


def test_pools_correct_drift_and_are_neither_tested_nor_labelled():
    random, is_pool = np.random.default_rng(4), np.arange(49) % 4 == 0
    values = np.empty((49, GENES))
    values[~is_pool] = logs(36, effect=1)
    values[is_pool] = values[~is_pool].mean(axis=0) + random.normal(0, 0.03, (13, GENES))
    values += np.outer(np.linspace(-1, 1, 49), random.normal(0, 0.6, GENES)) + random.normal(0, 0.5, (49, 1))
    group = np.full(49, None)
    group[~is_pool] = halves(36)
    group[1] = None
    kinds = np.where(is_pool, "QC", "Sample")
    result = analyzed(study(2**values, group=group, sampleType=kinds, injectionOrder=np.arange(49)), n_folds=None)
    assert_finds_the_changed_genes(result)
    assert (
        result.obs["propagated"].isna().tolist() == result.obs["classify_prediction"].isna().tolist() == list(is_pool)
    )


def test_a_class_named_blank_that_the_study_needs_is_a_class():
    result = analyzed(study(logs(8, effect=2), group=np.repeat(["Blank", "Treated"], 4)))
    assert list(result.uns["differential"]["classes"]) == ["Blank", "Treated"]


def test_one_unlogged_sample_is_named():
    values = logs(8) - 10
    values[2] = 2 ** values[2]
    with pytest.raises(ek.InputError, match="'s2'"):
        analyzed(study(values, group=halves(8)))


def test_decoys_are_left_out(tmp_path):
    adata = study(logs(8, effect=2), group=halves(8))
    adata.var_names = ["REV__P1", "CON__P2", *adata.var_names[2:]]
    ek.write(adata, tmp_path / "plain.tsv")
    result = analyzed(ek.read(tmp_path / "plain.tsv", samples=adata.obs))
    assert list(result.var_names) == list(adata.var_names[2:])


def test_data_that_were_normalised_come_through_nearly_unchanged():
    values = logs(10, effect=1)
    assert np.abs(analyzed(study(values, group=halves(10))).X - values).max() < 0.08


@pytest.mark.parametrize(
    ("convert", "scale"),
    [
        (lambda x: x / 1e9, None),
        (lambda x: 100 * x / x.sum(axis=1, keepdims=True), None),
        (np.log10, "log10"),
        (np.log, "ln"),
    ],
    ids=["concentrations", "percentages of the total", "log10", "ln"],
)
def test_fourfold_is_two_on_every_scale(tmp_path, convert, scale):
    adata = study(convert(2 ** logs(12, effect=2)), group=halves(12))
    ek.write(adata, tmp_path / "values.tsv")
    result = analyzed(ek.read(tmp_path / "values.tsv", samples=adata.obs, scale=scale))
    for changes in (ek.get.differential(result).set_index("gene")["log2fc"], result.varm["sam"]["log2fc"]):
        assert changes[adata.var_names[:CHANGED]].abs().mean() == pytest.approx(2, abs=0.1)


def test_either_orientation_and_a_layer_give_the_same_and_leave_the_input():
    adata = study(2 ** logs(8, effect=2), group=halves(8))
    expected = ek.get.differential(analyzed(adata))
    turned = AnnData(np.zeros(adata.shape[::-1]), var=adata.obs.rename_axis(None), layers={"data": adata.X.T})
    turned.obs_names = list(adata.var_names)
    found = ek.get.differential(analyzed(turned, layer="data", gene_axis="obs"))
    pd.testing.assert_frame_equal(found, expected)
    assert (adata.uns, turned.uns, list(adata.obs)) == ({}, {}, ["group"])


def test_a_sample_without_a_batch_leaves_the_batch_in_the_model_and_itself_in_the_study():
    adata = with_batches(np.repeat([0, 1, 0, 1], [10, 2, 2, 10]), effect=1)
    adata.obs["batch"] = adata.obs["batch"].mask(adata.obs_names == "s3")
    result = analyzed(adata)
    assert_finds_the_changed_genes(result)
    assert ek.get.differential(result)["n_a"].max() == 12


@pytest.mark.parametrize("first", [np.arange(24) % 2, np.repeat([0, 1, 0, 1], [10, 2, 2, 10])])
def test_a_second_column_of_batches_is_in_the_model_too(first):
    plates = np.repeat([0, 1, 0, 1], [10, 2, 2, 10]) * 2 + np.arange(24) % 2
    shifts = np.random.default_rng(2).normal(0, 1, (4, GENES))
    result = analyzed(study(logs(24, effect=1) + shifts[plates], group=halves(24), batch=first, plate=plates))
    assert_finds_the_changed_genes(result)


def test_specimens_that_are_numbered_anew_in_each_class_count_once():
    values = np.repeat(logs(8), 3, axis=0) + np.random.default_rng(3).normal(0, 0.25, (24, GENES))
    result = analyzed(study(values, group=halves(24), bio_rep=np.arange(24) // 3 % 4, tech_rep=np.arange(24) % 3))
    assert result.n_obs == 8
    assert len(called(result)) <= 2


@pytest.mark.parametrize("option", ["time", "outcome"])
def test_a_specimen_is_not_averaged_over_what_is_compared(option):
    hours = np.repeat([0, 6, 24, 48], 3)
    adata = study(logs(12, effect=2), sample_id=list("pqr") * 4, hours=hours)
    result = ek.analyze(adata, verbose=False, **{option: "hours"})
    assert result.n_obs == 12
    assert_finds_the_changed_genes(result)


def test_times_with_a_unit_are_a_time_course():
    result = ek.analyze(study(logs(12, effect=2), timepoint=np.repeat(["0h", "30min", "6h", "1d"], 3)), verbose=False)
    assert_finds_the_changed_genes(result)


@pytest.mark.parametrize("options", [{}, {"outcome": "hours"}])
def test_a_batch_for_each_time_is_the_first_thing_said(options):
    hours = np.repeat([0, 6, 24], 3)
    result = ek.analyze(study(logs(9), hours=hours, batch=hours), verbose=False, **options)
    assert result.uns["analyze"]["distrust"][0].startswith("The columns 'hours' and 'batch' cannot be told apart")


@pytest.mark.parametrize(("pools", "sheet"), [(2, {}), (4, {"batch": [1, 2] * 6 + [None] * 4})])
def test_pools_that_cannot_show_drift_do_not_stop_the_study(pools, sheet):
    values = np.vstack([logs(12, effect=2), logs(12)[:pools] + np.random.default_rng(1).normal(0, 0.3, (pools, GENES))])
    result = analyzed(study(values, group=[*halves(12), *["QC"] * pools], run_order=range(12 + pools), **sheet))
    assert_finds_the_changed_genes(result)
    assert any(note.startswith("Drift was not corrected") for note in result.uns["analyze"]["notes"])


@pytest.mark.parametrize("logged", [1, 6])
def test_logged_samples_among_unlogged_ones_are_named(logged):
    values = logs(12)
    values[logged:] = 2 ** values[logged:]
    with pytest.raises(ek.InputError, match="seem to hold logs, while the others are unlogged: 's0'"):
        analyzed(study(values, group=halves(12)))


def test_a_faint_sample_is_no_logged_one_and_an_empty_one_is_named():
    values = 2 ** logs(12, effect=2)
    values[0] *= 40 / values[0].max()
    values[1] = 0
    adata = study(values, group=halves(12))
    with pytest.raises(ek.InputError, match=r"drop_samples=\['s1'\]"):
        analyzed(adata)
    assert_finds_the_changed_genes(analyzed(adata, drop_samples=["s1"]))


@pytest.mark.parametrize("options", [{"groups": ["a", "c"]}, {"normalize": "none", "batch": "none"}, {}])
def test_a_result_that_is_analysed_again_gives_what_its_input_would(options):
    table = counts(logs(12), np.linspace(1, 2, 12))
    table[:8, :CHANGED] = 0
    adata = study(table, group=np.repeat(list("abc"), 4), batch=[1, 2] * 6)
    options = {"groups": ["a", "b"]} | options
    again, direct = analyzed(analyzed(adata, groups=["a", "b"]), **options), analyzed(adata, **options)
    pd.testing.assert_frame_equal(again.to_df(), direct.to_df())
    assert called(again) == called(direct)


@pytest.mark.parametrize("base", [2, np.e])
def test_depth_calls_nothing_in_logs_of_counts_and_their_model_takes_such_logs(base):
    table = counts(logs(16, effect=2) - 3, np.repeat([1, 4], 8))
    adata = study(np.round(np.log1p(table) / np.log(base), 3), group=halves(16))
    result = analyzed(adata)
    assert called(result) == called(analyzed(study(table, group=halves(16))))
    assert ek.predict(result, adata, verbose=False).obs["predicted"].tolist() == list(halves(16))


def test_logs_of_normalised_counts_stay_logs():
    table = counts(logs(8) - 3, np.ones(8)) * np.linspace(0.9, 1.1, 8)[:, None]
    assert "origin" not in analyzed(study(np.log2(table + 1), group=halves(8))).uns["scale"]["X"]


def test_noise_with_every_sample_twice_follows_no_outcome():
    twice = np.repeat(logs(12), 2, axis=0) + np.random.default_rng(3).normal(0, 0.02, (24, GENES))
    result = ek.analyze(study(twice, dose=np.repeat(range(12), 2)), outcome="dose", verbose=False)
    assert len(called(result)) + sam_calls(result) <= 2


def cells(form, sizes=(100, 100), effect=0.0):
    """Single cells, of which class b is two and a half times as deep, as counts or as scanpy leaves them."""
    depth = np.repeat([1, 2.5], sizes) * np.random.default_rng(1).lognormal(0, 0.4, sum(sizes))
    values = logs(sum(sizes)) - 9
    values[sizes[0] :, :CHANGED] += effect * np.resize([1, -1], CHANGED)
    table = counts(values, depth)
    totals = table.sum(axis=1, keepdims=True)
    targets = {"median": np.median(totals), "ten thousand": 1e4}
    values = table if form == "counts" else np.log1p(table / totals * targets[form])
    return study(values, group=np.repeat(["a", "b"], sizes))


@pytest.mark.parametrize("form", ["counts", "median", "ten thousand"])
@pytest.mark.parametrize("sizes", [(50, 50), (25, 175)])
def test_depth_calls_next_to_nothing_in_single_cells(form, sizes):
    adata = cells(form, sizes)
    assert len(called(analyzed(adata))) <= 2
    ek.pp.filter_genes(adata, "group")
    ek.tl.differential(adata, "group")
    assert len(called(adata)) <= 2


@pytest.mark.parametrize("form", ["counts", "ten thousand"])
def test_sparse_genes_of_single_cells_get_their_true_fold_changes(form):
    adata = cells(form, (300, 300), effect=1.5)
    ek.tl.differential(adata, "group")
    genes = ek.get.differential(adata).set_index("gene").loc[adata.var_names[:CHANGED]].query("significant")
    assert len(genes) > CHANGED / 2
    assert genes["log2fc"].abs().median() == pytest.approx(1.5, abs=0.15)


def test_a_sample_with_only_its_highest_values_is_filled_low_enough():
    values = logs(6)
    lost = values[0] < np.quantile(values[0], 0.73)
    adata = study(values.copy(), group=halves(6))
    adata.X[0, lost] = np.nan
    result = analyzed(adata)
    assert abs(np.mean(result.X[0] - values[0], where=lost)) < 0.25
    assert len(called(result)) <= 2


def test_a_class_with_less_material_has_no_genes_switched_off():
    values = logs(6) + np.repeat([0, 2], 3)[:, None]
    result = analyzed(study(np.where(values < np.quantile(values, 0.25), np.nan, values), group=halves(6)))
    assert len(called(result)) <= 2


def test_many_classes_have_their_means_once(tmp_path):
    groups = np.repeat(list("abcdefghijk"), 3)
    analyzed(study(logs(33)[:, :60], group=groups), out=tmp_path)
    genes, overall = (pd.read_csv(tmp_path / name, sep="\t") for name in ("genes.tsv", "overall.tsv"))
    assert len(genes) == 55 * 60
    assert ("mean_a" in genes, "mean_k" in overall) == (False, True)


def test_a_quiet_analysis_shows_no_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    analyzed(study(logs(8), group=halves(8)), n_folds=2)
    assert capsys.readouterr().err == ""
