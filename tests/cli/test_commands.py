"""The commands for single steps."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import exprkit as ek
from exprkit.cli._app import app
from exprkit.estimators.imputers import IMPUTERS

DATA = "expr.tsv --samples samples.csv"


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


@pytest.mark.parametrize("name", [info.callback.__name__.replace("_", "-") for info in app.registered_commands])
def test_help_has_an_example(run, name):
    outcome = run(f"{name} --help")
    assert (outcome.status, f"    exprkit {name} " in outcome.out) == (0, True)


@pytest.mark.filterwarnings("ignore:.* fills were negative")
@pytest.mark.parametrize("method", IMPUTERS)
def test_impute_gives_what_python_gives(run, study, method):
    options = {"time": "minutes"} if method == "pknn" else {}
    assert run(f"impute {DATA} --method {method} -o filled.tsv" + " --time minutes" * bool(options)).status == 0
    expected = ek.read("expr.tsv", samples="samples.csv")
    ek.pp.impute(expected, method, **options)
    np.testing.assert_array_equal(ek.read("filled.tsv").X, expected.X)


def test_impute_passes_options_on(run, study):
    assert run(f"impute {DATA} --log --method mice --option m=2 --option store_draws=true -o sets.h5ad").status == 0
    assert {"draw_1", "draw_2", "unlogged"} <= set(anndata.read_h5ad("sets.h5ad").layers)
    assert "no option 'k'" in run(f"impute {DATA} --method mice -k 3 -o other.h5ad").err


def test_an_unknown_output_format_is_refused_before_the_work(run, study):
    outcome = run(f"impute {DATA} -o filled.docx")
    assert (outcome.status, "Reading" in outcome.err, ".h5ad" in outcome.err) == (1, False, True)


def test_convert_keeps_values_and_never_overwrites_unasked(run, study):
    assert run(f"convert {DATA} -o expr.gct").status == 0
    converted = ek.read("expr.gct")
    np.testing.assert_array_equal(converted.X, ek.read("expr.tsv").X)
    assert list(converted.obs["group"]) == list(study.obs["group"])
    assert run("convert expr.gct -o expr.tsv").status == 1
    assert run("convert expr.gct -o expr.tsv --overwrite").status == 0


def test_messages_name_flags_not_python_options(run, study):
    Path("latin.csv").write_bytes("gène,a,b\nx,1,2\n".encode("latin-1"))
    assert "--encoding" in run("convert latin.csv -o out.h5ad").err
    assert run("convert latin.csv --encoding latin-1 -o out.h5ad").status == 0


def test_users_text_is_never_respelled(run, study):
    outcome = run("convert time=24h/name=liver.tsv -o out.h5ad")
    assert (outcome.status, "time=24h/name=liver.tsv" in outcome.err, "--time" in outcome.err) == (1, True, False)


def test_differential_with_an_outcome_and_a_covariate(run, study):
    study.obs.assign(dose=study.obs["group"].cat.codes + np.linspace(0, 0.1, 14), age=np.arange(14) % 4).to_csv(
        "samples.csv"
    )
    assert run(f"differential {DATA} --outcome dose --covariate age -o out").status == 0
    assert study.var.loc[table("out/genes.tsv")["gene"][:20], "changed"].all()


@pytest.mark.parametrize(
    ("design", "kind"), [("--group group --pairs patient", "paired"), ("--outcome minutes", "quantitative")]
)
def test_sam_designs(run, study, design, kind):
    assert run(f"sam {DATA} --impute knn {design} -o out").status == 0
    assert kind in anndata.read_h5ad("out/result.h5ad").uns["sam"]["design"]
    assert study.var.loc[table("out/sam.tsv").index[:20], "changed"].all()


def test_select_genes(run, study):
    assert run(f"select-genes {DATA} --impute knn --group group --method fscore --n-genes 4 -o out").status == 0
    assert list(study.var.loc[table("out/signature.tsv").index, "changed"]) == [True] * 4


def test_propagate_labels(run, study):
    assert run(f"propagate-labels {DATA} --impute knn --known known -o out").status == 0
    assert list(table("out/labels.tsv")["propagated"]) == list(study.obs["group"])


def test_a_saved_tree_predicts_raw_samples_with_genes_in_another_order(run, study):
    Path("sets.gmt").write_text("\t".join(["changed", "", *study.var_names[study.var["changed"]]]) + "\n")
    assert run(f"multistep-tree {DATA} --impute knn --group group --gene-sets sets.gmt -o out").status == 0
    assert set(table("out/enrichment.tsv")["gene_set"]) == {"changed"}
    table("expr.tsv").iloc[::-1, [2, 11]].to_csv("new.csv")
    assert run("predict out/model.json new.csv -o predicted.tsv").status == 0
    assert table("predicted.tsv")["predicted"].to_dict() == {"sample3": "g1", "sample12": "g2"}


def test_a_tree_grown_on_logs_predicts_unlogged_samples(run, study):
    ek.write(study, "logged.h5ad")
    assert run("multistep-tree logged.h5ad --impute knn --group group --folds 0 -o out").status == 0
    assert run("predict out/model.json expr.tsv -o predicted.tsv").status == 0
    assert (table("predicted.tsv")["predicted"] == study.obs["group"].astype(str)).sum() >= 13


def test_a_lone_sample_of_ratios_is_logged_as_the_training_data_were(run, study):
    logs = ek.datasets.simulate(150, (7, 7), changed=0.3, effect=2)
    logs.X = (logs.X - logs.X.mean(axis=0)) / 4
    ratios = anndata.AnnData(2**logs.X, logs.obs, logs.var)
    ek.write(ratios, "train.h5ad")
    assert run("multistep-tree train.h5ad --group group --folds 0 -o out --log").status == 0
    for data in (ratios, logs):
        for sample in (0, 13):
            ek.write(data[[sample]], "new.tsv")
            outcome = run("predict out/model.json new.tsv -o predicted.tsv --overwrite")
            assert ("transformed" in outcome.err) == (data is ratios)
            assert table("predicted.tsv")["predicted"].item() == logs.obs["group"].iloc[sample]


def test_annotations_are_not_lost_by_writing_text_over_the_input(run, study):
    table("expr.tsv").assign(Description="a gene").to_csv("expr.tsv", sep="\t")
    before = Path("expr.tsv").read_bytes()
    outcome = run("impute expr.tsv --method knn -o expr.tsv --overwrite")
    assert (outcome.status, "is the input" in outcome.err, Path("expr.tsv").read_bytes()) == (1, True, before)
    assert "not the annotations 'Description'" in run("convert expr.tsv -o plain.csv").err


def test_comparisons_write_a_table_and_a_plot(run, study):
    imputers = "compare-imputers expr.tsv --method knn --method gene_mean -k 3 -k 5 --rate 0.1 --repeats 2"
    assert run(f"{imputers} -o i.tsv --plot i.png").status == 0
    assert len(table("i.tsv")) == 6
    classifiers = f"compare-classifiers {DATA} --impute knn --group group --method sam_c45 --folds 3 --repeats 2"
    assert run(f"{classifiers} -o c.tsv --plot c.png").status == 0
    assert (table("c.tsv")["accuracy"] > 0.7).tolist() == [True, True]
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("i.png", "c.png"))


def test_the_example_takes_a_scale(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("convert --example --scale log10 -o example.h5ad").status == 0
    assert ek.read("example.h5ad").uns["scale"]["X"]["name"] == "log10"


def test_impute_says_that_zeros_stay(run, study):
    (2 ** (study.to_df().T + 10)).fillna(0).to_csv("zeros.tsv", sep="\t")
    assert "add --zeros-are-gaps" in run("impute zeros.tsv --method knn -o kept.tsv").err
    assert run("impute zeros.tsv --method knn --zeros-are-gaps -o filled.tsv").status == 0
    assert (ek.read("filled.tsv").X > 0).all()
