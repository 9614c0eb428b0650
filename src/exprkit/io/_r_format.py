"""The codes of R's serialisation, from "R Internals", section "Serialization Formats"."""

import struct

#: The kind of an object is the lowest byte of its flags.
SYMBOL, PAIR, CHARACTERS, LOGICAL, INTEGER, REAL, STRINGS, LIST, RAW = 1, 2, 9, 10, 13, 14, 16, 19, 24
BASE_NAMESPACE, UNBOUND, END = 250, 252, 254
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, UTF8, ASCII = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 18
#: Such as the flags and the length that start a vector or a text.
TWO_INTS = struct.Struct(">2i")
