"""samr in both languages: every design, the help-page workflows, and random small inputs."""

import inspect
from functools import cache

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from exprkit.core.sam.kernels import weighted_sums
from r_reference._data import all_leukemia
from r_reference._interface import available
from r_reference._session import call
from r_reference.crosscheck.samr import crosscheck

UNPAIRED, PAIRED = "Two class unpaired", "Two class paired"
TWO = [1] * 5 + [2] * 7
PAIRS = [-1, 1, 2, -2, -3, 3, -4, 4, 5, -5, -6, 6]
DOSES = [3, 2, 1, 0, 0.5, 0, 1, 2, 4]
TIMES = [1, 2, 2, 5, 3, 7, 8, 4, 4, 9.5]
SEQ = {"assay_type": "seq", "nresamp": 4}


def courses(*labels):
    points = [(0, "Start"), (1, ""), (2.5, ""), (4, "End")]
    return [f"{label}Time{time}{mark}" for label in labels for time, mark in points]


DESIGNS = {
    "unpaired": (UNPAIRED, TWO, {}),
    "three against three": (UNPAIRED, [1, 1, 1, 2, 2, 2], {}),
    "four against four": (UNPAIRED, [1, 2] * 4, {}),
    "enumerated": (UNPAIRED, [1, 2, 2, 1], {"s0": 0.2}),
    "centred": (UNPAIRED, TWO, {"center_arrays": True, "s0_perc": 20}),
    "wilcoxon": (UNPAIRED, TWO, {"testStatistic": "wilcoxon"}),
    "blocked": (UNPAIRED, [f"{1 + i % 2}Block{1 + i // 4}" for i in range(12)], {}),
    "blocked, enumerated": (UNPAIRED, [f"{1 + i % 2}Block{1 + i // 3}" for i in range(6)], {}),
    "paired": (PAIRED, PAIRS, {}),
    "paired, enumerated": (PAIRED, PAIRS[:8], {"s0": 0.3}),
    "one class": ("One class", [1] * 9, {}),
    "one class, enumerated": ("One class", [1] * 5, {}),
    "multiclass": ("Multiclass", [1, 1, 2, 1, 2, 3, 2, 3, 3, 3], {}),
    "quantitative": ("Quantitative", DOSES, {}),
    "ranks": ("Quantitative", DOSES, {"regression_method": "ranks"}),
    "survival": ("Survival", TIMES, {}),
    "slopes": (f"{UNPAIRED} timecourse", courses(1, 1, 2, 2, 2), {}),
    "paired areas": (f"{PAIRED} timecourse", courses(-1, 1, -2, 2), {"time_summary_type": "signed.area"}),
    "one-class slopes": ("One class timecourse", courses(1, 1, 1, 1), {}),
    "counts": (UNPAIRED, TWO, SEQ),
    "paired counts": (PAIRED, PAIRS, SEQ),
    "multiclass counts": ("Multiclass", [1, 2, 3] * 3, SEQ),
    "quantitative counts": ("Quantitative", DOSES, {**SEQ, "nresamp_perm": 3}),
    "survival counts": ("Survival", TIMES, SEQ),
}
FIELDS = """x y tt numer sd sd_internal s0 s0_perc evo pi0 foldchange stand_contrasts depth nperms_act all_perms_flag
perms permsy ttstar ttstar0 foldchange_star stand_contrasts_star stand_contrasts_95""".split()  # noqa: SIM905


@cache
def same_last_bits():
    """Whether R's BLAS groups its sums as the one that exprkit follows. Under another, R's own ties fall otherwise."""
    x = np.random.default_rng(0).normal(size=(11, 65))
    products = weighted_sums(np.ascontiguousarray(x[:, 1:]), np.ascontiguousarray(x[:, :1].T))[0]
    return not available() or np.array_equal(call("function(x, w) drop(x %*% w)", x[:, 1:].T, x[:, 0]), products)


