"""Numbers and lists as they stand in a sentence."""

from collections.abc import Iterable
from typing import Any


def percent(share: float) -> str:
    """A measured share, rounded; never to 0% or 100% unless it is that."""
    if 0.995 <= share < 1:
        return "over 99%"
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.0%}" if share >= 0.1 or share == 0 else f"{share * 100:.2g}%"


def exact_percent(share: float) -> str:
    """A share that the user set, with all its digits."""
    return f"{share * 100:.10g}%"


def number(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """``1 gene``, ``1,200 genes``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[Any], most: int | None = None) -> str:
    """``a, b and c``, or ``a, b and 3 more``."""
    texts = [str(name) for name in names]
    if most is not None and len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def quoted(name: Any) -> str:
    """The name of a column."""
    return f"“{name}”"
