"""Calling R. Data travel as binary arguments and never as source text, and R's global seed is left as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from exprkit.core.rng.stream import Seed, as_stream
from exprkit.r import set_seed as set_seed
from r_reference._convert import from_r, to_r
from r_reference._interface import interface

#: The first entry of ``.Random.seed`` for R's defaults: Mersenne-Twister, inversion, rejection sampling.
_DEFAULT_KINDS = 10403

_QUIETLY = """
function(f, arguments) {
  sink(nullfile())
  on.exit(sink())
  tryCatch(list(value = suppressWarnings(suppressMessages(do.call(f, arguments, quote = TRUE)))),
           error = function(e) list(error = conditionMessage(e)))
}
"""


class RError(RuntimeError):
    """R stopped with an error."""


@cache
def _function(source: str) -> Any:
    return interface().evalr(source)


def call_raw(source: str, /, *args: Any, **named: Any) -> Any:
    """Call the R function written in ``source``, which must be our own text, and return R's object as it is."""
    arguments = interface().baseenv["list"](*map(to_r, args), **{name: to_r(value) for name, value in named.items()})
    outcome = _function(_QUIETLY)(_function(source), arguments)
    if outcome.names[0] == "error":
        raise RError(from_r(outcome[0])[0])
    return outcome[0]


def call(source: str, /, *args: Any, **named: Any) -> Any:
    """`call_raw`, with the result as arrays, DataFrames, dicts and lists."""
    return from_r(call_raw(source, *args, **named))


@contextmanager
def seeded(seed: Seed) -> Iterator[None]:
    """Run R calls from this seed. A stream is moved on to where R left it."""
    stream = as_stream(seed)
    swap = """function(new) {
      old <- get0(".Random.seed", globalenv(), inherits = FALSE)
      if (is.null(new)) rm(".Random.seed", envir = globalenv()) else assign(".Random.seed", new, globalenv())
      old
    }"""
    before = call_raw(swap, np.insert(stream.state.view(np.int32), 0, _DEFAULT_KINDS))
    try:
        yield
    finally:
        stream.state[:] = np.array(call_raw(swap, before).memoryview()).view(np.uint32)[1:]


def versions(packages: list[str]) -> dict[str, str | None]:
    """The version of R and of each package; None for one that is not installed."""
    found = call(
        """function(packages) c(as.character(getRversion()), vapply(packages, function(p)
             tryCatch(as.character(packageVersion(p)), error = function(e) NA_character_), ""))""",
        packages,
    )
    return dict(zip(["R", *packages], found, strict=True))
