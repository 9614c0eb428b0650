"""Tables with several quantities for each sample, whose columns are named by both: "A count", "A intensity"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from exprkit.core.arrays import Bools
from exprkit.errors import InputError, Option, quote_some
from exprkit.io.reading import ORIGINAL, Matrix, Reading
from exprkit.io.tables.cells import annotation
from exprkit.io.tables.names import plain, words
from exprkit.io.tables.profiles import Profiles

#: The columns of one quantity, each with the name of its sample.
Family = dict[int, str]
#: The text before and after the sample in a column's name.
Template = tuple[str, str]

#: Words for how much there is of something,
_AMOUNTS = {
    *("intensity", "intensities", "abundance", "abundances", "quantity", "signal", "area", "height", "amount", "value"),
    *("lfq", "maxlfq", "ibaq", "nsaf", "empai", "count", "counts", "reads", "numreads", "tpm", "fpkm", "rpkm", "cpm"),
    *("expression", "expr", "concentration", "conc", "ratio", "beta", "npx", "ct", "cq", "spectra", "psms", "spc"),
    *("raw", "norm", "normalized", "normalised", "scaled", "imputed", "log", "log2", "log10", "mean", "median"),
}
#: and for how well it was measured. Such a quantity is never the one to analyse.
_QUALITIES = {
    *("pval", "pvalue", "qval", "qvalue", "fdr", "detection", "score", "quality", "flag", "call", "probability"),
    *("sd", "stdev", "stderr", "se", "sem", "cv", "error", "variance", "peptides", "coverage", "lod", "snr"),
    *("rt", "retention", "mz", "length", "nbeads"),
}
#: The name of the quantity whose columns bear the samples' names alone.
_BARE = "bare"
_SEPARATOR = re.compile(r"[\s_.:;,|/()\[\]-]+")
_LONGEST_NAME = 300
_MOST_QUANTITIES = 50
#: More columns than this are searched for a grid only if a name has a quantity in it.
_MANY_COLUMNS = 1000
_TOTALS = ("total", "combined", "sum")


def quantity_words(name: str) -> frozenset[str]:
    """The words of a name that say what was measured."""
    without_ending = re.sub(r"(?i)\.raw\b", "", name)
    found = words(re.sub(r"(?i)\b([pq])[\W_]val", r"\1val", without_ending.replace("_", " ")))
    return frozenset(word for word in found if word in _AMOUNTS or word in _QUALITIES)


def is_quantity(name: str) -> bool:
    """Whether a name says what was measured, and not in which sample."""
    found = quantity_words(name)
    return bool(found) and all(word in found or word in ("est", "eff", "p", "q", "peak") for word in words(name))


def is_amount(name: str) -> bool:
    """Whether a name says how much there is of something, and not how well that was measured."""
    found = quantity_words(name)
    return bool(found) and found.isdisjoint(_QUALITIES)


def common_pattern(names: Sequence[str]) -> str | None:
    """The pattern of the most columns that name one amount in different samples, unless all do."""
    splits = (split for name in names for split in _splits(name))
    counts = Counter(
        "*".join(parts) for sample, parts in splits if is_amount(" ".join(parts)) and not quantity_words(sample)
    )
    return next((pattern for pattern, count in counts.most_common(1) if 1 < count < len(names)), None)


def label(template: Template) -> str:
    """What the ``quantity`` option calls the columns of a template."""
    return " ".join(filter(None, (part.strip(" _.:;,|/-") for part in template))) or _BARE


def choose_quantity(families: Mapping[str, Family], names: Sequence[str], reading: Reading, default: str | None) -> str:
    """The quantity that the user names, else the one whose columns the sample sheet lists, else the default."""
    wanted = reading.option("quantity") or reading.option("assay")
    if wanted is not None:
        chosen = next((name for name in families if name == wanted), None)
        chosen = chosen or next((name for name in families if plain(name) == plain(wanted)), None)
        if chosen is None:
            raise InputError(f"It has no quantity {wanted!r}. {Option('quantity')} takes {quote_some(families, 30)}.")
    else:
        listed = reading.listed(names)
        in_sheet = [name for name, family in families.items() if name != _BARE and listed[list(family)].any()]
        is_settled = len(in_sheet) == 1 and not reading.listed(list(families[in_sheet[0]].values())).any()
        chosen = in_sheet[0] if is_settled else default
    if chosen is None:
        first = next(iter(families))
        raise InputError(
            f"It has several quantities for each of the samples {quote_some(families[first].values(), 3)}: "
            f"{quote_some(families, 30)}. Choose one, such as {Option('quantity', first)}. If every column is a "
            f"sample, add {Option('sample_pattern', '*')}."
        )
    reading.facts["quantity"] = chosen
    others = [name for name in families if name != chosen]
    choice = f"; {Option('quantity')} chooses among the others: {quote_some(others)}" if others else ""
    reading.notes.append(f"The values are the columns {chosen!r}{choice}.")
    return chosen


def one_quantity(matrix: Matrix, reading: Reading) -> Matrix | None:
    """The matrix of one quantity, or None if its columns show no sign of several."""
    names = matrix.samples
    families = _families(matrix, reading)
    if not families:
        return None
    family = families[choose_quantity(families, names, reading, _sole_amount(matrix, families))]
    in_any = _mask({column for each in families.values() for column in each}, len(names))
    matrix = matrix.with_annotations(~in_any).with_samples(_mask(set(family), len(names))[in_any])
    if matrix.samples != list(family.values()):
        matrix.sample_columns = [(ORIGINAL, annotation(matrix.samples)), *matrix.sample_columns]
        matrix.samples = list(family.values())
    return matrix


def _sole_amount(matrix: Matrix, families: Mapping[str, Family]) -> str | None:
    """The one quantity that is an amount, if the others are by their names and their values about its quality."""
    amounts = [name for name in families if quantity_words(name).isdisjoint(_QUALITIES)]
    if len(amounts) != 1:
        return None
    # "WT RT" beside "WT" may be a sample at room temperature.
    differs = Profiles(matrix.values, _mask(set(families[amounts[0]]), len(matrix.samples))).other_kind
    is_clear = quantity_words(amounts[0]) or all(
        differs[list(families[name])].all() for name in families.keys() - amounts
    )
    return amounts[0] if is_clear else None


def _mask(columns: set[int], count: int) -> Bools:
    return np.isin(np.arange(count), list(columns))


def _splits(name: str) -> Iterator[tuple[str, Template]]:
    """Each way to take a name for a sample with something before or after it."""
    yield name, ("", "")
    if len(name) <= _LONGEST_NAME:
        for found in _SEPARATOR.finditer(name):
            if found.start() and found.end() < len(name):
                yield name[: found.start()], ("", name[found.start() :])
                end = len(name) - (found[0][-1] + name[-1] in ("()", "[]"))
                yield name[found.end() : end], (name[: found.end()], name[end:])


def _families(matrix: Matrix, reading: Reading) -> dict[str, Family]:
    """The largest grid of samples x quantities that the names form, if there is a sign that it is one.

    WT_1, WT_2, KO_1 and KO_2 form a grid too. So the words, the values or the sample sheet must bear it out.
    """
    if len(matrix.samples) > _MANY_COLUMNS and not quantity_words(" ".join(matrix.samples)):
        return {}
    columns: dict[str, dict[Template, int]] = defaultdict(dict)
    for column, name in enumerate(matrix.samples):
        for sample, template in _splits(name):
            columns[sample][template] = column
    grids: dict[tuple[Template, ...], list[str]] = defaultdict(list)
    for sample, fitting in columns.items():
        if 1 < len(fitting) <= _MOST_QUANTITIES and not quantity_words(sample):
            grids[tuple(sorted(fitting))].append(sample)

    def size(templates: tuple[Template, ...]) -> tuple[int, int, int]:
        return len(templates) * len(grids[templates]), len(grids[templates]), -len(grids[templates][0])

    # A grid of under a third of the columns is an accident, or a few annotations.
    large = [templates for templates in grids if 3 * size(templates)[0] >= len(matrix.samples)]
    for templates in sorted(large, key=size, reverse=True):
        samples = grids[templates]
        grid = np.array([[columns[sample][template] for sample in samples] for template in templates])
        # Bare numbers are replicates.
        are_names = len(samples) > 1 and not all(map(str.isdecimal, samples))
        if _differ_in_words(templates) or (
            are_names and (_differ_in_values(matrix, grid) or reading.listed(samples).all())
        ):
            return _members(matrix.samples, [templates[at] for at in np.argsort(grid[:, 0])])
    return {}


def _differ_in_words(templates: Sequence[Template]) -> bool:
    """Whether the templates name different quantities. Those of replicates, _1 and _2, name none."""
    found = [quantity_words(" ".join(template)) for template in templates if any(template)]
    has_bare_names = ("", "") in templates
    n_quantities = len(set(filter(None, found))) + has_bare_names
    most_name_one = 2 * found.count(frozenset()) < len(found)
    return n_quantities > 1 and most_name_one


def _differ_in_values(matrix: Matrix, grid: np.ndarray) -> bool:
    """Whether all the columns of one template are of another kind than those of the first."""
    profiles = Profiles(matrix.values[grid.ravel()], np.arange(grid.size) < grid.shape[1])
    return bool(profiles.other_kind.reshape(grid.shape)[1:].all(axis=1).any())


def _members(names: Sequence[str], templates: Sequence[Template]) -> dict[str, Family]:
    """Each column under the longest template that it fits, so that a sample may lack some quantities."""
    families: dict[str, Family] = {label(template): {} for template in templates}
    longest_first = sorted(filter(any, templates), key=lambda template: -len("".join(template)))
    for column, name in enumerate(names):
        for before, after in longest_first:
            sample = name[len(before) : len(name) - len(after)]
            if sample and name == before + sample + after:
                if plain(sample) not in _TOTALS:
                    families[label((before, after))][column] = sample
                break
    if ("", "") in templates:
        samples = {sample for family in families.values() for sample in family.values()}
        families[_BARE] = {column: name for column, name in enumerate(names) if name in samples}
    return {name: family for name, family in families.items() if family}


def companions(names: Sequence[str], samples: Sequence[str]) -> dict[str, Family]:
    """Every quantity that has a column for each of these samples."""
    if len(set(samples)) < 2:
        return {}
    places = {name: column for column, name in enumerate(names)}
    first = re.compile(rf"(?<![^\W_]){re.escape(samples[0])}(?![^\W_])")
    templates = [(name[: found.start()], name[found.end() :]) for name in names for found in first.finditer(name)]
    return {
        label((before, after)): {places[before + sample + after]: sample for sample in samples}
        for before, after in templates
        if all(before + sample + after in places for sample in samples)
    }
