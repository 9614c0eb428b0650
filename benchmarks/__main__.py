"""Time exprkit beside its peers, checking that the results agree, and survey its interfaces. Prints Markdown."""

import argparse
import os
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from benchmarks import cases, surveys
from benchmarks.case import Case
from benchmarks.measure import measure, print_heading, print_row
from benchmarks.surveys import interfaces


def race(case: Case, data: Path) -> None:
    calls = case.prepare(data)
    calls.ours()
    ours, peer = measure(calls.ours), measure(calls.peer)
    if 0.5 < peer.seconds < 5:
        # The peer's first run may have loaded or compiled something; in a longer run that does not count.
        peer = min(peer, measure(calls.peer), key=lambda run: run.seconds)
    ratio = peer.seconds / ours.seconds
    target = f"{case.target:.3g}x" + " **missed**" * (ratio < case.target)
    memory, agreement = f"{ours.megabytes:.0f}", calls.check(ours.result, peer.result)
    print_row(
        case.name,
        case.input,
        case.peer,
        peer.seconds,
        ours.seconds,
        f"{ratio:.{2 if ratio < 1 else 1 if ratio < 100 else 0}f}x",
        target,
        memory,
        agreement,
    )


def main() -> None:
    races, tables = ([module.name for module in iter_modules(package.__path__)] for package in (cases, surveys))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(races + tables)}; all by default")
    parser.add_argument("--only", default="", help="run the races and jobs whose name or input contains this text")
    parser.add_argument("--no-commands", action="store_true", help="leave the command line out of the interfaces")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*races, *tables}:
        parser.error(f"there is no part {unknown.pop()!r}")

    for part in arguments.parts or races + tables:
        if part == "interfaces":
            interfaces.run(arguments.only, not arguments.no_commands)
            continue
        if part in tables:
            import_module(f"benchmarks.surveys.{part}").run()
            continue
        print_heading("Job", "Input", "Peer", "Peer (s)", "exprkit (s)", "Ratio", "Target", "Memory (MB)", "Agreement")
        for case in import_module(f"benchmarks.cases.{part}").CASES:
            if arguments.only in f"{case.name} {case.input}":
                race(case, arguments.data)


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    main()
