"""Talking to the user. Progress, notes and errors go to standard error; results go to standard output."""

import shlex
from typing import Any

from exprkit.errors import Option

#: Options whose flag is not their Python name with dashes.
_FLAGS = {
    "groupby": "group",
    "covariates": "covariate",
    "interactions": "interaction",
    "drop_samples": "drop-sample",
    "gene_axis": "transpose",
    "n_folds": "folds",
    "n_clusters": "clusters",
    "n_jobs": "jobs",
    "rng": "seed",
}
_NEGATIONS = {"zeros_are_gaps": "--zeros-are-values"}


def as_flag(option: Option) -> str:
    """The option as it is typed in a command."""
    flag = "--" + _FLAGS.get(option.name, option.name.replace("_", "-"))
    value = option.value
    if value is None or value is True:
        return flag
    if value is False:
        return _NEGATIONS.get(option.name, f"--no-{flag[2:]}")
    values = (value or [""]) if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in values)


def show_table(title: str, table: Any) -> None:
    """Print a DataFrame, with its index unless that only counts the rows."""
    rows = table.reset_index(drop=not any(table.index.names))
    body = rows.to_string(index=False, float_format="{:.3g}".format, max_colwidth=40, na_rep="")
    print(f"\n{title}\n{body if len(table) else '(none)'}", flush=True)
