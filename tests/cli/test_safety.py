"""No file of the user's is lost, and nothing is left half written."""

import io
import os
import signal
import sys
from pathlib import Path

import pytest

import exprkit as ek
from exprkit.cli import main
from exprkit.workflow.folder import ResultsFolder
from exprkit.workflow.log import Log

DATA = "expr.tsv --samples samples.csv --impute gene_mean -o out"
QUIET = Log(verbose=False)


def writing(**texts):
    return {f"{name}.tsv": lambda path, text=text: path.write_text(text) for name, text in texts.items()}


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*.tsv")}


def test_only_an_earlier_runs_files_are_removed_and_each_is_named(run, study):
    assert run(f"multistep-tree {DATA} --group group --folds 0").status == 0
    Path("out/labels.tsv").write_text("mine")
    Path("out/tree.txt").write_text("with my notes")
    outcome = run(f"sam {DATA} --group group --overwrite")
    assert [line.split()[1] for line in outcome.err.splitlines() if "Removed" in line] == [
        "metagenes.tsv,",
        "model.json,",
    ]
    assert (Path("out/labels.tsv").read_text(), Path("out/tree.txt").read_text()) == ("mine", "with my notes")


def test_a_users_file_with_the_name_of_a_result_is_not_replaced(tmp_path):
    (tmp_path / "labels.tsv").write_text("mine")
    with pytest.raises(ek.InputError, match=r"would replace 'labels\.tsv'"):
        ResultsFolder.claim(tmp_path, overwrite=True).write(writing(sam="new", labels="new"), QUIET)
    assert [path.name for path in tmp_path.iterdir()] == ["labels.tsv"]


def test_an_earlier_result_that_is_an_input_stays(tmp_path):
    ResultsFolder.claim(tmp_path, overwrite=False).write(writing(labels="old"), QUIET)
    ResultsFolder.claim(tmp_path, overwrite=True, inputs=[tmp_path / "labels.tsv"]).write(writing(sam="new"), QUIET)
    assert contents(tmp_path) == {"labels.tsv": "old", "sam.tsv": "new"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_runs_into_one_folder_one_refuses(tmp_path, overwrite):
    first, second = (ResultsFolder.claim(tmp_path / "out", overwrite=overwrite) for _ in range(2))

    def write_while_the_other_tries(path):
        with pytest.raises(ek.InputError, match="Another run is writing"):
            second.write(writing(sam="second"), QUIET)
        path.write_text("first")

    first.write({"sam.tsv": write_while_the_other_tries}, QUIET)
    with pytest.raises(ek.InputError, match="Another run has written"):
        second.write(writing(sam="second"), QUIET)
    assert contents(tmp_path / "out") == {"sam.tsv": "first"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_sigterm_while_writing_leaves_nothing(run, study, monkeypatch):
    monkeypatch.setattr(ek.io, "write_table", lambda table, path: path.touch() or os.kill(os.getpid(), signal.SIGTERM))
    assert run(f"sam {DATA} --group group").status == 128 + signal.SIGTERM
    assert sorted(path.name for path in Path().iterdir()) == ["expr.tsv", "samples.csv"]


def test_a_name_that_the_terminal_cannot_show_stops_nothing(study, monkeypatch):
    study.var_names = "IFN-\N{GREEK SMALL LETTER GAMMA}" + study.var_names
    ek.write(study, "greek.h5ad")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["sam", "greek.h5ad", "--group", "group", "--impute", "gene_mean", "-o", "out"])
    assert b"IFN-\\u03b3" in sys.stdout.buffer.getvalue()
    assert study.var_names[0] in Path("out/sam.tsv").read_text("utf-8")
