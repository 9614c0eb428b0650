"""The command line. Its modules import the analysis libraries inside their functions, so that ``--help`` is quick."""

from exprkit.cli._app import main

__all__ = ["main"]
