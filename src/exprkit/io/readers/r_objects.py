"""R's serialised objects: parsing them within limits, and looking into them. Nothing is ever evaluated."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectInfo, RObjectType
from rdata.parser._ascii import ParserASCII
from rdata.parser._parser import Parser
from rdata.parser._xdr import ParserXDR

from exprkit.errors import InputError
from exprkit.io._r_format import BASE_NAMESPACE, CHARACTERS, HAS_ATTRIBUTES, RAW, TWO_INTS, UNBOUND
from exprkit.io.limits import MAX_R_DEPTH, MAX_R_SEQUENCES

_START = re.compile(rb"(RD[XAB][23]\r?\n)?([XAB])\r?\n")
_LATIN1 = CharFlags.LATIN1.value


def _info(kind: RObjectType) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=0, reference=0)


class _Limited(Parser):
    """rdata's parser with a bound on nesting, and on each length that a file declares without storing it."""

    depth = 0
    sequence_length = 0

    def constructors(self) -> dict[bytes, Any]:
        return {
            **DEFAULT_ALTREP_MAP,
            b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
            b"compact_intseq": lambda state: (_info(RObjectType.INT), self._sequence(state).astype(np.int32)),
            b"compact_realseq": lambda state: (_info(RObjectType.REAL), self._sequence(state)),
            # The numbers stand in for their text until `strings` asks for it.
            b"deferred_string": lambda state: (_info(RObjectType.STR), state.value[0].value),
        }

    def _reserve(self, length: float) -> None:
        self.sequence_length += max(0, int(length))
        if self.sequence_length > MAX_R_SEQUENCES:
            raise InputError(f"It declares sequences of more than {MAX_R_SEQUENCES:,} numbers, which is the limit.")

    def _sequence(self, state: RObject) -> np.ndarray:
        length, start, step = state.value
        self._reserve(length)
        return start + step * np.arange(length)

    def _parse_bytecode(self, reference_list: Any, bytecode_rep_list: Any = None) -> Any:
        if bytecode_rep_list is None:
            self._reserve(length := self.parse_int())
            bytecode_rep_list = [None] * length
        return super()._parse_bytecode(reference_list, bytecode_rep_list)

    def parse_R_object(self, *args: Any, **named: Any) -> RObject:
        self.depth += 1
        if self.depth > MAX_R_DEPTH:
            raise RecursionError
        found = super().parse_R_object(*args, **named)
        self.depth -= 1
        return found


class _Binary(_Limited, ParserXDR):
    def _parse_vector_value(self, reference_list: Any, bytecode_rep_list: Any = None) -> list[Any]:
        """A character vector comes as its texts, without rdata's search through all kinds of object for each."""
        texts: list[Any] = []
        count = self.parse_int()
        data, at, unpack = self.file.getvalue(), self.file.tell(), TWO_INTS.unpack_from
        while len(texts) < count and at + 8 <= len(data):
            flags, length = unpack(data, at)
            if flags & (0xFF | HAS_ATTRIBUTES) != CHARACTERS or not -1 <= length <= len(data) - at - 8:
                break
            start, at = at + 8, at + 8 + max(length, 0)
            texts.append(None if length < 0 else _decoded(data[start:at], flags >> 12))
        self.file.seek(at)
        return texts + [self.parse_R_object(reference_list, bytecode_rep_list) for _ in range(count - len(texts))]

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        """Pass over the kinds of object that rdata lacks. They hold no data of ours, but turn up in workspaces."""
        if info_int is None:
            flags = self.parse_int()
            if flags & 0xFF == RAW:
                self.file.seek(max(0, self.parse_int()), io.SEEK_CUR)
                if flags & HAS_ATTRIBUTES:
                    super().parse_R_object(reference_list, bytecode_rep_list)
            if flags & 0xFF in (RAW, BASE_NAMESPACE, UNBOUND):
                return RObject(_info(RObjectType.NILVALUE), None, None)
            self.file.seek(-4, io.SEEK_CUR)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


class _Text(_Limited, ParserASCII):
    pass


def parse(data: pa.Buffer) -> dict[str, RObject]:
    """The objects of an RData file by name, or the one of an rds file under an empty name."""
    start = _START.match(data[:16].to_pybytes())
    if start is None or start[2] == b"B":
        raise InputError("It was serialised with xdr = FALSE. In R, save it again with saveRDS().")
    parser = (_Binary if start[2] == b"X" else _Text)(
        memoryview(data[start.end() :]), expand_altrep=True, altrep_constructor_dict={}
    )
    parser.altrep_constructor_dict = parser.constructors()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            root = parser.parse_all().object
        parser.check_complete()
        return dict(_pairs(root)) if start[1] else {"": root}
    except (InputError, MemoryError):
        raise
    except RecursionError:  # Ours, or Python's own a few levels sooner.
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


def _decoded(text: bytes, bits: int) -> str:
    return bytes.decode(text, "latin-1" if bits & _LATIN1 else "utf-8", "backslashreplace")


def _text(node: RObject) -> str | None:
    return None if node.value is None else _decoded(node.value, node.info.gp)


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
    return [_text(entry) if isinstance(entry, RObject) else entry for entry in node.value or ()]


def strings(node: RObject | None) -> list[str]:
    """A vector as names."""
    return [] if node is None else ["NA" if text is None else text for text in _optional_strings(node)]


def numbers(node: RObject) -> np.ndarray:
    """float64, with plain NaN for NA, whose own bits would make arithmetic warn."""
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
    values, classes = numbers(node), strings(slots.get("class"))
    gaps = np.isnan(values)
    if "levels" in slots:
        codes = np.where(gaps, 0, values).astype(np.int64) - 1
        return pd.Categorical.from_codes(codes, strings(slots["levels"]), "ordered" in classes)
    if unit := "D" if "Date" in classes else "s" if "POSIXct" in classes else None:
        times = np.where(np.isfinite(values), values, 0).astype(np.int64).astype(f"datetime64[{unit}]")
        return pd.Categorical([None if gap else str(time) for time, gap in zip(times, gaps, strict=True)])
    if kind == RObjectType.REAL:
        return values
    if gaps.any():
        return pd.array(values).astype("boolean" if kind == RObjectType.LGL else "Int64")
    return values.astype(bool if kind == RObjectType.LGL else np.int64)
