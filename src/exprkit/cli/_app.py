"""The commands, and what becomes of errors."""

import atexit
import gc
import shlex
import sys
from typing import Annotated

import typer

from exprkit._version import __version__
from exprkit.cli import _analysis_commands as analysis
from exprkit.cli import _compare_commands as compare
from exprkit.cli import _file_commands as files
from exprkit.cli._console import notes_from_warnings, say
from exprkit.cli._option_groups import with_option_groups
from exprkit.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    analysis.analyze,
    files.impute,
    files.convert,
    analysis.sam,
    analysis.select_genes,
    analysis.multistep_tree,
    analysis.propagate_labels,
    files.predict,
    compare.compare_imputers,
    compare.compare_classifiers,
):
    app.command()(with_option_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"exprkit {__version__}")
        raise typer.Exit


@app.callback()
def exprkit(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From an expression matrix with gaps to differential genes, a signature, labels and a decision tree.

    \b
    Examples:
      exprkit analyze --example
      exprkit analyze expr.tsv --samples samples.tsv --group diagnosis -o results
      exprkit COMMAND --help

    Exit status: 0 done; 1 the data or an option cannot be used; 2 the command is mistyped; 130 interrupted.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with notes_from_warnings():
            app(words, prog_name="exprkit", obj=shlex.join(["exprkit", *words]))
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: Out of memory. For a large matrix, convert it to h5ad or zarr and use --backed.")
        sys.exit(1)
    finally:
        # Python's last garbage collections would walk all that the libraries loaded, for half a second.
        atexit.register(gc.freeze)
