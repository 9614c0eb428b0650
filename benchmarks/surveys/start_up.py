"""Whole commands, each in a new process."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.measure import measure, print_heading, print_row

EXAMPLE = "-m exprkit analyze --example --overwrite"


def run() -> None:
    print_heading("Command", "Seconds")
    with TemporaryDirectory() as folder:
        settings = {
            "cwd": folder,
            "env": os.environ | {"NUMBA_CACHE_DIR": folder},
            "capture_output": True,
            "check": True,
        }
        for name, arguments in {
            "`exprkit --help`": ["-m", "exprkit", "--help"],
            "`import exprkit`, with Python's own start": ["-c", "import exprkit"],
            "the first `exprkit analyze --example`, which compiles": EXAMPLE.split(),
            "every later one": EXAMPLE.split(),
        }.items():
            print_row(name, measure(partial(subprocess.run, [sys.executable, *arguments], **settings)).seconds)
