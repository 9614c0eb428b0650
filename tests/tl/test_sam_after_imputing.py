"""Filled values must not make unchanged genes significant when other genes really change."""

import numpy as np
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.core.impute.masking import hide


def study(per_class, pattern, seed):
    """15% of the proteins rise in class b, and 35% of the values are missing."""
    random = np.random.default_rng(seed)
    x = random.normal(25, 2.5, (1000, 1)) + random.normal(size=(1000, 2 * per_class)) * random.uniform(
        0.2, 0.6, (1000, 1)
    )
    x[:150, per_class:] += random.uniform(1, 5, (150, 1))
    adata = AnnData(np.where(hide(x, 0.35, pattern, random), np.nan, x).T.copy())
    adata.obs["group"] = np.repeat(["a", "b"], per_class)
    ek.pp.impute(adata)
    ek.tl.sam(adata, "group")
    return adata


@pytest.mark.parametrize("pattern", ["intensity", "random"])
def test_false_discoveries_stay_within_twice_the_rate_asked_for(pattern):
    tables = [study(6, pattern, seed).varm["sam"] for seed in (10, 11)]
    called = np.array([table["significant"] for table in tables])
    assert called[:, 150:].sum() < 0.1 * called.sum()
    assert called[:, :150].mean() > 0.8


def test_on_off_proteins_are_found_and_single_values_are_not_tested():
    adata = study(3, "intensity", 12)
    table, gaps = adata.varm["sam"], adata.layers["was_missing"]
    on_off = gaps[:3].all(axis=0) & ~gaps[3:].any(axis=0) & (np.arange(1000) < 150)
    assert on_off.sum() > 10
    assert table["significant"][on_off].mean() > 0.8
    single = table[(~gaps).sum(axis=0) == 1]
    assert len(single) > 100
    assert (single["qvalue"] == 1).all()

    ek.tl.sam_threshold(adata, fdr=0.01)
    strict = adata.varm["sam"].query("significant")
    assert len(strict)
    assert (strict[["qvalue", "qvalue_blinded"]] <= 0.01).all(axis=None)


def test_fills_are_counted_among_the_samples_compared():
    adata = ek.datasets.simulate(60, (3, 3, 3))
    adata.X[[0, 6, 7], 0] = np.nan
    ek.pp.impute(adata, "knn")
    ek.tl.sam(adata, "group", groups=["g2"], reference="g1")
    assert adata.varm["sam"]["n_filled"].tolist() == [1] + [0] * 59
