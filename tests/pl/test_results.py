"""Plots of tests, genes and accuracies show the data they claim to, legibly."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib import font_manager

import exprkit as ek


@pytest.fixture(scope="module")
def result():
    adata = ek.datasets.simulate(200, (6, 6, 6), changed=0.2, effect=3, missing=0.05)
    adata.var["symbol"] = [f"S{i}" for i in range(200)]
    adata.obs["hours"] = np.resize([0, 6, 24], 18)
    ek.pp.impute(adata, "knn")
    for step in (ek.tl.differential, ek.tl.classify, ek.tl.select_genes):
        step(adata, "group")
    return adata


def test_volcano_and_ma_show_the_chosen_contrast(result):
    table = ek.get.differential(result, "g3 vs g1").set_index("gene")
    lower = table.reindex(result.var_names).query("significant and log2fc < 0")
    ax = ek.pl.volcano(result, "g3 vs g1")
    np.testing.assert_allclose(ax.collections[2].get_offsets(), np.c_[lower["log2fc"], -np.log10(lower["pval"])])
    assert ax.get_legend().get_texts()[2].get_text() == f"lower in g3 ({len(lower)})"
    assert ax.texts[0].get_text() == table["symbol"].iloc[0]
    levels = result.to_df().mask(result.layers["was_missing"]).mean()[lower.index]
    np.testing.assert_allclose(
        ek.pl.ma(result, "g3 vs g1").collections[2].get_offsets(), np.c_[levels, lower["log2fc"]]
    )
    with pytest.raises(ek.InputError, match="'g2 vs g1'"):
        ek.pl.volcano(result, "g1 vs g9")


def test_a_gene_is_drawn_by_class_or_time_with_its_fills_hollow(result):
    gene = result[:, result.layers["was_missing"].sum(axis=0).argmax()]
    ax = ek.pl.gene_values(result, gene.var["symbol"].iloc[0])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["g1", "g2", "g3"]
    np.testing.assert_array_equal(np.vstack([dots.get_offsets() for dots in ax.collections[1:]])[:, 1], gene.X.ravel())
    hollow = np.vstack([dots.get_facecolors() for dots in ax.collections[1:]]).min(axis=1) == 1
    np.testing.assert_array_equal(hollow, gene.layers["was_missing"].ravel())
    ax = ek.pl.gene_values(result.T, gene.var_names[0], "hours")
    means = gene.to_df().mask(gene.layers["was_missing"])[:6].groupby(result.obs["hours"]).mean().dropna()
    np.testing.assert_allclose(ax.lines[0].get_xydata(), means.reset_index())
    with pytest.raises(ek.InputError, match="not in the data: 'nope'"):
        ek.pl.gene_values(result, "nope")


def test_heatmap_shows_the_strongest_genes_standardised(result):
    top = ek.get.differential(result, "g3 vs g2")[:5]
    ax = ek.pl.heatmap(result, contrast="g3 vs g2", n_genes=5)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(top["symbol"])
    x = result[:, list(top["gene"])].X.toarray()
    np.testing.assert_allclose(ax.images[0].get_array(), ((x - x.mean(axis=0)) / x.std(axis=0)).T)


def test_curves_are_the_stored_ones(result):
    scores = result.uns["classify"]["cv"]
    np.testing.assert_array_equal(
        ek.pl.roc(result).lines[1].get_xydata(), scores["roc"].query("`class` == 'g1'")[["fpr", "tpr"]]
    )
    np.testing.assert_array_equal(ek.pl.calibration(result).lines[1].get_ydata(), scores["calibration"]["accuracy"])
    curve = result.uns["select_genes"]["curve"]
    np.testing.assert_array_equal(ek.pl.signature_curve(result).lines[0].get_ydata(), curve["balanced_accuracy"])


@pytest.mark.parametrize(
    "plot",
    [lambda adata: ek.pl.gene_values(adata, "gene1", "group"), lambda adata: ek.pl.heatmap(adata, groupby="group")],
)
def test_thirty_long_class_names_do_not_overprint(plot):
    adata = ek.datasets.simulate(30, [2] * 30)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(lambda name: f"Empty vector with doxycycline, {name}")
    ax = plot(adata)
    ax.figure.canvas.draw()
    assert len({label.get_text() for label in ax.get_xticklabels()}) == 30
    assert not any(
        a.overlaps(b) for a, b in combinations((label.get_window_extent() for label in ax.get_xticklabels()), 2)
    )


def test_chinese_names_find_a_font():
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("No Chinese font is installed")
    adata = ek.datasets.simulate(30, (3, 3))
    adata.obs["group"], adata.obs_names = ["对照"] * 3 + ["肿瘤"] * 3, [f"样本{i}" for i in range(6)]
    for ax in (ek.pl.sample_overview(adata, "group"), ek.pl.gene_values(adata, "gene1", "group")):
        # A missing letter warns, and warnings are errors.
        ax.figure.canvas.draw()
        assert any("CJK" in name for name in (ax.texts or ax.get_xticklabels())[0].get_fontfamily())
