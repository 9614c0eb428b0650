"""Options that several commands share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from exprkit.errors import InputError
from exprkit.estimators.imputers import DEFAULT_IMPUTER, IMPUTERS

Folder = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the results.")]
DEFAULT_FOLDER = Path("exprkit-results")
Overwrite = Annotated[bool, Option("--overwrite", "--force", help="Replace earlier output.")]
Group = Annotated[str, Option(metavar="COLUMN", help="The sample column of classes.")]
Fdr = Annotated[float, Option(help="SAM's false discovery rate, as a fraction.")]
Permutations = Annotated[int, Option(help="SAM's number of permutations.")]
Subject = Annotated[
    str | None, Option(metavar="COLUMN", help="Keep samples with the same value here, such as a patient, in one fold.")
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The sample column of times.")]
Log = Annotated[
    bool | None,
    Option(
        "--log/--no-log", help="Take log2, or do not. By default only if the data look unlogged.", show_default=False
    ),
]
Backed = Annotated[bool, Option("--backed", help="Work through an h5ad or zarr matrix on disk, taken as logged.")]
METHOD_HELP = f"One of: {', '.join(IMPUTERS)}."


@dataclass(frozen=True)
class Source:
    """The data, and how to read them."""

    file: Annotated[Path | None, Argument(metavar="FILE", help="The matrix, genes x samples.", show_default=False)] = (
        None
    )
    samples: Annotated[Path | None, Option(metavar="FILE", help="A sample sheet, joined by name; or a CLS file.")] = (
        None
    )
    example: Annotated[bool, Option("--example", help="Use the bundled leukemia data instead of FILE.")] = False
    transpose: Annotated[bool, Option("--transpose", help="The file has a row per sample.")] = False
    zeros_are_gaps: Annotated[
        bool | None,
        Option("--zeros-are-gaps/--zeros-are-values", help="By default only MaxQuant's are gaps.", show_default=False),
    ] = None
    missing: Annotated[list[str] | None, Option(help="A further cell content that marks a gap. Repeatable.")] = None
    separator: Annotated[str | None, Option(help="The character between cells.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, Option(help="The text encoding, if not UTF-8.")] = None
    header_row: Annotated[int | None, Option(help="The line of the sample names, from 1.")] = None
    id_column: Annotated[str | None, Option(help="The column of gene ids, if not the first.")] = None
    annotations: Annotated[list[str] | None, Option(help="A column of numbers that is no sample. Repeatable.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None
    name: Annotated[str | None, Option(help="The object in an RData file.")] = None
    assay: Annotated[str | None, Option(help="The assay of an R object, or MaxQuant's quantity.")] = None

    @property
    def title(self) -> str:
        return "the leukemia example" if self.file is None else self.file.name


@dataclass(frozen=True)
class Preparation:
    """What is done to the matrix before it is analysed."""

    log: Log = None
    impute: Annotated[
        str | None, Option(metavar="METHOD", help=f"How to fill gaps; {DEFAULT_IMPUTER} by default. {METHOD_HELP}")
    ] = None
    drop_sample: Annotated[list[str] | None, Option(metavar="NAME", help="Leave this sample out. Repeatable.")] = None
    keep_flagged: Annotated[bool, Option("--keep-flagged", help="Keep MaxQuant's reverse hits and contaminants.")] = (
        False
    )
    colmax: Annotated[float, Option(help="The largest share of gaps that a sample may have.")] = 0.8


@dataclass(frozen=True)
class Contrast:
    """Which classes to compare."""

    groups: Annotated[
        list[str] | None, Option(metavar="CLASS", help="Compare only these classes. Repeatable, or joined by commas.")
    ] = None
    reference: Annotated[str | None, Option(metavar="CLASS", help="The class to compare with, or 'rest'.")] = None

    def options(self, classes: Any) -> dict[str, Any]:
        """The arguments of the same names, given the classes that exist."""
        names = [name for text in self.groups or () for name in ([text] if text in classes else text.split(","))]
        return {"groups": names or None, "reference": self.reference}


@dataclass(frozen=True)
class Running:
    """The seed, and where the work is done."""

    seed: Annotated[int, Option(help="The seed, as in R's set.seed.")] = 1
    jobs: Annotated[int | None, Option("--jobs", "-j", help="Threads; all cores by default.")] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")] = None

    @property
    def options(self) -> dict[str, Any]:
        return {"rng": self.seed, "n_jobs": self.jobs}

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Work on the cluster, if one is named."""
        if self.scheduler is None:
            yield
            return
        from exprkit.core.parallel import use_cluster

        try:
            from distributed import Client

            client = Client(self.scheduler, timeout=5, set_as_default=False)
        except ImportError as error:
            raise InputError("--scheduler needs exprkit's extra 'dask'.") from error
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {self.scheduler}: {error}") from error
        with client, use_cluster(client):
            yield


MethodOptions = Annotated[
    list[str] | None, Option("--option", metavar="NAME=VALUE", help="A further option of the method. Repeatable.")
]


def method_options(settings: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The ``--option`` settings, and those of the flags that were given."""
    options = {name: value for name, value in flags.items() if value is not None}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise BadParameter(f"Expected NAME=VALUE; got {setting!r}.", param_hint="--option")
        if name in ("layer", "key_added", "gene_axis", "rng", "n_jobs", "method"):
            raise BadParameter(f"{name} is not an option of the method.", param_hint="--option")
        try:
            options[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            options[name] = text
    return options
