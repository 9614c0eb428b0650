"""missForest beside R's, which runs ranger on its own threads, and beside the forest imputers of Python."""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import exprkit as ek
import r_reference
from benchmarks.case import Case, Race, masked
from benchmarks.cases.mice import error_beside_peer, iterative_imputer, miceforest_sets
from r_reference._data import all_leukemia


def _identical(ours, theirs):
    np.testing.assert_array_equal(ours.ximp, theirs.ximp)
    np.testing.assert_allclose(ours.OOBerror, theirs.OOBerror, rtol=1e-12)
    return "every cell identical"


def _beside_r(genes, samples, data, *, turned=False, rate=0.1, **options):
    truth = all_leukemia()[0][genes, samples]
    x = masked(truth.T if turned else truth, rate)
    return Race(lambda: ek.r.missForest(x, **options), lambda: r_reference.missForest(x, **options), _identical)


def _scikit_learn(x):
    forest = RandomForestRegressor(max_features="sqrt", min_samples_leaf=5, n_jobs=-1, random_state=1)
    return iterative_imputer(estimator=forest, max_iter=5, tol=0).fit_transform(x)


def _beside_python(n_genes, peer, data):
    truth = all_leukemia()[0][:n_genes, :15]
    x = masked(truth, 0.1)
    imputer = ek.estimators.MissForestImputer(maxiter=5)
    return Race(lambda: imputer.fit_transform(x.T).T, lambda: peer(x), partial(error_beside_peer, x, truth))


R = "missForest with ranger"
OLD_R = "missForest with randomForest"
_beside_old_r = partial(_beside_r, backend="randomForest", nodesize=(1, 5))
CASES = [
    Case("missForest", "ALL 6365 x 15, 10%", R, 8, partial(_beside_r, slice(6365), slice(15))),
    Case(
        "missForest, one pass",
        "ALL 100 x 2000, 10%",
        R,
        8,
        partial(_beside_r, slice(2000), slice(100), turned=True, maxiter=1),
    ),
    Case("missForest", "ALL 2800 x 12, 15%", R, 8, partial(_beside_r, slice(2800), slice(12), rate=0.15)),
    Case("missForest", "ALL 60 x 6, 10%", R, 1, partial(_beside_r, slice(60), slice(6))),
    Case(
        "missForest, one pass",
        "ALL 1500 x 40, 30%",
        R,
        8,
        partial(_beside_r, slice(-1500, None), slice(-40, None), rate=0.3, maxiter=1),
    ),
    Case("missForest 1.5", "ALL 2000 x 15, 10%", OLD_R, 2.5, partial(_beside_old_r, slice(2000), slice(15))),
    Case(
        "missForest 1.5, one pass",
        "ALL 100 x 1000, 10%",
        OLD_R,
        1.3,
        partial(_beside_old_r, slice(1000), slice(100), turned=True, maxiter=1),
    ),
    Case(
        "MissForestImputer",
        "ALL 1000 x 15, 10%",
        "IterativeImputer with a forest",
        1,
        partial(_beside_python, 1000, _scikit_learn),
    ),
    Case(
        "MissForestImputer",
        "ALL 6365 x 15, 10%",
        "miceforest, one set",
        1,
        partial(_beside_python, 6365, partial(miceforest_sets, 1)),
    ),
]
