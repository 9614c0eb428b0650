"""The arguments and result of ``ek.r.impute_knn``."""

import inspect

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from exprkit.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*row (fewer_genes_than_k|small_cluster)")


@pytest.fixture
def frame():
    return pd.DataFrame([[1, 1, 5], [1, 2, None], [2, 2, 7], [9, 9, 30]], index=list("abcd"), columns=list("xyz"))


def test_labels_are_kept_and_the_input_is_not_changed(frame):
    result = ek.r.impute_knn(frame, k=2)
    pd.testing.assert_frame_equal(result.data, frame.fillna(6).astype(float))
    assert not result.fallback.loc["b", "z"]
    assert (result.rng_seed, result.rng_state) == (362436069, None)
    assert frame.isna().sum().sum() == 1


def test_a_matrix_without_gaps_comes_back_as_a_copy():
    x = np.ones((4, 3))
    result = ek.r.impute_knn(x)
    np.testing.assert_array_equal(result.data, x)
    assert not np.shares_memory(result.data, x)


def test_the_stream_on_entry_is_returned(frame):
    result = ek.r.impute_knn(frame, k=1, maxp=2, rng_seed=(stream := ek.r.set_seed(1)))
    np.testing.assert_array_equal(result.rng_state.state, ek.r.set_seed(1).state)
    assert (stream.state != result.rng_state.state).any()


def test_poor_columns_are_named(frame):
    ek.r.impute_knn(frame, colmax=0.25)
    with pytest.raises(InputError, match=r"over 20% missing: 'z'.*raise colmax"):
        ek.r.impute_knn(frame, colmax=0.2)
    with pytest.raises(InputError, match="no value at all: 'y'"):
        ek.r.impute_knn(frame.assign(y=np.nan), colmax=1)


def test_the_twin_has_the_same_signature():
    assert inspect.signature(r_reference.impute_knn) == inspect.signature(ek.r.impute_knn)
