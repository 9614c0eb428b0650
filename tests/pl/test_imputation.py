"""Plots of gaps, fills and samples show the data they claim to."""

import numpy as np
import pytest

import exprkit as ek


@pytest.fixture(scope="module")
def course():
    adata = ek.datasets.yeast_alpha()[:, :150].copy()
    ek.pp.impute(adata, "mice", m=3, maxit=4)
    return adata


def legend_of(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_gap_pattern_shows_the_gaps_that_were_filled(course):
    image = ek.pl.gap_pattern(course.T).images[0].get_array()
    np.testing.assert_array_equal(image.sum(axis=0), course.layers["was_missing"].sum(axis=1))


def test_gaps_by_intensity_falls_under_a_detection_limit():
    adata = ek.datasets.simulate(300)
    adata.X[adata.X < 7] = np.nan
    shares = ek.pl.gaps_by_intensity(adata).lines[0].get_ydata()
    assert shares[0] > 0.5
    assert shares[-1] == 0


def test_error_against_rate_and_k(course):
    table = ek.tl.compare_imputers(course, ["knn", "gene_mean"], k=[2, 9], rates=[0.05, 0.1], repeats=2)
    assert legend_of(ek.pl.imputation_error(table)) == ["knn, k = 2", "knn, k = 9", "gene_mean"]
    ax = ek.pl.imputation_error(table[table["rate"] == 0.1], against="k")
    expected = table.query("rate == 0.1").groupby("k")["nrmse"].mean()
    np.testing.assert_allclose(ax.containers[0].lines[0].get_ydata().astype(float), expected)


def test_mice_traces_draw_each_chain(course):
    name = course.obs_names[course.layers["was_missing"].sum(axis=1).argmax()]
    ax = ek.pl.mice_traces(course, [name])
    assert legend_of(ax) == [name]
    fills = course[name].X[course[name].layers["was_missing"]]
    assert [len(line.get_xdata()) for line in ax.lines] == [4, 4, 4]
    assert np.mean([line.get_ydata()[-1] for line in ax.lines]) == pytest.approx(float(np.asarray(fills).mean()))


def test_time_course_marks_filled_points(course):
    gene = course.var_names[course.layers["was_missing"].any(axis=0)][0]
    ax = ek.pl.time_course(course, "minutes", [gene])
    hollow = (ax.collections[0].get_facecolors() == 1).all(axis=1)
    np.testing.assert_array_equal(hollow, course[:, gene].layers["was_missing"].ravel())
    with pytest.raises(ek.InputError, match="not in the data: 'nope'"):
        ek.pl.time_course(course, "minutes", ["nope"])


def test_sample_overview_keeps_names_as_text():
    adata = ek.datasets.simulate(200, (5, 5))
    adata.obs["group"] = ["$a_$"] * 4 + ["_b"] * 5 + [None]
    ax = ek.pl.sample_overview(adata, "group")
    assert legend_of(ax) == [r"\$a_\$", "_b", "no label"]
    assert [len(dots.get_offsets()) for dots in ax.collections] == [4, 5, 1]
