"""Damage small files at random, and report each that gives anything but a result or an InputError.

    python scripts/fuzz_readers.py FILE... --out FOLDER [--seconds 60]

What is read must also be saved as h5ad, and delimited text must read the same by the routes for small and large files.
"""

import argparse
import io
import random
import re
import resource
import sys
import time
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from anndata import AnnData

import exprkit as ek
from exprkit.io.source import load
from exprkit.io.tables import rows as _rows

PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#%',-./0:;=?\\{|}!^@\xff"),
    *"NA|1e999|1,234|1.234|99999999999999999999|gene|sample|Total|EWEIGHT|_index|²|٣|é|\ufeff|\x85|\x1c|ß".encode().split(
        b"|"
    ),
]
INTEGERS = [0, 1, 2, 3, 4, 9, 10, 13, 14, 16, 19, 21, 24, 25, 238, 254, 255, 511, 767, 1026, -1, 2**31 - 1, -(2**31)]


def mutated(data: bytes, rng: random.Random) -> bytes:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            target = rng.choice([name for name in old.namelist() if re.search("sheet|book|Strings", name)])
            for name in old.namelist():
                new.writestr(name, mutated(old.read(name), rng) if name == target else old.read(name))
        return packed.getvalue()
    if data.startswith((b"X\n", b"RDX")) and rng.random() < 0.8:
        # Small numbers in R's binary format are types, lengths and references.
        at = rng.choice([found.start() for found in re.finditer(rb"(?=\0\0[\0-\4])", data)] or [0])
        return data[:at] + rng.choice(INTEGERS).to_bytes(4, signed=True) + data[at + 4 :]
    parts = re.split(rng.choice([rb"(?<=\n)", rb"\b", rb"\b", b""]), data)
    at, other = rng.randrange(len(parts)), rng.choice(parts)
    choices = [[], [other], [parts[at]] * 2, [rng.choice(PIECES)], [parts[at], rng.choice(PIECES)]]
    parts[at : len(parts) if rng.random() < 0.1 else at + 1] = rng.choice(choices)
    return b"".join(parts)


def attempt(path: Path, matrix: Path | None = None) -> AnnData | None:
    try:
        return ek.read(matrix, samples=path) if matrix else ek.read(path)
    except ek.InputError:
        return None


def check(path: Path, original: Path, rng: random.Random) -> None:
    if original.suffix == ".gmt":
        with suppress(ek.InputError):
            ek.io.read_gmt(path)
        return
    is_sheet = original.suffix == ".cls" or "samples" in original.name
    adata = attempt(path, path.with_name("matrix.csv") if is_sheet else None)
    if adata is not None and rng.random() < 0.1:
        ek.write(adata, path.with_name("saved.h5ad"))
    if not is_sheet and original.suffix in (".csv", ".tsv", ".gct", ".pcl", ".txt"):
        with patch.object(_rows, "HEAD_CELLS", 1):
            large = attempt(path)
        assert (adata is None) == (large is None), "only one route refuses it"
        assert adata is None or np.array_equal(adata.X, large.X, equal_nan=True), "the values differ"
        assert adata is None or (adata.var.equals(large.var) and adata.obs.equals(large.obs)), "the names differ"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="sample sheets are *samples* or *.cls, of s1, s2 and s3")
    parser.add_argument("--out", type=Path, required=True, help="where the finds go")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ek.ExprkitWarning)
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "matrix.csv").write_text("gene,s1,s2,s3\nA,1,2,3\n")
    originals = [(file, load(file).to_pybytes()) for file in arguments.files]
    rng, runs, finds = random.Random(arguments.seed), 0, Counter()
    while time.process_time() < arguments.seconds:
        original, data = rng.choice(originals)
        for _ in range(rng.choice([1, 1, 2, 3, 6])):
            data = mutated(data, rng)
        runs += 1
        path = arguments.out / f"{runs}{original.suffix}"
        path.write_bytes(data)
        try:
            start = time.process_time()
            check(path, original, rng)
            assert time.process_time() - start < 2, "it is slow"
        except Exception as error:
            frame = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]][
                -1
            ]
            finds[place := (frame.filename, frame.lineno, type(error))] += 1
            if finds[place] <= 2:
                print(f"{path}: {Path(frame.filename).name}:{frame.lineno}: {error!r:.200}", flush=True)
                continue
        path.unlink()
    print(f"{runs:,} files, {finds.total():,} failures")
    return int(bool(finds))


if __name__ == "__main__":
    sys.exit(main())
