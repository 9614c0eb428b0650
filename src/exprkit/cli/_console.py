"""Talking to the user. Progress, notes and errors go to standard error; results go to standard output."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from exprkit.errors import ExprkitWarning

#: The library's messages name Python options. These are the flags that stand for them.
_FLAGS = {
    r"\btranspose=True": "--transpose",
    r"is gene_axis right\?": "does the file need --transpose?",
    r"\bRemove them\b(?= first|, or raise)": "Leave them out (--drop-sample)",
    r"Set infinite values to NaN": "Add --missing Inf --missing -Inf",
    r"\bbacked=True": "--backed",
    r"\bzeros_are_gaps=False": "--zeros-are-values",
    r"\bannotations=\[\]": "--annotations ''",
    r"\b(missing|annotations|groups)=\[([^],]*)\]": r"--\1 \2",
    r"\b(header|id|gene)_(row|column|ids)=": r"--\1-\2 ",
    r"\b(decimal|separator|encoding|missing|annotations|sheet|name|assay|samples)=": r"--\1 ",
    r"\b(layer|groups|reference|time|pairs|blocks|subject|outcome|event|series|scale|pattern)=": r"--\1 ",
    r"Take logs first(?=, or)": "Add --log",
    r"\braise colmax\b": "raise --colmax",
    r"(--[a-z-]+) (?=[ .,;]|$)": r"\1",
}

#: The notes of the running command, which its report repeats.
notes: list[str] = []


def with_flags(message: str) -> str:
    for option, flag in _FLAGS.items():
        message = re.sub(option, flag, message)
    return message


def say(message: str) -> None:
    print(with_flags(message), file=sys.stderr, flush=True)


def note(message: str) -> None:
    """Say once something that was assumed or deserves attention."""
    if with_flags(message) not in notes:
        notes.append(with_flags(message))
        say(f"  {message}")


@contextmanager
def notes_from_warnings() -> Iterator[None]:
    """Turn exprkit's warnings into notes."""
    notes.clear()
    with warnings.catch_warnings():
        show_other = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if issubclass(category, ExprkitWarning):
                note(str(message))
            else:
                show_other(message, category, *place)

        warnings.simplefilter("always", ExprkitWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def show_table(title: str, table: Any) -> None:
    """Print a DataFrame."""
    body = table.reset_index().to_string(index=False, float_format="{:.3g}".format, max_colwidth=40, na_rep="")
    print(f"\n{title}\n{body if len(table) else '(none)'}", flush=True)
