"""Options and fixtures that all tests share."""

import os
import sys

import pytest

from r_reference import _interface

os.environ["MPLBACKEND"] = "agg"


def pytest_addoption(parser):
    parser.addoption("--require-r", action="store_true", help="fail, rather than use recorded output, without R")
    parser.addoption("--record", action="store_true", help="rewrite the recorded R output of the tests that run")
    parser.addoption("--mutations", type=int, default=12, help="how many damaged copies of each input a parser gets")


def pytest_configure(config):
    if config.getoption("--require-r") or config.getoption("--record"):
        try:
            _interface.interface()
        except _interface.RUnavailableError as error:
            raise pytest.UsageError(str(error)) from error


def pytest_collection_modifyitems(config, items):
    """Without R, tests that have no recorded output are left out of the run."""
    live = [item for item in items if item.get_closest_marker("live_r")]
    if live and not _interface.available():
        config.hook.pytest_deselected(items=live)
        items[:] = [item for item in items if not item.get_closest_marker("live_r")]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
