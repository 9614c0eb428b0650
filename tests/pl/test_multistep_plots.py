import numpy as np
import pytest

import exprkit as ek


@pytest.fixture
def adata(tmp_path):
    adata = ek.datasets.simulate(200, (10, 10, 10), changed=0.15, effect=2)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["WT/KO", r"$\bad$", "_third"])
    adata.obs.loc["sample1", "group"] = np.nan
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    ek.write(adata, tmp_path / "result.h5ad")
    return ek.read(tmp_path / "result.h5ad")


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def test_tree(adata):
    ax = drawn(ek.pl.tree(adata))
    texts = [text.get_text() for text in ax.texts]
    assert "WT/KO\n9 of 9" in texts
    assert sum(text.startswith(tuple(adata.uns["multistep_tree"]["used"])) for text in texts) == 2
    assert len(ax.get_legend().get_texts()) == 3


def test_tree_of_a_classifier(adata):
    classifier = ek.estimators.C45Classifier().fit(adata.to_df()[1:], adata.obs["group"][1:])
    assert drawn(ek.pl.tree(classifier)).texts[0].get_text() == adata.var_names[classifier.tree_.feature[0]]


def test_dendrogram_keeps_clusters_together(adata):
    ax = drawn(ek.pl.gene_dendrogram(adata))
    clusters = adata.var["gene_cluster"][[label.get_text() for label in ax.get_xticklabels()]].cat.codes
    assert len(ax.collections[0].get_segments()) == len(clusters) - 1 == adata.uns["multistep_tree"]["n_genes"] - 1
    assert np.count_nonzero(np.diff(clusters)) == 5


def test_scree_fills_the_metagenes(adata):
    filled = drawn(ek.pl.scree(adata)).lines[1::2]
    assert sum(len(line.get_xdata()) for line in filled) == adata.obsm["X_metagenes"].shape[1]


def test_heatmap(adata):
    ax = drawn(ek.pl.metagene_heatmap(adata.T))
    assert ax.images[0].get_array().shape == adata.obsm["X_metagenes"].T.shape
    assert ax.get_xticklabels()[-1].get_text() == "no label"
    bold = [label.get_text() for label in ax.get_yticklabels() if label.get_fontweight() == "bold"]
    assert bold == adata.uns["multistep_tree"]["used"].tolist()


def test_one_significant_gene_and_none():
    adata = ek.datasets.simulate(200, changed=0.005, effect=9, n_factors=0)
    ek.tl.multistep_tree(adata, "group", fdr=0.01, n_folds=0)
    assert drawn(ek.pl.gene_dendrogram(adata)).get_xlabel() == "1 significant gene"
    assert drawn(ek.pl.scree(adata)).lines[1].get_ydata().tolist() == [1]
    noise = adata[:, ~adata.var["changed"]].copy()
    with pytest.warns(ek.ExprkitWarning):
        ek.tl.multistep_tree(noise, "group", fdr=0.01, n_folds=0)
    assert drawn(ek.pl.tree(noise)).get_title() == "No gene is significant"
    for plot in (ek.pl.gene_dendrogram, ek.pl.scree, ek.pl.metagene_heatmap):
        with pytest.raises(ek.InputError, match="No gene is significant"):
            plot(noise)


def test_classifier_comparison(adata):
    table = ek.tl.compare_classifiers(adata, "group", ["sam_c45"], n_folds=2, repeats=2)
    ax = drawn(ek.pl.classifier_comparison(table, "accuracy"))
    assert ax.lines[2].get_xdata() == pytest.approx(table["accuracy"].mean())
    assert ax.lines[3].get_xdata()[0] == 10 / 29
    with pytest.raises(ek.InputError, match="metric must be"):
        ek.pl.classifier_comparison(table, "speed")
