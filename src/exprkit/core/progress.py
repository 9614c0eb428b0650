"""Progress bars on standard error, for runs that turn out to be long. ``TQDM_DISABLE=1`` turns them off."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from tqdm import tqdm

_QUIET_SECONDS = 3.0
_showing: ContextVar[bool] = ContextVar("showing", default=False)


class _Lines(tqdm):
    """Progress for a log file or a notebook, where a line cannot be redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and self.n < self.total:
            print(f"  {self.desc}: {self.n / self.total:.0%}", file=self.fp, flush=True)
        return False


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. Only the outermost labelled loop is shown."""
    if label is None or _showing.get():
        yield lambda amount: None
        return
    show, interval = (tqdm, 0.2) if sys.stderr is not None and sys.stderr.isatty() else (_Lines, _QUIET_SECONDS)
    lock = Lock()
    token = _showing.set(True)
    try:
        with show(total=total, desc=label, unit="step", delay=_QUIET_SECONDS, mininterval=interval, leave=False) as bar:

            def advance(amount: int) -> None:
                with lock:
                    bar.update(amount)

            yield advance
    finally:
        _showing.reset(token)
