"""What must hold for every registered imputer."""

import dataclasses
from functools import cache

import anndata
import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import exprkit as ek
from exprkit.estimators.filled import fills_of
from exprkit.estimators.imputers import IMPUTERS, make_imputer
from tests.properties.forms import FORMS, assert_same, dense, upright

pytestmark = pytest.mark.parametrize("method", IMPUTERS)

#: Options that keep the slower methods quick.
QUICK = {"missforest": {"ntree": 10}}


def options_of(method):
    return QUICK.get(method, {}) | ({"time": "minutes"} if method == "pknn" else {})


def make_data(n_genes=60, n_samples=8, missing=0.08, seed=1):
    adata = ek.datasets.simulate(n_genes, [n_samples], missing=missing, rng=seed)
    adata.layers.pop("truth", None)
    adata.obs["minutes"] = np.arange(n_samples) * 10.0
    return adata


def impute(adata, method, **options):
    ek.pp.impute(adata, method, **options_of(method) | options)
    return adata


@cache
def plainly_imputed(method):
    return impute(make_data(), method)


def assert_filled(adata, before):
    gaps = np.isnan(before)
    assert np.isfinite(adata.X).all()
    np.testing.assert_array_equal(adata.X[~gaps], before[~gaps])
    np.testing.assert_array_equal(adata.layers["was_missing"], gaps)


@pytest.mark.parametrize("seed", range(6))
def test_fills_every_gap_and_nothing_else(method, seed):
    random = np.random.default_rng(seed)
    adata = make_data(random.integers(12, 90), random.integers(3, 14), random.uniform(0.02, 0.35), seed)
    x = adata.X.T
    x[0] = np.where(np.isnan(x[0]), np.nan, 5.0)
    x[1] = x[2]
    x[3, 0] = np.nan
    adata.X = (np.round(x) if seed % 2 else x * 10.0 ** (3 * seed - 6)).T
    before = adata.X.copy()
    assert_filled(impute(adata, method), before)


@pytest.mark.parametrize("form", FORMS)
def test_same_answer_in_every_form(method, form):
    convert, options = FORMS[form]
    adata = upright(impute(convert(make_data()), method, **options), form)
    np.testing.assert_array_equal(
        dense(adata.layers["data"] if form == "layer" else adata.X), plainly_imputed(method).X
    )
    np.testing.assert_array_equal(dense(adata.layers["was_missing"]), np.isnan(make_data().X))


def test_float32_stays_float32(method):
    adata = make_data()
    adata.X = adata.X.astype(np.float32)
    before = adata.X.copy()
    assert impute(adata, method).X.dtype == np.float32
    assert_filled(adata, before)


def test_samples_as_rows(method):
    adata = make_data(12, 30)
    before = adata.X.copy()
    if method == "pknn":
        with pytest.raises(ek.InputError, match="rows"):
            impute(adata, method, rows="samples")
        return
    turned = impute(adata.T.copy(), method, gene_axis="var")
    assert_filled(impute(adata, method, rows="samples"), before)
    assert adata.uns["impute"]["params"]["options"]["rows"] == "samples"
    # These four name the gene or the sample themselves, so turning the rows changes nothing for them.
    if method not in ("gene_mean", "sample_mean", "hotdeck", "half_minimum"):
        np.testing.assert_array_equal(adata.X, turned.X.T)


