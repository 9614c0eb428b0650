"""Small studies that stand in for large ones, once blocks and the limit on loading are made small too."""

import dask.array
import numpy as np
import pandas as pd

import exprkit as ek

SMALL_BLOCK = 4000


def study(values):
    """600 genes in 24 samples on two plates. The last 210 genes of the counts are too low to be tested."""
    adata = ek.datasets.simulate(600, (12, 12), changed=0.1, effect=3)
    adata.layers.pop("truth", None)
    adata.uns.clear()
    random = np.random.default_rng(0)
    adata.obs["plate"] = pd.Categorical(["a", "a", "b", "b"] * 6)
    logs = adata.X - adata.X.mean() + 10 + np.outer(adata.obs["plate"] == "b", random.normal(0, 0.3, adata.n_vars))
    if "gaps" in values or "imputed" in values:
        logs[random.random(logs.shape) < 0.02] = np.nan
    adata.X = logs if "logs" in values else 2**logs
    if "counts" in values:
        adata.X[:, -210:] = 0.3
        adata.X = random.poisson(adata.X)
    if values == "logged counts":
        adata.X = np.log2(adata.X + 1)
    if "pools" in values:
        pools = np.arange(adata.n_obs) % 4 == 0
        adata.obs["sample_role"] = np.where(pools, "pool", "study")
        adata.obs["injection_order"] = np.arange(adata.n_obs) + 1
        adata.obs.loc[pools, "group"] = np.nan
    if "imputed" in values:
        ek.pp.impute(adata)
    return adata


def stored_as(kind, adata, folder):
    if kind == "dask":
        lazy = adata.copy()
        lazy.X = dask.array.from_array(adata.X, chunks=(-1, 4000))
        return lazy
    path = folder / f"data.{kind.split()[-1]}"
    ek.write(adata.T if "turned" in kind else adata, path)
    return ek.read(path, backed=True)


def assert_same_lists(found, expected):
    assert ek.get.differential(expected)["significant"].any()
    pd.testing.assert_frame_equal(ek.get.differential(found), ek.get.differential(expected), rtol=1e-6)
    sam = found.varm["sam"] if "sam" in found.varm else found.obsm["sam"]
    np.testing.assert_array_equal(sam["significant"], expected.varm["sam"]["significant"])
