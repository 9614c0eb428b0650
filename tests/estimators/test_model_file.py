import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

import exprkit as ek
from exprkit.estimators import C45Classifier, MultistepTreeClassifier, load_model, save_model
from exprkit.study.record import FORMAT_VERSION

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def adata():
    return ek.datasets.simulate(300, (12, 12, 12), changed=0.4)


@pytest.fixture
def model(adata):
    ek.tl.multistep_tree(adata, "group", n_folds=0, observed_thresholds=False)
    return load_model(adata)


@pytest.mark.parametrize("classifier", [MultistepTreeClassifier(), C45Classifier(laplace=True, pruning=None)])
@pytest.mark.parametrize("labels", [["WT/KO", "<b>", "é"], [3, 1, 2], [True, False, False]])
def test_a_loaded_model_equals_the_classifier(adata, path, classifier, labels):
    frame, y = adata.to_df(), np.array(labels)[adata.obs["group"].cat.codes]
    save_model(classifier.fit(frame, y), path)
    model = load_model(path)
    assert model.export_text() == classifier.export_text()
    for new in (frame, frame + np.random.default_rng(0).normal(0, 0.5, frame.shape)):
        shuffled = new.sample(frac=1, axis=1, random_state=0).assign(other="text")
        for given in (shuffled, shuffled.drop(columns="other").T, new.to_numpy(), sparse.csr_array(new.to_numpy())):
            assert model.predict(given).tolist() == classifier.predict(new).tolist()
            np.testing.assert_array_equal(model.predict_proba(given), classifier.predict_proba(new))


@pytest.mark.parametrize("binary_splits", [False, True])
def test_categories_and_gaps_of_a_c45_tree(path, binary_splits):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"unused": 0.0, "size": random.normal(size=80), "kind": random.choice(list("abc"), 80)})
    y = (frame["kind"] == "b") | (frame["size"] > 0.5)
    frame.loc[:8, "size"] = np.nan
    classifier = C45Classifier(binary_splits=binary_splits).fit(frame, y)
    save_model(classifier, path)
    new = frame[["kind", "size"]].astype({"kind": pd.CategoricalDtype(list("cba"))})
    assert load_model(path).export_text() == classifier.export_text()
    np.testing.assert_array_equal(load_model(path).predict_proba(new), classifier.predict_proba(frame))
    with pytest.raises(ek.InputError, match=r"lack 1 of the 2 genes.*'size'"):
        load_model(path).predict(new[["kind"]])


def test_a_classifier_fitted_on_an_array(adata, path):
    classifier = C45Classifier().fit(adata.X, adata.obs["group"])
    save_model(classifier, path)
    assert load_model(path).predict(adata).tolist() == classifier.predict(adata.X).tolist()
    with pytest.raises(ek.InputError, match="model has no gene names"):
        load_model(path).predict(adata[:, 1:])
    save_model(classifier, path, genes=adata.var_names)
    assert load_model(path).predict(adata[:, ::-1]).tolist() == classifier.predict(adata.X).tolist()


def test_the_stored_tree_predicts_after_h5ad_and_json(adata, path, tmp_path):
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    ek.write(adata[:3, :5].copy(), tmp_path / "result.h5ad")
    save_model(ek.read(tmp_path / "result.h5ad"), path)
    layered = adata.copy()
    layered.layers["own"], layered.X = sparse.csr_array(layered.X), None
    expected = adata.obs["tree_prediction"].to_dict()
    assert load_model(path).predict(adata.T[::-1]).to_dict() == expected
    assert load_model(path).predict(layered, layer="own").to_dict() == expected
    assert [load_model(path).predict(adata[i]).item() for i in range(36)] == list(expected.values())


def test_absent_genes_are_named_and_bridged(adata, model):
    gone = model.genes[model.needed][::5]
    with pytest.warns(ek.ExprkitWarning, match=f"lack {gone.size} of .*'{gone[0]}'"):
        assert model.predict(adata.to_df().drop(columns=gone)).tolist() == adata.obs["group"].tolist()
    assert model.predict(adata[:, model.genes[model.needed]]).tolist() == adata.obs["group"].tolist()
    with pytest.raises(ek.InputError, match="same kind of gene names"):
        model.predict(adata.to_df().rename(columns=str.upper))


def test_gaps_are_bridged_and_empty_samples_named(adata, model):
    frame = adata.to_df().mask(np.random.default_rng(0).random(adata.shape) < 0.1)
    assert model.predict(frame).tolist() == adata.obs["group"].tolist()
    frame.iloc[3] = np.nan
    with pytest.warns(ek.ExprkitWarning, match="too many gaps.*'sample4'"):
        np.testing.assert_allclose(model.predict_proba(frame).iloc[3], 1 / 3)


