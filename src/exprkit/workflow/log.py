"""What a run says as it goes. Progress and notes go to standard error, and the notes also into the result."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from exprkit.core.progress import no_progress
from exprkit.errors import ExprkitWarning


@dataclass
class Log:
    """The notes of one run."""

    verbose: bool = True
    #: The command line, if the run is a command.
    command: str | None = None
    notes: list[str] = field(default_factory=list)

    def say(self, message: str) -> None:
        """Tell of progress."""
        if self.verbose:
            print(message, file=sys.stderr, flush=True)

    def note(self, message: str) -> None:
        """Say once, and keep, something that was assumed or deserves attention."""
        if message not in self.notes:
            self.notes.append(message)
            self.say(f"  {message}")

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Inside this block, exprkit's warnings become notes, and progress bars show only if the log is verbose."""
        with warnings.catch_warnings(), nullcontext() if self.verbose else no_progress():
            show_other = warnings.showwarning

            def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
                if issubclass(category, ExprkitWarning):
                    self.note(str(message))
                else:
                    show_other(message, category, *place)

            warnings.simplefilter("always", ExprkitWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield
