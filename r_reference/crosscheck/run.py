"""Cross-checking a user's file."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import exprkit as ek
from exprkit.core.impute.masking import hide
from exprkit.errors import quote_some
from exprkit.study.view import expression_view
from r_reference._session import RError, versions
from r_reference.crosscheck.comparison import Comparison

#: Each tool's module here, and the R packages behind it.
TOOLS = {
    "limma": ["limma"],
    "voom": ["limma", "edgeR"],
    "impute_knn": ["impute"],
    "samr": ["samr"],
    "mice": ["mice"],
    "missforest": ["missForest", "ranger"],
    "j48": ["RWeka", "RWekajars"],
}
_NEED_GROUPS = ("limma", "voom", "samr", "j48")
_DEFAULTS = ("impute_knn", "limma", "samr", "j48")
_HIDDEN_SHARE = 0.05


def _report(tool: str, result: Comparison) -> None:
    found = ", ".join(f"{name} {number}" for name, number in versions(TOOLS[tool]).items())
    print(f"  versions: exprkit {ek.__version__}, {found}")
    print(f"  time: exprkit {result.our_seconds:.3g} s (a first run includes compiling), R {result.r_seconds:.3g} s")
    print(f"  largest difference over {result.compared:,} {result.unit}: {result.largest_difference:.3g}")
    for defect, names in result.explained.items():
        print(f"  {len(names):,} differ through a documented defect of R, {defect}: {quote_some(names)}")
    if result.unexplained:
        print(
            f"  UNEXPLAINED: {len(result.unexplained):,} differ for no known reason: {quote_some(result.unexplained)}"
        )
    else:
        print("  every difference is explained" if result.explained else "  the results agree")


def crosscheck(file: Path, tools: list[str], group: str | None, seed: int, **reading: Any) -> int:
    """Run the tools in both languages on the same bits. Return 1 unless every difference is explained."""
    view = expression_view(ek.read(file, **reading))
    x = pd.DataFrame(view.measured_values(), index=view.genes.index, columns=view.samples.index)
    groups = None if group is None else view.groups(group)
    failed = False
    for tool in tools or [name for name in _DEFAULTS if groups is not None or name not in _NEED_GROUPS]:
        print(tool, flush=True)
        data, labels = x, groups
        if tool in _NEED_GROUPS and groups is not None:
            data, labels = x.loc[:, ~groups.isna()], groups[~groups.isna()]
        elif tool not in _NEED_GROUPS and not x.isna().any(axis=None):
            print(f"  the file has no gaps, so {_HIDDEN_SHARE:.0%} of its values are hidden at random")
            data = x.mask(hide(x.to_numpy(), _HIDDEN_SHARE, "random", np.random.default_rng(abs(seed))))
        try:
            result = import_module(f"r_reference.crosscheck.{tool}").crosscheck(data, labels, seed)
        except RError as error:
            print(f"  NOT COMPARED: R stopped with: {error}")
            failed = True
        else:
            _report(tool, result)
            failed |= bool(result.unexplained)
    return int(failed)
