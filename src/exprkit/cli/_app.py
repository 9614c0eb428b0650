"""The commands, and what becomes of errors."""

import atexit
import gc
import io
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Annotated

import typer

from exprkit._version import __version__
from exprkit.cli import _compare_commands as compare
from exprkit.cli import _file_commands as files
from exprkit.cli import _model_commands as models
from exprkit.cli import _test_commands as tests
from exprkit.cli._analyze import analyze
from exprkit.cli._console import as_flag
from exprkit.cli._option_groups import with_option_groups
from exprkit.cli._predict import predict
from exprkit.errors import InputError, options_spelled
from exprkit.workflow.log import Log

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    analyze,
    files.impute,
    files.convert,
    tests.differential,
    tests.sam,
    models.classify,
    models.select_genes,
    models.multistep_tree,
    models.propagate_labels,
    predict,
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
    """From an expression matrix to differential genes, a signature, a classifier and a report.

    \b
    Examples:
      exprkit analyze --example
      exprkit analyze expr.tsv --samples samples.tsv --group diagnosis -o results
      exprkit COMMAND --help

    Exit status: 0 done; 1 the data or an option cannot be used; 2 the command is mistyped; 130 interrupted.
    """


def _stop(number: int, frame: object) -> None:
    """Unwind as for Ctrl-C, so that half-written files are removed."""
    sys.exit(128 + number)


@contextmanager
def _in_a_terminal() -> Iterator[None]:
    """Survive what a command meets and a function does not: signals, and output that cannot show every character."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored and stays so.
    handled = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL and current_thread() is main_thread()]
    for stop in handled:
        signal.signal(stop, _stop)
    try:
        yield
    finally:
        for stop in handled:
            signal.signal(stop, signal.SIG_DFL)
        # Python's last garbage collections would walk all that the libraries loaded, for half a second.
        atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    words = sys.argv[1:] if arguments is None else arguments
    log = Log(command=shlex.join(["exprkit", *words]))
    with _in_a_terminal(), options_spelled(as_flag), log.listening():
        try:
            app(words, prog_name="exprkit", obj=log)
        except InputError as error:
            log.say(f"Error: {error}")
            sys.exit(1)
        except MemoryError:
            log.say("Error: Out of memory. For a large matrix, convert it to h5ad or zarr and use --backed.")
            sys.exit(1)
