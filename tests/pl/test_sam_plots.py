"""The SAM plot and the volcano."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.errors import InputError


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_plots_show_the_stored_calls():
    adata = ek.datasets.simulate(600)
    adata.var["symbol"] = [f"$S{i}_{{$" for i in range(600)]
    ek.tl.sam(adata, "group")
    genes = adata.varm["sam"]
    up = genes[genes["significant"] & (genes["score"] > 0)]

    ax = ek.pl.sam(adata)
    assert f"higher in g2 ({len(up)})" in legend(ax)
    np.testing.assert_array_equal(ax.collections[2].get_offsets(), up[["expected", "score"]])
    np.testing.assert_allclose(np.diff(ax.lines[-1].get_xydata()), adata.uns["sam"]["delta"])

    ax = ek.pl.volcano(adata, gene_symbols="symbol", n_labels=1)
    assert f"higher in g2 ({len(up)})" in legend(ax)
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), up[["log2fc", "score"]])
    assert [text.get_text() for text in ax.texts] == [rf"\$S{genes['score'].abs().argmax()}_{{\$"]


def test_no_band_is_drawn_without_a_list():
    adata = ek.datasets.simulate(changed=0)
    ek.tl.sam(adata, "group")
    assert legend(ek.pl.sam(adata)) == legend(ek.pl.volcano(adata)) == ["not significant (1,000)"]


def test_refusals():
    adata = ek.datasets.simulate(50)
    with pytest.raises(InputError, match=r"Run exprkit\.tl\.sam"):
        ek.pl.sam(adata)
    adata.obs["days"], adata.obs["died"] = np.arange(20), True
    ek.tl.sam(adata, outcome="days", event="died")
    with pytest.raises(InputError, match="no fold changes"):
        ek.pl.volcano(adata)
