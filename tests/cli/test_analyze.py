"""``exprkit analyze`` from files to a results folder."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.estimators import GeneMeanImputer

ANALYZE = "analyze expr.tsv --samples samples.csv --impute knn -o out"


WITHOUT_CLASSES = {"result.h5ad", "report.html", "genes.tsv", "results.xlsx", "exprkit-files.json"}


def files_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_whole_analysis(run, study):
    outcome = run(f"{ANALYZE} --group known")
    assert outcome.status == 0
    assert "unlogged" in outcome.err
    assert files_in("out") == WITHOUT_CLASSES | {
        *("sam.tsv", "signature.tsv", "signature.json", "tree.txt", "model.json", "metagenes.tsv", "labels.tsv"),
    }
    result = anndata.read_h5ad("out/result.h5ad")
    np.testing.assert_allclose(result.layers["unlogged"], 2**study.X, rtol=1e-12)
    for name, column in (("sam.tsv", 0), ("genes.tsv", "gene")):
        genes = pd.read_csv(f"out/{name}", sep="\t", index_col=column)
        assert genes.loc[study.var_names[study.var["changed"]], "significant"].all()
    assert genes.index[0] in outcome.out
    assert list(result.obs["propagated"]) == list(study.obs["group"])
    assert list(pd.read_excel("out/results.xlsx", None, engine="openpyxl")) == [
        "g2 vs g1",
        "Prepared values",
        "Sample checks",
        "Samples",
    ]

    direct = ek.analyze(ek.read("expr.tsv", samples="samples.csv"), "known", impute="knn", verbose=False)
    np.testing.assert_array_equal(result.X, direct.X)
    pd.testing.assert_frame_equal(ek.get.differential(result), ek.get.differential(direct), check_dtype=False)


def test_the_options_that_turn_the_new_steps_off_give_the_single_steps_numbers(run, study):
    assert run(f"{ANALYZE} --group known --normalize none --no-filter-genes --subject none --test sam").status == 0
    direct = ek.read("expr.tsv", samples="samples.csv")
    ek.pp.log2(direct)
    ek.pp.impute(direct, "knn")
    ek.tl.sam(direct, "known")
    result = anndata.read_h5ad("out/result.h5ad")
    np.testing.assert_allclose(np.where(result.layers["was_missing"], np.nan, result.X), study.X, rtol=1e-12)
    pd.testing.assert_frame_equal(result.varm["sam"], direct.varm["sam"], check_index_type=False)
    assert result.uns["rank_genes_groups"]["params"]["method"] == "sam"


@pytest.mark.parametrize("kept_cells", [10**6, 20_000], ids=["in memory", "on disk"])
def test_clear_classes_are_told_apart_and_each_fold_is_filled_once(run, study, monkeypatch, kept_cells):
    monkeypatch.setattr("exprkit.study.folds._KEPT_CELLS", kept_cells)
    adata = ek.datasets.simulate(200, (20, 20), changed=0.2, effect=2, missing=0.05)
    ek.write(adata, "gappy.h5ad")
    fit, sizes = GeneMeanImputer.fit, []
    monkeypatch.setattr(GeneMeanImputer, "fit", lambda self, X, *_, **__: sizes.append(len(X)) or fit(self, X))
    outcome = run("analyze gappy.h5ad --group group --impute gene_mean -o out")
    assert (outcome.status, sizes.count(32)) == (0, 5)

    result = anndata.read_h5ad("out/result.h5ad")
    accuracies = {key: result.uns[key]["cv"]["accuracy"] for key in ("multistep_tree", "select_genes", "classify")}
    assert min(accuracies.values()) > 0.8
    assert f"{accuracies['multistep_tree']:.1%}" in outcome.out


def test_example(run, study):
    outcome = run("analyze --example")
    assert outcome.status == 0
    assert "M27891_at" in outcome.out
    assert {"result.h5ad", "sam.tsv", "report.html"} <= files_in("exprkit-results")


def test_no_log_leaves_the_values(run, study):
    assert run(f"{ANALYZE} --no-log").status == 0
    assert anndata.read_h5ad("out/result.h5ad").X.max() > 1000


def test_time_course_without_classes(run, study):
    assert run(ANALYZE).status == 0
    assert files_in("out") == WITHOUT_CLASSES
    assert study.var.loc[pd.read_csv("out/genes.tsv", sep="\t")["gene"][:10], "changed"].all()
    assert "No classes were given. --group could name" in Path("out/report.html").read_text("utf-8")


def test_contrast_of_two_among_three_classes(run, study):
    study.obs.assign(three=["WT/KO"] * 5 + ["other"] * 4 + ["=b"] * 5).to_csv("samples.csv")
    assert run(f"{ANALYZE} --group three --groups WT/KO --reference =b").status == 0
    result = anndata.read_h5ad("out/result.h5ad")
    for step in ("sam", "select_genes", "multistep_tree"):
        assert list(result.uns[step]["classes"]) == ["=b", "WT/KO"]


def test_one_known_sample_per_class_still_gives_labels(run, study):
    study.obs.assign(few=study.obs["group"].where(np.arange(14) % 7 == 0)).to_csv("samples.csv")
    assert run(f"{ANALYZE} --group few").status == 0
    assert list(pd.read_csv("out/labels.tsv", sep="\t")["propagated"]) == list(study.obs["group"])


def test_a_file_that_was_imputed_unlogged_is_logged_and_filled_anew(run, study):
    run("impute expr.tsv --samples samples.csv --method gene_mean -o filled.h5ad")
    assert run("sam filled.h5ad --group group --impute knn --drop-sample sample2 -o again").status == 0
    assert run("sam expr.tsv --samples samples.csv --group group --impute knn --drop-sample sample2 -o out").status == 0
    assert Path("again/sam.tsv").read_text() == Path("out/sam.tsv").read_text()
    assert anndata.read_h5ad("out/result.h5ad").n_obs == 13


def test_analysing_a_result_again_leaves_nothing_of_the_first_run(run, study):
    run(f"{ANALYZE} --group known")
    assert run("analyze out/result.h5ad -o again").status == 0
    first, again = (anndata.read_h5ad(f"{folder}/result.h5ad") for folder in ("out", "again"))
    np.testing.assert_array_equal(again.X, first.X)
    assert (list(again.obs), list(again.var)) == ([*study.obs, "size_factor"], ["never_measured"])
    assert not {"sam", "select_genes", "multistep_tree", "classify", "propagate_labels"} & set(again.uns)
    assert (list(again.obsm), list(again.obsp), "sam" in again.varm) == (["check_samples_pca"], [], False)


def test_maxquants_decoys_are_left_out(run, study):
    table = (2 ** study.to_df().T).fillna(0).add_prefix("LFQ intensity ").rename_axis("Protein IDs")
    flags = {"Reverse": ["+"] * 2 + [""] * 148, "Potential contaminant": [""] * 149 + ["+"]}
    table.assign(**{"Majority protein IDs": table.index}, **flags).to_csv("proteinGroups.txt", sep="\t")
    command = "sam proteinGroups.txt --samples samples.csv --group group --impute knn -o out --overwrite"
    for options, kept in (("", study.var_names[2:-1]), ("--keep-flagged", study.var_names)):
        assert run(f"{command} {options}").status == 0
        assert list(anndata.read_h5ad("out/result.h5ad").var_names) == list(kept)


def test_earlier_results_are_replaced_only_on_request(run, study):
    run(f"{ANALYZE} --group group")
    Path("out/mine.txt").write_text("keep")
    before = Path("out/result.h5ad").read_bytes()
    refused = run(ANALYZE)
    assert (refused.status, "--overwrite" in refused.err) == (1, True)
    assert Path("out/result.h5ad").read_bytes() == before
    assert run(f"{ANALYZE} --overwrite").status == 0
    assert files_in("out") == WITHOUT_CLASSES | {"mine.txt"}


def test_a_failure_while_writing_leaves_the_earlier_results(run, study, monkeypatch):
    run(ANALYZE)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ek.io, "write_table", fail)
    outcome = run(f"{ANALYZE} --overwrite --seed 2")
    assert (outcome.status, "No space left" in outcome.err) == (1, True)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def set_cells(cells, text):
    table = pd.read_csv("expr.tsv", sep="\t", index_col=0, dtype=str)
    table.loc[cells] = text
    table.to_csv("expr.tsv", sep="\t", na_rep="NA")


@pytest.mark.parametrize(
    ("cells", "text", "options", "words"),
    [
        (("gene5", "sample3"), "high", "--group group", ["high", "sample3"]),
        (("gene5", "sample3"), "-Inf", "--group group", ["gene5", "sample3", "log of zero"]),
        ((slice(None), "sample4"), "NA", "--group group", ["sample4", "no value"]),
        (None, None, "--group grup", ["'grup'", "'group'"]),
        (None, None, "--group lonely", ["'b'"]),
        (None, None, "--group group --subject nobody", ["'nobody'"]),
        (None, None, "--group group --reference g9", ["'g9'"]),
        (None, None, "--group group --fdr 5", ["fdr", "fraction"]),
        (None, None, "--group group --impute magic", ["'magic'", "'knn'"]),
        (None, None, "--group group --gene-sets absent.gmt", ["absent.gmt"]),
        (None, None, "--time group", ["'group'", "numbers"]),
    ],
)
def test_bad_input_gets_one_message_and_no_output(run, study, cells, text, options, words):
    if cells:
        set_cells(cells, text)
    outcome = run(f"{ANALYZE} {options}")
    assert outcome.status == 1
    (message,) = [line for line in outcome.err.splitlines() if line.startswith("Error: ")]
    assert all(word in message for word in words), message
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["analyze", "analyze expr.tsv --example", "analyze --nonsense", "impute expr.tsv"])
def test_mistyped_commands_exit_with_2(run, study, command):
    outcome = run(command)
    assert (outcome.status, "Usage:" in outcome.err) == (2, True)


def test_ctrl_c_exits_with_130(run, study, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(ek.tl, "sam", interrupt)
    assert run(f"{ANALYZE} --group group").status == 130
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("code", "way_out"), [(0, "--zeros-are-gaps"), (-999, "--missing -999"), (9999, "--missing 9999")]
)
def test_a_code_for_gaps_in_logged_data_is_not_taken_as_a_value(run, study, code, way_out):
    (study.to_df().T + 15).fillna(code).to_csv("expr.tsv", sep="\t")
    command = "sam expr.tsv --samples samples.csv --group group --impute knn -o out"
    refused = run(command)
    assert (refused.status, way_out in refused.err) == (1, True)
    assert run(f"{command} {way_out}").status == 0
    np.testing.assert_array_equal(anndata.read_h5ad("out/result.h5ad").layers["was_missing"], np.isnan(study.X))
