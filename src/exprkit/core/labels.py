"""Labels as text."""

from typing import Any


def class_name(label: Any) -> str:
    """A label as text. A column of whole numbers turns to floats when it has a gap, so 1.0 is "1"."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
