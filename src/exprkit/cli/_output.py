"""Single output files: checked before the work starts, and written together or not at all."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from exprkit.atomic import atomic_path
from exprkit.errors import InputError
from exprkit.workflow.folder import check_writable


def check_free(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists already. Choose another name with -o, or add --overwrite.")
    check_writable(path)


def write_together(writers: Mapping[Path, Callable[[Path], object]], overwrite: bool) -> None:
    """Write each file under a temporary name, and move them into place once all are complete."""
    with ExitStack() as moves:
        for path, write in writers.items():
            write(moves.enter_context(atomic_path(path, overwrite=overwrite)))
