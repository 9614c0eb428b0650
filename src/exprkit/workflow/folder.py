"""A results folder: checked before the work starts, written whole or not at all, and never over a user's file.

Each run lists its files, with their checksums, in `RECORD`. Only a file that is still as listed is ours to replace.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from exprkit.errors import InputError, Option, quote_some
from exprkit.workflow.log import Log

RECORD = "exprkit-files.json"
#: Files are written here first. Only one run can make this folder, so it is also the lock.
_WORK = ".exprkit-writing"

Writers = Mapping[str, Callable[[Path], object]]


def check_writable(path: Path) -> None:
    """Refuse a path below something that is no folder, or is read-only."""
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: {nearest} is not a folder that may be written to.")


@dataclass(frozen=True)
class ResultsFolder:
    """A folder that was free for results when it was claimed."""

    path: Path
    #: The checksum of each file that the earlier run had listed by then.
    earlier: Mapping[str, str]
    #: The files that this run reads, which are never removed.
    inputs: Collection[Path]

    @classmethod
    def claim(cls, path: Path, *, overwrite: bool, inputs: Collection[Path] = ()) -> "ResultsFolder":
        """Refuse now what would be refused when the results are written."""
        path = path.expanduser()
        check_writable(path / RECORD)
        folder = cls(path, _listed(path), [file.resolve() for file in inputs])
        if not overwrite and any((path / name).exists() for name in folder.earlier):
            raise InputError(
                f"{path} holds earlier results. Choose another folder with {Option('out')}, or add "
                f"{Option('overwrite', True)}."
            )
        folder._refuse_others_files(["result.h5ad"])
        return folder

    def write(self, writers: Writers, log: Log) -> None:
        """Write these files. The earlier run's others go, so that the folder tells one story."""
        log.say("Writing the results")
        try:
            with self._workplace() as work:
                if _listed(self.path) != self.earlier:
                    raise InputError(f"Another run has written to {self.path} meanwhile. Choose another folder.")
                self._refuse_others_files(writers)
                for name, write in writers.items():
                    write(work / name)
                listing = {"files": {name: _checksum(work / name) for name in writers}}
                (work / RECORD).write_text(json.dumps(listing, indent=1) + "\n", encoding="utf-8")
                stale = [name for name in self.earlier if name not in writers and self._may_replace(name)]
                for name in (*writers, RECORD):
                    (work / name).replace(self.path / name)
                for name in stale:
                    (self.path / name).unlink()
                    log.say(f"  Removed {name}, which an earlier run wrote.")
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror or error}.") from error

    @contextmanager
    def _workplace(self) -> Iterator[Path]:
        is_new, work = not self.path.exists(), self.path / _WORK
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            work.mkdir()
        except FileExistsError:
            raise InputError(f"Another run is writing to {self.path}. If none is, delete {work}.") from None
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    def _may_replace(self, name: str) -> bool:
        file = self.path / name
        # A result that is analysed again holds its own input.
        is_input = file.resolve() in self.inputs and name != "result.h5ad"
        return name in self.earlier and file.is_file() and not is_input and _checksum(file) == self.earlier[name]

    def _refuse_others_files(self, names: Collection[str]) -> None:
        if in_the_way := [name for name in names if os.path.lexists(self.path / name) and not self._may_replace(name)]:
            raise InputError(
                f"The results would replace {quote_some(in_the_way)} in {self.path}. No earlier run has listed such a "
                f"file as it is now, or it is an input. Move it, or choose another folder with {Option('out')}."
            )


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _listed(folder: Path) -> dict[str, str]:
    """The files of the folder itself that its record lists."""
    record = folder / RECORD
    try:
        files = json.loads(record.read_bytes())["files"]
        return {name: checksum for name, checksum in files.items() if Path(name).name == name}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{record} is not the list of an earlier run. Move it, or choose another folder.") from error
