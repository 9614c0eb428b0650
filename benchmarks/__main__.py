"""Time exprkit beside its peers, check that the results agree, and print a Markdown table."""

import argparse
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from benchmarks import cases


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The median of up to nine runs within two seconds, and the result."""
    times: list[float] = []
    while len(times) < 9 and sum(times) < 2:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def main() -> None:
    modules = [module.name for module in iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("modules", nargs="*", help=f"any of {', '.join(modules)}; all by default")
    parser.add_argument("--only", default="", help="run the cases whose name or input contains this text")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
    arguments = parser.parse_args()

    print("| Job | Input | Peer | Peer (s) | exprkit (s) | Ratio | Target | Agreement |\n" + "|---" * 8 + "|")
    for module in arguments.modules or modules:
        for case in import_module(f"benchmarks.cases.{module}").CASES:
            if arguments.only in f"{case.name} {case.input}":
                race = case.prepare(arguments.data)
                race.ours()
                ours, our_result = timed(race.ours)
                peer, peer_result = timed(race.peer)
                target = f"{case.target:g}x" + (" **missed**" if peer / ours < case.target else "")
                cells = [case.name, case.input, case.peer, f"{peer:.3g}", f"{ours:.3g}", f"{peer / ours:.1f}x", target]
                print("| " + " | ".join([*cells, race.check(our_result, peer_result)]) + " |", flush=True)


main()
