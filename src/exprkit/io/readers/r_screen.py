"""A pass over R's binary serialisation before rdata parses it. See "R Internals", "Serialization Formats".

It enforces the limits, and blanks the kinds of object that rdata lacks. Those hold no matrix, but workspaces have them.
"""

import struct

from rdata.parser import RObjectType as Kind

from exprkit.errors import InputError
from exprkit.io.limits import MAX_R_DEPTH, MAX_R_SEQUENCES

_INTEGER = struct.Struct(">i")
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_BASE_NAMESPACE = 250
_UNBOUND = 252
_PAIRS = {kind.value for kind in (Kind.LIST, Kind.LANG, Kind.CLO, Kind.PROM, Kind.DOT)}
_CALLS = {kind.value for kind in (Kind.LIST, Kind.LANG, Kind.ATTRLIST, Kind.ATTRLANG, Kind.BCREPDEF, Kind.BCREPREF)}
_LISTS = {kind.value for kind in (Kind.STR, Kind.VEC, Kind.EXPR)}
_BYTES_PER_ITEM = {
    **dict.fromkeys([Kind.CHAR.value, Kind.RAW.value, Kind.SPECIAL.value, Kind.BUILTIN.value], 1),
    **{Kind.LGL.value: 4, Kind.INT.value: 4, Kind.REAL.value: 8, Kind.CPLX.value: 16},
}
#: The integers and then the objects that other kinds consist of.
_PARTS = {Kind.SYM.value: (0, 1), Kind.EXTPTR.value: (0, 2), Kind.ALTREP.value: (0, 3), Kind.ENV.value: (1, 4)}


class Allowance:
    """The total of the lengths that a file declares without storing them."""

    def __init__(self) -> None:
        self.used = 0

    def reserve(self, length: float) -> None:
        self.used += max(0, int(length))
        if self.used > MAX_R_SEQUENCES:
            raise InputError(f"It declares sequences of more than {MAX_R_SEQUENCES:,} numbers, which is the limit.")


def screened(data: memoryview, start: int, allowance: Allowance) -> bytes | memoryview:
    """The data as rdata can parse them. ``start`` is where the version numbers begin."""
    walk = _Walk(data, start, allowance)
    version = walk.integer()
    walk.at += 2 * _INTEGER.size
    if version > 2:
        walk.skip_items(1)  # The name of the encoding.
    walk.object(0)
    if not walk.edits:
        return data
    pieces: list[bytes | memoryview] = []
    done = 0
    for begin, end, replacement in sorted(walk.edits):
        pieces += [data[done:begin], replacement]
        done = end
    return b"".join([*pieces, data[done:]])


class _Walk:
    """A pass over serialised R data that checks its sizes, and notes what must be replaced."""

    def __init__(self, data: memoryview, at: int, allowance: Allowance) -> None:
        self.data = data
        self.at = at
        self.allowance = allowance
        #: Stretches of the data, and what takes their place.
        self.edits: list[tuple[int, int, bytes]] = []
        #: Inside byte code: the size of the table of repeats of the outermost function, and of each within it.
        self.tables: list[int] = []

    def integer(self) -> int:
        self.at += _INTEGER.size
        return _INTEGER.unpack_from(self.data, self.at - _INTEGER.size)[0]

    def skip_items(self, size: int) -> None:
        count = self.integer()
        self.at += size * max(count, 0)

    def objects(self, count: int, depth: int) -> None:
        for _ in range(count):
            self.object(depth + 1)

    def object(self, depth: int) -> None:
        """Pass over one object and all that it holds."""
        if depth > MAX_R_DEPTH:
            raise RecursionError
        start, flags = self.at, self.integer()
        kind = flags & 0xFF
        attributes = bool(flags & _HAS_ATTRIBUTES) and kind not in (Kind.REF.value, Kind.ALTREP.value, Kind.ENV.value)
        if kind in _BYTES_PER_ITEM:
            self.skip_items(_BYTES_PER_ITEM[kind])
            if kind == Kind.RAW.value:  # It becomes an empty vector with the same attributes.
                self.edits.append((start, self.at, struct.pack(">2i", flags - kind + Kind.CPLX.value, 0)))
        elif kind in _LISTS:
            self.objects(self.integer(), depth)
        elif kind in _PAIRS:
            self.objects(2 + bool(flags & _HAS_TAG), depth)
        elif kind in _PARTS:
            integers, objects = _PARTS[kind]
            self.at += integers * _INTEGER.size
            self.objects(objects, depth)
        elif kind == Kind.NAMESPACE.value:
            self.integer()
            self.objects(self.integer(), depth)
        elif kind == Kind.BCODE.value:
            self.compiled(depth)
        elif kind in (_BASE_NAMESPACE, _UNBOUND):
            self.edits.append((start, self.at, _INTEGER.pack(Kind.NILVALUE.value)))
        self.objects(attributes, depth)

    def compiled(self, depth: int) -> None:
        """The body of a compiled function.

        rdata expects no table of repeats in a function within another. It would take its size for a symbol, and then
        misname the attributes of all later objects. So the inner ones are given the outer one's table.
        """
        start, is_outermost = self.at, not self.tables
        self.tables.append(self.integer())
        self.allowance.reserve(self.tables[-1])
        self.byte_code(depth)
        size = _INTEGER.pack(max(self.tables)) if is_outermost else b""
        self.edits.append((start, start + _INTEGER.size, size))
        if is_outermost:
            self.tables = []

    def byte_code(self, depth: int) -> None:
        self.object(depth + 1)
        for _ in range(self.integer()):
            self.constant(depth + 1)

    def constant(self, depth: int) -> None:
        """A constant of byte code, which has its kind in front."""
        kind = self.integer()
        if kind == Kind.BCODE.value:
            self.byte_code(depth)
        elif kind not in _CALLS:
            self.object(depth)
        elif kind == Kind.BCREPREF.value:
            self.integer()
        else:
            if kind == Kind.BCREPDEF.value:
                _, kind = self.integer(), self.integer()
            self.objects(1 + (kind in (Kind.ATTRLIST.value, Kind.ATTRLANG.value)), depth)
            self.constant(depth + 1)
            self.constant(depth + 1)
