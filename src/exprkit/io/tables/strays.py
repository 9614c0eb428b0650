"""Columns of numbers that stand among the samples but are unlike them."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import ExprkitWarning, InputError, Option, quote_some
from exprkit.io.reading import Matrix, Reading
from exprkit.io.tables.names import may_name_annotation, words
from exprkit.io.tables.profiles import Profiles, some_rows
from exprkit.io.tables.quantities import common_pattern, is_amount, is_quantity, quantity_words
from exprkit.io.tables.rows import SUMMARY

#: In the name of a column that was computed from the samples.
_STATISTIC = re.compile(r"\b(mean|average|avg|median|stdev|stddev|[pq] ?val(ue)?|padj|fdr|log2? ?fc|fold change)\b")
#: These count only if the table has one of those. Alone, SD may be a medium or a strain.
_DEVIATIONS = {"sd", "se", "sem", "cv", "std"}
#: A total or a mean of other columns misses their exact one by less than this share of how far they lie from theirs.
_ROUNDING = 0.1


@dataclass(frozen=True)
class _Hints:
    """What the name of each column suggests."""

    #: It names a quantity and no sample, or both.
    is_quantity: Bools
    has_quantity: Bools
    is_statistic: Bools
    is_summary: Bools
    suits_annotation: Bools

    @classmethod
    def of(cls, names: list[str]) -> "_Hints":
        """Look through the names of the columns."""

        def each(test: Callable[[str], object], *, if_any: object = True) -> Bools:
            return np.array([bool(if_any and test(name)) for name in names])

        # Most tables have none of these words, and one look at all their names shows it.
        together = " ".join(names)
        quantities = quantity_words(together)
        statistic = _STATISTIC.search(" ".join(words(together)))
        only_quantity = each(is_quantity, if_any=quantities)
        return cls(
            is_quantity=only_quantity,
            has_quantity=each(quantity_words, if_any=quantities) & ~only_quantity,
            is_statistic=each(_names_statistic, if_any=statistic),
            is_summary=each(re.compile(SUMMARY).fullmatch),
            suits_annotation=each(may_name_annotation),
        )

    @property
    def doubtful(self) -> Bools:
        """The names that suit an annotation, and those without the quantity that most others have."""
        lacks_quantity = ~self.has_quantity & (self.has_quantity.mean() >= 0.5)
        return lacks_quantity | self.suits_annotation | self.is_quantity | self.is_summary


def _names_statistic(name: str) -> bool:
    return bool(_STATISTIC.search(" ".join(words(name)))) or not _DEVIATIONS.isdisjoint(words(name))


def without_strays(matrix: Matrix, listed: Bools, known: list[str], reading: Reading, *, anywhere: bool) -> Matrix:
    """Take for annotations the columns that differ and whose name or absence from the sheet says so. Ask of others.

    ``known`` are the numeric annotations that were found before. A tool puts its own ahead of the samples, so in its
    tables they are not looked for ``anywhere``.
    """
    if listed.all():
        return matrix
    names = np.array(matrix.samples, dtype=object)
    hints = _Hints.of(matrix.samples)
    if not listed.any() and len(names) > 1 and hints.is_quantity.all():
        raise InputError(
            f"Its columns {quote_some(names)} are quantities, not samples. If it holds one sample, choose its "
            f"quantity, such as {Option('sample_pattern', max(names, key=is_amount))}; if they are samples, add "
            f"{Option('sample_pattern', '*')}."
        )
    doubtful = ~listed if listed.any() else hints.doubtful
    profiles = Profiles(matrix.values, None if doubtful.all() else ~doubtful)
    moved = doubtful & profiles.differing if doubtful.any() and not doubtful.all() else np.zeros_like(doubtful)
    moved |= ~listed & _summaries(matrix, hints, ~moved & ~profiles.unlike)
    moved &= not moved.all()

    is_open = ~listed & ~moved & np.array(["blank" not in name.lower() for name in names])
    asked = _leading((profiles.unlike | profiles.unrelated) & is_open, moved)
    if anywhere:
        # Annotations stand before or after the samples, or take turns with them. Failed samples stand anywhere.
        unlike = profiles.unlike & is_open
        asked |= unlike if unlike.mean() >= 1 / 3 else _leading(unlike[::-1], moved[::-1])[::-1]
        asked |= profiles.foreign & is_open
    if asked.any() and not asked.all():
        raise InputError(_question(matrix, asked, [*known, *names[moved | asked]]))
    return matrix.with_annotations(moved)


def _leading(flags: Bools, skipped: Bools) -> Bools:
    """The flagged columns that no sample stands before."""
    return flags & np.logical_and.accumulate(flags | skipped)


def _summaries(matrix: Matrix, hints: _Hints, are_alike: Bools) -> Bools:
    """The columns that were computed from the samples: their total or mean, and statistics by name."""
    found = hints.is_statistic & (hints.is_statistic.mean() <= 0.5)
    are_named = hints.is_summary | hints.is_quantity
    samples = are_alike & ~are_named & ~found
    if are_named.any() and len(matrix.genes) > 1 and samples.sum() > 1:
        values = some_rows(matrix.values)
        for column in np.flatnonzero(are_named):
            found[column] |= _sums_up(values[column], values[samples])
    return found


def _sums_up(column: Floats, samples: Floats) -> bool:
    totals = np.nansum(samples, axis=0)
    means = totals / np.maximum(np.count_nonzero(~np.isnan(samples), axis=0), 1)
    allowed = _ROUNDING * np.nansum(np.abs(samples - means)) / len(samples)
    return any(np.nansum(np.abs(column - summary)) < allowed for summary in (totals, means))


def _typical(values: Floats) -> str:
    finite = values[np.isfinite(values) & (values != 0)]
    low, high = np.quantile(finite, [0.1, 0.9], method="nearest") if finite.size else (0, 0)
    return f"from {low:.3g} to {high:.3g}"


def _contrast(matrix: Matrix, odd: Bools) -> str:
    values = some_rows(matrix.values)
    first = int(odd.argmax())
    return f"{matrix.samples[first]!r} runs mostly {_typical(values[first])}, the others {_typical(values[~odd])}"


def _question(matrix: Matrix, asked: Bools, annotations: list[str]) -> str:
    if (pattern := common_pattern(matrix.samples)) is not None:
        return (
            f"Which columns are the samples? Their numbers are not of one kind: {_contrast(matrix, asked)}. Name them, "
            f"as in {Option('sample_pattern', pattern)}, or all with {Option('sample_pattern', '*')}."
        )
    names = quote_some(np.array(matrix.samples, dtype=object)[asked])
    question = f"Is the column {names} a sample?" if asked.sum() == 1 else f"Are the columns {names} samples?"
    return (
        f"{question} The numbers are unlike the rest: {_contrast(matrix, asked)}. If not, add "
        f"{Option('annotations', annotations)}. If a sample is logged and the rest are not, or the reverse, correct "
        f"the file. To take every column as it is, add {Option('sample_pattern', '*')}."
    )


def check_one_scale(matrix: Matrix, reading: Reading) -> None:
    """Refuse samples that are unlogged among logs, or the reverse. Once the user has stated the scale, only warn."""
    if "sample_pattern" in reading.given or len(matrix.samples) < 2:
        return
    odd = Profiles(matrix.values).other_scale
    if not odd.any() or odd.all():
        return
    names = quote_some(np.array(matrix.samples, dtype=object)[odd])
    doubt = f"Is {names} on another scale than the other samples, logged or unlogged? {_contrast(matrix, odd)}."
    if "scale" not in reading.given:
        raise InputError(f"{doubt} Correct the file, or state the one scale of all samples with {Option('scale')}.")
    warnings.warn(doubt, ExprkitWarning, stacklevel=4)