def test_repeated_names_and_infinities_are_refused(adata, model):
    frame, gene = adata.to_df(), model.genes[model.needed][0]
    with pytest.raises(ek.InputError, match=f"names repeat: '{gene}'"):
        model.predict(pd.concat([frame, frame[gene]], axis=1))
    frame.loc["sample2", gene] = -np.inf
    with pytest.raises(ek.InputError, match=f"'{gene}', sample 'sample2' is -Inf"):
        model.predict(frame)


def test_logs_are_repeated_on_request_and_their_lack_is_noticed(adata, path):
    adata.X = 2**adata.X
    raw = adata.copy()
    ek.pp.log2(adata)
    ek.tl.multistep_tree(adata, "group", n_folds=0)
    save_model(adata, path)
    assert load_model(path).predict(raw, unlogged=True).tolist() == adata.obs["tree_prediction"].tolist()
    assert load_model(path).predict(raw).tolist() == adata.obs["tree_prediction"].tolist()
    with pytest.warns(ek.ExprkitWarning, match="unreliable"):
        load_model(path).predict(raw, unlogged=False)
    classifier = C45Classifier().fit(adata.to_df(), adata.obs["group"])
    save_model(classifier, path, log2=adata.uns["log2"])
    assert load_model(path).predict(raw, unlogged=True).tolist() == classifier.predict(adata.to_df()).tolist()
    save_model(classifier, path)
    with pytest.raises(ek.InputError, match="no record that logs"):
        load_model(path).predict(raw, unlogged=True)


def test_what_cannot_be_saved(adata, path):
    for model, message in [(SVC(), "SVC cannot be saved"), (C45Classifier(), "not fitted"), (adata, "no tree")]:
        with pytest.raises(ek.InputError, match=message):
            save_model(model, path)
    assert not path.exists()


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"format": "exprkit tr', b"[" * 100_000, pickle.dumps({"a": 1})])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ek.InputError, match="not a model file"):
        load_model(path)


def test_a_newer_format_is_refused(model, path):
    save_model(model, path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ek.InputError, match="Upgrade exprkit"):
        load_model(path)


@pytest.mark.parametrize(
    ("part", "entry", "value"),
    [
        ("tree", "first_child", 0),
        ("tree", "n_children", 10**12),
        ("tree", "feature", 999),
        ("tree", "label", 3),
        ("tree", "test", 9),
        ("tree", "threshold", None),
        ("tree", "weight", "text"),
        ("metagenes", "loadings", [1.0]),
        ("metagenes", "means", None),
        ("metagenes", "clusters", -1),
        ("metagenes", "metagene_clusters", 10**30),
    ],
)
def test_a_damaged_model_of_format_1_is_refused(path, part, entry, value):
    state = json.loads((FORMAT_1 / "model.json").read_text())
    state[part][entry][0] = value
    path.write_text(json.dumps(state))
    with pytest.raises(ek.InputError, match="damaged"):
        load_model(path)


def of_format_1(path, **changes):
    state = json.loads((FORMAT_1 / "model.json").read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in state.items() if value is not None}))
    return load_model(path)


def test_format_1_treats_gaps_and_absent_genes_as_it_did(path):
    """Here and below, the classes are those that the release which wrote format 1 predicts."""
    logs = np.log2(ek.read(FORMAT_1 / "input.tsv").to_df())
    model = of_format_1(path)
    holed = logs.drop(columns="gene3")
    holed[["gene6", "gene13", "gene20"]] = np.nan
    with pytest.warns(ek.ExprkitWarning, match="lack 1 of"):
        assert "".join(name[0] for name in model.predict(holed)) == "WWWWWtWttttttt"
    low = of_format_1(path, low_fills=[None] + [2.0] * 19)
    with pytest.warns(ek.ExprkitWarning, match="lack 1 of"):
        assert "".join(name[0] for name in low.predict(holed)) == "ttttWttttttttt"
    save_model(low, path)
    pd.testing.assert_frame_equal(load_model(path).predict_proba(logs), low.predict_proba(logs))


def test_a_c45_tree_of_format_1_with_categories(path):
    tree = json.loads((FORMAT_1 / "model.json").read_text())["tree"] | {"feature": [0, -1, -1], "test": [2, 0, 0]}
    levels = {"0": ["a", "b"]}
    model = of_format_1(path, tree=tree, genes=["kind"], positions=[3], levels=levels, metagenes=None, log2=None)
    new = pd.DataFrame({"note": "text", "kind": ["b", "a", "b"]})
    assert model.predict(new).tolist() == ["treated", "WT/KO", "treated"]
    assert "kind = b: treated (6.0)" in model.export_text()
