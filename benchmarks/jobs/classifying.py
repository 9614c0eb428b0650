"""The default classifier, and its saved model on new samples."""

from functools import partial

from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import exprkit as ek
from benchmarks.job import Job, Peer, codes, in_python

_N_FOLDS = 3


def _ridge():
    """The nearest thing in scikit-learn: one ridge discriminant, with probabilities from inner folds."""
    return CalibratedClassifierCV(make_pipeline(StandardScaler(), RidgeClassifier()), cv=_N_FOLDS, ensemble=False)


def _cross_validated_ridge(adata):
    return cross_val_predict(_ridge(), adata.X, codes(adata), cv=_N_FOLDS), _ridge().fit(adata.X, codes(adata))


def _with_saved_model(adata):
    training = adata.copy()
    ek.tl.classify(training, "group", n_folds=0)
    ek.estimators.save_model(training, "model.json")
    return adata


def _ridge_predictions(adata):
    return partial(_ridge().fit(adata.X, codes(adata)).predict_proba, adata.X)


_FITTED_RIDGE = in_python("calibrated ridge", lambda a: _ridge().fit(a.X, codes(a)), "sklearn.calibration")

JOBS = [
    Job(
        "classify",
        {
            "AnnData": lambda a: ek.tl.classify(a, "group", n_folds=0),
            "estimator": lambda a: ek.estimators.ExpressionClassifier().fit(a.X, codes(a)),
        },
        _FITTED_RIDGE,
    ),
    Job(
        "classify, three folds",
        {"AnnData": lambda a: ek.tl.classify(a, "group", n_folds=_N_FOLDS)},
        in_python("calibrated ridge", _cross_validated_ridge, "sklearn.calibration"),
        f"classify --group group --folds {_N_FOLDS}",
    ),
    Job(
        "load a model and predict",
        {
            "AnnData": lambda a: ek.predict("model.json", a, verbose=False),
            "estimator": lambda a: ek.estimators.load_model("model.json").predict_proba(a),
        },
        Peer("calibrated ridge, in memory", _ridge_predictions, _FITTED_RIDGE.start),
        "predict model.json",
        prepare=_with_saved_model,
    ),
]
