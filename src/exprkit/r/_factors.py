"""R's factors: labels with their levels in R's order, whose first becomes a model's reference."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprkit.attributes import label_text
from exprkit.errors import InputError, quote_some
from exprkit.r._matrix import check_order

#: These sort before digits and letters, in this order.
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"


def _collation_key(label: str) -> tuple[list[int], str, str]:
    """Unicode's default order, which R follows outside the C locale: accents and case only break ties."""
    decomposed = unicodedata.normalize("NFD", label)
    letters = [letter for letter in decomposed.casefold() if not unicodedata.combining(letter)]
    places = [_PUNCTUATION.find(c) if c in _PUNCTUATION else len(_PUNCTUATION) + ord(c) for c in letters]
    return places, decomposed.casefold(), decomposed.swapcase()


def as_factor(values: Any) -> pd.Categorical:
    """R's ``as.factor``, with the levels as text. A Categorical keeps its levels, used or not."""
    found = pd.Categorical(values)
    if not isinstance(getattr(values, "dtype", None), pd.CategoricalDtype) and found.categories.dtype.kind == "O":
        found = found.reorder_categories(sorted(found.categories, key=lambda label: _collation_key(str(label))))
    return found.rename_categories([label_text(level) for level in found.categories])


def factor(x: Any, levels: Sequence[Any] | None = None) -> pd.Categorical:
    """R's ``factor``: the levels that occur, or those given."""
    found = as_factor(x)
    return found.remove_unused_categories() if levels is None else found.set_categories(list(map(label_text, levels)))


def relevel(x: Any, ref: Any) -> pd.Categorical:
    """The factor with this level first."""
    found, first = as_factor(x), label_text(ref)
    if first not in found.categories:
        raise InputError(f"{first!r} is not a level. The levels are {quote_some(found.categories)}.")
    return found.reorder_categories([first, *found.categories.drop(first)])


def sample_factor(values: Any, argument: str, samples: pd.Index) -> pd.Categorical:
    """An argument that gives each sample a label."""
    if np.ndim(values) != 1 or len(values) != len(samples):
        raise InputError(f"{argument} needs one label for each of the {len(samples)} samples; got {np.shape(values)}.")
    check_order(values, argument, samples)
    found = as_factor(values)
    if found.isna().any():
        raise InputError(f"{argument} has no label for these samples: {quote_some(samples[found.isna()])}.")
    return found
