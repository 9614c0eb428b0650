"""tl.differential with method="limma" and "voom", beside the usual limma scripts."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprkit as ek
from r_reference._session import call

_TABLE = """table <- limma::topTable(fit, "groupB", number = Inf, sort.by = "none", confint = TRUE)
  as.matrix(table[c("logFC", "CI.L", "CI.R", "t", "P.Value", "adj.P.Val")])"""
LIMMA = f"""function(x, group, age, trend) {{
  fit <- limma::eBayes(limma::lmFit(x, model.matrix(~ age + group)), trend = trend)
  {_TABLE}
}}"""
VOOM = f"""function(x, group, age) {{
  design <- model.matrix(~ age + group)
  counts <- edgeR::calcNormFactors(edgeR::DGEList(x[edgeR::filterByExpr(x, design), ]))
  fit <- limma::eBayes(limma::lmFit(limma::voom(counts, design), design))
  {_TABLE}
}}"""
GROUP, AGE = np.repeat(["A", "B"], 5), np.array([31.0, 45, 52, 38, 60, 41, 36, 57, 49, 44])


def ours(x, **options):
    adata = AnnData(x.T, obs=pd.DataFrame({"group": GROUP, "age": AGE}).rename(index=str))
    ek.tl.differential(adata, "group", covariates="age", **options)
    table = ek.get.differential(adata).set_index("gene").loc[adata.var_names].query("tested")
    return table[["log2fc", "ci_low", "ci_high", "statistic", "pval", "qvalue"]].to_numpy()


def log_values():
    random = np.random.default_rng(0)
    x = random.normal(7, 2, (200, 1)) + random.normal(size=(200, 10)) * random.lognormal(-1, 0.4, (200, 1))
    x[:20, 5:] += 1
    return x


@pytest.mark.parametrize("trend", [False, True])
def test_limma(trend, from_r):
    x = log_values()
    expected = from_r(lambda: {"table": call(LIMMA, x, GROUP, AGE, trend)})
    np.testing.assert_allclose(ours(x, method="limma", trend=trend), expected["table"], rtol=1e-9)


def test_voom(from_r):
    x = np.random.default_rng(1).poisson(2 ** (log_values() - 1.5) * np.linspace(0.6, 1.5, 10)).astype(float)
    expected = from_r(lambda: {"table": call(VOOM, x, GROUP, AGE)})
    np.testing.assert_allclose(ours(x), expected["table"], rtol=1e-9)
