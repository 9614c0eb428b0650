"""Times that are written with their unit."""

import numpy as np
import pandas as pd
import pytest

from exprkit.study.times import parsed_times


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0h", "6 h", "24H", None], [0, 6, 24, np.nan]),
        (["Day 1", "day_3", "day14"], [1, 3, 14]),
        (["T0", "T1", "T2"], [0, 1, 2]),
        (["0", "30min", "1.5 h", "1d"], [0, 30, 90, 1440]),
    ],
)
def test_numbers_are_read_beside_their_units(cells, numbers):
    np.testing.assert_array_equal(parsed_times(pd.Series(cells, dtype="category")), numbers)


@pytest.mark.parametrize("cells", [["early", "6h"], ["g1", "g2"], ["5", "6h"], ["2020-01-02", "2020-01-03"]])
def test_other_text_stays_text(cells):
    assert parsed_times(pd.Series(cells)).tolist() == cells
