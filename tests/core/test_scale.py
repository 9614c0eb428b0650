"""The one guess at what the numbers are."""

import numpy as np
import pytest

from exprkit.core.logs import Log2
from exprkit.core.scale import Scale

RANDOM = np.random.default_rng(0)
SHAPE = (600, 8)
LOGS = RANDOM.normal(8, 2, (600, 1)) + RANDOM.normal(0, 0.3, SHAPE)
COUNTS = RANDOM.poisson(2 ** (LOGS * 1.5 - 7)).astype(float)
#: As after RMA: the lowest probes hardly vary.
LEVELS = 2.2 + RANDOM.gamma(1.5, 2, (600, 1)).clip(0, 12)
ARRAYS = LEVELS + RANDOM.normal(0, 1, SHAPE) * np.interp(LEVELS, [2, 7], [0.05, 0.5])


def standardised(x, ddof):
    return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=ddof, keepdims=True)


CASES = {
    "log intensities": (LOGS, "log2"),
    "log ratios": (LOGS - 8, "log2"),
    "arrays with a quiet background": (ARRAYS, "log2"),
    "logs of counts": (np.log2(COUNTS + 1), "log2"),
    "logs of sparse counts": (np.log1p(RANDOM.poisson(2 ** (LOGS - 11)) * RANDOM.uniform(2, 5, 8)), "log2"),
    "log2 of sparse counts": (np.log2(RANDOM.poisson(2 ** (LOGS - 11)) + 1), "log2"),
    "logs on a floor": (np.maximum(LOGS, 9), "log2"),
    "intensities on a floor": (np.maximum(2**LOGS - 200, 1), "intensities"),
    "noise": (RANDOM.normal(size=SHAPE), "log2"),
    "counts": (COUNTS, "counts"),
    "sparse counts": (RANDOM.poisson(0.2, SHAPE).astype(float), "counts"),
    "estimated counts": (COUNTS * np.where(RANDOM.random((600, 1)) < 0.3, 0.87, 1), "counts"),
    "intensities": (2**LOGS, "intensities"),
    "rounded intensities": (np.round(2**LOGS).clip(10, 16000), "intensities"),
    "concentrations": (2**LOGS / 1e3, "intensities"),
    "concentrations in a larger unit": (2**LOGS / 1e9, "intensities"),
    "shares of the total": (100 * 2**LOGS / (2**LOGS).sum(axis=0), "intensities"),
    "ratios": (2 ** RANDOM.normal(0, 1, SHAPE), "ratios"),
    "ratios to the gene's mean": (2 ** (LOGS - LOGS.mean(axis=1, keepdims=True)), "ratios"),
    "ratios to a pool": (2 ** (RANDOM.normal(0, 0.2, (600, 1)) + RANDOM.normal(0, 0.15, SHAPE)), "ratios"),
    "methylation": (RANDOM.beta(0.3, 0.6, (600, 1)) * RANDOM.uniform(0.9, 1, SHAPE), "fractions"),
    "methylation in percent": (100 * RANDOM.beta(0.3, 0.6, SHAPE), "percentages"),
    "z-scores": (standardised(LOGS, 1), "standardised"),
    "z-scores, less some samples": (standardised(RANDOM.normal(size=(600, 40)), 1)[:, :28], "standardised"),
    "centred log ratios": ((LOGS - LOGS.mean(axis=1, keepdims=True)) * RANDOM.uniform(1, 6, (600, 1)), "log2"),
    "z-scores by n": (standardised(LOGS, 0), "standardised"),
}


@pytest.mark.parametrize("case", CASES)
def test_guess(case):
    x, name = CASES[case]
    assert Scale.guess(x).name == name


def test_an_empty_matrix_and_empty_rows_are_no_obstacle():
    assert Scale.guess(np.full((3, 3), np.nan)).is_log
    assert Scale.guess(np.vstack([2**LOGS / 1e3, np.zeros((900, 8)), np.full((5, 8), np.nan)])).name == "intensities"


@pytest.mark.parametrize("unit", [1e-6, 1, 1e3])
def test_a_zero_among_concentrations_leaves_fold_changes_in_any_unit(unit):
    x = np.array([[0.02, 0.08], [0, 5]]) * unit
    logs = Log2.suited_to(x, Scale.named("intensities"))(x)
    assert logs[0, 1] - logs[0, 0] == pytest.approx(2)
    assert logs[0, 0] - logs[1, 0] == pytest.approx(1)


def test_a_stray_negative_intensity_changes_no_other_log():
    x = 2**LOGS
    x[0, 0] = -999
    logs = Log2.suited_to(x, Scale.named("intensities"))(x)
    np.testing.assert_allclose(logs.ravel(), [np.nan, *LOGS.ravel()[1:]])
