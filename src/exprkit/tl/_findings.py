"""What the checks of samples have found."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

Severity = Literal["critical", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """One problem, in plain sentences. After a critical one, no list of genes can be trusted."""

    severity: Severity
    check: str
    message: str
    value: float = np.nan
    samples: tuple[str, ...] = ()
    column: str = ""


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """A row for each finding, the gravest first."""
    rows = [
        (found.severity, found.check, next(iter(found.samples), ""), found.column, found.value, found.message)
        for found in sorted(findings, key=lambda found: get_args(Severity).index(found.severity))
    ]
    table = pd.DataFrame(rows, columns=["severity", "check", "sample", "column", "value", "message"], dtype=object)
    return table.astype({"value": float})
