"""Where results go: checked before the work starts, and written together or not at all."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from exprkit.cli._console import say
from exprkit.cli._options import Source
from exprkit.errors import InputError

#: Every file that an analysis may put in its folder.
RESULT_FILES = (
    "result.h5ad",
    "report.html",
    "sam.tsv",
    "signature.tsv",
    "tree.txt",
    "model.json",
    "metagenes.tsv",
    "enrichment.tsv",
    "labels.tsv",
    "time_course.tsv",
)


def check_free(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists already. Choose another name with -o, or add --overwrite.")
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: {nearest} is not a folder that may be written to.")


def check_folder(folder: Path, overwrite: bool, source: Source) -> None:
    inputs = {path.resolve() for path in (source.file, source.samples) if path is not None}
    for path in (folder / name for name in RESULT_FILES):
        if path.resolve() in inputs and path.name != "result.h5ad":
            raise InputError(f"The input {path} has the name of a result. Choose another folder with -o.")
        check_free(path, overwrite)


def write_together(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Write each file under a temporary name, and move them into place once all are complete."""
    from exprkit.io import atomic_path

    with ExitStack() as moves:
        for path, write in writers.items():
            write(moves.enter_context(atomic_path(path)))


def write_folder(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Write an analysis. What an earlier one left under the other names goes, so that the folder tells one story."""
    say("Writing the results")
    write_together({folder / name: write for name, write in writers.items()})
    for name in set(RESULT_FILES) - writers.keys():
        (folder / name).unlink(missing_ok=True)
    print(f"\nWrote {', '.join(writers)} to {folder}")
