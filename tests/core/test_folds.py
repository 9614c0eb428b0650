import numpy as np
import pytest

from exprkit import InputError
from exprkit.core.folds import fold_splits, make_folds


def table(folds, codes):
    counts = np.zeros((folds.max() + 1, codes.max() + 1), dtype=int)
    np.add.at(counts, (folds, codes), 1)
    return counts


@pytest.mark.parametrize("sizes", [(27, 11), (10, 35, 8), (180, 2), (1, 1, 30)])
def test_classes_and_folds_are_even(sizes):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    counts = table(make_folds(codes, 10, 1), codes)
    assert len(counts) == 10
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_the_seed_decides():
    codes = np.arange(40) % 2
    np.testing.assert_array_equal(make_folds(codes, 5, 3), make_folds(codes, 5, 3))
    assert (make_folds(codes, 5, 3) != make_folds(codes, 5, 4)).any()


def test_few_samples_are_left_out_one_at_a_time():
    assert sorted(make_folds(np.array([0, 0, 0, 1, 1, 1]), 10, 1)) == list(range(6))


def test_unlabelled_samples_are_in_no_split():
    splits = fold_splits(make_folds(np.array([0, -1, 1, 0, 1, -1]), 2, 1))
    assert [sorted([*train, *test]) for train, test in splits] == [[0, 2, 3, 4]] * 2


def test_subjects_stay_together_and_classes_stay_even():
    subjects = np.repeat(np.arange(20), np.arange(20) % 4 + 1)
    codes = (subjects >= 10).astype(int)
    folds = make_folds(codes, 5, 1, subjects)
    assert all(np.unique(folds[subjects == subject]).size == 1 for subject in range(20))
    assert np.ptp(table(folds, codes), axis=0).max() <= 1


def test_samples_without_a_subject_are_independent():
    folds = make_folds(np.array([0, 1, 0, 1]), 4, 1, np.array([7, 7, -1, -1]))
    assert folds[0] == folds[1]
    assert np.unique(folds).size == 3


def test_refusals():
    with pytest.raises(InputError, match="at least 2 subjects"):
        make_folds(np.array([0, 1, 0]), 3, 1, np.array([4, 4, 4]))
    with pytest.raises(InputError, match="at least 2 labelled samples"):
        make_folds(np.array([-1, -1]), 3, 1)
    with pytest.raises(InputError, match="n_folds"):
        make_folds(np.array([0, 1]), 1, 1)
