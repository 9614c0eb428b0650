import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exprkit as ek
from exprkit.core.scale import Scale
from exprkit.study.scale import record_scale
from exprkit.study.view import expression_view

NUMBERS = ["log2fc", "se", "pval", "qvalue"]


def noise(n_samples, n_genes=600, seed=0, sd=0.4):
    """Samples x genes of log2 intensities."""
    rng = np.random.default_rng(seed)
    return rng.normal(22, 2, n_genes) + sd * rng.normal(size=(n_samples, n_genes))


def study(x, scale="log2", **columns):
    adata = ad.AnnData(x, obs=pd.DataFrame(columns, index=[f"s{i}" for i in range(len(x))]))
    adata.var_names = [f"g{i}" for i in range(x.shape[1])]
    record_scale(expression_view(adata), Scale.named(scale))
    return adata


def two_classes(n=4, **options):
    """The first 20 genes are four-fold up in B, and the next 20 four-fold down."""
    x = noise(2 * n, **options)
    x[n:, :20] += 2
    x[n:, 20:40] -= 2
    return x, np.repeat(["A", "B"], n)


def censored(x, seed=100):
    """Low values are lost, and a few others."""
    rng = np.random.default_rng(seed)
    lost = (x + rng.normal(0, 0.5, x.shape) < np.quantile(x, 0.12)) | (rng.random(x.shape) < 0.02)
    return np.where(lost, np.nan, x)


def analysed(adata, *args, contrast=None, **options):
    ek.tl.differential(adata, *args, **options)
    return ek.get.differential(adata, contrast).set_index("gene")


def genes(stop, start=0):
    return [f"g{i}" for i in range(start, stop)]


def called(table):
    return set(table.index[table["significant"]])


def test_the_table_of_two_classes():
    x, group = two_classes()
    adata = study(x, group=group)
    adata.var["symbol"] = adata.var_names.str.upper()
    table = analysed(adata, "group")
    assert list(table.columns) == [
        *("contrast", "log2fc", "ci_low", "ci_high", "se", "statistic", "pval", "qvalue", "significant", "tested"),
        *("mean_A", "mean_B", "n_A", "n_B", "symbol"),
    ]
    assert set(table["contrast"]) == {"B vs A"}
    assert set(table.index[:40]) == set(genes(40))
    assert 40 <= len(called(table)) <= 43
    assert table["qvalue"].is_monotonic_increasing
    assert (table["qvalue"] >= table["pval"]).all()
    table = table.loc[adata.var_names]
    np.testing.assert_allclose(table["log2fc"], x[4:].mean(axis=0) - x[:4].mean(axis=0), atol=1e-10)
    truth = np.repeat([2, -2, 0], [20, 20, 560])
    assert 0.92 < np.mean((table["ci_low"] < truth) & (truth < table["ci_high"])) < 0.98
    assert stats.kstest(table["pval"][40:], "uniform").pvalue > 0.01


def test_a_sample_of_very_many_genes_gives_their_q_values(monkeypatch):
    x, group = two_classes(n_genes=3000)
    whole = analysed(study(x, group=group), "group")
    monkeypatch.setattr("exprkit.core.differential.mixture._MOST_GENES", 1000)
    sampled = analysed(study(x, group=group), "group")
    np.testing.assert_allclose(sampled["qvalue"], whole["qvalue"], rtol=0.1)  # by rank: near ties may swap


def test_no_q_value_is_zero():
    x, group = two_classes(60, sd=0.01)
    x[60:, 0] += 15
    assert analysed(study(x, group=group), "group")[["pval", "qvalue"]].min().min() > 0


@pytest.mark.parametrize("n_genes", [20, 600])
def test_noise_rarely_gives_a_call(n_genes):
    group = np.repeat(["A", "B"], 3)
    runs = [analysed(study(noise(6, n_genes, seed), group=group), "group") for seed in range(20)]
    assert sum(table["significant"].any() for table in runs) <= 2


