"""Time exprkit beside its peers, checking that the results agree, and survey its interfaces. Prints Markdown."""

import argparse
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from benchmarks import cases, surveys
from benchmarks.case import Case
from benchmarks.measure import measure, print_heading, print_row
from benchmarks.surveys import interfaces

RACES = [module.name for module in iter_modules(cases.__path__)]
SURVEYS = [module.name for module in iter_modules(surveys.__path__)]
#: A peer whose first run takes between so many seconds runs again, since it may have loaded or compiled something.
#: Shorter runs are repeated anyway, and in longer ones the loading does not count.
_RERUN_FROM, _RERUN_UP_TO = 0.5, 5


def _times(ratio: float) -> str:
    """A ratio as text, such as "0.85x", "4.6x" or "272x"."""
    if ratio < 1:
        return f"{ratio:.2f}x"
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"


def race(case: Case, data: Path) -> None:
    """Time one case beside its peer, check that their results agree, and print its row."""
    calls = case.prepare(data)
    calls.ours()
    ours = measure(calls.ours)
    peer = measure(calls.peer)
    if _RERUN_FROM < peer.seconds < _RERUN_UP_TO:
        peer = min(peer, measure(calls.peer), key=lambda run: run.seconds)
    agreement = calls.check(ours.result, peer.result)

    ratio = peer.seconds / ours.seconds
    target = f"{case.target:.3g}x"
    if ratio < case.target:
        target += " **missed**"
    memory = f"{ours.megabytes:.0f}"
    print_row(case.name, case.input, case.peer, peer.seconds, ours.seconds, _times(ratio), target, memory, agreement)


def run_races(part: str, only: Sequence[str], data: Path) -> None:
    """Print the table of a module's cases, with those whose name or input contains one of the texts ``only``."""
    print_heading("Job", "Input", "Peer", "Peer (s)", "exprkit (s)", "Ratio", "Target", "Memory (MB)", "Agreement")
    for case in import_module(f"benchmarks.cases.{part}").CASES:
        if any(text in f"{case.name} {case.input}" for text in only):
            race(case, data)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(RACES + SURVEYS)}; all by default")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run the races and jobs whose name or input contains one of these texts"
    )
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=interfaces.Size.parse,
        default=interfaces.SIZES,
        metavar="GENESxSAMPLES",
        help="the inputs of the interfaces, such as 2000x20",
    )
    parser.add_argument("--no-commands", action="store_true", help="leave the command line out of the interfaces")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in RACES + SURVEYS:
            parser.error(f"there is no part {part!r}")
    return arguments


def main() -> None:
    """Run the parts that the command line names."""
    arguments = _arguments()
    for part in arguments.parts or RACES + SURVEYS:
        if part == "interfaces":
            interfaces.run(arguments.only, arguments.sizes, commands=not arguments.no_commands)
        elif part in SURVEYS:
            import_module(f"benchmarks.surveys.{part}").run()
        else:
            run_races(part, arguments.only, arguments.data)


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    main()
