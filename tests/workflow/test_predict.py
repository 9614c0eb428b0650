from functools import cache

import numpy as np
import pytest
from anndata import AnnData

import exprkit as ek
from exprkit.core.scale import Scale
from exprkit.study.scale import record_scale
from exprkit.study.view import expression_view
from tests.properties.forms import assert_same


def study(part):
    """Logs of training samples (0) or of new ones (1)."""
    adata = ek.datasets.simulate(300, (40, 40), changed=0.2, effect=0.8)[part::2].copy()
    adata.var["symbol"] = adata.var_names.str.upper()
    return adata


def with_values(X, like=None):
    like = study(1) if like is None else like
    return AnnData(X, like.obs, like.var)


@cache
def trained(classifier="linear", form="logs"):
    adata = study(0)
    if form != "logs":
        adata = with_values(2**adata.X - 60 * (form == "negatives"), adata)
        ek.pp.normalize(adata)
        ek.pp.log2(adata)
    ek.tl.classify(adata, "group", classifier=classifier, n_folds=0)
    return ek.estimators.load_model(adata)


def predict(model, adata, *arguments, **options):
    return ek.predict(model, adata, *arguments, **options, verbose=False)


FORMS = {
    "another level": lambda logs: logs - 3,
    "a loading of its own": lambda logs: 2 ** (logs + np.linspace(-3, 3, len(logs))[:, None]),
    "a tiny unit": lambda logs: 2**logs * 1e-6,
    "natural logs": lambda logs: logs * np.log(2),
    "logs to base 10": lambda logs: logs * np.log10(2) + 1,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("classifier", "training"), [("linear", "logs"), ("linear", "raw"), ("tree", "raw")])
def test_loading_unit_level_and_base_change_nothing(classifier, training, form):
    model, new = trained(classifier, training), study(1)
    expected, changed = predict(model, new).obsm["probabilities"], with_values(FORMS[form](new.X))
    assert not np.isnan(expected).any()
    np.testing.assert_allclose(predict(model, changed).obsm["probabilities"], expected, atol=1e-6)
    np.testing.assert_allclose(predict(model, changed[[7]]).obsm["probabilities"], expected[[7]], atol=1e-6)


@pytest.mark.parametrize("factor", [1e-4, 0.25, 4])
def test_a_factor_changes_nothing_in_data_with_negative_values(factor):
    model, values = trained("linear", "negatives"), 2 ** study(1).X - 60
    expected, found = (predict(model, with_values(values * each)).obsm["probabilities"] for each in (1, factor))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_tree_that_was_not_normalised_still_copes_with_another_level():
    new = study(1)
    assert predict(trained("tree"), with_values(new.X + 3), "group").uns["predict"]["scores"]["accuracy"] > 0.8


def test_a_stated_base_and_earlier_steps_are_undone():
    new = with_values(study(1).X * np.log10(2))
    record_scale(expression_view(new), Scale.named("log10"))
    ek.pp.normalize(new, "quantile")
    np.testing.assert_allclose(*(predict(trained(), each).obsm["probabilities"] for each in (new.T, study(1))))


@pytest.mark.parametrize("classifier", ["linear", "tree"])
def test_absent_genes_are_bridged_and_symbols_matched(classifier):
    model, new = trained(classifier, "raw"), study(1)
    fewer = predict(model, new[:, np.arange(300) % 4 > 0], "group")
    assert fewer.uns["predict"]["scores"]["accuracy"] > 0.8
    assert any("The data lack" in note for note in fewer.uns["predict"]["notes"])
    other = AnnData(np.hstack([new.X + 0.1, new.X - 0.1]), new.obs)
    other.var["hugo"] = np.tile(new.var["symbol"], 2)
    found = predict(model, other, gene_symbols="hugo")
    np.testing.assert_allclose(found.obsm["probabilities"], predict(model, new).obsm["probabilities"])
    with pytest.raises(ek.InputError, match="same kind of gene names"):
        predict(model, with_values(new.X, AnnData(new.X, new.obs)))


def test_unlike_samples_get_a_reason_and_no_class(tmp_path):
    new, random = study(1), np.random.default_rng(0)
    new.X[0], new.X[1], new.X[2], new.X[3, 20:] = random.permutation(new.X[0]), 8.0, np.nan, np.nan
    new.X[4] += random.normal(0, 2.5, 300)
    result = predict(trained(), new, "group")
    table = ek.get.predictions(result)
    assert table["predicted"].isna().tolist() == table["p_g1"].isna().tolist() == [True] * 5 + [False] * 35
    reasons = zip(["high and low", "high and low", "gaps", "gaps", "far from"], table["unlike_training"], strict=False)
    assert all(expected in reason for expected, reason in reasons)
    ek.write(result, tmp_path / "result.h5ad")
    assert_same(ek.get.predictions(ek.read(tmp_path / "result.h5ad")), table)


@pytest.mark.parametrize("n_unlogged", [1, 39])
def test_a_sample_on_another_scale_than_its_file_is_marked_and_harms_no_other(n_unlogged):
    new = study(1)
    new.X[:n_unlogged] = 2 ** new.X[:n_unlogged]
    odd = 0 if n_unlogged == 1 else 39
    found, expected = (predict(trained(), each).obsm["probabilities"] for each in (with_values(new.X), study(1)))
    expected[odd] = np.nan
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("samples", [slice(None), slice(16, None)])
def test_aligning_removes_the_shifts_of_another_platform_even_from_an_uneven_cohort(samples):
    new = with_values(study(1).X + np.random.default_rng(0).normal(0, 3, 300))[samples]
    plain, aligned = (predict(trained(), new, "group", align_cohort=align) for align in (False, True))
    assert plain.obs["predicted"].isna().all()
    assert any("align_cohort=True" in note for note in plain.uns["predict"]["notes"])
    assert (aligned.obs["predicted"] == aligned.obs["group"]).mean() > 0.9
    with pytest.raises(ek.InputError, match="at least 10 samples"):
        predict(trained(), new[:3], align_cohort=True)


def test_known_classes_may_be_pooled_unknown_or_all_the_same():
    adata = ek.datasets.simulate(100, (8, 8, 8, 8), changed=0.4, effect=2)
    ek.tl.classify(adata, "group", groups={"ill": ["g2", "g3"]}, reference="g1", n_folds=0)
    record = predict(adata, adata, "group").uns["predict"]
    assert record["scores"]["confusion"].sum(axis=1).tolist() == [8, 16]
    assert any("does not know 'g4'" in note for note in record["notes"])
    scores = predict(adata, adata[:8], "group").uns["predict"]["scores"]
    assert (scores["better_than_chance"], "all of one class" in scores["verdict"]) == (False, True)
    with pytest.raises(ek.InputError, match="No sample has one of the model's classes"):
        predict(adata, adata[24:], "group")