def test_proteins_that_are_on_or_off_are_found_and_random_gaps_are_not():
    false_calls = 0
    for seed in range(5):
        x = censored(noise(6, seed=seed), seed=100 + seed)
        x[:, :3] = [[np.nan, 25, np.nan]] * 3 + [[25, 25, np.nan]] * 3
        x[1, 1], x[0, 2] = np.nan, 30
        x[:3, 3:22], x[3:, 3:22] = np.nan, np.random.default_rng(seed).normal(25, 0.4, (3, 19))
        table = analysed(study(x, group=np.repeat(["A", "B"], 3)), "group")
        assert called(table) >= {"g0", *genes(22, 3)}
        assert table.loc["g0", "log2fc"] > 3
        assert table.loc["g0", ["n_A", "n_B"]].tolist() == [0, 3]
        assert not table.loc[["g1", "g2"], "tested"].any()
        false_calls += len(called(table)) - 20
    assert false_calls < 10  # beside 100 true ones


def test_gaps_that_replicates_share_near_the_limit_are_no_findings():
    x = noise(6, 1500)
    rng = np.random.default_rng(100)
    shared = np.repeat(rng.normal(0, 1, (2, 1500)), 3, axis=0)
    x[x + shared + rng.normal(0, 0.2, x.shape) < 20] = np.nan
    x[:3, :20], x[3:, :20] = np.nan, rng.normal(26, 0.4, (3, 20))
    table = analysed(study(x, group=np.repeat(["A", "B"], 3)), "group")
    unchanged = table.drop(genes(20)).query("tested and (n_A == 0 or n_B == 0)")
    assert len(unchanged) > 100
    assert unchanged["significant"].mean() < 0.05
    assert called(table) >= set(genes(20))


def test_stored_fills_are_used_and_never_pass_for_measurements():
    x, group = two_classes()
    x = censored(x)
    x = x[:, (~np.isnan(x)).sum(axis=0) > 1]
    with_gaps = analysed(study(x, group=group), "group")
    own, other = study(x.copy(), group=group), study(x.copy(), group=group)
    ek.pp.impute(own)
    ek.pp.impute(other, "minprob")
    table = analysed(own, "group").loc[own.var_names]
    np.testing.assert_allclose(table["log2fc"], own.X[4:].mean(axis=0) - own.X[:4].mean(axis=0), atol=1e-10)
    assert len(called(table) ^ called(with_gaps)) <= 2
    pd.testing.assert_frame_equal(analysed(other, "group"), with_gaps)
    assert "no standard errors" in other.uns["differential"]["notes"][0]
    measured_only = [analysed(adata, "group", method="limma") for adata in (own, study(x, group=group))]
    pd.testing.assert_frame_equal(*measured_only)


def test_peptide_counts_inform_the_variances():
    rng = np.random.default_rng(0)
    peptides = rng.choice([1, 20], 600)
    adata = study(22 + rng.normal(size=(6, 600)) * np.where(peptides == 1, 1, 0.2), group=np.repeat(["A", "B"], 3))
    adata.var["peptides"] = peptides
    se = analysed(adata, "group").loc[adata.var_names, "se"]
    assert se[peptides == 1].min() > 2 * se[peptides == 20].max()


@pytest.mark.parametrize("method", ["mixture", "limma"])
def test_constant_and_nearly_empty_rows_change_nothing(method):
    x, group = two_classes()
    x = censored(x)
    junk = np.zeros((8, 900))
    junk[np.arange(300) % 8, np.arange(300)] = 1
    junk[1:, 600:] = np.nan
    alone = analysed(study(x, group=group), "group", method=method)
    beside = analysed(study(np.hstack([x, junk]), group=group), "group", method=method)
    pd.testing.assert_frame_equal(beside.loc[alone.index], alone)
    assert not beside.loc[genes(1500, 600), "tested"].any()


@pytest.mark.parametrize("stray", [99, -999, 1e12])
def test_a_stray_cell_leaves_the_other_genes_alone(stray):
    x, group = two_classes()
    before = analysed(study(x.copy(), group=group), "group").drop("g100")
    x[2, 100] = stray
    after = analysed(study(x, group=group), "group")
    assert called(after) >= set(genes(40))
    assert len(called(after) ^ called(before)) <= 1
    np.testing.assert_allclose(after.loc[before.index, "se"], before["se"], rtol=0.1)


