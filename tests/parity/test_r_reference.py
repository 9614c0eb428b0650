"""The bridge to R, its doctor and its cross-check command."""

import inspect
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import exprkit as ek
import r_reference
from r_reference import _doctor
from r_reference.__main__ import main
from r_reference._session import call, seeded
from r_reference.crosscheck.run import TOOLS


@pytest.mark.parametrize("name", ek.r.__all__)
def test_twins_have_the_same_signature(name):
    ours, theirs = (inspect.signature(getattr(side, name)).parameters for side in (ek.r, r_reference))
    assert [(p.name, p.kind, p.default) for p in theirs.values()] == [
        (p.name, p.kind, p.default) for p in ours.values()
    ]


def test_doctor_without_r_names_what_is_missing():
    code = "import sys; sys.modules['rpy2'] = None; from r_reference.__main__ import main; sys.exit(main(['doctor']))"
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (outcome.returncode, outcome.stderr) == (1, "")
    assert "R cannot be started through rpy2" in outcome.stdout


def test_doctor_names_the_cure_for_an_rpy2_that_is_too_new(tmp_path):
    (tmp_path / "rpy2.py").write_text("raise OSError('symbol lookup error: libR.so: undefined symbol: R_getVar')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from r_reference._doctor import doctor; doctor()"
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "For R 4.2 to 4.4, run: pip install 'rpy2==3.5.17'" in outcome.stdout


def test_crosscheck_has_every_option_of_read(capsys):
    with pytest.raises(SystemExit):
        main(["crosscheck", "--help"])
    printed = capsys.readouterr().out
    assert all(f"--{name.replace('_', '-')}" in printed for name in list(inspect.signature(ek.read).parameters)[1:])


@pytest.mark.live_r
def test_crosscheck_reads_as_told_and_explains_limmas_prior(tmp_path, capsys):
    adata = ek.datasets.simulate(60, (4, 4), missing=0.03)
    adata.X[:, 0], adata.X[:, 1] = 5, np.nan
    adata.to_df().T.to_csv(tmp_path / "x.csv", na_rep="too low")
    adata.obs.to_csv(tmp_path / "samples.csv")
    files = [str(tmp_path / "x.csv"), "--samples", str(tmp_path / "samples.csv")]
    assert main(["crosscheck", *files, "--group", "group", "--tool", "limma", "--missing", "too low"]) == 0
    assert "upset limma's prior" in capsys.readouterr().out


@pytest.mark.live_r
def test_doctor_names_missing_and_unfit_packages(capsys, monkeypatch):
    assert main(["doctor"]) == 0
    real = _doctor.versions
    monkeypatch.setattr(
        _doctor, "versions", lambda names: real(names) | {"ranger": "0.14.1", "samr": None, "limma": "3.54.1"}
    )
    assert main(["doctor"]) == 1
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "unfit" in lines["ranger"]
    assert "unfit" in lines["limma"]
    assert 'missing: run install.packages("samr")' in lines["samr"]


@pytest.mark.live_r
def test_values_and_text_cross_unchanged():
    frame = pd.DataFrame(
        {'a"); stop("ran': [0.1 + 0.2, np.nan], "WT/KO": pd.Categorical(["`b`", None], ["z", "`b`"])}, ["=1+1", "é"]
    )
    back = call("function(x) x", frame)
    pd.testing.assert_frame_equal(back, frame, check_exact=True, check_index_type=False, check_categorical=False)
    assert list(back["WT/KO"].cat.categories) == ["z", "`b`"]


@pytest.mark.live_r
def test_a_stream_moves_on_and_rs_own_seed_does_not():
    expected = call("function() { set.seed(5); runif(4) }")
    before, stream, drawn = call("function() .Random.seed"), ek.r.set_seed(5), []
    for _ in range(2):
        with seeded(stream):
            drawn.extend(call("function() runif(2)"))
    np.testing.assert_array_equal(drawn, expected)
    np.testing.assert_array_equal(call("function() .Random.seed"), before)


@pytest.fixture
def command(tmp_path):
    ek.write(ek.datasets.simulate(80, (5, 5), changed=0.2, missing=0.03), tmp_path / "data.h5ad")
    return ["crosscheck", str(tmp_path / "data.h5ad"), "--group", "group"]


@pytest.mark.live_r
@pytest.mark.parametrize("tool", TOOLS)
def test_crosscheck(command, tool, capsys):
    if tool == "voom":
        adata = ek.datasets.simulate(80, (5, 5))
        adata.X = np.round(2**adata.X)
        ek.write(adata, command[1], overwrite=True)
    assert main([*command, "--tool", tool]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("largest difference", "time: exprkit", f"{TOOLS[tool][0]} "))


@pytest.mark.live_r
def test_crosscheck_fails_on_a_difference_that_it_cannot_explain(command, capsys, monkeypatch):
    right = ek.r.impute_knn

    def wrong(*arguments, **options):
        result = right(*arguments, **options)
        return replace(result, data=result.data + 0.01)

    monkeypatch.setattr("r_reference.crosscheck.impute_knn.ours", wrong)
    assert main([*command, "--tool", "impute.knn"]) == 1
    assert "UNEXPLAINED" in capsys.readouterr().out
