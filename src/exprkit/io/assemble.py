"""From a file's content to an AnnData whose names are unique and can be saved."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError, Option, quote_some
from exprkit.io.reading import ORIGINAL, Columns, Matrix

_DATE = re.compile(r"\n([0-9]{1,2}-(?i:mar|sep|oct|nov|dec)|[0-9]{4}-(?:03|09|1[012])-[01][0-9])(?=\n)")


def unique_names(names: Sequence[str], reserved: Iterable[str] = ()) -> list[str]:
    """Repeats become A, A-1, A-2, passing over names that are in use; an empty name becomes "unnamed"."""
    names = [name or "unnamed" for name in names]
    seen = set(reserved)
    taken = seen | set(names)
    counts: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in seen:
            while names[position] in taken:
                counts[name] = counts.get(name, 0) + 1
                names[position] = f"{name}-{counts[name]}"
            taken.add(names[position])
        seen.add(name)
    return names


def column_keys(names: Sequence[str], reserved: Iterable[str], notes: list[str]) -> list[str]:
    """Names for annotation columns or layers that h5ad and zarr can hold."""
    keys = unique_names([re.sub(r"[/\\\0]|^\.+$", "_", name) for name in names], {"_index", *reserved})
    changes = [f"{name!r} to {key!r}" for name, key in zip(names, keys, strict=True) if name and name != key]
    if changes:
        notes.append(f"Renamed {', '.join(changes[:8])}, since h5ad needs distinct names without a slash.")
    return keys


def rename_repeats(index: pd.Index, what: str, notes: list[str]) -> pd.Index | None:
    """The index made unique, or None if it needs no change."""
    if index.is_unique and "" not in index:
        return None
    renamed = pd.Index(unique_names(index.tolist()), name=index.name)
    changed = renamed != index
    notes.append(
        f"{changed.sum():,} of the {what} names are empty or repeat an earlier one. All were kept, under names such as "
        f"{quote_some(renamed[changed][:3])}; the column {ORIGINAL!r} has the file's names."
    )
    return renamed


def check_no_nul(names: list[str], columns: Columns) -> None:
    """h5ad cannot hold the character, and it is better to say so before an analysis than after it."""
    labels = (map(str, values.categories) for _, values in columns if isinstance(values, pd.Categorical))
    if any("\0" in "".join(texts) for texts in (names, *labels)):
        raise InputError(
            f"Its text holds a NUL character, so the file is damaged or not UTF-8 (see {Option('encoding')})."
        )


def annotation_frame(names: list[str], columns: Columns, what: str, notes: list[str]) -> pd.DataFrame:
    """``obs`` or ``var``; ``what`` is "sample" or "gene"."""
    check_no_nul(names, columns)
    index = pd.Index(names, name=what, dtype=str)
    if (renamed := rename_repeats(index, what, notes)) is not None:
        index, columns = renamed, [(ORIGINAL, pd.Categorical(names)), *columns]
    keys = column_keys([name for name, _ in columns], [what], notes)
    return pd.DataFrame({key: values for key, (_, values) in zip(keys, columns, strict=True)}, index=index)


def assemble(matrix: Matrix, notes: list[str]) -> AnnData:
    """Make the AnnData, with distinct names and typed annotations."""
    if not matrix.values.size:
        raise InputError(f"It holds no values: it has {len(matrix.genes)} genes and {len(matrix.samples)} samples.")
    obs = annotation_frame(matrix.samples, matrix.sample_columns, "sample", notes)
    var = annotation_frame(matrix.genes, matrix.gene_columns, "gene", notes)
    repeats = Counter(matrix.samples)
    if len(repeats) > 1 and min(repeats.values()) > 1 and "group" not in obs:
        obs["group"] = pd.Categorical(matrix.samples)
        notes.append("Every sample name repeats, so the names were also taken as classes, in the column 'group'.")
    if dates := _DATE.findall("\n".join(["", *matrix.genes, ""])):
        notes.append(f"A spreadsheet seems to have turned gene names into dates: {quote_some(dates)}.")
    if infinite := int(np.count_nonzero(np.isinf(matrix.values))):
        advice = Option("missing", ["Inf", "-Inf"])
        notes.append(f"{infinite:,} of the values are infinite. Analyses refuse them; in a table, {advice} makes gaps.")
    layers = dict(zip(column_keys(list(matrix.layers), [], notes), matrix.layers.values(), strict=True))
    return AnnData(matrix.values, obs=obs, var=var, layers=layers)


def name_stored(adata: AnnData, was_transposed: bool, notes: list[str]) -> AnnData:
    """Give a stored AnnData the index names and the unique names that other files get."""
    is_turned = not was_transposed and (adata.obs_names.name == "gene" or adata.var_names.name == "sample")
    for axis, what in zip(("obs", "var"), ("gene", "sample") if is_turned else ("sample", "gene"), strict=True):
        frame = getattr(adata, axis)
        index = frame.index
        if (renamed := rename_repeats(index, what, notes)) is not None:
            frame[ORIGINAL] = index.to_numpy(dtype=object)
            index = renamed
        if (index.name is None or was_transposed) and what not in frame:
            index = index.rename(what)
        setattr(adata, f"{axis}_names", index)
    return adata
