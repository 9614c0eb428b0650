import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import exprkit as ek
from exprkit.estimators import C45Classifier, KNNImputer, MetageneTransformer, MultistepTreeClassifier, SAMSelector


@parametrize_with_checks([MultistepTreeClassifier(nperms=30, warn_if_empty=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_the_pipeline_of_its_steps():
    adata = ek.datasets.simulate(300, (12, 9, 10), changed=0.2, effect=0.8)
    X, y = adata.X, adata.obs["group"]
    steps = make_pipeline(SAMSelector(), MetageneTransformer(), C45Classifier(min_samples_leaf=4)).fit(X, y)
    fitted = MultistepTreeClassifier().fit(X, y)
    assert fitted.export_text() == steps[-1].export_text(steps[1].get_feature_names_out())
    np.testing.assert_array_equal(fitted.predict_proba(X + 0.2), steps.predict_proba(X + 0.2))


def test_after_an_imputer():
    adata = ek.datasets.simulate(200, (12, 12), changed=0.2, missing=0.03)
    pipeline = make_pipeline(KNNImputer(), MultistepTreeClassifier(observed_thresholds=False))
    assert cross_val_score(pipeline, adata.X, adata.obs["group"], cv=3).tolist() == [1, 1, 1]


def test_one_significant_gene():
    X, y = np.random.default_rng(0).normal(size=(20, 200)), np.arange(20) % 2
    X[:, 17] += 10 * y
    fitted = MultistepTreeClassifier(fdr=0.01).fit(X, y)
    assert np.flatnonzero(fitted.support_).tolist() == [17]
    assert fitted.metagenes_.names == ["A-1"]
    assert fitted.score(X, y) == 1


def test_without_significant_genes_it_says_so_and_predicts_the_majority():
    X, y = np.random.default_rng(0).normal(size=(20, 200)), np.array(["a"] * 8 + ["b"] * 12)
    with pytest.warns(ek.ExprkitWarning, match="No gene is significant"):
        fitted = MultistepTreeClassifier().fit(X, y)
    assert set(fitted.predict(X)) == {"b"}
    assert ": b (20.0/8.0)" in fitted.export_text()


def test_a_class_of_one_sample_is_kept_out_of_sam():
    adata = ek.datasets.simulate(200, (10, 10, 1), changed=0.2)
    X, y = adata.X, adata.obs["group"].to_numpy()
    fitted = MultistepTreeClassifier().fit(X, y)
    np.testing.assert_array_equal(fitted.support_, SAMSelector().fit(X[:20], y[:20]).get_support())
    assert fitted.predict_proba(X).shape == (21, 3)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_changes_no_prediction(unit):
    adata = ek.datasets.simulate(200, (10, 10), changed=0.2)
    X, y = adata.X * unit, adata.obs["group"]
    assert MultistepTreeClassifier().fit(X, y).score(X, y) == 1