@pytest.mark.parametrize(
    ("scale", "transform"),
    [
        ("log10", lambda x: x * np.log10(2)),
        ("ln", lambda x: x * np.log(2)),
        ("intensities", np.exp2),
        ("intensities", lambda x: np.exp2(x - 30)),
        ("ratios", lambda x: np.exp2(x - x.mean(axis=0))),
        ("linear", np.exp2),
        ("fractions", lambda x: np.exp2(x - x.max(axis=0)) * 0.9),
        ("percentages", lambda x: np.exp2(x - x.max(axis=0)) * 50),
    ],
)
def test_fold_changes_follow_the_scale(scale, transform):
    x, group = two_classes(6, sd=0.1)
    values = transform(x)
    values[0, 50] = 0 if scale in ("intensities", "fractions") else values[0, 50]
    table = analysed(study(values, scale, group=group), "group").loc[genes(40)]
    assert table["significant"].all()
    np.testing.assert_allclose(table["log2fc"], np.repeat([2, -2], 20), atol=0.25)
    assert ((table["ci_low"] < table["log2fc"]) & (table["log2fc"] < table["ci_high"]) & (table["se"] > 0)).all()


def test_standardised_values_have_no_fold_change():
    x, group = two_classes(6)
    table = analysed(study(stats.zscore(x), "standardised", group=group), "group")
    assert table["log2fc"].isna().all()
    assert table.loc["g0", "difference"] > 1.5
    assert called(table) >= set(genes(40))


def counts(depths, seed=0):
    rng = np.random.default_rng(seed)
    means = np.outer(depths, rng.lognormal(4, 1.5, 800))
    return rng.poisson(means * rng.gamma(20, 1 / 20, means.shape)).astype(float)


def test_counts_get_voom_whether_or_not_they_were_logged():
    x = counts([1] * 6 + [1.5] * 6)
    x[:, 0] = [0] * 6 + [20] * 6
    adata = study(x, "counts", group=np.repeat(["A", "B"], 6))
    table = analysed(adata, "group")
    assert adata.uns["differential"]["params"]["method"] == "voom"
    assert called(table) == {"g0"}
    assert 4 < table.loc["g0", "log2fc"] < 6
    assert not table["tested"].all()
    ek.pp.log2(adata)
    pd.testing.assert_frame_equal(analysed(adata, "group"), table)


def test_genes_that_were_filtered_out_are_listed_as_untested():
    x, group = two_classes()
    x[1:, 50] = np.nan
    adata = study(x, group=group)
    adata.var["symbol"], adata.var["decoy"] = adata.var_names.str.upper(), adata.var_names == "g51"
    ek.pp.filter_genes(adata, "group")
    table = analysed(adata, "group")
    assert len(table) == 599
    assert table.iloc[-1][["symbol", "tested", "significant"]].tolist() == ["G50", False, False]
    assert len(ek.get.differential(adata[:, :10])) == 10


def test_three_classes():
    x = noise(12)
    x[8:, :20] += 2
    adata = study(x, group=np.repeat(["A", "B", "WT/KO"], 4))
    table = analysed(adata, "group")
    contrasts = adata.uns["differential"]["contrasts"].set_index("contrast")
    assert list(contrasts.index) == ["B vs A", "WT/KO vs A", "WT/KO vs B"]
    assert contrasts.loc["B vs A", "significant"] == 0
    assert called(table[table["contrast"] == "WT/KO vs B"]) >= set(genes(20))
    overall = ek.get.overall_test(adata).set_index("gene")
    assert set(overall.index[:20]) == set(genes(20))
    assert stats.kstest(overall.loc[genes(600, 20), "pval"], "uniform").pvalue > 0.01
    assert list(analysed(adata, "group", reference="B")["contrast"].unique()) == ["A vs B", "WT/KO vs B"]


