"""Matrices, data frames and Bioconductor's containers in rds and RData files, without R."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
from rdata.parser import RObject, RObjectType
from scipy import sparse

from exprkit.core.arrays import Floats
from exprkit.core.scale import Scale
from exprkit.errors import InputError, Option, check_choice, quote_some
from exprkit.io.limits import check_unpacked_size
from exprkit.io.readers.r_objects import attributes, classes, column, members, numbers, parse, strings
from exprkit.io.reading import Columns, Matrix, Reading
from exprkit.io.tables.dispatch import read_rows
from exprkit.io.tables.frames import FrameRows

_KINDS = "a numeric matrix, a data frame, an ExpressionSet, a SummarizedExperiment, a DGEList or an EList"
#: The classes of the Matrix package that store every cell that is not zero.
_MATRIX_CLASSES = ("dgeMatrix", "dgCMatrix", "dgRMatrix", "dgTMatrix")
#: edgeR's and limma's lists: the entry that holds the values, and their scale.
_LISTS = {
    "DGEList": ("counts", "counts"),
    "EList": ("E", "log2"),
    "EListRaw": ("E", "intensities"),
    "MAList": ("M", "log2"),
}


def read_rds(data: pa.Buffer, reading: Reading) -> Matrix:
    objects = parse(data)
    try:
        node, read = _choose(objects, reading)
        matrix = read(node, reading)
        _check_lengths(matrix)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, np.ma.MAError) as error:
        # Any part of a file may be of any type, so parts are taken on trust and the failure is worded here.
        raise InputError(f"Its object is damaged, or not laid out as its class should be ({error!r}).") from error
    return matrix


def _reader(node: RObject) -> Callable[[RObject, Reading], Matrix] | None:
    """What reads this object, if anything does.

    Objects are known by their slots, so that classes which extend these are read too.
    """
    slots = attributes(node)
    if "assayData" in slots:
        return _expression_set
    if "colData" in slots:
        return _summarized_experiment
    if "data.frame" in classes(node) or ("listData" in slots and "nrows" in slots):
        return _data_frame
    if not _LISTS.keys().isdisjoint(classes(node)):
        return _expression_list
    return _plain_matrix if _is_matrix(node) else None


def _choose(objects: dict[str, RObject], reading: Reading) -> tuple[RObject, Callable[[RObject, Reading], Matrix]]:
    """The one object that could be meant: in the file, or else in a list there, as GEOquery returns one."""
    listed = {
        "$".join(filter(None, [name, key or str(number)])): entry
        for name, node in objects.items()
        if node.info.type == RObjectType.VEC and not _reader(node)
        for number, (key, entry) in enumerate(members(node), 1)
    }
    usable = {name: (node, read) for name, node in {**objects, **listed}.items() if (read := _reader(node))}
    name = reading.option("name")
    if not usable:
        held = quote_some(dict.fromkeys(kind for node in objects.values() for kind in classes(node)[:1]))
        raise InputError(f"It does not hold {_KINDS}" + (f", but an object of class {held}." if held else "."))
    if name is None and len(usable) > 1:
        raise InputError(
            f"It holds several objects that could be meant: {quote_some(usable, 20)}. Choose with {Option('name')}."
        )
    name = next(iter(usable)) if name is None else name
    check_choice("name", name, usable)
    reading.facts["object"] = name or None
    return usable[name]


def _check_lengths(matrix: Matrix) -> None:
    shape = len(matrix.samples), len(matrix.genes)
    shapes = {matrix.values.shape, *(layer.shape for layer in matrix.layers.values())}
    tables = zip(shape, (matrix.sample_columns, matrix.gene_columns), strict=True)
    if shapes != {shape} or any(len(values) != count for count, columns in tables for _, values in columns):
        raise InputError("Its names, annotations and values differ in length, so it is damaged.")


def _is_matrix(node: RObject) -> bool:
    slots = attributes(node)
    if node.info.type == RObjectType.S4:
        return any(kind in _MATRIX_CLASSES for kind in classes(node))
    is_numeric = node.info.type in (RObjectType.REAL, RObjectType.INT, RObjectType.LGL) and "levels" not in slots
    return is_numeric and "dim" in slots and len(slots["dim"].value) == 2


def _values(node: RObject) -> Floats:
    """Samples x genes, which is how R's genes x samples lies in memory."""
    slots = attributes(node)
    genes, samples = map(int, slots["Dim" if node.info.type == RObjectType.S4 else "dim"].value)
    if min(genes, samples) < 1:
        raise InputError("Its matrix is empty.")
    if node.info.type != RObjectType.S4:
        return numbers(node).reshape(samples, genes)
    values = numbers(slots["x"])
    if "dgeMatrix" in classes(node):
        return values.reshape(samples, genes)
    places = {name: np.asarray(slots[name].value) for name in ("i", "j", "p") if name in slots}
    check_unpacked_size(8 * genes * samples, values.nbytes + sum(part.nbytes for part in places.values()))
    if "p" not in places:
        return sparse.coo_array((values, (places["j"], places["i"])), shape=(samples, genes)).toarray()
    starts = places["p"]
    if not 0 <= starts.min() <= starts.max() == starts[-1]:
        raise InputError("Its sparse matrix is damaged.")
    compressed, indices = (sparse.csr_array, places["i"]) if "i" in places else (sparse.csc_array, places["j"])
    stored = compressed((values, indices, starts), shape=(samples, genes))
    stored.check_format()
    return stored.toarray()


