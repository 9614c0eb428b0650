"""What the samr functions accept and refuse. Their numbers are checked against R in tests/parity."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.errors import ExprkitWarning, InputError

UNPAIRED = "Two class unpaired"
X = np.random.default_rng(0).normal(size=(100, 8))
X[0, 4:] += 12
Y = [1] * 4 + [2] * 4


@pytest.mark.parametrize("y", [[0] * 4 + [1] * 4, list("aaaabbbb"), pd.Categorical(list("zzzzaaaa"), ["z", "a"])])
def test_any_two_labels(y):
    expected = ek.r.samr({"x": X, "y": Y}, UNPAIRED).ttstar
    np.testing.assert_array_equal(ek.r.samr({"x": X, "y": y}, UNPAIRED).ttstar, expected)


@pytest.mark.filterwarnings("ignore::exprkit.errors.DiffersFromRWarning")
def test_a_data_frame_names_the_genes_and_one_gene_is_a_table():
    frame = pd.DataFrame(X, index=[f"probe{i}" for i in range(100)])
    out = ek.r.SAM(frame, Y, resp_type=UNPAIRED, fdr_output=0.05)
    assert out.siggenes_table.genes_up["Gene ID"].tolist() == ["probe0"]
    assert "probe0" in str(out)


def test_the_fit_outlives_changes_to_the_matrix():
    x = X.copy()
    fit, expected = ek.r.samr({"x": x, "y": Y}, UNPAIRED), ek.r.samr({"x": X, "y": Y}, UNPAIRED).ttstar0
    x[:] = 0
    np.testing.assert_array_equal(fit.ttstar0, expected)
    assert fit.ttstar0 is fit.ttstar0


def test_an_option_without_effect_warns():
    with pytest.warns(ExprkitWarning, match="does not use s0"):
        ek.r.samr({"x": X, "y": Y}, UNPAIRED, testStatistic="wilcoxon", s0=1)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"resp_type": None}, "resp_type must be one of"),
        (Y, {"resp_type": "Pattern discovery", "assay_type": "seq"}, "for array data"),
        (Y, {"xl_mode": "firsttime"}, "Excel"),
        (Y, {"s0_perc": 101}, "percentage"),
        (Y, {"assay_type": "seq", "nresamp_perm": 21}, "at most nresamp"),
        (Y, {"resp_type": "Survival"}, "censoring_status"),
        (Y, {"resp_type": "One class"}, "all 1"),
        (Y, {"resp_type": "Two class paired"}, "exactly one sample"),
        (Y[1:], {}, "each of the 8 columns"),
        ([1] * 7 + [2], {}, "at least 2 samples"),
        ([*Y[1:], None], {}, "missing for these columns: '8'"),
        ([1, 1, 2, 2, 3, 3, 3, 3], {}, "Multiclass"),
        (["1Block1", *Y[1:]], {}, "names its block"),
        (list("abcdefgh"), {"resp_type": "Quantitative"}, "must hold numbers"),
        (["1Time0Start", "1Time1End"] * 4, {"resp_type": "One class timecourse"}, "at least 3 samples"),
        (["1Time0"] * 8, {"resp_type": "One class timecourse"}, "does not fit"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(InputError, match=message):
        ek.r.samr({"x": X, "y": y}, **{"resp_type": UNPAIRED, **options})


def test_a_missing_count():
    with pytest.raises(InputError, match="Counts cannot have gaps"):
        ek.r.SAMseq(np.where(X > 2, np.nan, 5), Y, resp_type=UNPAIRED)


def test_the_plot_marks_the_genes_of_the_table():
    from matplotlib.figure import Figure

    x = np.random.default_rng(0).normal(size=(200, 8))
    x[:20, 4:] += np.resize([4, -4], (20, 1))
    data = {"x": x, "y": [1] * 4 + [2] * 4}
    fit = ek.r.samr(data, UNPAIRED, nperms=20)
    genes = ek.r.samr_compute_siggenes_table(fit, 0.8, data, ek.r.samr_compute_delta_table(fit))
    _, up, down = ek.r.samr_plot(fit, 0.8, ax=Figure().add_subplot()).collections
    assert min(genes.ngenes_up, genes.ngenes_lo) > 5
    np.testing.assert_array_equal(up.get_offsets()[::-1, 1], genes.genes_up["Score(d)"])
    np.testing.assert_array_equal(down.get_offsets()[:, 1], genes.genes_lo["Score(d)"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ek.r.samr({"x": X, "eigengene_number": 8}, "Pattern discovery"), "cannot be 8"),
        (lambda: ek.r.samr_pvalues_from_perms([1, 2], X), "a row for each"),
        (lambda: ek.r.samr_estimate_depth(X), "must hold counts"),
        (lambda: ek.r.samr_norm_data(X**2, [1, 2]), "each of the 8 columns"),
        (lambda: ek.r.samr_plot(None, 1), "result of exprkit.r.samr"),
    ],
)
def test_refusals_of_the_helpers(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_norm_data_returns_transformed_counts_under_their_labels():
    counts = pd.DataFrame([[0, 10], [3, 1]], index=["a", "b"], columns=["s", "t"])
    expected = 2 * np.sqrt(counts + 3 / 8) / np.sqrt([0.5, 2])
    pd.testing.assert_frame_equal(ek.r.samr_norm_data(counts, depth=[1, 4]), expected)
    np.testing.assert_allclose(ek.r.samr_norm_data(counts.to_numpy(), depth=[1, 4]), expected)
