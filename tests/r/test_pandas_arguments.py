"""What pandas and numpy objects can say that R's cannot."""

import numpy as np
import pandas as pd
import pytest

import exprkit as ek

pytestmark = pytest.mark.filterwarnings("ignore:.*row (text_columns_are)")

X = ek.datasets.simulate(30, (4, 4)).to_df().T
GAPPY = ek.r.prodNA(X)
CLASSES = pd.Series([1, 2] * 4, X.columns)
TABLE = X.T.assign(cls=CLASSES.map({1: "a", 2: "b"}))
COST = pd.DataFrame([[0, 1], [5, 0]], ["b", "a"], ["b", "a"])


@pytest.mark.parametrize(
    "call",
    [
        lambda: ek.r.SAM(X, CLASSES[::-1], resp_type="Two class unpaired"),
        lambda: ek.r.mice(GAPPY, data_init=X[::-1]),
        lambda: ek.r.nrmse(X, GAPPY, X.iloc[:, ::-1]),
        lambda: ek.r.J48("cls ~ .", TABLE, subset=CLASSES[::-1] > 0),
        lambda: ek.r.evaluate_Weka_classifier(ek.r.J48("cls ~ .", TABLE), cost=COST),
    ],
)
def test_names_in_another_order_are_not_taken_by_position(call):
    with pytest.raises(ek.InputError, match="names in another order"):
        call()


def test_masked_cells_are_gaps():
    masked = np.ma.masked_equal(GAPPY.fillna(-999).to_numpy(), -999)
    np.testing.assert_array_equal(ek.r.impute_knn(masked).data, ek.r.impute_knn(GAPPY).data)


def test_mice_takes_nested_lists():
    np.testing.assert_array_equal(*(ek.r.complete(ek.r.mice(x, m=1)) for x in (GAPPY, GAPPY.to_numpy().tolist())))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ek.r.mice(GAPPY, where=GAPPY.astype("Float64") > 8), "without gaps"),
        (lambda: ek.r.with_lm(ek.r.mice(GAPPY.set_axis(range(8), axis=1), m=1), "`3` ~ . + `10`"), "no column '10'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ek.InputError, match=message):
        call()
