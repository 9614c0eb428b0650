"""What the functions of limma, edgeR and sva accept, refuse and return, where R is no guide."""

import pickle

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit import r
from tests.parity.limma_cases import DESIGN, MEANS, SAMPLES, counts, logs

X = logs()
FIT = r.lmFit(X, DESIGN)
TESTED = r.eBayes(FIT)

REFUSED = {
    "has 12 rows, but the data have 60 samples": lambda: r.lmFit(X.T, DESIGN),
    "design has its names in another order": lambda: r.lmFit(X, DESIGN[::-1]),
    "Make one with model_matrix": lambda: r.lmFit(X, "~ group"),
    "design must be numeric": lambda: r.lmFit(X, SAMPLES),
    "missing values for these samples: 's1'": lambda: r.lmFit(X, DESIGN.replace(31, np.nan)),
    "weights must be one per sample": lambda: r.lmFit(X, weights=[1, 2]),
    "block needs a correlation": lambda: r.lmFit(X, block=SAMPLES["patient"]),
    "strictly between -0.5 and 1": lambda: r.lmFit(X, block=SAMPLES["patient"], correlation=-0.6),
    "does not support this use of method": lambda: r.lmFit(X, method="robust"),
    "Take logs first": lambda: r.lmFit(r.DGEList(counts())),
    "needs block": lambda: r.duplicateCorrelation(X, DESIGN),
    "Replicate samples are needed": lambda: r.eBayes(r.lmFit(X, np.eye(12))),
    "Run eBayes or treat first": lambda: r.topTable(r.contrasts_fit(TESTED, [0, 1, 0, 0])),
    "count from 1": lambda: r.topTable(TESTED, coef=0),
    "coef names 'KO', but there are only": lambda: r.topTable(TESTED, coef="KO"),
    "sort_by must be one of": lambda: r.topTable(TESTED, 2, sort_by="q"),
    "a number for each of the 4 coefficients": lambda: r.contrasts_fit(FIT, [1, -1]),
    "with this fit's design as levels": lambda: r.contrasts_fit(FIT, pd.Series(1, ["age", "a", "b", "c"])),
    "There is no name 'KO'": lambda: r.makeContrasts("KO - groupwt", levels=MEANS),
    "names no level": lambda: r.makeContrasts("2 - 1", levels=["1", "2"]),
    "Cannot read 'groupKO -'": lambda: r.makeContrasts("groupKO -", levels=MEANS),
    "There is no column 'Group'": lambda: r.model_matrix("~ Group", SAMPLES),
    "There is no function 'open'": lambda: r.model_matrix("~ open('file')", SAMPLES),
    "Cannot read the formula": lambda: r.model_matrix("~ samples$group", SAMPLES),
    "age is missing or infinite for 's1'": lambda: r.model_matrix("~ age", SAMPLES.replace(31, np.nan)),
    "batch has only the level 'b1'": lambda: r.model_matrix("~ batch", SAMPLES[:6]),
    "camera needs finite values": lambda: r.camera(logs(gaps=True), [1, 2], DESIGN),
    "holds no gene set": lambda: r.camera(X, r.ids2indices({"set": ["other"]}, X.index), DESIGN),
    "gene 'g1' has -1 in sample 's2'": lambda: r.voom(counts().assign(s2=-1)),
    "ID is needed": lambda: r.avereps(X.to_numpy()),
    "batch has no label for these samples: 's12'": lambda: r.removeBatchEffect(X, ["a"] * 11 + [None]),
    "cannot be told apart": lambda: r.ComBat(X, SAMPLES["group"], DESIGN),
    "at least two batches": lambda: r.ComBat(X, ["a"] * 12),
    "ref_batch must be one of 'b1', 'b2'": lambda: r.ComBat(X, SAMPLES["batch"], ref_batch="b3"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_bad_input_is_named(words):
    with pytest.raises(ek.InputError, match=words):
        REFUSED[words]()


def test_unusual_names_stay_as_they_are():
    table = pd.DataFrame({"cell type": ["WT/KO", "1 µM"] * 6, "class": [1, 1, 2] * 4})
    design = r.model_matrix("~ 0 + `cell type` + factor(class)", table)
    assert list(design) == ["cell type1 µM", "cell typeWT/KO", "factor(class)2"]
    contrast = r.makeContrasts("`cell typeWT/KO` - `cell type1 µM`", levels=design)
    assert contrast.to_numpy().tolist() == [[-1], [1], [0]]


def test_tables_keep_repeated_names_and_annotations():
    fit = r.eBayes(r.lmFit(X.set_axis(["same"] * len(X)), DESIGN))
    fit.genes = pd.DataFrame({"symbol": X.index})
    table = r.topTable(fit, 2)
    assert set(table.index) == {"same"}
    assert list(table["symbol"]) == list(r.topTable(TESTED, 2).index)


def test_a_table_without_genes_has_its_columns():
    assert list(r.topTable(TESTED, 4, p_value=1e-30)) == ["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"]


def test_a_fit_survives_pickling_and_refuses_new_statistics():
    pd.testing.assert_frame_equal(r.topTable(pickle.loads(pickle.dumps(TESTED))), r.topTable(TESTED))
    assert FIT.t is None
    with pytest.raises(AttributeError, match="cannot be replaced"):
        FIT.Amean = 0


def test_containers_are_subset_together():
    y = r.DGEList(counts(), samples=SAMPLES, genes=counts().index, remove_zeros=True)
    part = r.voom(y[:40, (SAMPLES["group"] != "wt")], plot=True, save_plot=True)[["g2", "g1"], :4]
    assert list(part.design) == ["(Intercept)", "groupKO"]
    assert list(part.genes["ID"]) == list(part.weights.index) == ["g2", "g1"]
    assert list(part.targets["age"]) == [31, 45, 38, 61]
    assert y.counts.any(axis=1).all()


def test_one_call_gives_one_notice():
    with pytest.warns(ek.DiffersFromRWarning) as caught:
        r.removeBatchEffect(X, pd.Categorical(SAMPLES["batch"], ["b0", "b1", "b2"]), covariates=SAMPLES["age"])
    assert [warning.message.rows for warning in caught] == [("an_unused_batch_level", "covariates_are_centred")]
