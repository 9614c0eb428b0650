"""The plots of a signature and of propagated labels show what was stored."""

import anndata as ad
import numpy as np
import pytest

import exprkit as ek

PLOTS = ["relief_weights", "selection_stability", "signature_heatmap", "label_scores", "sample_graph"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    adata = ek.datasets.simulate(150, (9, 8, 8), changed=0.3, missing=0.05)
    adata.var_names = [rf"$\bad{gene}$" for gene in range(150)]
    groups = adata.obs["group"].cat.rename_categories(["WT/KO", r"$\bad$", "_third"])
    adata.obs["known"] = groups.where(np.arange(25) % 3 > 0)
    ek.pp.impute(adata, "gene_mean")
    ek.tl.select_genes(adata, "known", n_genes=6, threshold=0.01, n_folds=3)
    ek.tl.propagate_labels(adata, "known")
    path = tmp_path_factory.mktemp("plots") / "result.h5ad"
    adata.write_h5ad(path)
    return ad.read_h5ad(path)


@pytest.mark.parametrize("plot", PLOTS)
def test_draws_awkward_names_in_the_other_orientation(plot, saved):
    ax = getattr(ek.pl, plot)(saved.T)
    ax.figure.canvas.draw()
    assert ax.has_data()


@pytest.mark.parametrize("plot", PLOTS)
def test_asks_for_the_missing_step(plot):
    with pytest.raises(ek.InputError, match=r"Run exprkit\.tl\."):
        getattr(ek.pl, plot)(ek.datasets.simulate(10))


def test_relief_weights(saved):
    weights = saved.var["selected_relief_weight"]
    marked = ek.pl.relief_weights(saved).collections[1].get_offsets()
    np.testing.assert_allclose(marked[:, 1], weights[saved.uns["select_genes"]["genes"]])
    assert sum(bar.get_height() for bar in ek.pl.relief_weights(saved, kind="histogram").patches) == weights.count()


def test_stability(saved):
    widths = [bar.get_width() for bar in ek.pl.selection_stability(saved, n_others=0).patches]
    assert widths == sorted(saved.var["selected_frequency"][saved.var["selected"]], reverse=True)


def test_heatmap_groups_the_samples_and_marks_fills(saved):
    ax = ek.pl.signature_heatmap(saved)
    assert ax.images[0].get_array().shape == (6, 25)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["WT/KO", r"\$\bad\$", "_third", "no label"]
    assert len(ax.collections[0].get_offsets()) == saved.layers["was_missing"][:, saved.var["selected"]].sum()


def test_label_scores(saved):
    scores = saved.uns["propagate_labels"]["history"][2]
    line = ek.pl.label_scores(saved, sweeps=[5], group="_third").lines[1]
    np.testing.assert_allclose(line.get_ydata(), scores[:, 2] - scores[:, :2].max(axis=1))
    with pytest.raises(ek.InputError, match="1, 2, 5"):
        ek.pl.label_scores(saved, sweeps=[3])


def test_sample_graph_on_a_basis(saved):
    adata = saved.copy()
    adata.obsm["X_umap"] = np.arange(50.0).reshape(25, 2)
    edges, unknown, *_ = ek.pl.sample_graph(adata, basis="umap").collections
    assert len(edges.get_segments()) == adata.obsp["propagated_graph"].nnz // 2
    np.testing.assert_array_equal(unknown.get_offsets(), adata.obsm["X_umap"][::3])


def test_a_large_graph_is_laid_out_by_class():
    adata = ek.datasets.simulate(20, (250, 250), changed=1, effect=2)
    ek.tl.propagate_labels(adata, "group", check_labels=False)
    across = ek.pl.sample_graph(adata).collections[2].get_offsets()[:, 0]
    assert abs(np.corrcoef(across, adata.obs["group"].cat.codes)[0, 1]) > 0.9