def test_result_survives_h5ad(method, tmp_path):
    adata = plainly_imputed(method).copy()
    ek.write(adata, tmp_path / "result.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "result.h5ad"), adata)


def test_global_random_state_is_left_alone(method):
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    impute(make_data(), method)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_gene_without_values_is_filled_and_marked(method):
    adata = make_data()
    adata.X[:, 4] = np.nan
    before = adata.X.copy()
    assert_filled(impute(adata, method), before)
    assert list(adata.var_names[adata.var["never_measured"]]) == ["gene5"]


def test_mostly_missing_gene_gets_no_invented_zeros(method):
    adata = make_data(20, 4, 0)
    adata.X = np.random.default_rng(0).normal(10, 0.3, adata.shape)
    adata.X[:, 0] = [2, np.nan, np.nan, np.nan]
    assert (impute(adata, method).X[1:, 0] != 0).all()


def test_genes_without_a_shared_sample(method):
    adata = make_data(2, 2, 0)
    adata.X = np.array([[3, np.nan], [np.nan, 4]])
    before = adata.X.copy()
    assert_filled(impute(adata, method), before)
    assert (adata.X != 0).all()


def test_near_duplicate_samples_leave_no_holes(method):
    adata = make_data()
    adata.X[1] = make_data(missing=0).X[0] + np.random.default_rng(0).normal(0, 1e-4, 60)
    adata.X[:2, 7:9] = [[np.nan, 8], [8, np.nan]]
    before = adata.X.copy()
    assert_filled(impute(adata, method), before)


def test_more_samples_than_genes(method):
    adata = make_data(10, 50, 0.05)
    before = adata.X.copy()
    assert_filled(impute(adata, method), before)


@pytest.mark.parametrize(
    ("cells", "value", "message"),
    [
        ((2, slice(None)), np.nan, "no value at all: 'sample3'. Remove"),
        (
            (2, slice(5, None)),
            np.nan,
            "over 80% missing: 'sample3'. Remove them, or fill them all the same with colmax=1",
        ),
        ((1, 3), -np.inf, "gene 'gene4', sample 'sample2' is -Inf, probably from the log of zero"),
    ],
)
def test_failed_call_names_the_cause_and_changes_nothing(method, cells, value, message):
    adata = make_data()
    adata.X[cells] = value
    before = adata.copy()
    with pytest.raises(ek.InputError, match=message):
        impute(adata, method)
    assert_same(adata, before)


def make_estimator(method):
    return make_imputer(method, QUICK.get(method, {}))


def test_new_sample_is_filled_independently_of_others(method):
    X = make_data(80, 23, 0).X
    X[0, 3] = X[20, 11] = X[21, 12] = X[22, 11] = np.nan
    imputer = make_estimator(method).fit(X[:20])
    together = imputer.transform(X[20:])
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(together[~np.isnan(X[20:])], X[20:][~np.isnan(X[20:])])
    for i in (2, 0, 1):
        np.testing.assert_array_equal(imputer.transform(X[[20 + i]]), together[[i]])
    np.testing.assert_array_equal(imputer.transform(X[:20]), make_estimator(method).fit_transform(X[:20]))


@pytest.mark.parametrize(("scale", "top"), [("fractions", 1), ("percentages", 100), ("intensities", np.inf)])
@pytest.mark.filterwarnings("ignore:.*fills were negative")
def test_fills_stay_within_the_bounds_of_the_scale(method, scale, top):
    logs = make_data(60, 12, 0.2).X
    logs = 2 * (logs - np.nanmean(logs))
    X = np.exp(logs) if scale == "intensities" else top / (1 + np.exp(-logs))
    imputer = make_estimator(method).set_params(scale=scale)
    for filled in (imputer.fit_transform(X[:10]), imputer.transform(X[10:]), imputer.imputation_.draws):
        assert filled is None or 0 <= filled.min() <= filled.max() <= top


def test_estimator_says_that_a_gene_without_values_was_invented(method):
    with pytest.warns(ek.ExprkitWarning, match="no value at all, so their fills are invented: '2'"):
        imputer = make_estimator(method).fit([[1, np.nan], [2, np.nan]])
    assert imputer.never_measured_.tolist() == [False, True]


def test_output_knows_its_fills(method):
    X, imputer = make_data(30, 10).X, make_estimator(method)
    np.testing.assert_array_equal(fills_of(imputer.fit_transform(X[:8])), np.isnan(X[:8]))
    np.testing.assert_array_equal(fills_of(imputer.transform(X[8:])), np.isnan(X[8:]))


def numbers_in(state):
    if dataclasses.is_dataclass(state):
        return sum(numbers_in(field) for field in vars(state).values())
    assert state is None or isinstance(state, np.ndarray | str | int | float)
    return np.size(state)


def test_fitted_state_is_plain_data_and_is_all_that_transform_needs(method):
    is_compact = method in ("mixture", "minprob", "qrilc", "half_minimum", "gene_mean", "sample_mean", "hotdeck")
    X = make_data(100, 302 if is_compact else 10).X
    fitted, rebuilt = make_estimator(method).fit(X[2:]), make_estimator(method)
    state = {name: value for name, value in vars(fitted).items() if name.endswith("_") and not name.startswith("_")}
    vars(rebuilt).update(state)
    np.testing.assert_array_equal(rebuilt.transform(X[:4]), fitted.transform(X[:4]))
    assert sum(map(numbers_in, state.values())) < 40 * X.shape[1]


def test_scikit_learn_checks(method):
    results = check_estimator(make_estimator(method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
