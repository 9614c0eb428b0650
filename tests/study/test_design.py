"""Reading a design from the sample table."""

import numpy as np
import pytest

import exprkit as ek
from exprkit.study.design import read_design
from exprkit.study.view import expression_view


@pytest.fixture
def view():
    adata = ek.datasets.simulate(10, (3, 3, 3))
    adata.obs["age (y)"] = np.arange(30.0, 39)
    adata.obs["plate`s"] = ["A+1", "B:2", "__import__('os')"] * 3
    adata.obs["patient"] = ["p", "q", None, "p", "q", None, "r", "r", "s"]
    return expression_view(adata)


def test_contrasts_are_all_pairs_or_each_against_the_reference(view):
    assert read_design(view, "group").contrasts == [("g2", "g1"), ("g3", "g1"), ("g3", "g2")]
    assert read_design(view, "group", reference="g2").contrasts == [("g1", "g2"), ("g3", "g2")]


def test_pooled_classes_are_read_again_from_the_record(view):
    design = read_design(view, "group", groups={"a/b": ["g1", "g3"]}, reference="g2")
    assert design.codes.tolist() == read_design(view, **design.params).codes.tolist() == [1, 1, 1, 0, 0, 0, 1, 1, 1]


def test_names_and_values_stay_text_in_the_model(view):
    columns = read_design(view, "group", covariates=["age (y)"], batch="plate`s").nuisance()
    assert list(columns) == ["age (y)", "plate`s[B:2]", "plate`s[__import__('os')]"]
    assert columns["plate`s[B:2]"].tolist() == [0, 1, 0] * 3


def test_a_sample_without_a_subject_is_its_own(view):
    units = read_design(view, "group", subject="patient").units
    assert (units[0], np.unique(units).size) == (units[3], 6)


def test_pools_and_samples_without_a_covariate_take_no_part(view):
    view.samples["sample_role"] = ["study"] * 6 + ["pool"] * 3
    view.samples.loc["sample1", "age (y)"] = np.nan
    with pytest.warns(ek.ExprkitWarning, match="left out: 'sample1'"):
        design = read_design(view, "group", covariates="age (y)")
    assert (design.class_names, design.samples.tolist(), design.pools.size) == (["g1", "g2"], [1, 2, 3, 4, 5], 3)


def test_a_slip_in_a_column_of_numbers_is_named(view):
    view.samples["age"] = [*"12345678", "unknown"]
    with pytest.raises(ek.InputError, match="must hold numbers, but it holds 'unknown'"):
        read_design(view, "group", covariates=["age"])