def test_covariates_and_batches_are_allowed_for():
    group, plate = np.repeat(["A", "B"], 8), np.array(list("pppppppq" + "pqqqqqqq"))
    age = np.random.default_rng(1).normal(50, 10, 16)
    x = noise(16)
    x[:, :100] += 3 * (plate == "q")[:, None]
    x[:, 100:110] += 3 * (group == "B")[:, None] + age[:, None] / 3
    adata = study(x, group=group, plate=plate, age=age)
    assert len(called(analysed(adata, "group"))) > 50
    found = called(analysed(adata, "group", batch="plate", covariates=["age"]))
    assert found >= set(genes(110, 100))
    assert len(found) <= 11


def test_a_numeric_outcome_gives_the_same_list_in_any_unit():
    dose = np.arange(12.0)
    x = noise(12)
    x[:, :20] += 0.3 * dose[:, None]
    table, in_other_unit = (analysed(study(x, dose=dose * unit), outcome="dose") for unit in (1, 1e6))
    assert set(table["contrast"]) == {"dose"}
    assert table.loc[genes(20), "log2fc"].mean() == pytest.approx(0.3, abs=0.02)
    assert called(table) >= set(genes(20))
    np.testing.assert_allclose(in_other_unit.loc[table.index, "qvalue"], table["qvalue"], rtol=1e-6)


@pytest.mark.parametrize("options", [{"interactions": "sex"}, {"covariates": ["sex", "group:sex"]}])
def test_interactions(options):
    group, sex = np.repeat(["A", "B"], 8), np.tile(["F", "M"], 8)
    x = noise(16)
    x[(group == "B") & (sex == "M"), :20] += 3
    table = analysed(study(x, group=group, sex=sex), "group", **options).loc[genes(20)]
    expected = {"B vs A": 1.5, "B vs A in sex F": 0, "B vs A in sex M": 3, "B vs A: sex M vs F": 3}
    assert table.groupby("contrast")["log2fc"].mean().to_dict() == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("method", ["mixture", "limma", "voom"])
