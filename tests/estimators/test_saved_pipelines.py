"""Any pipeline of exprkit's estimators can be saved, and only exprkit's classes come out of a file."""

import json

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import exprkit as ek
from exprkit._version import FORMAT_VERSION
from exprkit.estimators import (
    C45Classifier,
    ExpressionClassifier,
    GeneMeanImputer,
    Log2Transformer,
    MetageneTransformer,
    SAMSelector,
    load_model,
    save_model,
)
from exprkit.estimators._state import to_state
from exprkit.estimators.model_file import as_model

#: The correctors need a sample table, and are tested through the folds.
ESTIMATORS = sorted(
    {name for name in ek.estimators.__all__ if hasattr(getattr(ek.estimators, name), "fit")}
    - {"BatchCorrector", "DriftCorrector", "ExpressionPipeline"}
)
QUICK = {"MissForestImputer": {"ntree": 3, "maxiter": 1}, "MiceImputer": {"m": 1, "maxit": 1}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def adata():
    return ek.datasets.simulate(30, (20, 20), changed=0.5, effect=2, missing=0.02)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_can_be_part_of_a_model(adata, path, name):
    estimator = getattr(ek.estimators, name)(**QUICK.get(name, {}))
    before = [] if name.endswith("Imputer") else [GeneMeanImputer()]
    pipeline = make_pipeline(*before, estimator, *([] if is_classifier(estimator) else [ExpressionClassifier()]))
    frame, y = adata.to_df(), adata.obs["group"].to_numpy()
    save_model(pipeline.fit(frame[4:], y[4:]), path)
    frame.iloc[[0, 1, 1], [3, 5, 20]] = np.nan
    np.testing.assert_allclose(load_model(path).predict_proba(frame.iloc[:4, ::-1]), pipeline.predict_proba(frame[:4]))


def test_nested_pipelines_whose_features_are_no_genes(adata, path):
    frame, y = 2 ** adata.to_df(), adata.obs["group"]
    preparation = make_pipeline(Log2Transformer(), "passthrough", GeneMeanImputer())
    pipeline = make_pipeline(preparation, SAMSelector(), MetageneTransformer(2), C45Classifier()).fit(frame, y)
    save_model(pipeline, path)
    model = load_model(path)
    assert model.predict(frame).tolist() == model.predict(adata).tolist() == pipeline.predict(frame).tolist()
    assert model.export_text() == pipeline[-1].export_text(pipeline[-2].get_feature_names_out())


def test_a_step_of_another_library_is_named(adata, path):
    pipeline = make_pipeline(StandardScaler(), ExpressionClassifier()).fit(adata.X, adata.obs["group"])
    with pytest.raises(ek.InputError, match="StandardScaler cannot be saved"):
        save_model(pipeline, path)


def stored_form(model):
    """What a model's file holds, before it is written with its checksum."""
    return {"format_version": FORMAT_VERSION, "state": to_state(model)}


@pytest.mark.parametrize(
    "name", ["fractions.Fraction", "exprkit.estimators.model_file.Path", "exprkit.core.nothing.Thing", "load_model"]
)
def test_only_our_own_classes_are_built(adata, name):
    stored = stored_form(as_model(ExpressionClassifier().fit(adata.X, adata.obs["group"])))
    stored["state"]["attributes"]["classifier"]["class"] = name
    adata.uns["classify"] = {"model": stored}
    with pytest.raises(ek.InputError, match="damaged"):
        load_model(adata)


def test_a_changed_file_is_refused(adata, path):
    save_model(ExpressionClassifier().fit(adata.X, adata.obs["group"]), path)
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored, indent=2, sort_keys=True))
    assert load_model(path).classes.tolist() == ["g1", "g2"]
    stored["state"]["attributes"]["classifier"]["attributes"]["slope_"] *= -1
    path.write_text(json.dumps(stored))
    with pytest.raises(ek.InputError, match=r"damaged.*has changed"):
        load_model(path)


@pytest.mark.parametrize(("part", "value"), [("first_child", 0), ("feature", 999), ("label", 7)])
def test_a_stored_tree_that_would_never_end_or_fail_is_refused(adata, part, value):
    stored = stored_form(as_model(C45Classifier().fit(adata.X, adata.obs["group"])))
    stored["state"]["attributes"]["classifier"]["attributes"]["tree_"]["attributes"][part][0] = value
    adata.uns["classify"] = {"model": stored}
    with pytest.raises(ek.InputError, match="damaged"):
        load_model(adata)


def test_an_earlier_model_survives_a_failed_write(adata, path):
    resource = pytest.importorskip("resource")
    fitted = ExpressionClassifier().fit(adata.X, adata.obs["group"])
    save_model(fitted, path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(ek.InputError, match="Cannot write"):
            save_model(fitted, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
