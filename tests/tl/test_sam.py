"""ek.tl.sam and ek.tl.sam_threshold."""

import math

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprkit as ek
from exprkit.core.sam import counts
from exprkit.errors import ExprkitWarning, InputError
from exprkit.tl import _sam

COLUMNS = ["score", "log2fc", "pval", "qvalue", "significant", "expected"]


def study(sizes=(6, 6), genes=600):
    adata = ek.datasets.simulate(genes, sizes, effect=2.5)
    n = adata.n_obs
    adata.obs["patient"] = [f"p{i % sizes[0]}" for i in range(n)]
    adata.obs["arm"] = adata.obs["group"]
    adata.obs["batch"] = np.arange(n) % 2
    adata.obs["dose"] = np.arange(n) ** 1.5
    adata.obs["died"] = np.arange(n) % 3 > 0
    adata.obs["hours"] = np.tile([4, 0, 1], n)[:n]
    adata.obs["culture"] = np.arange(n) // 3 % 2
    return adata


def table(adata, *args, **options):
    adata = adata.copy()
    ek.tl.sam(adata, *args, **options)
    return adata.varm["sam"]


def saved_and_read(adata, folder):
    adata.write_h5ad(folder / "saved.h5ad")
    return anndata.read_h5ad(folder / "saved.h5ad")


def test_finds_the_changed_genes():
    adata = study()
    ek.tl.sam(adata, "group")
    genes = adata.varm["sam"]
    assert list(genes) == COLUMNS
    assert genes["significant"][adata.var["changed"]].all()
    assert genes["significant"][~adata.var["changed"]].sum() <= 4
    assert genes[["pval", "qvalue"]].stack().between(0, 1).all()
    assert (adata.uns["sam"]["design"], list(adata.uns["sam"]["classes"])) == ("unpaired", ["g1", "g2"])


def test_log2_means_of_8_and_9_give_a_change_of_1():
    adata = study()
    adata.X[:, 0] = np.repeat([8.0, 9.0], 6)
    assert table(adata, "group")["log2fc"].iloc[0] == 1
    assert table(adata, "group", reference="g2")["log2fc"].iloc[0] == -1
    adata.X = 2**adata.X
    assert table(adata, "group", scale="linear")["log2fc"].iloc[0] == 1


def courses(labels):
    return [f"{label}Time{time}{mark}" for label in labels for time, mark in [(0, "Start"), (1, ""), (4, "End")]]


TWO, BY_TIME = [1] * 6 + [2] * 6, np.tile([1, 2, 0], 4) + np.repeat([0, 3, 6, 9], 3)


