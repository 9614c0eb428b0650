"""Starting R inside this process."""

import re
from functools import cache
from typing import Any

#: Functions that R gained in 4.5. An rpy2 that was built to use them does not load on an older R.
_NEWER_R = re.compile(r"R_(getVar(Ex)?|ClosureEnv|ClosureBody|ClosureFormals|ParentEnv|mkClosure)\b")


class RUnavailableError(RuntimeError):
    """R cannot be started from this Python."""


def _cure(error: Exception) -> str:
    if _NEWER_R.search(str(error)):
        return "This rpy2 needs R 4.5 or later. For R 4.2 to 4.4, run: pip install 'rpy2==3.5.17'"
    if isinstance(error, ModuleNotFoundError):
        return "Install R, and then exprkit's extra 'r', which brings rpy2."
    return "Install R, and put it on PATH or set R_HOME."


@cache
def interface() -> Any:
    """``rpy2.rinterface``, with R started."""
    try:
        from rpy2 import rinterface

        rinterface.initr()
    except Exception as error:  # A mismatch between rpy2 and R raises errors of many kinds.
        raise RUnavailableError(
            f"R cannot be started through rpy2 ({type(error).__name__}: {error}). {_cure(error)}"
        ) from error
    return rinterface


def available() -> bool:
    """Whether R starts."""
    try:
        interface()
    except RUnavailableError:
        return False
    return True
