"""``python -m r_reference``: check the R installation, or cross-check a file."""

import argparse
import sys
from pathlib import Path

from exprkit.errors import InputError, options_spelled
from r_reference._doctor import doctor
from r_reference._interface import RUnavailableError
from r_reference.crosscheck.reading import add_reading_options, as_flag
from r_reference.crosscheck.run import TOOLS, crosscheck


def main(argv: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="python -m r_reference", description="Compare exprkit with the R originals.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor", help="name the versions, and what is missing or unfit")
    check = commands.add_parser(
        "crosscheck",
        help="run tools in both languages on your data",
        description="Run tools in both languages on your data, as they are in the file. Exit status: 0 if every "
        "difference comes from a documented defect of R, 1 if not, 2 for bad input or no R.",
        epilog="Example: python -m r_reference crosscheck expr.tsv --samples samples.tsv --group group --tool samr",
    )
    check.add_argument("file", type=Path, help="a matrix in any format that exprkit reads")
    check.add_argument(
        "--tool",
        action="append",
        default=[],
        choices=TOOLS,
        type=lambda name: name.lower().replace(".", "_"),
        help="may be repeated; by default impute_knn and, with --group, limma, samr and j48",
    )
    check.add_argument("--group", help="the sample column of classes, which limma, voom, samr and j48 need")
    check.add_argument("--seed", type=int, default=1, help="the seed of both sides (default: 1)")
    reading = add_reading_options(check)
    given = parser.parse_args(argv)
    try:
        if given.command == "doctor":
            return doctor()
        options = {name: value for name, value in vars(given).items() if name in reading and value is not None}
        with options_spelled(as_flag):
            return crosscheck(given.file, given.tool, given.group, given.seed, **options)
    except (InputError, RUnavailableError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
