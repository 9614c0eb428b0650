"""What the linear models and normalisations do beyond R: exact contrasts, blocks of genes, and new samples."""

import numpy as np
import pytest

from exprkit.core.linear.design import indicators
from exprkit.core.linear.fit import fit_linear
from exprkit.core.linear.moderate import moderate
from exprkit.core.linear.voom import voom, voom_sources
from exprkit.core.normalise.batch_effects import BatchEffects
from exprkit.core.normalise.combat import ComBat
from exprkit.core.normalise.cyclic_loess import cyclic_loess, to_references
from exprkit.core.normalise.quantile import normalise_quantiles, quantile_target, to_target
from exprkit.core.normalise.tmm import TmmReference
from exprkit.errors import InputError
from tests.parity.limma_cases import DESIGN, counts, logs, weights

X = DESIGN.to_numpy()
PATIENTS = np.arange(12) // 3


class OnDisk:
    """Gives only runs of rows."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return self.values[rows].copy()


@pytest.mark.parametrize("correlation", [0, 0.4])
def test_contrasts_and_joint_tests_are_those_of_each_genes_own_model(correlation):
    y, w = logs(20, gaps=True).to_numpy(), weights(20)
    contrasts = np.array([[0, 1, -1, 0], [0, 1, 0, 0], [0, 0, 1, 0.0]]).T
    fit = fit_linear(
        y, X, contrasts=contrasts, hypotheses=[contrasts], weights=w, blocks=PATIENTS, correlation=correlation
    )
    for gene, seen in enumerate(~np.isnan(y)):
        within = correlation * (PATIENTS[:, None] == PATIENTS) + (1 - correlation) * np.eye(12)
        precision = np.linalg.inv((within / np.sqrt(np.outer(w[gene], w[gene])))[np.ix_(seen, seen)])
        covariance = np.linalg.inv(X[seen].T @ precision @ X[seen])
        b = covariance @ X[seen].T @ precision @ y[gene, seen]
        np.testing.assert_allclose(fit.coefficients[gene], b @ contrasts)
        np.testing.assert_allclose(fit.stdev_unscaled[gene] ** 2, np.diag(contrasts.T @ covariance @ contrasts))
        np.testing.assert_allclose(fit.joint_squares[gene], b[1:3] @ np.linalg.solve(covariance[1:3, 1:3], b[1:3]))
    assert (fit.joint_df == 2).all()


def test_a_gene_is_tested_on_what_it_can_estimate():
    y = logs().to_numpy().copy()
    y[0, ::3] = y[1, ::3] = y[1, 1::3] = np.nan
    contrasts = np.array([[0, 1, 0, 0], [0, 1, -1, 0.0]]).T
    tested = moderate(fit_linear(y, X, contrasts=contrasts, hypotheses=[contrasts]))
    assert np.isnan(tested.t[:3]).tolist() == [[True, False], [True, True], [False, False]]
    f, p = tested.f_test()
    np.testing.assert_allclose([f[0], p[0]], [tested.t[0, 1] ** 2, tested.p_value[0, 1]])
    assert np.isnan(p[1])


@pytest.mark.parametrize("weighted", [False, True])
def test_absorbed_levels_act_as_columns_of_the_design(weighted):
    y = logs(200).to_numpy().copy()
    y[1:][np.random.default_rng(0).random((199, 12)) < 0.45] = np.nan
    y[1] = PATIENTS + 0.1
    w, between = weights(200) if weighted else None, PATIENTS[:, None] // 2
    full, contrasts = np.hstack([X, between, indicators(PATIENTS)]), np.eye(9)[:, 1:3]
    expected = fit_linear(y, full, contrasts=contrasts, hypotheses=[contrasts], weights=w)
    ours = fit_linear(y, full[:, :5], contrasts=contrasts[:5], hypotheses=[contrasts[:5]], weights=w, absorbed=PATIENTS)
    for name in ("coefficients", "stdev_unscaled", "sigma", "df_residual", "joint_squares", "joint_df"):
        np.testing.assert_allclose(getattr(ours, name), getattr(expected, name), atol=1e-9, err_msg=name)
    with pytest.raises(InputError, match="cannot be estimated"):
        fit_linear(y, full[:, :5], contrasts=np.eye(5)[:, 4:], absorbed=PATIENTS)


def test_storage_and_threads_do_not_change_voom():
    y = counts(25_000).to_numpy(dtype=np.float64, copy=True)
    whole = voom(y, X, y.sum(axis=0), n_jobs=1)
    log_cpm, precision = voom_sources(OnDisk(y), X, y.sum(axis=0), n_jobs=2)
    ours, expected = fit_linear(log_cpm, X, weights=precision), fit_linear(whole.log_cpm, X, weights=whole.weights)
    np.testing.assert_array_equal(ours.stdev_unscaled, expected.stdev_unscaled)
    np.testing.assert_array_equal(ours.coefficients, expected.coefficients)


def test_undetermined_estimates_stay_with_their_genes():
    y = logs(25_000).to_numpy().copy()
    y[[3, 24_000], ::3] = np.nan
    fit = fit_linear(OnDisk(y), X)
    assert list(np.flatnonzero(fit.undetermined.any(axis=1))) == [3, 24_000]
    assert list(fit.of_genes(np.array([24_000, 5, 3, 3])).undetermined[:, 0]) == [True, False, True, True]


def test_a_sample_alone_gets_what_it_got_in_training():
    y, n, one = logs(200, gaps=True).to_numpy(), counts().to_numpy(dtype=np.float64), slice(7, 8)
    normalised, references = cyclic_loess(y)
    combat, effects = ComBat.fit(y, PATIENTS, X[:, 1:3]), BatchEffects.fit(y, X[:, :3], [PATIENTS], X[:, 3:])
    reference = TmmReference.choose(n, n.sum(axis=0))
    pairs = [
        (to_references(y[:, one], references), normalised),
        (to_target(y[:, one], quantile_target(y)), normalise_quantiles(y)),
        (reference.factors(n[:, one]), reference.factors(n)),
        (combat.apply(y[:, one], PATIENTS[one], X[one, 1:3]), combat.apply(y, PATIENTS, X[:, 1:3])),
        (effects.apply(y[:, one], [PATIENTS[one]], X[one, 3:]), effects.apply(y, [PATIENTS], X[:, 3:])),
    ]
    for alone, together in pairs:
        np.testing.assert_allclose(alone, together[..., one], rtol=1e-12)


def test_an_unknown_batch_is_left_as_it_is():
    y, unknown = logs().to_numpy(), np.full(12, -1)
    np.testing.assert_array_equal(ComBat.fit(y, PATIENTS).apply(y, unknown), y)
    np.testing.assert_array_equal(BatchEffects.fit(y, indicators(unknown), [PATIENTS]).apply(y, [unknown]), y)
