import numpy as np
import pytest

import exprkit as ek
from tests.pp.studies import counts, is_b, study

LIMIT = 11.0
FILLS = {
    "constant": lambda least: LIMIT - 3,
    "floor": lambda least: LIMIT,
    "half minimum": lambda least: least - 1,
    "fifth of the minimum": lambda least: least - np.log2(5),
}


def filled(how, changed=0):
    """Intensities with twice the material in class b, filled under the limit; and the filled cells."""
    adata = study(300, (8, 8), changed=changed)
    adata.X[:, :changed] += 4
    adata.X[is_b(adata)] += 1
    adata = adata[:, (adata.X >= LIMIT).any(axis=0)].copy()
    lost = adata.X < LIMIT
    adata.X = 2 ** np.where(lost, FILLS[how](np.where(lost, np.inf, adata.X).min(axis=0)), adata.X)
    return adata, lost


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("how", FILLS)
def test_the_fills_become_gaps(how, logged):
    adata, lost = filled(how)
    adata.X = np.log10(adata.X) if logged else adata.X
    given = adata.X.copy()
    ek.pp.mask_floors(adata)
    is_common = how in ("constant", "floor")
    np.testing.assert_array_equal(np.isnan(adata.X), lost)
    assert adata.uns["mask_floors"]["kind"] == ("common" if is_common else "per_gene")
    assert adata.uns["mask_floors"]["n_masked"] == lost.sum()
    np.testing.assert_array_equal(ek.get.unprepared(adata).X, given)


@pytest.mark.parametrize("kind", ["plain", "rounded", "counts", "logs of counts", "golub"])
def test_other_ties_are_no_floors(kind):
    adata = ek.datasets.golub() if kind == "golub" else counts(depths=0.05) if "counts" in kind else study(2000)
    if kind == "rounded":
        adata.X = adata.X.round(1)
    elif kind == "logs of counts":
        adata.X = np.log2(adata.X * 0.7 + 1)
    ek.pp.mask_floors(adata)
    assert not adata.uns["mask_floors"]["applied"]
    assert not np.isnan(adata.X).any()


def test_a_stated_kind_needs_no_evidence():
    adata = study(20)
    adata.X[:2, 0] = 1.5
    ek.pp.mask_floors(adata, "per_gene")
    assert np.argwhere(np.isnan(adata.X)).tolist() == [[0, 0], [1, 0]]


def test_bad_calls_are_refused():
    adata = filled("floor")[0]
    with pytest.raises(ek.InputError, match="per_gene"):
        ek.pp.mask_floors(adata, "half")
    adata.X[0, 0] = np.nan
    ek.pp.impute(adata, "gene_mean")
    with pytest.raises(ek.InputError, match="already imputed"):
        ek.pp.mask_floors(adata)


@pytest.mark.parametrize("how", ["floor", "half minimum"])
def test_analyze_takes_no_loading_for_change_and_its_model_takes_filled_samples(how, tmp_path):
    adata = filled(how, changed=20)[0]
    result = ek.analyze(adata, "group", n_folds=0, verbose=False)
    called = set(ek.get.differential(result).query("significant")["gene"])
    changed = set(adata.var_names[:20])
    assert called >= changed
    assert len(called - changed) <= 3
    assert any("keep_floors=True" in note for note in result.uns["analyze"]["notes"])
    ek.estimators.save_model(result, tmp_path / "model.json")
    predicted = ek.predict(tmp_path / "model.json", adata, verbose=False).obs["predicted"]
    assert predicted.tolist() == adata.obs["group"].tolist()


def test_a_second_analysis_keeps_the_input_and_may_keep_the_floors():
    adata = filled("floor")[0]
    result = ek.analyze(ek.analyze(adata, verbose=False), verbose=False)
    np.testing.assert_array_equal(ek.get.unprepared(result).X, adata.X)
    kept = ek.analyze(result, keep_floors=True, verbose=False)
    assert not {"mask_floors", "impute"} & kept.uns.keys()
