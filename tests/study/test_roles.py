"""What is guessed from the columns of a sample sheet, and what is not."""

import pandas as pd
import pytest

from exprkit.study import roles

CLASSES = pd.Series([0] * 4 + [1] * 4)


@pytest.mark.parametrize(
    ("name", "values", "taken"),
    [
        ("Batch", [1, 2] * 4, True),
        ("extraction_batch_no", [1, 2] * 4, True),
        ("TMT plex", list("AB") * 4, True),
        ("batch:ch1", [1, 2] * 4, True),
        ("Scan date", ["2020-01-01", "2020-02-01"] * 4, True),
        ("batch", [1, 2, None, 2, 1, 2, 1, 2], True),
        ("batch", [1, 2, 1, 2, None, None, None, 1], False),
        ("plate_position", [1, 2] * 4, False),
        ("batch", range(8), False),
        ("batch", [1] * 8, False),
    ],
)
def test_batch(name, values, taken):
    assert roles.guess_batches(pd.DataFrame({name: values}), CLASSES, ()) == [name] * taken


@pytest.mark.parametrize(
    ("name", "values", "taken"),
    [
        ("PatientID", list("abcd") * 2, True),
        ("donor", list("aabbccdd"), True),
        ("animal", ["cow"] * 4 + ["sheep"] * 4, False),
        ("patient", range(8), False),
        ("patient_age", [50, 60] * 4, False),
        ("replicate", [1, 2, 3, 4] * 2, False),
    ],
)
def test_subject(name, values, taken):
    assert roles.guess_subject(pd.DataFrame({name: values}), CLASSES, ()) == (name if taken else None)


@pytest.mark.parametrize(
    ("values", "taken"), [(list("aabbccdd"), True), (list("abcd") * 2, False), (list("aaaabbbb"), False)]
)
def test_specimens_stay_in_their_class_and_leave_it_several(values, taken):
    assert bool(roles.guess_replicates(pd.DataFrame({"sample_id": values}), CLASSES, ())) == taken


@pytest.mark.parametrize(("values", "taken"), [([0, 6, 24, 48] * 2, True), ([3, 9, 27, 14, 5, 31, 8, 2], False)])
def test_survival_times_are_no_time_course(values, taken):
    assert bool(roles.guess_time(pd.DataFrame({"Time (h)": values}), CLASSES, ())) == taken


def test_pools_and_blanks_are_known_by_class_or_without_one_by_name():
    table = pd.DataFrame({"group": ["a", "b", "Pooled QC", "blank"]}, list("wxyz"))
    assert roles.guess_roles(table, "group", ())[0].tolist() == ["study", "study", "pool", "blank"]
    assert roles.guess_roles(table, "group", ["blank"])[0].tolist() == ["study", "study", "pool", "study"]
    table = pd.DataFrame({"group": ["a", "b", None, None]}, ["pool_a", "x", "run3_QC02", "new"])
    assert roles.guess_roles(table, "group", ())[0].tolist() == ["study", "study", "pool", "study"]
