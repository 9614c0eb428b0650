"""limma's linear models against R."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from tests.parity.limma_cases import DESIGN, MEANS, SAMPLES, assert_same, columns, counts, fields, logs, weights

FIT = ("coefficients", "stdev_unscaled", "sigma", "df_residual", "Amean", "cov_coefficients")
TESTS = ("s2_prior", "df_prior", "s2_post", "df_total", "t", "p_value", "lods", "F", "F_p_value")
BLOCKS = {"block": SAMPLES["patient"], "correlation": 0.3}
SETS = {"changed": range(1, 13), "one": [20], "others": range(25, 45)}


def _thinned(found, step):
    return {name: np.asarray(values)[::step] if np.ndim(values) else values for name, values in found.items()}


FORMULAS = [
    "~ group * batch",
    "~ 0 + group * batch",
    "~ 0 + age + batch + group",
    "~ group:batch",
    "~ batch / group",
    "~ group:batch + group",
    "~ age:group + old - 1",
    "~ (group + batch + old)^2",
    "~ stage + cell.type",
    "~ factor(age > 40) + log(age) + I(age^2) + I(age/10) + scale(age) + poly(age, 2)",
    "~ relevel(factor(group), ref = 'wt') + factor(dose) + as.numeric(stage)",
    "~ factor(group, levels = c('wt', 'KO', 'ctrl'))",
    "~ 1",
]


def test_model_matrix(from_r):
    table = SAMPLES.assign(
        old=SAMPLES["age"] > 45,
        stage=pd.Categorical([1, 2, 3, 4, 5, 1] * 2, ordered=True),
        dose=[10, 2, 2, 0.5] * 3,
        **{"cell.type": pd.Categorical(["T", "B"] * 6, ["T", "NK", "B"])},
    )

    def script(r):
        designs = {formula: r.model_matrix(formula, table) for formula in FORMULAS}
        return {f"{n}": design for n, design in enumerate(designs.values())} | {
            "names": [name for design in designs.values() for name in design.columns]
        }

    assert_same(from_r, script)


@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        pytest.param(False, {}, id="complete"),
        pytest.param(True, {}, id="gaps"),
        pytest.param(False, {"weights": weights()[0]}, id="sample weights"),
        pytest.param(True, {"weights": weights()[0]}, id="sample weights and gaps"),
        pytest.param(False, {"weights": np.append(weights()[0, 1:], 0)}, id="a sample of weight 0"),
        pytest.param(False, {"weights": weights(20)[:, 0]}, id="gene weights"),
        pytest.param(True, {"weights": weights(20)}, id="cell weights"),
        pytest.param(False, BLOCKS, id="blocks"),
        pytest.param(False, BLOCKS | {"weights": weights()[0]}, id="blocks and sample weights"),
        pytest.param(True, BLOCKS | {"weights": weights(20), "correlation": -0.2}, id="everything"),
    ],
)
def test_fit_and_contrasts(from_r, gaps, options):
    def script(r):
        fit = r.lmFit(logs(20, gaps), DESIGN, **options)
        contrasts = r.makeContrasts("groupKO - groupwt", mean="(groupKO + groupwt)/2", levels=DESIGN)
        tested = r.eBayes(r.contrasts_fit(fit, contrasts))
        found = fields(tested, "stdev_unscaled", "cov_coefficients", "p_value", "F")
        return fields(fit, *FIT) | {f"contrast {name}": values for name, values in found.items()}

    assert_same(from_r, script)


@pytest.mark.filterwarnings("ignore:These columns of the design repeat others")
def test_a_design_with_a_repeated_column(from_r):
    design = DESIGN.assign(again=1 - DESIGN["groupKO"], late=SAMPLES["batch"] == "b2")

    def script(r):
        fit = r.lmFit(logs(20, gaps=True).fillna({"s7": 8.0}), design)
        tested = r.eBayes(r.contrasts_fit(fit, [0, 1, -1, 0, 0, 1]))
        return fields(fit, *FIT) | fields(tested, "t", "lods") | {"no F": r.eBayes(fit).F is None}

    assert_same(from_r, script)


def test_genes_that_lack_a_group(from_r):
    x = logs(30, gaps=True)
    x.iloc[0, 1::3] = x.iloc[1, 3:] = x.iloc[2] = np.nan
    assert_same(from_r, lambda r: fields(r.eBayes(r.lmFit(x, MEANS)), *FIT, *TESTS))


@pytest.mark.parametrize("legacy", [None, True, False])
@pytest.mark.parametrize("gaps", [False, True])
def test_priors(from_r, gaps, legacy):
    def script(r):
        fit, found = r.lmFit(logs(700, gaps), DESIGN), {}
        for trend, robust in [(False, False), (True, False), (False, True), (True, True)]:
            tested = r.eBayes(fit, trend=trend, robust=robust, legacy=legacy)
            part = _thinned(fields(tested, *TESTS), 233) | fields(tested, "var_prior")
            found[f"{trend} {robust}"] = np.concatenate([np.ravel(values) for values in part.values()])
        return found

    assert_same(from_r, script)


@pytest.mark.parametrize("gaps", [False, True])
def test_priors_of_few_genes(from_r, gaps):
    def script(r):
        found = []
        for n_genes in (1, 2, 3, 5, 6, 9, 10, 29, 30, 201):
            fit = r.lmFit(logs(201, gaps).iloc[-n_genes:], MEANS)
            for trend, robust in [(False, False), (True, False), (False, True), (True, True)]:
                found.append(r.eBayes(fit, trend=trend, robust=robust).p_value.iloc[0, 1])
        return {"p_value": np.reshape(found, (-1, 4))}

    assert_same(from_r, script)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("trend", [False, True])
def test_equal_variances_give_an_infinite_prior(from_r, trend, robust):
    variances = np.random.default_rng(3).chisquare(30, 50) / 30
    variances[0] = 6 if robust else 1
    df = np.where(np.arange(50) == 7, 0, 6)

    def script(r):
        return vars(r.squeezeVar(variances, df, np.arange(50.0) if trend else None, robust))

    assert np.isinf(script(ek.r)["df_prior"]).any()
    assert_same(from_r, script)


def test_options_of_ebayes(from_r):
    options = {"proportion": 0.3, "stdev_coef_lim": (0.5, 2), "robust": True, "winsor_tail_p": (0.1, 0.2)}
    covariate = np.random.default_rng(0).poisson(1.0, 60).astype(float)
    assert_same(from_r, lambda r: fields(r.eBayes(r.lmFit(logs(), MEANS), trend=covariate, **options), "lods"))


def test_a_trend_in_a_skewed_covariate(from_r):
    rng = np.random.default_rng(0)
    covariate, df = np.exp(rng.normal(0, 4, 60)), np.full(60, 4)
    variances = np.sqrt(covariate) * rng.f(4, 5, 60)
    df[[covariate.argmin(), covariate.argsort()[30]]] = 0
    assert_same(from_r, lambda r: vars(r.squeezeVar(variances, df, covariate)))


def test_log_odds_beyond_the_smallest_float(from_r):
    rng = np.random.default_rng(0)
    x = rng.normal(10, 0.3, (20, 300)) * rng.uniform(0.7, 1.4, (20, 1))
    x[rng.random(x.shape) < 0.1] = np.nan
    assert_same(from_r, lambda r: fields(r.eBayes(r.lmFit(x), stdev_coef_lim=(0.1, 100)), "var_prior", "lods"))


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"coef": 2}, id="by B"),
        pytest.param({"coef": "groupKO", "sort_by": "p", "confint": True, "adjust_method": "BY"}, id="by p"),
        pytest.param({"coef": 2, "sort_by": "logFC", "resort_by": "t", "confint": 0.8}, id="resorted"),
        pytest.param({"coef": 2, "sort_by": "AveExpr", "resort_by": "M", "p_value": 0.05, "fc": 2}, id="filtered"),
        pytest.param({"coef": 3, "sort_by": "none", "number": 4, "genelist": np.arange(60) * 2}, id="annotated"),
        pytest.param({}, id="F of all"),
        pytest.param({"coef": [2, 3], "lfc": 1.5, "p_value": 0.1, "number": np.inf}, id="F of two"),
    ],
)
def test_top_table(from_r, options):
    assert_same(from_r, lambda r: columns(r.topTable(r.eBayes(r.lmFit(logs(gaps=True), DESIGN)), **options)))


def test_treat(from_r):
    def script(r):
        fit = r.treat(r.lmFit(logs(gaps=True), DESIGN), fc=1.5, trend=True)
        return columns(r.topTreat(fit, coef=2, number=20)) | {"calls": r.decideTests(fit), "lfc": fit.treat_lfc}

    assert_same(from_r, script)


def test_a_part_of_a_fit(from_r):
    def script(r):
        fit = r.eBayes(r.lmFit(logs(gaps=True), DESIGN), trend=True)
        part, again = fit[fit.Amean > 9, ["groupKO", "age"]], r.eBayes(r.contrasts_fit(fit[:20], coefficients=[2, 3]))
        return fields(part, "lods", "F", "s2_prior") | columns(r.topTable(again, number=3))

    assert_same(from_r, script)


@pytest.mark.parametrize("method", ["separate", "global", "hierarchical", "nestedF"])
def test_decide_tests(from_r, method):
    def script(r):
        texts = ["groupKO - groupctrl", "groupwt - groupctrl", "groupKO - groupwt"]
        fit = r.eBayes(r.contrasts_fit(r.lmFit(logs(400), MEANS), r.makeContrasts(contrasts=texts, levels=MEANS)))
        found = {way: r.decideTests(fit, method, way, 0.2) for way in ("BH", "BY", "holm", "bonferroni", "none")}
        return found | {"summary": r.decideTests(fit, method, lfc=1).summary()}

    assert_same(from_r, script)


def test_adjusted_p_values(from_r):
    p = np.append(np.random.default_rng(0).random(12).round(1) ** 3, np.nan)
    methods = ("holm", "hochberg", "bonferroni", "BH", "BY", "fdr", "none")
    assert_same(from_r, lambda r: {method: r.p_adjust(p, method) for method in methods})


@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        pytest.param(False, {}, id="complete"),
        pytest.param(True, {"trim": 0.3}, id="gaps"),
        pytest.param(False, {"weights": weights()[0]}, id="sample weights"),
        pytest.param(True, {"weights": weights()}, id="cell weights"),
        pytest.param(False, {"block": [1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6]}, id="unequal blocks"),
        pytest.param(False, {"block": SAMPLES["batch"]}, id="two blocks"),
    ],
)
def test_duplicate_correlation(from_r, gaps, options):
    arguments = {"block": SAMPLES["patient"]} | options
    assert_same(from_r, lambda r: vars(r.duplicateCorrelation(logs(gaps=gaps), DESIGN, **arguments)))


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="defaults"),
        pytest.param({"use_ranks": True, "trend_var": True, "sort": False}, id="ranks"),
        pytest.param({"inter_gene_cor": None}, id="estimated"),
        pytest.param({"inter_gene_cor": None, "use_ranks": True}, id="estimated with ranks"),
        pytest.param({"inter_gene_cor": None, "allow_neg_cor": True, "weights": weights()[0]}, id="negative"),
        pytest.param({"inter_gene_cor": None, "weights": weights()}, id="weights"),
        pytest.param({"inter_gene_cor": None, "weights": weights(), "contrast": [0, 1, -1, 0]}, id="a contrast"),
        pytest.param({"contrast": [0, -1, 0, 0]}, id="a negative contrast"),
    ],
)
def test_camera(from_r, options):
    assert_same(from_r, lambda r: columns(r.camera(logs(), SETS, DESIGN, **{"contrast": "groupKO"} | options)))


@pytest.mark.parametrize(("use_ranks", "correlation"), [(False, 0.01), (True, 0.01), (False, [0.1, 0.05])])
def test_camera_on_given_statistics(from_r, use_ranks, correlation):
    statistic = logs()["s2"].round(0)
    sets = {"first": ["g3", "g1", "g9", "other"], "absent": ["x"], "last": [f"g{number}" for number in range(40, 60)]}

    def script(r):
        index = r.ids2indices(sets, statistic.index)
        return columns(r.cameraPR(statistic, index, use_ranks, correlation)) | index

    assert_same(from_r, script)


def test_a_script_for_counts(from_r):
    def script(r):
        y = r.DGEList(counts(400), group=SAMPLES["group"], genes=pd.DataFrame({"length": np.arange(400)}))
        y = r.calcNormFactors(y.subset(r.filterByExpr(y, DESIGN), keep_lib_sizes=False))
        within = r.duplicateCorrelation(r.voom(y, DESIGN), block=SAMPLES["patient"]).consensus_correlation
        v = r.voom(y, DESIGN, block=SAMPLES["patient"], correlation=within)
        fit = r.eBayes(r.lmFit(v, block=SAMPLES["patient"], correlation=within), robust=True)
        sets = r.camera(v, SETS, contrast=2)
        return columns(r.topTable(fit, "groupKO")) | {"calls": r.decideTests(fit).summary(), "p_value": sets["PValue"]}

    assert_same(from_r, script)
