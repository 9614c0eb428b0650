"""Progress bars on standard error, for runs that turn out to be long. ``TQDM_DISABLE=1`` turns them off."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from tqdm import tqdm

_QUIET_SECONDS = 3.0
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)


class _Lines(tqdm):
    """Progress for a log file or a notebook, where a line cannot be redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and self.n < self.total:
            print(f"  {self.desc}: {self.n / self.total:.0%}", file=self.fp, flush=True)
        return False


class _Bar:
    """A bar that is made only once the run has proved long, since making one costs as much as a small task."""

    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.done = label, total, 0
        self.due = time.monotonic() + _QUIET_SECONDS
        self.lock = Lock()
        self.shown: tqdm | None = None

    def advance(self, amount: int) -> None:
        with self.lock:
            self.done += amount
            if self.shown is not None:
                self.shown.update(amount)
            elif time.monotonic() >= self.due:
                in_terminal = sys.stderr is not None and sys.stderr.isatty()
                show, interval = (tqdm, 0.2) if in_terminal else (_Lines, _QUIET_SECONDS)
                self.shown = show(
                    total=self.total, initial=self.done, desc=self.label, unit="step", mininterval=interval, leave=False
                )


@contextmanager
def no_progress() -> Iterator[None]:
    """Show no further bar inside this block."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. Only the outermost labelled loop is shown."""
    if label is None or _hidden.get():
        yield lambda amount: None
        return
    bar = _Bar(label, total)
    try:
        with no_progress():
            yield bar.advance
    finally:
        if bar.shown is not None:
            bar.shown.close()
