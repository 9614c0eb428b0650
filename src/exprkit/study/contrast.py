"""Choosing the classes to tell apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.errors import InputError, Option, quote_some
from exprkit.study.matrix import class_name

Groups = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


def _names(names: object) -> list[str]:
    return [class_name(name) for name in np.atleast_1d(np.asarray(names, dtype=object))]


def recorded_groups(groups: Groups) -> Any:
    """The argument as h5ad can hold it: names, or for a mapping a row of a side and a class for each class."""
    if isinstance(groups, Mapping):
        return np.array(
            [[str(side), name] for side, members in groups.items() for name in _names(members)], dtype=object
        )
    return None if groups is None else _names(groups)


def _sides(groups: Groups, known: list[str]) -> dict[str, list[str]]:
    """The classes on each side of the comparison, from the argument or from `recorded_groups`."""
    if isinstance(groups, Mapping):
        return {str(name): _names(members) for name, members in groups.items()}
    if isinstance(groups, np.ndarray) and groups.ndim == 2:
        return {side: list(groups[groups[:, 0] == side, 1]) for side in groups[:, 0]}
    return {name: [name] for name in (known if groups is None else _names(groups))}


def chosen_classes(labels: pd.Categorical, groupby: str, groups: Groups, reference: str | None) -> pd.Categorical:
    """The labels with only the classes asked for, pooled as a mapping says, and the reference first."""
    known = list(labels.categories)
    sides = _sides(groups, known)
    if reference is not None:
        name = class_name(reference)
        others = [label for label in known if not any(label in members for members in sides.values())]
        sides = {name: others if name == "rest" and name not in known else [name]} | sides

    chosen = pd.Index([label for members in sides.values() for label in members])
    if unknown := [label for label in chosen if label not in known]:
        raise InputError(f"The column {groupby!r} has no class {quote_some(unknown)}. It has {quote_some(known, 20)}.")
    if chosen.has_duplicates:
        raise InputError(f"{quote_some(chosen[chosen.duplicated()])} is on more than one side of the contrast.")
    if empty := [name for name, members in sides.items() if not members]:
        raise InputError(
            f"No class is left for {quote_some(empty)}. Name the classes to set apart with {Option('groups')}."
        )
    side_of = {label: side for side, members in enumerate(sides.values()) for label in members}
    codes = np.array([*(side_of.get(label, -1) for label in known), -1])[labels.codes]
    return pd.Categorical.from_codes(codes, list(sides))
