"""Finding the members of gene sets among the genes of the data."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from exprkit.attributes import label_text
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.assemble import ORIGINAL

GeneSets = str | os.PathLike[str] | Mapping[str, Iterable[str]]

#: What joins the symbols of a probe that matches several genes, or of a protein group.
_JOINED_IDS = re.compile("///|;")


def read_sets(gene_sets: GeneSets) -> dict[str, list[str]]:
    """The genes of each set, from a GMT file or a mapping."""
    if isinstance(gene_sets, Mapping):
        return {str(name): list(map(label_text, genes)) for name, genes in gene_sets.items()}
    from exprkit.io import read_gmt

    return read_gmt(gene_sets)


def names_as_read(genes: pd.DataFrame) -> pd.Series:
    """The genes' names, without the numbers by which the reader told repeats apart."""
    names = genes.index.to_series().astype(object)
    stems = names.astype(str).str.replace(r"-[0-9]+$", "", regex=True).astype(object)
    return names.mask(stems == genes[ORIGINAL].astype(object), stems) if ORIGINAL in genes else names


def members(sets: Mapping[str, Sequence[str]], identifiers: Iterable[str]) -> dict[str, set[int]]:
    """For each set that has any, the positions of its genes among the identifiers."""
    holders: dict[str, list[int]] = {}
    for position, identifier in enumerate(identifiers):
        for part in _JOINED_IDS.split(identifier):
            holders.setdefault(part.strip(), []).append(position)
    found = {name: {place for gene in genes for place in holders.get(gene, ())} for name, genes in sets.items()}
    return {name: places for name, places in found.items() if places}


def no_match(sets: Mapping[str, Sequence[str]], identifiers: Sequence[str], option: str) -> InputError:
    """The error for sets that have no gene in the data."""
    theirs = next((genes for genes in sets.values() if genes), [])
    return InputError(
        f"No gene of the sets is in the data. The sets name genes like {quote_some(theirs[:3])}, the data like "
        f"{quote_some(identifiers[:3])}. Name a column of matching identifiers with {Option(option)}."
    )
