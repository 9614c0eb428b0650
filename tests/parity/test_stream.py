"""The draws of a stream from set_seed against R's."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.errors import InputError
from r_reference._session import call, seeded

TIED = np.arange(37) % 4
MANY = np.arange(300) % 11 / 7
DRAWS = [
    ("sample", 10),
    ("sample", 151, 0.7 * 151),
    ("sample", 5, 12, True),
    ("sample", np.array([2.5, 7, -1, 4]), 3),
    ("sample", ["a", "b", "c"]),
    ("sample", 2, 40, True, [0.7, 0.3]),
    ("sample", 37, 60, True, TIED),
    ("sample", 37, 27, False, TIED),
    ("sample", 300, 90, True, MANY),
    ("sample", 300, 40, True, np.ones(300)),
    ("sample", 300, 1, False, MANY),
    ("sample", 4, 0),
    ("runif", 5),
    ("runif", 7, [-1, 2, 3], 3),
    ("rnorm", 30),
    ("rnorm", [9, 9, 9, 9, 9], [1, 100], [2, 0, 0.1]),
    ("runif", 1),
]


def test_a_script_of_draws(from_r):
    def run():
        with seeded(42):
            return {str(number): call(*draw) for number, draw in enumerate(DRAWS)}

    expected, stream = from_r(run), ek.r.set_seed(42)
    for number, (name, *arguments) in enumerate(DRAWS):
        np.testing.assert_array_equal(getattr(stream, name)(*arguments), expected[str(number)], err_msg=str(number))


def test_a_vector_of_one_number(from_r):
    assert from_r(lambda: {"n": call("function() length(sample(c(7)))")})["n"] == 7
    with pytest.warns(ek.DiffersFromRWarning, match="a_vector_of_one_number"):
        assert ek.r.set_seed(1).sample([7]).tolist() == [7]


def test_a_series_keeps_its_labels():
    series, positions = pd.Series([5, 6, 7, 8], list("abcd")), ek.r.set_seed(3).sample(range(4), 3)
    pd.testing.assert_series_equal(ek.r.set_seed(3).sample(series, 3), series.iloc[positions])
    np.testing.assert_array_equal(positions + 1, ek.r.set_seed(3).sample(4, 3))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (("sample", 3, 4), "4 of 3 elements without replace"),
        (("sample", [], 1, True), "1 of 0 elements"),
        (("sample", np.eye(2)), "a number or a vector"),
        (("sample", 3, -1), "size must be"),
        (("sample", 3, 2, False, [1, 0, 0]), "1 positive weights"),
        (("sample", 3, 2, True, [1, 1]), "each of the 3"),
        (("runif", 2, 1, 0), "at least min"),
        (("rnorm", 2, np.nan), "mean must hold finite"),
        (("rnorm", 2, 0, -1), "sd must be"),
    ],
)
def test_bad_arguments(draw, message):
    with pytest.raises(InputError, match=message):
        getattr(ek.r.set_seed(1), draw[0])(*draw[1:])
