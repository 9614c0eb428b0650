"""Rows that wait in a temporary file."""

import pickle

import numpy as np

from exprkit.core.scratch import ScratchRows


def test_rows_come_back_across_blocks_and_after_pickling():
    matrix = np.arange(30, dtype=np.uint16).reshape(10, 3)
    rows = ScratchRows([matrix[:4], matrix[4:]])
    np.testing.assert_array_equal(rows[3:99], matrix[3:], strict=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(rows)), matrix, strict=True)
