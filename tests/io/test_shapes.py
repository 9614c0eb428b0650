"""A table that is not plainly one quantity by samples is never read as if it were, and the advice given works."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprkit as ek
from exprkit.study.view import expression_view

RNG = np.random.default_rng(0)
GENES = pd.Index([f"g{n}" for n in range(80)], name="gene")
SAMPLES = ["WT_1", "WT_2", "WT_3", "KO_1", "KO_2", "KO_3"]
LOGS = pd.DataFrame(RNG.normal(22, 2, (80, 1)) + RNG.normal(0, 0.4, (80, 6)), GENES, SAMPLES).round(4)
NOISE = pd.DataFrame(RNG.normal(8, 1, (80, 6)), GENES, SAMPLES).round(4)
RAW = (2**LOGS).round(1)
COUNTS = (2 ** (LOGS - 16)).round().astype(int)
P_VALUES = pd.DataFrame(RNG.uniform(size=(80, 6)), GENES, SAMPLES)
MW = RNG.lognormal(4, 0.7, 80).round(1)
SHEET = pd.DataFrame({"group": [name[:2] for name in SAMPLES]}, SAMPLES)


def beside(**parts):
    """The frames side by side, each under its template of names."""
    return pd.concat([frame.rename(columns=template.format) for template, frame in parts.items()], axis=1)


def long(sample="sample", gene="gene", value="value", **further):
    table = LOGS.rename_axis(index=gene, columns=sample).T.stack().rename(value).reset_index()
    return table.assign(**further).set_index(sample)


def check(adata, expected):
    assert list(adata.obs_names) == list(expected.columns)
    assert list(adata.var_names) == list(expected.index)
    assert_allclose(adata.X.T, expected)


def advice(error):
    """The options, with values, that a message names; the first of each."""
    found = re.findall(r"(\w+)=(\[.*?\]|'.*?'|True|False)", str(error))
    return {name: ast.literal_eval(value) for name, value in reversed(found)}


SETTLED = {
    "replicates of classes": (LOGS, LOGS),
    "a bait far above its control": (RAW * [1, 1, 1, 300, 300, 300],) * 2,
    "a blank": (RAW.assign(blank=MW),) * 2,
    "a sample that is shifted": (NOISE + np.array([0, 0, 3, 0, 0, 0]),) * 2,
    "a reference of zeros": ((NOISE - 8).assign(WT_1=0),) * 2,
    "samples named like annotations": (
        NOISE.set_axis(["Protein", "Peptide", "Response", "Gel", "Area", "Total"], axis=1),
    )
    * 2,
    "annotations named like samples": (LOGS.assign(Protein=range(80), Total=LOGS.sum(axis=1)), LOGS),
    "statistics of the samples": (LOGS.assign(WT_mean=LOGS.WT_1, WT_sd=P_VALUES.WT_1, Mean=LOGS.mean(axis=1)), LOGS),
    "a value and its p-value": (beside(**{"{} Signal": RAW, "{} p-value": P_VALUES}), RAW),
    "a bare value and its deviation": (beside(**{"{}": LOGS, "{}_SD": P_VALUES}), LOGS),
    "one quantity and others without it": (beside(**{"LFQ {}": RAW}).assign(MW=MW), RAW.add_prefix("LFQ ")),
    "long": (long(), LOGS),
    "long, genes first": (long(sample="Run").reset_index().set_index("gene"), LOGS),
    "long with limits and ages": (long(gene="analyte", limit=np.tile(MW, 6), weight=np.repeat(MW[:6], 80)), LOGS),
    "long with only the genes named": (long(sample="who"), LOGS),
    "samples in rows": (LOGS.T.rename_axis("Sample ID"), LOGS),
    "samples in rows, with classes": (NOISE.T.rename_axis("Sample").assign(state=SHEET.group), NOISE),
    "samples in rows, with a label": (LOGS.T.rename_axis("id").assign(label=[0, 0, 0, 1, 1, 1]), LOGS),
    "samples in rows, of patients at times": (
        LOGS.T.rename_axis("sample").assign(patient=list("abcabc"), visit=list("xxxyyy")),
        LOGS,
    ),
    "annotations that cross": (LOGS.assign(file=list("abcd") * 20, adduct=list("xxxxyyyy") * 10), LOGS),
    "a corner that heads the samples": (LOGS.rename_axis("Sample"), LOGS),
    "few genes in many samples": ((RNG.normal(size=(6, 1)) * 3 + NOISE.T).rename_axis(None),) * 2,
}


@pytest.mark.parametrize(("table", "expected"), SETTLED.values(), ids=SETTLED)
def test_the_file_settles_it(file, table, expected):
    check(ek.read(file(table.to_csv())), expected)


DOUBTFUL = {
    "counts and TPM": (beside(**{"{}_count": COUNTS, "{}_TPM": RAW}), ["quantity"], COUNTS),
    "quantities in front": (beside(**{"Raw: {}": RAW, "Normalised: {}": RAW * 2}), ["quantity"], RAW),
    "quantities in brackets": (beside(**{"area({})": RAW, "height({})": RAW / 2}), ["quantity"], RAW),
    "samples with brackets": (
        beside(**{"Area: {}.raw (F1)": RAW, "Norm. Area: {}.raw (F1)": RAW * 2}),
        ["quantity"],
        RAW.add_suffix(".raw (F1)"),
    ),
    "more annotations than samples": (
        beside(**{"Area: {}": RAW.iloc[:, :2]}).assign(MW=MW, pI=NOISE.WT_1, hits=NOISE.WT_2),
        ["sample_pattern"],
        RAW.iloc[:, :2],
    ),
    "quantities of no known name": (beside(**{"{}.foo": LOGS, "{}.bar": COUNTS}), ["quantity"], LOGS),
    "bare and normalised": (beside(**{"{}": RAW, "{}_norm": RAW * 2}), ["quantity"], RAW),
    "a weight beside logs": (LOGS.assign(MW=MW, Length=range(80)), ["annotations"], LOGS),
    "a weight beside noise": (NOISE.assign(MW=MW), ["annotations"], NOISE),
    "a weight beside intensities": (RAW.assign(MW=MW), ["annotations"], RAW),
    "a share beside counts": (COUNTS.assign(GC=P_VALUES.WT_1), ["annotations"], COUNTS),
    "an unlogged sample": (LOGS.assign(KO_1=RAW.KO_1), ["sample_pattern"], LOGS.assign(KO_1=RAW.KO_1)),
    "a logged sample": (RAW.assign(KO_1=LOGS.KO_1), ["sample_pattern"], RAW.assign(KO_1=LOGS.KO_1)),
    "long with two values": (long(other=range(480)), ["quantity"], LOGS),
    "long without telling names": (long("a", "b", "c"), ["sample_column", "id_column", "quantity"], LOGS),
    "samples in unnamed rows": (LOGS.T, ["transpose"], LOGS),
    "noise in unnamed rows": (NOISE.T, ["transpose"], NOISE),
    "one sample's quantities": (
        RAW.iloc[:, :2].set_axis(["est_counts", "tpm"], axis=1),
        ["sample_pattern"],
        RAW.iloc[:, :1].set_axis(["est_counts"], axis=1),
    ),
}


@pytest.mark.parametrize(("table", "options", "expected"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_doubt_is_refused_with_advice_that_works(file, table, options, expected):
    path = file(table.to_csv())
    with pytest.raises(ek.InputError) as caught:
        ek.read(path)
    advised = advice(caught.value)
    check(ek.read(path, **{name: advised[name] for name in options}), expected)


BY_SHEET = {
    "a weight": (LOGS.assign(MW=MW), SHEET, LOGS),
    "samples in rows": (NOISE.T, SHEET, NOISE),
    "long": (long("a", "b", "c"), SHEET, LOGS),
    "one of two quantities": (
        beside(**{"{} count": COUNTS, "{} area": RAW}),
        SHEET.rename(index="{} area".format),
        RAW,
    ),
    "names within names": (
        LOGS.add_prefix("run.").add_suffix(".sorted"),
        SHEET,
        LOGS.add_prefix("run.").add_suffix(".sorted"),
    ),
    "paths": (LOGS.rename(columns=r"D:\raw\{}.raw".format), SHEET, LOGS.rename(columns=r"D:\raw\{}.raw".format)),
    "a sample named like an annotation": (
        LOGS.rename(columns={"KO_3": "Length"}),
        SHEET.rename(index={"KO_3": "Length"}),
        LOGS.rename(columns={"KO_3": "Length"}),
    ),
}


@pytest.mark.parametrize(("table", "sheet", "expected"), BY_SHEET.values(), ids=BY_SHEET)
def test_the_sheet_settles_it(file, table, sheet, expected):
    adata = ek.read(file(table.to_csv()), samples=sheet)
    check(adata, expected)
    assert list(adata.obs["group"]) == list(SHEET.group)


@pytest.mark.parametrize(("logs", "unlogged"), [(LOGS, RAW), (NOISE - 8, 2 ** (NOISE - 8))], ids=["levels", "ratios"])
def test_an_unlogged_sample_is_asked_about_even_if_the_sheet_lists_it(file, logs, unlogged):
    path = file(logs.assign(KO_2=unlogged.KO_2).to_csv())
    with pytest.raises(ek.InputError, match="Is 'KO_2' on another scale"):
        ek.read(path, samples=SHEET)
    with pytest.warns(ek.ExprkitWarning, match="'KO_2'"):
        assert ek.read(path, samples=SHEET, scale="log2").n_obs == 6


def test_a_pattern_names_the_samples(file):
    path = file(beside(**{"x {}": LOGS, "y {}": NOISE}).to_csv())
    check(ek.read(path, sample_pattern="y *"), NOISE)
    assert list(ek.read(path, sample_pattern="x WT_1|y KO*").obs_names) == ["x WT_1", "y KO_1", "y KO_2", "y KO_3"]
    with pytest.raises(ek.InputError, match="No column of numbers matches"):
        ek.read(path, sample_pattern="z *")


def test_a_long_table_gives_its_annotations_and_gaps(file):
    adata = ek.read(file(long(limit=np.tile(MW, 6), state=np.repeat(SHEET.group.values, 80))[1:].to_csv()))
    assert (list(adata.obs["state"]), adata.var["limit"]["g0"]) == (list(SHEET.group), MW[0])
    assert np.argwhere(np.isnan(adata.X)).tolist() == [[0, 79]]


@pytest.mark.parametrize("classes", [list(SHEET.group), [0, 0, 0, 1, 1, 1]], ids=["words", "codes"])
@pytest.mark.parametrize("options", [{}, {"format": "MetaboAnalyst"}])
def test_metaboanalyst_both_ways_round(file, classes, options):
    rows = LOGS.T.rename_axis("Sample")
    rows.insert(0, "Disease", classes)
    for table in (rows, rows.astype(object).T.rename_axis("Sample")):
        adata = ek.read(file(table.to_csv()), **options)
        check(adata, LOGS)
        assert list(adata.obs["Disease"]) == classes


def test_decoys_and_contaminants_are_known_by_their_ids(file):
    var = ek.read(file("gene,a\nREV__P1,1\nCON__P2,2\nREV1,3\nRev_erb,4\n")).var
    assert var.to_dict("list") == {"decoy": [True, False, False, False], "contaminant": [False, True, False, False]}


def test_the_scale_is_the_users_or_else_guessed_and_is_said(file):
    path = file(LOGS.to_csv())
    for stated, name, source, words in [
        (None, "log2", "guess", "Base 2 is assumed"),
        ("log10", "log10", "user", "base 10"),
    ]:
        adata = ek.read(path, scale=stated)
        scale = expression_view(adata).scale
        assert (scale.name, scale.source) == (name, source)
        assert words in adata.uns["read"]["notes"][-1]
    with pytest.raises(ek.InputError, match="scale must be one of"):
        ek.read(path, scale="decibel")