def test_samples_that_are_present_twice_count_once(method):
    x, scale = (counts([1] * 8), "counts") if method == "voom" else (noise(8), "log2")
    twice = np.repeat(np.arange(8), 2)
    adata = study(x[twice], scale, group=twice // 4, patient=twice)
    assert len(called(analysed(adata, "group", method=method))) > 5
    assert not called(analysed(adata, "group", subject="patient", method=method))


def test_pairs_gain_power_also_when_injected_twice():
    patient, group = np.tile(np.arange(5), 2), np.repeat(["A", "B"], 5)
    x = noise(10, sd=0.2) + 2 * np.random.default_rng(1).normal(size=(5, 600))[patient]
    x[5:, :20] += 1
    adata = study(x, group=group, patient=patient)
    assert not called(analysed(adata, "group"))
    paired = analysed(adata, "group", pairs="patient")
    assert called(paired) >= set(genes(20))
    twice = np.repeat(np.arange(10), 2)
    again = analysed(study(x[twice], group=group[twice], patient=patient[twice]), "group", subject="patient")
    np.testing.assert_allclose(again.loc[paired.index, NUMBERS], paired[NUMBERS], rtol=1e-6)


@pytest.mark.parametrize("method", ["mixture", "limma"])
def test_a_partly_paired_design_uses_all_samples(method):
    patient, group = np.r_[:6, :14], np.repeat(["normal", "tumour"], [6, 14])
    x = noise(20) + 0.5 * np.random.default_rng(1).normal(size=(14, 600))[patient]
    x[6:, :20] += 1.5
    adata = study(x, group=group, patient=patient)
    table = analysed(adata, "group", subject="patient", method=method)
    assert "correlation of 0.6" in adata.uns["differential"]["description"]
    assert called(table) >= set(genes(20))
    assert stats.kstest(table.loc[genes(600, 20), "pval"], "uniform").pvalue > 0.01


@pytest.mark.parametrize("method", ["mixture", "limma"])
def test_three_times_in_triplicate(method):
    hours = np.repeat([0, 6, 24], 3)
    x = noise(9)
    x[:, 300] += np.repeat([0, 3, 6], 3)
    table = analysed(study(x, hours=hours), time="hours", method=method)
    assert called(table) == {"g300"} == {table.index[0]}
    assert table["log2fc"].iloc[0] == pytest.approx(x[6:, 300].mean() - x[:3, 300].mean())


def test_a_peak_and_two_groups_that_move_in_opposite_ways():
    hours, group = np.tile(np.repeat([0, 1, 2, 3], 2), 2), np.repeat(["A", "B"], 8)
    x = noise(16)
    x[hours == 1, 0] += 5
    x[:, 1] += np.where(group == "A", 1, -1) * (hours - 1.5)
    adata = study(x, hours=hours, group=group)
    table = analysed(adata, "group", time="hours")
    found = {name: called(rows) for name, rows in table.groupby("contrast")}
    assert found == {"time in A": {"g0", "g1"}, "time in B": {"g0", "g1"}, "time: B vs A": {"g1"}, "B vs A": set()}


def test_a_course_without_replicates_is_tested_as_a_smooth_curve():
    yeast = ek.datasets.yeast_alpha()
    assert analysed(yeast, time="minutes")["significant"].mean() > 0.5
    yeast.obs["minutes"] = np.random.default_rng(0).permutation(yeast.obs["minutes"])
    assert analysed(yeast, time="minutes")["significant"].mean() < 0.02


def test_subjects_followed_over_time_are_no_replicates_of_their_group():
    mouse, days = np.repeat(np.arange(8), 4), np.tile([0, 1, 2, 7], 8)
    rng = np.random.default_rng(1)
    x = noise(32) + (rng.normal(size=(8, 600)) * rng.choice([0, 2], 600))[mouse]
    x[:, 0] += (mouse >= 4) * days / 2
    adata = study(x, group=mouse // 4, mouse=mouse, days=days)
    assert len(called(analysed(adata, "group", time="days", contrast="1 vs 0"))) > 20
    table = analysed(adata, "group", time="days", subject="mouse")
    assert len(called(table)) <= 3
    assert table[table["contrast"] == "time: 1 vs 0"].loc["g0", "significant"]


def test_one_subject_for_each_group_allows_only_the_tests_of_time():
    adata = study(noise(16), group=np.repeat(["A", "B"], 8), flask=np.repeat([1, 2], 8), hours=np.tile(range(8), 2))
    table = analysed(adata, "group", time="hours", subject="flask")
    assert set(table["contrast"]) == {"time in A", "time in B", "time: B vs A"}
    assert "'B vs A' cannot be tested" in adata.uns["differential"]["notes"][0]


def test_gene_sets_allow_for_genes_that_move_together():
    rng = np.random.default_rng(0)
    x = noise(12, 1500)
    x[6:, :30] -= 0.5
    x[:, 500:] += np.repeat(rng.normal(0, 0.3, (12, 20)), 50, axis=1)
    adata = study(x, group=np.repeat(["A", "B"], 6))
    adata.var["symbol"] = [f"S{i};other" for i in range(1500)]
    sets = {f"module {i}": [f"S{j}" for j in range(500 + 50 * i, 550 + 50 * i)] for i in range(20)}
    ek.tl.differential(adata, "group", gene_sets=sets | {"lowered": [f"S{j}" for j in range(30)], "absent": ["x"]})
    table = ek.get.gene_sets(adata, "B vs A")
    assert len(table) == 21
    assert table.query("significant")[["gene_set", "genes", "direction"]].values.tolist() == [["lowered", 30, "down"]]
    with pytest.raises(ek.InputError, match="No gene of the sets"):
        ek.tl.differential(adata, "group", gene_sets={"a": ["x"]})


def test_orientation_storage_and_subsetting_change_nothing(tmp_path):
    x, _ = two_classes(6)
    adata = study(censored(x), group=np.repeat(["A", "B", "WT/KO"], 4))
    adata.write_h5ad(tmp_path / "input.h5ad")
    turned, backed = adata.T.copy(), ad.read_h5ad(tmp_path / "input.h5ad", backed="r")
    table = analysed(adata, "group", gene_sets={"up": genes(20)})
    pd.testing.assert_frame_equal(analysed(turned, "group", gene_axis="obs", n_jobs=1), table)
    pd.testing.assert_frame_equal(analysed(backed, "group"), table)
    backed.file.close()
    adata.write_h5ad(tmp_path / "result.h5ad")
    again = ad.read_h5ad(tmp_path / "result.h5ad")
    pd.testing.assert_frame_equal(ek.get.differential(again), ek.get.differential(adata))
    assert ek.get.gene_sets(again)["pval"].tolist() == ek.get.gene_sets(adata)["pval"].tolist()
    part = ek.get.differential(again[:, genes(30)]).set_index("gene")
    pd.testing.assert_frame_equal(part, table[table.index.isin(genes(30))])


@pytest.mark.parametrize("scale", ["counts", "intensities"])
def test_a_dask_array_is_read_in_blocks(scale):
    dask = pytest.importorskip("dask.array")
    x = counts([1] * 8) if scale == "counts" else np.exp2(censored(noise(8)))
    columns = {"group": np.tile(["A", "B"], 4), "patient": np.repeat(range(4), 2)}
    tables = [analysed(study(m, scale, **columns), "group", subject="patient") for m in (x, dask.from_array(x, 100))]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("classes", "reference", "titles"),
    [
        ("AB", None, ["A vs. rest", "B vs. rest"]),
        ("ABC", None, ["A vs. rest", "B vs. rest", "C vs. rest"]),
        ("ABC", "B", ["A vs. B", "C vs. B"]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_scanpy_reads_the_result(classes, reference, titles):
    sc = pytest.importorskip("scanpy")
    x = noise(12)
    group = np.resize(list(classes), 12)
    x[group == "A", 7] += 3
    adata = study(x, group=pd.Categorical(group))
    ek.tl.differential(adata, "group", reference=reference)
    best = sc.get.rank_genes_groups_df(adata, "A").iloc[0]
    assert (best["names"], round(best["logfoldchanges"])) == ("g7", 3)
    assert [ax.get_title() for ax in sc.pl.rank_genes_groups(adata, show=False)] == titles
    colours = "logfoldchanges" if reference is None else None
    sc.pl.rank_genes_groups_dotplot(adata, n_genes=2, values_to_plot=colours, dendrogram=False, show=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "group", "batch": "plate", "covariates": "age"}, "the columns 'group', 'plate' are confounded"),
        ({"groupby": "group", "subject": "plate"}, "2 subjects are too few"),
        ({"groupby": "name"}, "6 samples are too few"),
        ({"groupby": "one"}, "at least two classes"),
        ({"time": "one"}, "at least two different numbers"),
        ({"outcome": "one"}, "the same value"),
        ({"groupby": "group", "outcome": "age"}, "groupby= or outcome="),
        ({}, "Say what to test"),
        ({"groupby": "group", "method": "voom"}, "needs counts"),
        ({"groupby": "group", "trend": True}, "options of method='limma'"),
        ({"time": "age", "interactions": "group"}, "interactions= needs"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(options, message):
    columns = {"group": list("AAABBB"), "plate": list("pppqqq"), "age": [3, 1, 4, 1, 5, 9], "name": list("abcdef")}
    adata = study(noise(6), one=1, **columns)
    with pytest.raises(ek.InputError, match=message):
        ek.tl.differential(adata, **options)
    assert "differential" not in adata.uns
    assert not adata.varm


def test_a_stray_negative_intensity_leaves_the_other_fold_changes():
    adata = ek.datasets.simulate(300, (5, 5))
    adata.X = 2**adata.X
    stray = adata.copy()
    stray.X[0, 0] = -999
    changes = []
    for each in (adata, stray):
        ek.tl.differential(each, "group")
        changes.append(ek.get.differential(each).set_index("gene")["log2fc"][adata.var_names[1:]])
    np.testing.assert_allclose(*changes)
