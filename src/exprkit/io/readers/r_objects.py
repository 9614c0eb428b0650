"""R's serialised objects: parsing them within limits, and looking into them. Nothing is ever evaluated."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectInfo, RObjectType, parse_data

from exprkit.errors import InputError
from exprkit.io.limits import MAX_R_DEPTH
from exprkit.io.readers.r_screen import Allowance, screened

_START = re.compile(rb"(RD[XAB][23]\r?\n)?([XAB])\r?\n")
_LATIN1 = CharFlags.LATIN1.value
#: bit64 keeps its integers in the bits of doubles, with the least of them for NA.
_INTEGER64_NA = np.iinfo(np.int64).min

#: No count of days or seconds beyond this is a date.
_LATEST_TIME = 1e12


def _info(kind: RObjectType) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=0, reference=0)


def _compact_forms(allowance: Allowance) -> dict[bytes, Any]:
    """How to expand each of the forms in which R abridges a vector."""

    def sequence(state: RObject) -> np.ndarray:
        length, start, step = state.value
        allowance.reserve(length)
        return start + step * np.arange(length)

    return {
        **DEFAULT_ALTREP_MAP,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
        b"compact_intseq": lambda state: (_info(RObjectType.INT), sequence(state).astype(np.int32)),
        b"compact_realseq": lambda state: (_info(RObjectType.REAL), sequence(state)),
        # The numbers stand in for their text until `strings` asks for it.
        b"deferred_string": lambda state: (_info(RObjectType.STR), state.value[0].value),
    }


def parse(data: pa.Buffer) -> dict[str, RObject]:
    """The objects of an RData file by name, or the one of an rds file under an empty name."""
    start = _START.match(data[:16].to_pybytes())
    if start is None or start[2] == b"B":
        raise InputError("It was serialised with xdr = FALSE. In R, save it again with saveRDS().")
    allowance = Allowance()
    content: Any = memoryview(data).cast("B")
    try:
        if start[2] == b"X":
            content = screened(content, start.end(), allowance)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            # Without its first line, an RData file is the rds file of a list of pairs.
            content = memoryview(content)[start.start(2) :]
            root = parse_data(content, altrep_constructor_dict=_compact_forms(allowance), extension=".rds").object
        return dict(_pairs(root)) if start[1] else {"": root}
    except (InputError, MemoryError):
        raise
    except RecursionError:  # Ours, or Python's own.
        raise InputError(
            f"Its objects are nested or chained about {MAX_R_DEPTH} deep or more, which is the limit. In R, save the "
            "data alone with saveRDS()."
        ) from None
    except Exception as error:  # rdata has no class of its own for a file that it cannot read.
        raise InputError(
            f"It is damaged or cut off, or holds a kind of R object that cannot be read ({error}). In R, save the data "
            "alone with saveRDS()."
        ) from error


def _resolved(node: RObject) -> RObject:
    return node.referenced_object or node


def _text(node: RObject) -> str | None:
    if node.value is None:
        return None
    return bytes.decode(node.value, "latin-1" if node.info.gp & _LATIN1 else "utf-8", "backslashreplace")


def _pairs(node: RObject | None) -> Iterator[tuple[str, RObject]]:
    while node is not None and node.info.type == RObjectType.LIST:
        entry, rest = node.value
        if node.tag is not None:
            yield _text(_resolved(node.tag).value) or "", _resolved(entry)
        node = rest


def attributes(node: RObject | None) -> dict[str, RObject]:
    """Attributes and S4 slots, without those that are NULL (a slot's NULL is a symbol)."""
    pairs = _pairs(node.attributes) if node is not None else ()
    return {name: entry for name, entry in pairs if entry.info.type not in (RObjectType.SYM, RObjectType.NILVALUE)}


def members(node: RObject) -> list[tuple[str, RObject]]:
    """The entries of a list or an environment, with their names."""
    if node.info.type == RObjectType.ENV:
        chains = [node.value.frame, *(node.value.hash_table.value or ())]
        return sorted((pair for chain in chains for pair in _pairs(chain)), key=lambda pair: pair[0])
    if node.info.type != RObjectType.VEC:
        return []
    names = strings(attributes(node).get("names")) or [""] * len(node.value)
    return list(zip(names, map(_resolved, node.value), strict=True))


def _optional_strings(node: RObject) -> list[str | None]:
    if isinstance(node.value, np.ndarray):
        return [None if np.isnan(number) else f"{number:.15g}" for number in numbers(node)]
    return [_text(entry) for entry in node.value or ()]


def strings(node: RObject | None) -> list[str]:
    """A vector as names."""
    return [] if node is None else ["NA" if text is None else text for text in _optional_strings(node)]


def classes(node: RObject) -> list[str]:
    return strings(attributes(node).get("class"))


def _integers64(node: RObject) -> pd.arrays.IntegerArray:
    integers = np.ascontiguousarray(node.value).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == _INTEGER64_NA)


def numbers(node: RObject) -> np.ndarray:
    """float64, with plain NaN for NA, whose own bits would make arithmetic warn."""
    if "integer64" in classes(node):
        return _integers64(node).to_numpy(np.float64, na_value=np.nan)
    values = np.ma.filled(node.value.astype(np.float64), np.nan)
    values[np.isnan(values)] = np.nan
    return values


def column(node: RObject) -> Any:
    """A vector as pandas holds it, or None if it is of another kind."""
    slots, kind = attributes(node), node.info.type
    if "dim" in slots and len(slots["dim"].value) > 1:
        return None
    if kind == RObjectType.STR:
        return pd.Categorical(_optional_strings(node))
    if kind not in (RObjectType.REAL, RObjectType.INT, RObjectType.LGL):
        return None
    values, kinds = numbers(node), classes(node)
    gaps = np.isnan(values)
    if "integer64" in kinds:
        return _integers64(node) if gaps.any() else _integers64(node).to_numpy(np.int64)
    if "levels" in slots:
        codes = np.where(gaps, 0, values).astype(np.int64) - 1
        return pd.Categorical.from_codes(codes, strings(slots["levels"]), "ordered" in kinds)
    if "Date" in kinds or "POSIXct" in kinds:
        unit = "D" if "Date" in kinds else "s"
        is_time = np.abs(values) < _LATEST_TIME
        times = np.where(is_time, values, 0).astype(np.int64).astype(f"datetime64[{unit}]")
        return pd.Categorical([str(time) if known else None for time, known in zip(times, is_time, strict=True)])
    if kind == RObjectType.REAL:
        return values
    if gaps.any():
        return pd.array(values).astype("boolean" if kind == RObjectType.LGL else "Int64")
    return values.astype(bool if kind == RObjectType.LGL else np.int64)
