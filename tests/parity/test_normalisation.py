"""The normalisations of limma, edgeR and sva against R."""

import numpy as np
import pytest

from exprkit.core.lowess import lowess
from r_reference._session import call
from tests.parity.limma_cases import DESIGN, MEANS, SAMPLES, assert_close, assert_same, columns, counts, logs, weights


@pytest.mark.parametrize("kind", ["smooth", "tied", "clumped", "few", "mostly exact"])
def test_lowess(from_r, kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=7 if kind == "few" else 2000)
    x = {"tied": x.round(0), "clumped": np.where(x > 2, x * 1000, x)}.get(kind, x)
    y = np.sin(x) + rng.standard_t(2, len(x))
    x, y = np.sort(x), np.where(x < 1.5, 0.0, y) if kind == "mostly exact" else y
    shown = slice(None, None, 1 + len(x) // 40)
    theirs = from_r(lambda: {str(f): call("lowess", x, y, f)["y"][shown] for f in (0.7, 1.0)})
    for span, values in theirs.items():
        assert_close(lowess(x, y, float(span))[shown], values)


@pytest.mark.parametrize("method", [pytest.param(None, id="default"), "scale", "cyclicloess", "none"])
def test_normalize_between_arrays(from_r, method):
    matrices = {"complete": logs(300), "gaps": logs(300, gaps=True), "ties": logs(300, gaps=True).round(1)}
    assert_same(from_r, lambda r: {name: r.normalizeBetweenArrays(x, method)[::40] for name, x in matrices.items()})


def test_options_of_cyclic_loess(from_r):
    def script(r):
        wide = r.normalizeBetweenArrays(logs(), "cyclicloess", span=0.4, iterations=1)
        return {"span": wide[::10], "adaptive": r.normalizeCyclicLoess(logs(400), adaptive_span=True)[::80]}

    assert_same(from_r, script)


def test_avereps(from_r):
    assert_same(from_r, lambda r: columns(r.avereps(logs(9, gaps=True), list("cabcaacde"))))


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"batch": SAMPLES["patient"]}, id="a batch"),
        pytest.param({"batch": SAMPLES["batch"], "batch2": [1, 2] * 6, "design": MEANS}, id="two"),
        pytest.param({"covariates": SAMPLES["age"] - SAMPLES["age"].mean(), "group": SAMPLES["group"]}, id="covariate"),
        pytest.param({"batch": SAMPLES["group"], "design": MEANS}, id="confounded"),
        pytest.param({"batch": SAMPLES["patient"], "group": SAMPLES["batch"]}, id="nested"),
        pytest.param({}, id="nothing"),
    ],
)
def test_remove_batch_effect(from_r, options):
    x = logs(8)
    x.iloc[0, 4] = x.iloc[1, [0, 7]] = np.nan
    assert_same(from_r, lambda r: {"x": r.removeBatchEffect(x, **options)})


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="defaults"),
        pytest.param({"mod": DESIGN}, id="covariates"),
        pytest.param({"mod": DESIGN, "ref_batch": "p2"}, id="reference"),
        pytest.param({"par_prior": False}, id="nonparametric"),
        pytest.param({"par_prior": False, "mean_only": True}, id="nonparametric means"),
    ],
)
def test_combat(from_r, options):
    x = logs()
    x.iloc[0, :3] = 5.0
    assert_same(from_r, lambda r: {"x": r.ComBat(x, SAMPLES["patient"], **options)[::6]})


def test_normalisation_factors(from_r):
    options = [
        {},
        {"refColumn": 3, "logratioTrim": 0.1, "sumTrim": 0.2, "doWeighting": False, "Acutoff": -12},
        {"lib_size": np.arange(1, 13) * 1e5},
        {"method": "RLE"},
        {"method": "upperquartile", "p": 0.9},
        {"method": "none"},
    ]
    assert_same(from_r, lambda r: {"factors": [r.calcNormFactors(counts(), **given) for given in options]})


def test_tmm_of_small_counts_full_of_ties(from_r):
    rng = np.random.default_rng(0)
    sets = [rng.poisson(rng.gamma(0.4, scale, (300, 1)), (300, n)) for scale in (0.3, 2, 10) for n in (2, 3, 4) * 4]
    assert_same(from_r, lambda r: {"factors": np.concatenate([r.calcNormFactors(x) for x in sets])})


def test_counts_per_million(from_r):
    def script(r):
        y = r.calcNormFactors(r.DGEList(counts()))
        found = (
            r.cpm(y),
            r.cpm(y, log=True),
            r.cpm(y, normalized_lib_sizes=False),
            r.cpm(counts(), log=True, prior_count=5),
        )
        return {"cpm": [table[::50] for table in found]}

    assert_same(from_r, script)


def test_filter_by_expression(from_r):
    def script(r):
        y = r.calcNormFactors(r.DGEList(counts(), group=SAMPLES["group"]))
        options = {"min_count": 30, "min_total_count": 400, "large_n": 2, "min_prop": 0.5}
        kept = r.filterByExpr(y), r.filterByExpr(counts()), r.filterByExpr(y, DESIGN)
        return {"keep": [*kept, r.filterByExpr(counts(), group=SAMPLES["batch"], **options)]}

    assert_same(from_r, script)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="groups"),
        pytest.param({"design": DESIGN, "normalize_method": "quantile", "adaptive_span": True}, id="quantile"),
        pytest.param({"design": DESIGN, "weights": weights()[0], "span": 0.3, "lib_size": [1e5] * 12}, id="weights"),
        pytest.param({"design": np.eye(12)}, id="no replicates"),
    ],
)
def test_voom(from_r, options):
    def script(r):
        v = r.voom(r.calcNormFactors(r.DGEList(counts()[:-1], group=SAMPLES["group"])), **options)
        return {"E": v.E[::37], "weights": v.weights[::37], "sizes": v.targets["lib.size"]}

    assert_same(from_r, script)
