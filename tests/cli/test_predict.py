from pathlib import Path

import pandas as pd


def test_predictions_are_scored_into_a_folder_or_beside_a_table(run, study):
    assert run("classify expr.tsv --samples samples.csv --group group --impute knn --folds 0 -o out").status == 0
    command = "predict out/model.json expr.tsv --samples samples.csv --group group"
    outcome = run(f"{command} -o checked")
    assert (outcome.status, "Better than chance" in outcome.out, "known / predicted" in outcome.out) == (0, True, True)
    table = pd.read_csv("checked/predictions.tsv", sep="\t", index_col="sample")
    assert table["predicted"].tolist() == table["known"].tolist() == study.obs["group"].tolist()
    assert "earlier results" in run(f"{command} -o checked").err
    assert run(f"{command} -o calls.csv").status == 0
    assert all(Path(name).is_file() for name in ("checked/report.html", "calls.csv", "calls.html"))
    assert "--align-cohort" in run("predict out/model.json expr.tsv --help").out


def test_the_folder_of_the_model_is_left_alone(run, study):
    assert run("classify expr.tsv --samples samples.csv --group group --impute knn --folds 0 -o out").status == 0
    before = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    outcome = run("predict out/model.json expr.tsv -o out --overwrite")
    assert (outcome.status, "holds the model" in outcome.err) == (1, True)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == before
