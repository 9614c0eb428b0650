"""Time and memory of one call, and rows of a Markdown table."""

import ctypes
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measurement:
    seconds: float
    #: How far the resident memory of the process rose above what it held before. NaN except on Linux.
    megabytes: float
    result: Any


def resident_megabytes(field: str) -> float:
    """A figure of this process, such as VmRSS or its peak VmHWM."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(call: Callable[..., Any], budget: float = 2.0, argument: Callable[[], Any] | None = None) -> Measurement:
    """The median time of up to nine runs within the budget in seconds, and the peak memory of the first.

    If there is an ``argument``, it makes one for each run, and that is not counted.
    """
    given = [] if argument is None else [argument()]
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_megabytes("VmRSS")
    times: list[float] = []
    megabytes = float("nan")
    while len(times) < 9 and sum(times) < budget:
        start = time.perf_counter()
        result = call(*given)
        times.append(time.perf_counter() - start)
        if sys.platform == "linux" and len(times) == 1:
            megabytes = max(0, resident_megabytes("VmHWM") - before)
        given = [] if argument is None else [argument()]
    return Measurement(statistics.median(times), megabytes, result)


def print_row(*cells: Any) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