def example(y, options, seed=0, genes=523, decimals=1, logged=True):
    """Rounded values, so that null scores tie with the cuts, if R's arithmetic is the one that decides such ties."""
    decimals = decimals if same_last_bits() else 12
    random = np.random.default_rng(seed)
    x = random.normal(0 if logged else 8, 1, (genes, len(y)))
    x[:30, len(y) // 2 :] += 3
    x[30:60, ::2] -= 2
    x = random.poisson(2 ** (x + 3)).astype(float) if "assay_type" in options else x.round(decimals)
    return {"x": x, "y": y, "logged2": logged, "censoring_status": (np.arange(len(y)) % 3 > 0).astype(float)}


def listed(genes):
    return np.concatenate([side.select_dtypes("number").to_numpy(float) for side in (genes.genes_up, genes.genes_lo)])


def analyse(package, data, resp_type, **options):
    fit = package.samr(data, resp_type, nperms=40, return_x=True, **options)
    found = {name: getattr(fit, name) for name in FIELDS if getattr(fit, name) is not None}
    # The last delta is the widest gap itself, so the last bit decides whether it calls genes.
    rows = slice(None) if fit.assay_type == "seq" or same_last_bits() else slice(-1)
    table = found["table"] = package.samr_compute_delta_table(fit)[rows]
    found["all"] = listed(package.samr_compute_siggenes_table(fit, 0, data, table, all_genes=True))
    delta = table["delta"][table["# called"] >= 2].iloc[-1] * 0.9
    local = listed(package.samr_compute_siggenes_table(fit, delta, data, table, compute_localfdr=True))
    found["listed"], found["local"] = local[:, :-1], local[:, -1]
    if "Two" in resp_type:
        table = found["cut table"] = package.samr_compute_delta_table(fit, 1.3)[rows]
        found["cut"] = listed(package.samr_compute_siggenes_table(fit, delta, data, table, 1.3))
    return {name: np.asarray(value, dtype=float) for name, value in found.items()}


def digest(found):
    """Small enough to record: a few entries of each array, and a sum to which every entry adds."""
    summary = {}
    for name, values in found.items():
        flat = np.nan_to_num(values.ravel(), nan=-1, posinf=1, neginf=-1).clip(-1e4, 1e4)
        summary[name] = np.r_[flat.size, flat[:: 1 + flat.size // 8], flat @ np.cos(np.arange(flat.size))]
    return summary


def assert_agree(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        # The local FDR, in percent, comes from a search for its smoothing that stops early.
        tolerance = 1e-4 if name == "local" else 1e-9
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", DESIGNS)
def test_design(name, from_r):
    resp_type, y, options = DESIGNS[name]
    data = example(y, options)

    def run(package):
        return digest(analyse(package, data, resp_type, random_seed=1, **options))

    assert_agree(run(ek.r), from_r(lambda: run(r_reference)))


@pytest.mark.live_r
@pytest.mark.parametrize("seed", range(len(DESIGNS)))
def test_random_small_inputs(seed):
    resp_type, y, options = list(DESIGNS.values())[seed]
    random = np.random.default_rng(seed)
    data = example(y, options, seed + 1, random.integers(90, 200), random.choice([1, 2, 12]), logged=seed % 3 > 0)
    x = data["x"]
    x[60:70] = x[:10]
    if resp_type == UNPAIRED and "center_arrays" not in options:
        x[70:72] = 5
    if "assay_type" not in options and "s0" not in options and not data["logged2"]:
        x *= 10.0 ** random.choice([-30, 30])
    ours, theirs = (analyse(package, data, resp_type, random_seed=seed, **options) for package in (ek.r, r_reference))
    np.testing.assert_allclose(ours["s0"], theirs["s0"], rtol=1e-9)
    assert_agree(ours, theirs)


def test_golub_through_every_interface(from_r):
    adata = ek.datasets.golub()
    data = {"x": adata.X.T, "y": adata.obs["group"].cat.codes.to_numpy() + 1, "logged2": True}

    def run(package):
        fit = package.samr(data, UNPAIRED, random_seed=7)
        genes = listed(
            package.samr_compute_siggenes_table(fit, 0, data, package.samr_compute_delta_table(fit), 0, True)
        )
        return {"q": genes[np.argsort(genes[:, 0]), -1] / 100, "tt": fit.tt[::50], "s0": fit.s0, "pi0": fit.pi0}

    expected = from_r(lambda: run(r_reference))
    assert_agree(run(ek.r), expected)
    ek.tl.sam(adata, "group", rng=7)
    selector = ek.estimators.SAMSelector(random_state=7).fit(adata.X, adata.obs["group"])
    for q, called in (
        adata.varm["sam"][["qvalue", "significant"]].to_numpy().T,
        (selector.qvalues_, selector.support_),
    ):
        np.testing.assert_allclose(q.astype(float), expected["q"], atol=1e-9)
        np.testing.assert_array_equal(called, expected["q"] <= 0.05)


@pytest.mark.live_r
def test_all_leukemia():
    x, labels = all_leukemia()
    selector = ek.estimators.SAMSelector().fit(x.T, labels["lineage"])
    np.testing.assert_array_equal(selector.get_support(), selector.qvalues_ <= 0.05)
    comparison = crosscheck(pd.DataFrame(x[::10]), pd.Categorical(labels["lineage"]), 3)
    assert (comparison.compared, comparison.unexplained, comparison.explained) == (1263, [], {})


@pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")
def test_help_page_workflow_on_one_stream(from_r):
    """Seed once, then fit, list with the local FDR, and fit counts: each call must leave the stream where R does."""
    data, counts = example(TWO, {}, decimals=12), example(DOSES, SEQ)

    def run(package):
        stream = package.set_seed(100)
        fit = package.samr(data, UNPAIRED, random_seed=stream)
        table = package.samr_compute_delta_table(fit, dels=[0.2, 0.4, 0.8])
        genes = package.samr_compute_siggenes_table(fit, 0.4, data, table, compute_localfdr=True, seed=stream)
        second = package.SAMseq(counts["x"], DOSES, resp_type="Quantitative", nresamp=3, nperms=9, random_seed=stream)
        third = package.SAM(data["x"], [1, 2, 3] * 4, resp_type="Multiclass", nperms=20, random_seed=stream)
        found = {"table": table, "local": listed(genes), "second": second.samr_obj.evo, "third": third.samr_obj.evo}
        return digest({name: np.asarray(v) for name, v in found.items()}) | {"state": stream.state[:9]}

    assert_agree(run(ek.r), from_r(lambda: run(r_reference)))


@pytest.mark.live_r
@pytest.mark.parametrize(
    "name",
    [
        "samr",
        "samr.compute.delta.table",
        "samr.compute.siggenes.table",
        "SAM",
        "SAMseq",
        "samr.plot",
        "samr.norm.data",
        "samr.estimate.depth",
        "samr.pvalues.from.perms",
    ],
)
def test_every_argument_of_r_is_taken_in_order(name):
    expected = call("function(name) names(formals(getExportedValue('samr', name)))", name)
    ours = inspect.signature(getattr(ek.r, name.replace(".", "_")))
    positional = [p.name.rstrip("_") for p in ours.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == [argument.replace(".", "_") for argument in expected]
    assert inspect.signature(getattr(r_reference, name.replace(".", "_"))) == ours


@pytest.mark.live_r
def test_gene_tables_have_rs_columns_and_names():
    data = example([1, 1, 1, 2, 2, 3, 3, 3], {}, decimals=12) | {"geneid": [f"id{i}" for i in range(523)]}
    tables = []
    for package in ek.r, r_reference:
        fit = package.samr(data, "Multiclass", nperms=10)
        tables.append(package.samr_compute_siggenes_table(fit, 0.2, data, package.samr_compute_delta_table(fit)))
    pd.testing.assert_frame_equal(tables[0].genes_up, tables[1].genes_up)


@pytest.mark.live_r
def test_crosscheck_accounts_for_constant_genes():
    x = pd.DataFrame(example(TWO, {}, decimals=12)["x"])
    x.iloc[100:111] = 1.0
    x.iloc[0, 0] = np.nan
    comparison = crosscheck(x, pd.Categorical(["a"] * 5 + ["b"] * 6 + [None]), 1)
    assert comparison.unexplained == []
    assert list(comparison.explained.values()) == [[str(i) for i in range(100, 111)]]


@pytest.mark.parametrize("genes", [523, 90])
def test_pattern_discovery(genes, from_r):
    data = {"x": example(TWO, {}, genes=genes, decimals=12)["x"], "logged2": True, "eigengene_number": 1}

    def run(package):
        stream = package.set_seed(3)
        fit = package.samr(data, "Pattern discovery", nperms=15, random_seed=stream)
        fields = "tt numer sd s0 s0_perc evo pi0 eigengene eigengene_number ttstar ttstar0 sdstar_keep".split()  # noqa: SIM905
        table = package.samr_compute_delta_table(fit)[:-1]
        found = {name: getattr(fit, name) for name in fields} | {"table": table}
        found["all"] = listed(package.samr_compute_siggenes_table(fit, 0, data, table, all_genes=True))
        assert fit.y is fit.perms is None
        return digest({name: np.asarray(v, dtype=float) for name, v in found.items()}) | {"state": stream.state[:9]}

    assert_agree(run(ek.r), from_r(lambda: run(r_reference)))


def test_helpers(from_r):
    counts, data = example(TWO, SEQ, genes=80)["x"], example(TWO, {}, genes=80, decimals=12)

    def run(package):
        fit = package.samr(data, UNPAIRED, nperms=10, testStatistic="wilcoxon")
        return {
            "p": package.samr_pvalues_from_perms(fit.tt, fit.ttstar),
            "depth": package.samr_estimate_depth(counts),
            "normalised": package.samr_norm_data(counts)[:5],
            "at given depths": package.samr_norm_data(counts, range(1, 13))[:5],
        }

    assert_agree(run(ek.r), from_r(lambda: run(r_reference)))


@pytest.mark.live_r
@pytest.mark.parametrize("fault", ["empty rows", "a stray value"])
def test_crosscheck_accounts_for_empty_rows_and_stray_values(fault):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 20)))
    x.iloc[:50, 10:] += 1.5
    x.iloc[50:100, 10:] -= 1.5
    if fault == "empty rows":
        x.iloc[700:] = 0
    else:
        x.iloc[500, 3] = 99
    comparison = crosscheck(x, pd.Categorical(["a"] * 10 + ["b"] * 10), 1)
    assert comparison.unexplained == []
    assert any(fault in reason for reason in comparison.explained)