@pytest.mark.parametrize(
    ("options", "resp_type", "y", "r_options"),
    [
        ({"groupby": "group", "pairs": "patient"}, "Two class paired", np.r_[-np.arange(1, 7), 1:7], {}),
        (
            {"groupby": "group", "blocks": "batch"},
            "Two class unpaired",
            [f"{c}Block{i % 2}" for i, c in enumerate(TWO)],
            {},
        ),
        ({"groupby": "group", "statistic": "wilcoxon"}, "Two class unpaired", TWO, {"testStatistic": "wilcoxon"}),
        ({"groupby": "group", "scale": "counts"}, "Two class unpaired", TWO, {"assay_type": "seq"}),
        ({"groupby": "hours", "s0": 0.5}, "Multiclass", [3, 1, 2] * 4, {"s0": 0.5}),
        ({"one_class": True}, "One class", [1] * 12, {}),
        ({"outcome": "dose"}, "Quantitative", np.arange(12) ** 1.5, {}),
        ({"outcome": "dose", "event": "died"}, "Survival", np.arange(12) ** 1.5, {}),
        (
            {"groupby": "group", "time": "hours", "series": "culture"},
            "Two class unpaired timecourse",
            courses([1, 1, 2, 2]),
            {},
        ),
        (
            {"groupby": "group", "time": "hours", "pairs": "culture", "summary": "area"},
            "Two class paired timecourse",
            courses([-1, -2, 1, 2]),
            {"time_summary_type": "signed.area"},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")
def test_columns_give_the_designs_of_samr(options, resp_type, y, r_options, tmp_path):
    adata = study()
    ek.tl.sam(adata, nperms=20, rng=5, local_fdr=True, **options)
    x = adata.X.T[:, BY_TIME] if "time" in options else adata.X.T
    data = {"x": x, "y": y, "censoring_status": adata.obs["died"]}
    fit = ek.r.samr(data, resp_type, nperms=20, random_seed=5, **r_options)
    deltas = ek.r.samr_compute_delta_table(fit)
    genes = ek.r.samr_compute_siggenes_table(fit, 0, data, deltas, all_genes=True, compute_localfdr=True)
    expected = pd.concat([genes.genes_up, genes.genes_lo]).sort_values("Row")
    ours = adata.varm["sam"]
    np.testing.assert_array_equal(ours["score"], fit.tt)
    np.testing.assert_allclose(ours[["qvalue", "local_fdr"]], expected.iloc[:, -2:].clip(upper=100) / 100)

    read = saved_and_read(adata, tmp_path)
    ek.tl.sam_threshold(read)
    pd.testing.assert_frame_equal(read.varm["sam"], ours, check_index_type=False)


def test_storage_and_orientation_change_nothing(tmp_path):
    adata = study((4, 5, 4))
    adata.X = adata.X.astype(np.float32).astype(np.float64)
    expected = table(adata, "group", groups=["g1", "g3"])
    single, thin, frozen, layered = (adata.copy() for _ in range(4))
    single.X, thin.X = adata.X.astype(np.float32), sparse.csr_matrix(adata.X)
    frozen.X.flags.writeable = False
    layered.layers["log"], layered.X = adata.X, None
    adata.write_h5ad(tmp_path / "backed.h5ad")
    backed = anndata.read_h5ad(tmp_path / "backed.h5ad", backed="r")
    for other in single, thin, frozen, layered, backed, adata[adata.obs["group"] != "g2"]:
        ek.tl.sam(other, "group", groups=["g1", "g3"], layer="log" if other is layered else None, n_jobs=2)
        pd.testing.assert_frame_equal(other.varm["sam"], expected, check_exact=True, check_index_type=False)
    backed.file.close()
    ek.tl.sam_threshold(layered, fdr=0.1, min_fold_change=2)
    assert "sam" not in adata.uns

    turned = adata.T.copy()
    turned.obs_names.name = turned.var_names.name = None
    ek.tl.sam(turned, "group", groups=["g1", "g3"], gene_axis="obs")
    ek.tl.sam_threshold(turned, fdr=0.1, min_fold_change=2)
    np.testing.assert_array_equal(turned.obsm["sam"], layered.varm["sam"])


def test_choosing_samples():
    adata = study((5, 5, 5))
    expected = table(adata[:10], "group")
    adata.obs["some"] = [0.0] * 5 + [1.0] * 5 + [np.nan] * 5
    adata.obs["first"] = adata.obs["group"] != "g1"
    pd.testing.assert_frame_equal(
        table(adata, "group", groups="g1", reference="rest")[["score"]], -table(adata, "first")[["score"]]
    )
    adata.X[12, 3] = np.nan
    for options in {"groupby": "some", "reference": 0}, {"groupby": "group", "groups": ["g2"], "reference": "g1"}:
        pd.testing.assert_frame_equal(table(adata, **options), expected)


def test_incomplete_pairs_are_left_out():
    adata = study()
    with pytest.warns(ExprkitWarning, match="'p5'"):
        found = table(adata[:11], "group", pairs="patient")
    pd.testing.assert_frame_equal(found, table(adata[adata.obs["patient"] != "p5"], "group", pairs="patient"))


def test_180_against_10():
    adata = ek.datasets.simulate(100, (180, 10))
    ek.tl.sam(adata, "group")
    assert adata.uns["sam"]["n_relabellings"] == float(math.comb(190, 10))
    assert adata.varm["sam"]["significant"][adata.var["changed"]].all()


@pytest.mark.parametrize("constant", [5, 400, 600])
@pytest.mark.parametrize(
    "options", [{"groupby": "group"}, {"groupby": "hours"}, {"outcome": "dose"}, {"outcome": "dose", "event": "died"}]
)
def test_constant_genes(constant, options):
    adata = study()
    adata.X[:, :constant] = np.linspace(0.1, 9, constant)
    genes = table(adata, nperms=20, **options)
    assert np.isfinite(genes[["score", "pval", "qvalue"]]).all(axis=None)
    assert (genes["score"].iloc[:constant] == 0).all()
    assert not genes["significant"].iloc[:constant].any()


def test_genes_that_were_never_measured_are_not_tested():
    adata = study((4, 4, 4))
    adata.X[:, 0] = adata.X[:8, 1] = np.nan
    ek.pp.impute(adata, "sample_mean")
    adata.X[4:8, :2] += 10
    assert table(adata, "group")["significant"].iloc[:2].tolist() == [False, True]
    genes = table(adata, "group", groups=["g1", "g2"])
    assert not genes["significant"].iloc[:2].any()
    assert genes["log2fc"].iloc[:2].isna().all()


def test_a_new_threshold_equals_a_new_run(tmp_path, monkeypatch):
    adata = study()
    ek.tl.sam(adata, "group", rng=np.random.default_rng(0))
    seed, read = adata.uns["sam"]["params"]["rng"], saved_and_read(adata, tmp_path)
    expected = table(adata, "group", fdr=0.3, rng=seed)
    with monkeypatch.context() as patch:
        patch.delattr(_sam, "run_sam")
        ek.tl.sam_threshold(read, fdr=0.3)
    np.testing.assert_array_equal(read.varm["sam"], expected)
    assert expected["significant"].sum() > adata.varm["sam"]["significant"].sum()

    ek.tl.sam_threshold(read, min_fold_change=5)
    genes = read.varm["sam"]
    np.testing.assert_array_equal(genes, table(adata, "group", fdr=0.3, min_fold_change=5, rng=seed))
    assert 0 < genes["significant"].sum() == (genes["log2fc"].abs() >= np.log2(5)).sum()
    read.X = read.X**2
    with pytest.raises(InputError, match="has changed"):
        ek.tl.sam_threshold(read, min_fold_change=0)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("names", [["ctrl", "WT/KO"], ["ctrl", "WT/KO", "7"]])
def test_scanpy_reads_the_export(names, tmp_path):
    import scanpy as sc

    adata = study((5,) * len(names))
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(names)
    adata.X[5:10, 0] += 9
    ek.tl.sam(adata, "group")
    adata = saved_and_read(adata, tmp_path)
    ranked = sc.get.rank_genes_groups_df(adata, "WT/KO").set_index("names")
    assert ranked.index[0] == "gene1"
    assert ranked["scores"].is_monotonic_decreasing
    change = adata.X[5:10, 0].mean() - np.delete(adata.X[:, 0], range(5, 10)).mean()
    assert ranked["logfoldchanges"].iloc[0] == pytest.approx(change, rel=1e-6)
    np.testing.assert_array_equal(ranked.loc[adata.var_names, "pvals_adj"], adata.varm["sam"]["qvalue"])
    plot = sc.pl.rank_genes_groups_dotplot(
        adata, n_genes=2, values_to_plot="logfoldchanges", dendrogram=False, return_fig=True
    )
    assert plot.dot_color_df.loc["WT/KO", "gene1"].max() == pytest.approx(change, rel=1e-6)


def test_the_export_passes_only_significant_genes():
    withheld = 0
    for seed in range(8):
        adata = ek.datasets.simulate(changed=0, rng=seed)
        ek.tl.sam(adata, "group", key_added="noise")
        genes, export = adata.varm["noise"], adata.uns["rank_genes_groups_noise"]
        assert set(export["names"]["g2"][export["pvals_adj"]["g2"] <= 0.05]) == set(genes.index[genes["significant"]])
        withheld += ((genes["qvalue"] <= 0.05) & ~genes["significant"]).sum()
    assert withheld


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the classes"),
        ({"groupby": "grp"}, "no column 'grp'"),
        ({"groupby": "dose"}, "at least 2 samples"),
        ({"groupby": "group", "groups": ["g1"]}, "only one class"),
        ({"groupby": "group", "reference": "g9"}, "no class 'g9'"),
        ({"groupby": "hours", "pairs": "patient"}, "exactly two classes"),
        ({"groupby": "group", "pairs": "batch"}, "exactly one sample of each"),
        ({"groupby": "group", "pairs": "arm"}, "No pair"),
        ({"groupby": "group", "blocks": "arm"}, "No block"),
        ({"groupby": "group", "covariates": "arm"}, "account for the very difference"),
        ({"groupby": "group", "subject": "arm"}, "too few subjects"),
        ({"one_class": True, "batch": "batch"}, "different designs"),
        ({"groupby": "group", "scale": "standardised", "min_fold_change": 2}, "no fold change"),
        ({"groupby": "group", "scale": "log3"}, "scale must be one of"),
        ({"groupby": "group", "pairs": "patient", "blocks": "batch"}, "different designs"),
        ({"groupby": "group", "event": "died"}, "needs outcome="),
        ({"groupby": "group", "outcome": "dose"}, "only serves"),
        ({"groupby": "group", "time": "hours", "series": "patient"}, "at least 3 samples"),
        ({"groupby": "hours", "statistic": "wilcoxon"}, "no rank statistic"),
        ({"groupby": "hours", "min_fold_change": 2}, "needs two classes"),
        ({"groupby": "group", "min_fold_change": 0.58}, "not a log"),
        ({"groupby": "group", "fdr": 5}, "fraction"),
        ({"groupby": "group", "fdr": 1}, "below 1"),
        ({"groupby": "group", "nperms": 0}, "nperms"),
        ({"groupby": "group", "s0": -1}, "s0 must"),
        ({"groupby": "group", "key_added": "a/b"}, "slash"),
        ({"outcome": "patient"}, "must hold numbers"),
        ({"outcome": "dose", "event": "hours"}, "status of 1"),
        ({"one_class": True, "scale": "counts"}, "one class"),
    ],
)
def test_bad_options_are_named_and_store_nothing(options, message):
    adata = study(genes=20)
    with pytest.raises(InputError, match=message):
        ek.tl.sam(adata, **options)
    assert not adata.uns
    assert not adata.varm


@pytest.mark.parametrize(
    ("value", "scale", "message"),
    [
        (np.nan, "log2", "pp.impute"),
        (-np.inf, "log2", "'gene3', sample 'sample2' is -Inf"),
        (1e300, "linear", "too large"),
        (-1, "counts", "negative"),
    ],
)
def test_bad_values_are_named(value, scale, message):
    adata = study(genes=20)
    adata.X[1, 2] = value
    with pytest.raises(InputError, match=message):
        ek.tl.sam(adata, "group", scale=scale)


def test_one_time_course():
    adata = study()[:6].copy()
    adata.X[:, 0] += 3 * adata.obs["dose"].to_numpy()
    genes = table(adata, one_class=True, time="dose")
    assert genes["score"].idxmax() == "gene1"
    assert genes["log2fc"].iloc[0] == pytest.approx(np.polyfit(adata.obs["dose"], adata.X[:, 0], 1)[0])
    assert not genes["significant"].any()


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_gene_names():
    adata = study()
    expected = table(adata, "group")
    adata.var_names = [f"gene{i // 2}" for i in range(600)]
    np.testing.assert_array_equal(table(adata, "group"), expected)


def test_survival_events_may_be_words_in_a_column_that_a_reader_renamed():
    adata = ek.datasets.simulate(60, (5, 5))
    adata.obs["months"], adata.obs["died"] = np.arange(1.0, 11), [1, 0] * 5
    adata.obs["dead_alive"] = ["Dead", "alive"] * 5
    ek.tl.sam(adata, outcome="months", event="died")
    ek.tl.sam(adata, outcome="months", event="dead/alive", key_added="words")
    assert adata.varm["words"].equals(adata.varm["sam"])


@pytest.mark.parametrize("design", [{"groupby": "hours"}, {"outcome": "dose"}, {"outcome": "dose", "event": "died"}])
def test_ranks_of_counts_give_the_same_from_temporary_files(design, monkeypatch):
    adata = study(genes=3000)
    adata.X = np.floor(2 ** (adata.X / 2))
    in_memory = table(adata, scale="counts", **design)
    monkeypatch.setattr(counts, "MEMORY_BYTES", 0)
    pd.testing.assert_frame_equal(table(adata, scale="counts", n_jobs=2, **design), in_memory, check_exact=True)


@pytest.mark.parametrize(("size", "design"), [(3, {}), (4, {}), (5, {"pairs": "patient"}), (8, {})])
def test_a_list_on_ranks_keeps_its_fdr(size, design):
    adata = study((size, size), 2000)
    adata.X = np.random.default_rng(0).normal(8, 0.4, adata.shape)
    adata.X[size:, :200] += np.resize([1.5, -1.5], 200)
    listed = table(adata, "group", statistic="wilcoxon", **design)["significant"].to_numpy()
    assert listed[200:].sum() <= 0.08 * listed.sum()
    assert listed[:200].all() == (size == 8)


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2021-03-01")])
def test_durations_and_dates_count_in_days_and_may_be_missing(start):
    adata = study()
    adata.obs["days"] = np.r_[0:10, np.nan, np.nan]
    adata.obs["when"] = start + pd.to_timedelta(adata.obs["days"], "D")
    pd.testing.assert_frame_equal(table(adata, outcome="when"), table(adata, outcome="days"))


def test_an_unlogged_time_course_has_no_fold_change():
    adata, design = study(), {"groupby": "group", "time": "hours", "series": "culture"}
    adata.X = 2**adata.X
    assert table(adata, **design)["log2fc"].isna().all()
    with pytest.raises(InputError, match="needs logged values"):
        table(adata, min_fold_change=1.5, **design)


def test_the_fold_change_of_fractions_is_their_ratio():
    adata = study()
    adata.X = np.random.default_rng(0).normal(0.1, 0.002, adata.shape)
    adata.X[6:, :20] += 0.3
    found = table(adata, "group", min_fold_change=3)
    np.testing.assert_allclose(found["log2fc"][:20], 2, atol=0.05)
    assert found["significant"].sum() == 20
