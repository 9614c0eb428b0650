"""R's answer to a parity test: live if R is there, else as `scripts/record-r` saved it."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from r_reference import _interface, _session

RECORDED = Path(__file__).parent / "recorded"
PACKAGES = [
    "impute",
    "samr",
    "mice",
    "missForest",
    "ranger",
    "randomForest",
    "RWeka",
    "RWekajars",
    "pcaMethods",
    "limma",
    "edgeR",
    "sva",
]


def _plain(value):
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


@pytest.fixture
def from_r(request):
    """Call once per test, with a function that runs R and returns a flat dict of arrays, numbers and text.

    Every entry comes back as an array, 0-dimensional for a scalar.
    """
    path = RECORDED / request.path.stem.removeprefix("test_") / (re.sub(r"\W+", "_", request.node.name) + ".npz")

    def answer(run):
        if not _interface.available():
            with np.load(path) as saved:
                return {name: saved[name] for name in saved.files if name != "r_versions"}
        result = {name: _plain(value) for name, value in run().items()}
        if request.config.getoption("--record"):
            path.parent.mkdir(exist_ok=True)
            np.savez_compressed(path, r_versions=json.dumps(_session.versions(PACKAGES)), **result)
        return result

    return answer
