"""Options that several commands share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import exprkit as ek
from exprkit.errors import InputError
from exprkit.estimators.imputers import DEFAULT_IMPUTER, IMPUTERS

if TYPE_CHECKING:
    from anndata import AnnData

    from exprkit.workflow.run import Run


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=text)


Overwrite = Annotated[bool, Option("--overwrite", "--force", help="Replace earlier output.")]
Group = Annotated[str, _column("The sample column of classes.")]
OptionalGroup = Annotated[str | None, _column("The sample column of classes.")]
Outcome = Annotated[str | None, _column("Instead of classes, a sample column of numbers to test for.")]
Time = Annotated[str | None, _column("The sample column of times.")]
GeneSymbols = Annotated[str | None, _column("The gene column of symbols, if it is not found by its name.")]
Fdr = Annotated[float, Option(help="The false discovery rate, as a fraction.")]
Permutations = Annotated[int, Option(help="SAM's number of permutations.")]
MinFoldChange = Annotated[float, Option(help="The least ratio, up or down, of a gene on SAM's list.")]
SignatureSize = Annotated[int | None, Option(min=1, help="The most genes in the signature; 10 by default.")]
Folds = Annotated[int | None, Option(help="Folds of cross-validation; 0 for none; 5 by default.")]
Log = Annotated[
    bool | None,
    Option("--log/--no-log", help="Take log2, or do not. By default as the scale requires.", show_default=False),
]
Backed = Annotated[bool, Option("--backed", help="Work through an h5ad or zarr matrix on disk, in blocks.")]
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
    format: Annotated[
        str | None, Option(metavar="TOOL", help="The tool that wrote the table, such as diann; 'table' for none.")
    ] = None
    quantity: Annotated[
        str | None, Option(metavar="NAME", help="Which of several quantities per sample to read, such as iBAQ.")
    ] = None
    scale: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What the numbers are: counts, intensities, ratios, linear, fractions, percentages, log2, log10, ln "
            "or standardised. By default what the file says, or else a guess.",
        ),
    ] = None
    transpose: Annotated[
        bool | None,
        Option("--transpose/--no-transpose", help="Whether the file has a row per sample.", show_default=False),
    ] = None
    zeros_are_gaps: Annotated[
        bool | None,
        Option(
            "--zeros-are-gaps/--zeros-are-values",
            help="By default gaps only where the tool writes 0 for 'not detected'.",
            show_default=False,
        ),
    ] = None
    sample_pattern: Annotated[
        str | None, Option(metavar="PATTERN", help="The columns that are samples, such as 'LFQ *'; '*' for all.")
    ] = None
    sample_column: Annotated[
        str | None, Option(metavar="COLUMN", help="In a long table, the column of the sample names.")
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
    assay: Annotated[str | None, Option(help="The assay of an R object.")] = None

    @property
    def title(self) -> str:
        return "the leukemia example" if self.file is None else self.file.name


@dataclass(frozen=True)
class Results:
    """The results folder."""

    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the results.")] = Path(
        "exprkit-results"
    )
    overwrite: Overwrite = False


@dataclass(frozen=True)
class Design:
    """Which classes to compare, and what to allow for."""

    groups: Annotated[
        list[str] | None, Option(metavar="CLASS", help="Compare only these classes. Repeatable, or joined by commas.")
    ] = None
    reference: Annotated[str | None, Option(metavar="CLASS", help="The class to compare with, or 'rest'.")] = None
    covariates: Annotated[
        list[str] | None,
        Option("--covariate", metavar="COLUMN", help="A column to allow for, such as age. Repeatable."),
    ] = None
    batch: Annotated[str | None, _column("The column of batches; guessed, or 'none'.")] = None
    subject: Annotated[str | None, _column("The column of subjects with several samples; guessed, or 'none'.")] = None
    pairs: Annotated[str | None, _column("The column of subjects with one sample in each class.")] = None
    blocks: Annotated[str | None, _column("Compare classes within these, and keep each in one fold.")] = None

    def options(self, adata: "AnnData", groupby: str | None) -> dict[str, Any]:
        """The arguments of the same names. A class with a comma in its name stays whole."""
        from exprkit.study.view import expression_view

        classes = expression_view(adata).groups(groupby).categories if groupby and self.groups else ()
        names = [name for text in self.groups or () for name in ([text] if text in classes else text.split(","))]
        return asdict(self) | {"groups": names or None, "covariates": self.covariates or None}


@dataclass(frozen=True)
class Preparation:
    """What is done to the matrix before it is analysed."""

    roles: Annotated[str | None, _column("The column that marks QC pools and blanks; guessed, or 'none'.")] = None
    order: Annotated[str | None, _column("The injection order, to correct drift by the pools; guessed, or 'none'.")] = (
        None
    )
    replicates: Annotated[str | None, _column("Average the runs that are equal in this; guessed, or 'none'.")] = None
    drop_samples: Annotated[
        list[str] | None, Option("--drop-sample", metavar="NAME", help="Leave this sample out. Repeatable.")
    ] = None
    keep_flagged: Annotated[bool, Option("--keep-flagged", help="Keep decoys and contaminants.")] = False
    keep_floors: Annotated[bool, Option("--keep-floors", help="Keep a repeated least value, instead of gaps.")] = False
    filter_genes: Annotated[bool, Option(help="Leave out the genes that cannot be tested.")] = True
    normalize: Annotated[
        str | None, Option(metavar="METHOD", help="mode, tmm, median, quantile, cyclic_loess, total, pqn or none.")
    ] = None
    log: Log = None
    correct_batches: Annotated[str | None, Option(metavar="METHOD", help="means (the default), combat or none.")] = None
    impute: Annotated[
        str | None,
        Option(metavar="METHOD", help=f"How to fill gaps; {DEFAULT_IMPUTER} by default, or none. {METHOD_HELP}"),
    ] = None
    colmax: Annotated[float, Option(help="The largest share of gaps that a sample may have.")] = 0.8

    def apply(self, run: "Run", *, keep_values: bool = False) -> None:
        """Prepare the run's data; with ``keep_values``, only settle its samples, genes and design."""
        from exprkit.workflow import preparation

        options = preparation.Preparation(**asdict(self))
        if keep_values:
            preparation.settle_study(run, replace(options, filter_genes=False))
        else:
            preparation.prepare(run, options)


@dataclass(frozen=True)
class GeneSets:
    """Gene sets to test."""

    gene_sets: Annotated[Path | None, Option(metavar="GMT", help="Test these gene sets too.")] = None
    gene_symbols: GeneSymbols = None

    def options(self) -> dict[str, Any]:
        sets = None if self.gene_sets is None else ek.io.read_gmt(self.gene_sets)
        return {"gene_sets": sets, "gene_symbols": self.gene_symbols}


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
