"""Progress bars on standard error, for runs that turn out to be long. ``TQDM_DISABLE=1`` turns them off."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from tqdm import tqdm

_QUIET_SECONDS = 3.0
_showing: ContextVar[bool] = ContextVar("showing", default=False)


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. Only the outermost labelled loop is shown."""
    if label is None or _showing.get():
        yield lambda amount: None
        return
    interval = 0.2 if sys.stderr is not None and sys.stderr.isatty() else _QUIET_SECONDS
    lock = Lock()
    token = _showing.set(True)
    try:
        with tqdm(total=total, desc=label, unit="step", delay=_QUIET_SECONDS, mininterval=interval, leave=False) as bar:

            def advance(amount: int) -> None:
                with lock:
                    bar.update(amount)

            yield advance
    finally:
        _showing.reset(token)
