"""The summaries of the null, and that neither storage nor scheduling changes a bit."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest

from exprkit.core import blocks
from exprkit.core.blocks import check_complete
from exprkit.core.rng.stream import as_stream
from exprkit.core.sam import design, null, tiles
from exprkit.core.sam.delta import delta_table
from exprkit.core.sam.fit import fit_array
from exprkit.core.sam.labellings import count_distinct, permute
from exprkit.errors import InputError


class OnDisk:
    """A row source that is no array, and notes its largest read."""

    def __init__(self, values):
        self._values, self.shape, self.most_rows = values, values.shape, 0

    def __getitem__(self, rows):
        self.most_rows = max(self.most_rows, len(self._values[rows]))
        return self._values[rows].copy()


def two_classes(*sizes):
    return design.classes(np.repeat([0, 1], sizes), ["a", "b"])


def results(source, **options):
    fit = fit_array(source, two_classes(5, 6), as_stream(1), nperms=30, **options)
    tables = [*astuple(delta_table(fit)), *astuple(delta_table(fit, 1.5))]
    return [fit.scores, fit.global_p, *astuple(fit.summary), *tables]


def test_blocks_rounds_threads_and_pickling_change_nothing(monkeypatch):
    x = np.random.default_rng(0).normal(size=(2503, 11)).round(1)
    expected = results(x, n_jobs=1)
    task_map = blocks.task_map
    monkeypatch.setattr(tiles, "_WORTH_THREADS", 0)
    monkeypatch.setattr(null, "_WORTH_THREADS", 0)
    monkeypatch.setattr(null, "ROUND_SCORES", 30 * len(x))
    np.testing.assert_equal(results(x, n_jobs=2), expected)
    monkeypatch.setattr(null, "ROUND_SCORES", 7 * len(x))
    source = OnDisk(x)
    np.testing.assert_equal(results(source, n_jobs=3), expected)
    assert source.most_rows <= 512
    monkeypatch.setattr(blocks, "task_map", lambda f, *a, **k: task_map(pickle.loads(pickle.dumps(f)), *a, **k))
    np.testing.assert_equal(results(source, n_jobs=2), expected)


@pytest.mark.parametrize("seed", range(40))
def test_summary_equals_that_of_the_whole_null(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(random.integers(1, 60), 7)).round(random.choice([0, 1, 9]))
    fit = fit_array(x, two_classes(3, 4), as_stream(seed), nperms=random.integers(1, 6))
    whole = fit.permuted(fit.score)
    lower, upper = np.quantile(whole, [0.25, 0.75])
    assert fit.summary.pi0 == np.sum((fit.scores > lower) & (fit.scores < upper)) / (len(x) / 2)
    extreme = (np.abs(whole.ravel()) >= np.abs(fit.scores)[:, None]).sum(axis=1)
    np.testing.assert_array_equal(fit.summary.p_values, (1 + extreme) / (1 + whole.size))
    np.testing.assert_allclose(fit.summary.expected, np.sort(whole).mean(axis=0), atol=1e-14)


def test_bad_cells_are_found_in_any_block():
    x = np.zeros((300_000, 8))
    x[-1, 2] = np.nan
    with pytest.raises(InputError, match="1 values are missing"):
        check_complete("SAM", OnDisk(x), None, None, 1)
    x[-1, 2] = -np.inf
    with pytest.raises(InputError, match=r"300000.*column 3 is -Inf"):
        check_complete("SAM", OnDisk(x), None, None, 1)


def test_distinct_labellings():
    pairs = design.paired(np.tile([0, 1], 3), np.repeat([0, 1, 2], 2), "abc")
    doses = design.quantitative(np.array([0.0, 1, 2, 3]))
    for layout, distinct in (two_classes(3, 3), 20), (pairs, 8), (design.one_class(4), 16), (doses, 24):
        assert count_distinct(layout) == distinct
        everything = permute(layout, 1000, as_stream(1).state)
        assert everything.complete
        assert len(set(everything.fingerprints())) == distinct // 2


def test_many_classes_do_not_underflow():
    codes = np.repeat(np.arange(700), 3)
    x = np.random.default_rng(0).normal(size=(20, codes.size))
    x[3] += codes % 2 * 3
    fit = fit_array(x, design.classes(codes, range(700)), as_stream(1), nperms=20)
    assert fit.scores.argmax() == 3
    assert fit.global_p < 0.01
