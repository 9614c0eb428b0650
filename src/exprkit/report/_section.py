"""What a step gives to the page."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from exprkit.core.arrays import Ints

#: A longer table is cut, and says so.
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Finding:
    """A line of the summary."""

    #: The number that stands out.
    figure: str
    text: str
    tone: Literal["found", "doubtful", "plain"] = "found"
    #: What the line is about. It links to the section.
    subject: str = ""
    #: The position of the comparison that the link opens.
    comparison: int | None = None
    #: The positions of some genes to name.
    genes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Table:
    """A table that the reader can sort, search and download. The frame's columns are its headings."""

    name: str
    frame: pd.DataFrame
    #: The position of each row's gene. The column "Gene" then opens it in the explorer.
    genes: Ints | None = None
    #: The position of each row's comparison. The column "Contrast" then opens it there.
    comparisons: Ints | None = None

    def described(self) -> dict[str, Any]:
        """The table as the page's script takes it."""
        columns = {title: _column(str(title), cells) for title, cells in self.frame.head(MOST_ROWS).items()}
        for title, kind, positions in (("Gene", "gene", self.genes), ("Contrast", "comparison", self.comparisons)):
            if positions is not None:
                columns[title] |= {"opens": kind, "positions": positions[:MOST_ROWS].tolist()}
        return {"name": self.name, "columns": list(columns.values())}


def _column(title: str, cells: pd.Series) -> dict[str, Any]:
    if cells.dtype.kind == "b":
        cells = cells.map({True: "yes", False: "no"})
    numeric = cells.dtype.kind in "iuf"
    return {
        "title": title,
        "numeric": numeric,
        "isTiny": title.endswith("-value"),
        "values": numbers(cells) if numeric else texts(cells),
    }


def numbers(values: Any) -> list[Any]:
    """Numbers for JSON, which has none that is missing or infinite. They keep their shape."""
    floats = values.to_numpy(float, na_value=np.nan) if isinstance(values, pd.Series) else np.asarray(values, float)
    return np.where(np.isfinite(floats), floats, np.array(None)).tolist()


def texts(values: Any) -> list[str]:
    """Text for JSON, empty where it is missing."""
    cells = np.asarray(values, dtype=object)
    return [str(cell) for cell in np.where(pd.isna(cells), "", cells)]


@dataclass
class Section:
    """A step's part of the page. Its template has the name of its module, and sees ``facts`` as variables."""

    #: None if the step has nothing to show beyond its lines in the summary and the methods.
    facts: dict[str, Any] | None = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: Sentences for "What to distrust".
    cautions: list[str] = field(default_factory=list)
    #: The section to which the cautions link, if not this one.
    explained_in: str | None = None
    #: Sentences for the methods, which cite the works of `_references` as "Author, year".
    methods: list[str] = field(default_factory=list)
    #: Plotly's figures and the tables, by the id of their place in the template.
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    #: A file of ``scripts`` that draws the rest, and the data that it finds under the section's name.
    script: str | None = None
    data: dict[str, Any] | None = None
    #: Whether it shows results that depend on the classes. An alarm about the study is then repeated above it.
    rests_on_classes: bool = False
    #: Whether it tells how the data were prepared, which comes first in the methods.
    preparatory: bool = False
    #: The page's title and first paragraph, if they are not those of the study.
    heading: tuple[str, str] | None = None