def _named(node: RObject, reading: Reading, genes: list[str], samples: list[str]) -> Matrix:
    """A matrix under the given names, else its own, else numbers."""
    values, slots = _values(node), attributes(node)
    own = slots.get("dimnames") or slots.get("Dimnames")
    names = [genes, samples]
    for axis, what in enumerate(("genes", "samples")):
        names[axis] = names[axis] or (strings(own.value[axis]) if own else [])
        if not names[axis]:
            names[axis] = [str(number + 1) for number in range(values.shape[1 - axis])]
            reading.notes.append(f"The {what} have no names, so they are numbered from 1.")
    return Matrix(values, names[1], names[0])


def _columns(frame: RObject | None, reading: Reading) -> Columns:
    """The columns of a data frame, an AnnotatedDataFrame or a DataFrame."""
    slots = attributes(frame)
    frame = slots.get("listData") or slots.get("data") or frame
    columns = [(name, column(entry)) for name, entry in members(frame)] if frame else []
    if nested := [name for name, values in columns if values is None]:
        reading.notes.append(f"Left out the columns {quote_some(nested)}, which are not plain vectors.")
    return [(name, values) for name, values in columns if values is not None]


def _row_names(frame: RObject | None) -> list[str]:
    """The names of a data frame's rows, which may be integers. Empty where R only counts the rows."""
    slots = attributes(frame)
    names = slots.get("row.names") or slots.get("rownames")
    if names is None:
        return []
    # R abridges 1:n to NA and n.
    if names.info.type == RObjectType.INT and np.isnan(numbers(names)[:1]).any():
        return []
    return strings(names)


def _plain_matrix(node: RObject, reading: Reading) -> Matrix:
    matrix, slots = _named(node, reading, [], []), attributes(node)
    # exprkit.write leaves the tables in these attributes. R keeps them when the names are changed, so names must agree.
    if _row_names(slots.get("samples")) == matrix.samples:
        matrix.sample_columns = _columns(slots["samples"], reading)
    if _row_names(slots.get("genes")) == matrix.genes:
        matrix.gene_columns = _columns(slots["genes"], reading)
    return matrix


class _FrameColumns(FrameRows):
    def __init__(self, columns: Columns, reading: Reading) -> None:
        super().__init__([name for name, _ in columns], reading)
        self.arrays = [pa.array(values, from_pandas=True) for _, values in columns]

    def columns(self, wanted: Collection[int], count: int | None = None) -> list[pa.Array]:
        return [self.arrays[position] for position in wanted]


def _data_frame(node: RObject, reading: Reading) -> Matrix:
    columns = _columns(node, reading)
    if len({len(values) for _, values in columns}) != 1:
        raise InputError("Its data frame has no columns, or columns of different lengths.")
    count = len(columns[0][1])
    ids = _row_names(node) or [str(row + 1) for row in range(count)]
    if len(ids) != count:
        raise InputError("Its names and values differ in length, so it is damaged.")
    return read_rows(_FrameColumns([("", ids), *columns], reading))


def _expression_list(node: RObject, reading: Reading) -> Matrix:
    """edgeR's DGEList, or limma's EList or MAList."""
    kind = next(kind for kind in classes(node) if kind in _LISTS)
    entry, scale = _LISTS[kind]
    entries = dict(members(node))
    matrix = _named(entries[entry], reading, [], [])
    matrix.sample_columns = _columns(entries.get("samples") or entries.get("targets"), reading)
    matrix.gene_columns = _columns(entries.get("genes"), reading)
    reading.scale = Scale(scale, source="format", reason=f"the object is of class {kind}")
    return matrix


def _with_assays(assays: list[tuple[str, RObject]], reading: Reading, genes: list[str], samples: list[str]) -> Matrix:
    """The chosen assay, else the first, as the values; the others as layers."""
    found = {name or f"assay{number}": node for number, (name, node) in enumerate(assays, 1) if _is_matrix(node)}
    if not found:
        raise InputError("None of its assays is a numeric matrix that is stored in the file.")
    chosen = reading.facts["assay"] = reading.option("assay") or next(iter(found))
    check_choice("assay", chosen, found)
    matrix = _named(found.pop(chosen), reading, genes, samples)
    for name, node in found.items():
        values = _values(node)
        is_mask = node.info.type == RObjectType.LGL and not np.isnan(values).any()
        matrix.layers[name] = values.astype(bool) if is_mask else values
    if found:
        reading.notes.append(f"The values are the assay {chosen!r}; the layers hold {quote_some(found)}.")
    if unread := [name for name, node in assays if not _is_matrix(node)]:
        reading.notes.append(f"Left out the assays {quote_some(unread)}, which are not numeric matrices.")
    return matrix


def _expression_set(node: RObject, reading: Reading) -> Matrix:
    slots = attributes(node)
    assays = sorted(members(slots["assayData"]), key=lambda assay: assay[0] != "exprs")
    matrix = _with_assays(assays, reading, [], [])
    matrix.sample_columns = _columns(slots.get("phenoData"), reading)
    matrix.gene_columns = _columns(slots.get("featureData"), reading)
    return matrix


def _summarized_experiment(node: RObject, reading: Reading) -> Matrix:
    slots = attributes(node)
    holder = attributes(slots.get("assays"))
    # Before Bioconductor 3.10 the assays lay in an environment.
    assays = attributes(dict(members(holder[".xData"]))["data"] if ".xData" in holder else holder.get("data"))
    rows = {**slots, **attributes(slots.get("rowRanges"))}
    genes = strings(attributes(rows.get("ranges") or rows.get("partitioning") or node).get("NAMES"))
    samples = strings(attributes(slots["colData"]).get("rownames"))
    matrix = _with_assays(members(assays["listData"]) if assays else [], reading, genes, samples)
    matrix.sample_columns = _columns(slots["colData"], reading)
    matrix.gene_columns = _columns(rows.get("elementMetadata"), reading)
    return matrix
