"""Small studies for the parity tests of limma, edgeR and sva, and the comparison that they share."""

import numpy as np
import pandas as pd

import exprkit as ek
import r_reference

SAMPLES = pd.DataFrame(
    {
        "group": ["ctrl", "KO", "wt"] * 4,
        "batch": np.repeat(["b1", "b2"], 6),
        "patient": np.repeat(["p1", "p2", "p3", "p4"], 3),
        "age": [31.0, 45, 52, 38, 61, 29, 47, 55, 33, 41, 66, 50],
    },
    index=[f"s{number}" for number in range(1, 13)],
)
DESIGN = ek.r.model_matrix("~ group + age", SAMPLES)
MEANS = ek.r.model_matrix("~ 0 + group", SAMPLES)


def labelled(values):
    return pd.DataFrame(values, [f"g{number}" for number in range(1, len(values) + 1)], SAMPLES.index)


def logs(n_genes=60, gaps=False, seed=1):
    """Log values whose variances fall with the level, with three outlying ones, changed genes and patient effects."""
    rng = np.random.default_rng(seed)
    level = rng.normal(8, 2, (n_genes, 1))
    sd = np.sqrt(4 / rng.chisquare(6, (n_genes, 1))) * np.exp(-level / 8)
    sd[-3:] *= 12
    values = level + sd * (rng.normal(size=(n_genes, 12)) + 0.6 * rng.normal(size=(n_genes, 4)).repeat(3, axis=1))
    values[: n_genes // 5, 1::3] += rng.normal(1, 2, (n_genes // 5, 1))
    if gaps:
        # The first four samples stay, so that every gene can estimate every coefficient.
        values[:, 4:][rng.random((n_genes, 8)) < 0.25] = np.nan
    return labelled(values)


def counts(n_genes=150, seed=1):
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(3, 2, (n_genes, 1))) * rng.uniform(0.5, 2, 12)
    means[:15, 1::3] *= 4
    values = rng.negative_binomial(8, 8 / (8 + means))
    values[-1] = 0
    return labelled(values)


def weights(n_genes=60):
    return np.random.default_rng(2).uniform(0.3, 2, (n_genes, 12))


def fields(fit, *names):
    return {name: getattr(fit, name) for name in names}


def columns(table):
    """A table as a flat dict, with its labels."""
    return {"rows": table.index.astype(str), "names": table.columns.astype(str)} | {
        f"column {number}": column for number, (_, column) in enumerate(table.items())
    }


def assert_close(ours, theirs, name=""):
    """Within 1e-9: of its own size for a p-value, and otherwise of its size or of a hundredth."""
    ours = np.asarray(ours)
    if ours.dtype.kind in "OUb":
        np.testing.assert_array_equal(ours.astype(str), np.asarray(theirs).astype(str), name)
    else:
        assert ours.shape == np.shape(theirs), name
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=0 if "p_value" in name else 1e-11, err_msg=name)


def assert_same(from_r, script):
    """A script, which takes the package and returns a flat dict, gives the same in exprkit and in R."""
    theirs, ours = from_r(lambda: script(r_reference)), script(ek.r)
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        assert_close(values, theirs[name], name)
