"""mice beside R's, and beside the chained imputers of Python."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import sklearn.impute

import exprkit as ek
import r_reference
from benchmarks.case import Case, Race, masked
from r_reference._data import all_leukemia
from r_reference._session import call
from r_reference.crosscheck.mice import without_blas_products


def _same_draws(x, tolerance, ours, theirs):
    difference = ek.r.complete(ours, "stacked") - ek.r.complete(theirs, "stacked")
    largest = np.abs(difference.to_numpy() / np.nanstd(x, axis=0)).max()
    assert largest <= tolerance, largest
    return f"within {largest:.0e} SD" if largest else "every cell identical"


def _beside_r(genes, samples, method, data, *, rate=0.1, **options):
    x = masked(all_leukemia()[0][genes, samples], rate)
    return Race(
        lambda: ek.r.mice(x, method=method, **options),
        lambda: r_reference.mice(x, method=method, **options),
        partial(_same_draws, x, 0 if method == "pmm" else 1e-9),
    )


def _mixed_table():
    """3,000 rows of six numbers, two binary, two unordered and two ordered factors, with 10% missing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(masked(rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 12)), 0.1)).add_prefix("x")
    for name, n_levels, ordered in zip(table.columns[6:], (2, 2, 3, 5, 4, 5), [False] * 4 + [True] * 2, strict=True):
        table[name] = pd.qcut(table[name], n_levels, list("abcde")[:n_levels]).cat.set_categories(
            list("abcde")[:n_levels], ordered=ordered
        )
    return table


def _same_cells(ours, theirs):
    assert all(ours.imp[name].equals(fills) for name, fills in theirs.imp.items())
    return "every cell identical"


def _with_factors(load, data):
    table = load()

    def in_r():
        with without_blas_products():
            return r_reference.mice(table)

    return Race(lambda: ek.r.mice(table), in_r, _same_cells)


def error_beside_peer(x, truth, ours, theirs):
    """For a peer whose numbers cannot be ours: our error must not be over 5% above its."""
    our_error, their_error = (ek.r.nrmse(filled, x, truth) for filled in (ours, theirs))
    assert our_error <= 1.05 * their_error, (our_error, their_error)
    return f"NRMSE {our_error:.3f}, peer {their_error:.3f}"


def miceforest_sets(m, x):
    """The mean of m sets of miceforest's predictions, without mean matching, after five iterations."""
    import miceforest

    frame = pd.DataFrame(x).add_prefix("V")
    kernel = miceforest.ImputationKernel(frame, num_datasets=m, mean_match_candidates=0, random_state=1)
    kernel.mice(5)
    return np.mean([kernel.complete_data(number) for number in range(m)], axis=0)


def iterative_imputer(**options):
    """scikit-learn's IterativeImputer, which must be enabled before version 1.10."""
    if "IterativeImputer" not in sklearn.impute.__all__:
        import_module("sklearn.experimental.enable_iterative_imputer")
    return sklearn.impute.IterativeImputer(**options)


def _scikit_learn_sets(m, x):
    imputers = (iterative_imputer(sample_posterior=True, max_iter=5, random_state=seed) for seed in range(m))
    return np.mean([imputer.fit_transform(x) for imputer in imputers], axis=0)


def _beside_python(model, m, peer, data):
    truth = all_leukemia()[0][:6365, :15]
    x = masked(truth, 0.1)
    imputer = ek.estimators.MiceImputer(model=model, m=m)
    return Race(lambda: imputer.fit_transform(x.T).T, lambda: peer(m, x), partial(error_beside_peer, x, truth))


USUAL = "ALL 6365 x 15, 10%"
CASES = [
    Case("mice pmm, m = 5", USUAL, "mice", 30, partial(_beside_r, slice(6365), slice(15), "pmm")),
    Case("mice norm, m = 5", USUAL, "mice", 30, partial(_beside_r, slice(6365), slice(15), "norm")),
    Case("mice pmm, m = 5", "ALL 60 x 6, 10%", "mice", 1, partial(_beside_r, slice(60), slice(6), "pmm")),
    Case(
        "mice pmm, m = maxit = 1",
        "ALL 3000 x 64, 30%",
        "mice",
        1,
        partial(_beside_r, slice(-3000, None), slice(-64, None), "pmm", rate=0.3, m=1, maxit=1),
    ),
    Case(
        "mice with factors", "boys, 748 x 9", "mice", 10, partial(_with_factors, partial(call, "function() mice::boys"))
    ),
    Case("mice with factors", "simulated 3000 x 12, 10%", "mice", 10, partial(_with_factors, _mixed_table)),
    Case(
        "MiceImputer norm, m = 5", USUAL, "IterativeImputer", 1, partial(_beside_python, "norm", 5, _scikit_learn_sets)
    ),
    Case(
        "MiceImputer norm.predict", USUAL, "miceforest", 1, partial(_beside_python, "norm.predict", 1, miceforest_sets)
    ),
]
