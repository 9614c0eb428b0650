"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from exprkit.errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path of the same name, and move what was written there to ``path`` if the block succeeds.

    Parameters
    ----------
    path
        Where the file, or the folder of a zarr store, belongs. Missing parent folders are made.
    overwrite
        Whether to replace what is there. A folder is replaced only if it is empty or a zarr store.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    try:
        if target.exists() and not overwrite:
            raise InputError(f"{path} exists already. Choose another name, or allow overwriting.")
        if target.is_dir() and any(target.iterdir()) and not is_zarr(target):
            raise InputError(f"{path} is a folder that holds other files. Choose another name.")
        if target.exists() and not (target.is_dir() or target.is_file()):
            raise InputError(f"{path} is not an ordinary file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".exprkit-", dir=target.parent) as folder:
            temporary = Path(folder) / Path(path).name
            yield temporary
            if target.exists() and not overwrite:
                raise InputError(f"Another run has written {path} meanwhile. Choose another name.")
            if temporary.is_dir() and target.exists():
                # A folder cannot be renamed over anything, so the old one steps aside and goes with the scratch folder.
                target.rename(f"{temporary}.old")
            temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def is_zarr(folder: Path) -> bool:
    return (folder / "zarr.json").is_file() or (folder / ".zgroup").is_file()
