"""The mask of fills that travels with an imputer's output."""

import pickle

import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

from exprkit.errors import InputError
from exprkit.estimators.filled import fills_of, with_fills

MASK = np.triu(np.ones((3, 3), dtype=bool))


def marked(values=None):
    return with_fills(np.arange(9.0).reshape(3, 3).copy().T, MASK)


def test_the_mask_stays_with_the_same_cells():
    frame = FunctionTransformer(marked, feature_names_out="one-to-one").set_output(transform="pandas")
    for same in marked(), np.asarray(marked()), pickle.loads(pickle.dumps(marked())), frame.fit_transform(MASK):
        np.testing.assert_array_equal(fills_of(same), MASK)


def test_a_derived_array_drops_it():
    values = marked()
    for other in values[:2], values[::-1], values.T, values[:, [2, 0, 1]], values + 1, values.tolist():
        assert fills_of(other) is None
    assert type(values + 1) is np.ndarray
    assert type(values.mean()) is np.float64


def test_a_given_mask_wins_and_must_fit():
    np.testing.assert_array_equal(fills_of(marked(), ~MASK), ~MASK)
    with pytest.raises(InputError, match="shape of X"):
        fills_of(marked(), MASK[:2])
