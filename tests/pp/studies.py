"""Small simulated studies with a known truth."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats


def study(n_genes=400, sizes=(6, 6), *, changed=0, effect=2.0, noise=0.3, seed=0, level=12.0):
    """Logs of classes "a", "b", ..., in which the first ``changed`` genes are higher in "b"."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(list("abcd")[: len(sizes)], sizes)
    x = rng.normal(level, 2, n_genes) + noise * rng.normal(size=(groups.size, n_genes))
    x[groups == "b", :changed] += effect
    obs = pd.DataFrame({"group": pd.Categorical(groups)}, [f"s{number}" for number in range(groups.size)])
    return AnnData(x, obs, pd.DataFrame(index=[f"g{number}" for number in range(n_genes)]))


def counts(n_genes=600, sizes=(4, 4), *, depths=1.0, seed=0):
    adata = study(n_genes, sizes, noise=0.1, seed=seed, level=5.0)
    adata.X = np.random.default_rng(seed).poisson(2**adata.X * np.reshape(depths, (-1, 1))).astype(float)
    return adata


def with_gaps(adata, share, seed=0):
    adata.X[np.random.default_rng(seed).random(adata.shape) < share] = np.nan
    return adata


def is_b(adata):
    return (adata.obs["group"] == "b").to_numpy()


def differences(adata):
    return np.nanmean(adata.X[is_b(adata)], axis=0) - np.nanmean(adata.X[adata.obs["group"] == "a"], axis=0)


def p_values(adata):
    """Of a plain t test, which knows of no batch."""
    return stats.ttest_ind(adata.X[is_b(adata)], adata.X[~is_b(adata)]).pvalue
