"""Fills and the scale go beside a format that cannot hold them, and are found again."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_array_equal

import exprkit as ek
from exprkit.study.view import expression_view


@pytest.fixture
def filled():
    rng = np.random.default_rng(0)
    mask = rng.uniform(size=(9, 20)) < 0.2
    layers = {"was_missing": mask, "standard_error": mask * rng.uniform(size=mask.shape)}
    obs, var = (
        pd.DataFrame(index=[f"{letter}{n}" for n in range(count)])
        for letter, count in zip("sg", mask.shape, strict=True)
    )
    return AnnData(rng.normal(8, 1, mask.shape), obs, var, layers=layers)


@pytest.mark.parametrize("ending", ["tsv", "csv.gz", "gct", "arff", "xlsx", "rds", "parquet"])
def test_fills_stay_known(filled, tmp_path, ending):
    ek.write(filled.T, tmp_path / f"a.{ending}", gene_axis="obs")
    found = ek.read(tmp_path / f"a.{ending}")
    assert_array_equal(expression_view(found).was_missing(), filled.layers["was_missing"].T)
    assert_array_equal(found.layers["standard_error"], filled.layers["standard_error"])


def test_a_stated_scale_stays_known(file, tmp_path):
    ek.write(ek.read(file("gene,a,b\nA,1.5,2.5\nB,3.5,3\n"), scale="log10"), tmp_path / "a.tsv")
    assert expression_view(ek.read(tmp_path / "a.tsv")).scale.name == "log10"
    assert expression_view(ek.read(tmp_path / "a.tsv", scale="ln")).scale.name == "ln"


def test_only_a_change_of_the_values_sets_it_aside(filled, tmp_path):
    path = tmp_path / "a.tsv"
    ek.write(filled, path)
    header, first, second, *rest = path.read_text().splitlines()
    path.write_text("\r\n".join([header, first, second, *rest]))
    assert "was_missing" in ek.read(path).layers
    path.write_text("\n".join([header, second, first, *rest]))
    found = ek.read(path)
    assert "was_missing" not in found.layers
    assert "a.tsv.exprkit.npz was ignored, since the matrix is no longer" in " ".join(found.uns["read"]["notes"])


def test_a_damaged_one_is_ignored_and_an_outdated_one_removed(filled, tmp_path):
    path = tmp_path / "a.tsv"
    ek.write(filled, path)
    beside = ek.io.companion_path(path)
    beside.write_bytes(beside.read_bytes()[:100])
    assert "cannot be read" in " ".join(ek.read(path).uns["read"]["notes"])
    del filled.layers["was_missing"]
    ek.write(filled, path)
    assert list(tmp_path.iterdir()) == [path]
