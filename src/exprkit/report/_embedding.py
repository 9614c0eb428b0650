"""What the page carries besides its text: two libraries from installed packages, our scripts, and the data."""

import base64
import json
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

#: The package that ships each library, and the file in it.
_LIBRARIES = {"plotly": ("plotly", "package_data/plotly.min.js"), "datatables": ("itables", "html/dt_bundle.js")}
#: Floats keep 15 of their 23 binary digits, which is nearly five decimal ones. The zeros compress to nothing.
_KEPT_BITS = np.uint32(0xFFFFFF00)
_HALF_OF_LAST_BIT = np.uint32(0x80)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")


def _packed(content: bytes) -> str:
    return _base64(igzip.compress(content, compresslevel=2, mtime=0))


def _shipped(package: str, name: str) -> bytes:
    """A file of a package, which is not imported for it."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"The report needs the package {package}. Install it with: pip install {package}")
    return (Path(spec.origin).parent / name).read_bytes()


def _typed_array(value: Any) -> Any:
    """A numpy array as the page turns it into a typed array of JavaScript."""
    if isinstance(value, np.generic):
        return value.item()
    if value.dtype.kind == "f":
        bits = value.astype(np.float32).view(np.uint32)
        value = ((bits + _HALF_OF_LAST_BIT) & _KEPT_BITS).view(np.float32)
    return {"packedAs": value.dtype.name, "base64": _base64(value.astype(value.dtype.newbyteorder("<")).tobytes())}


def packed_parts(data: dict[str, Any]) -> dict[str, str]:
    """The libraries and the data, each compressed and written as text."""
    text = json.dumps(data, default=_typed_array, allow_nan=False, separators=(",", ":"))
    return {name: _packed(_shipped(*place)) for name, place in _LIBRARIES.items()} | {"data": _packed(text.encode())}


def import_map() -> dict[str, dict[str, str]]:
    """Our scripts as addresses that hold their own text, so that they can import each other within one file."""
    scripts = sorted((files("exprkit.report") / "scripts").iterdir(), key=lambda script: script.name)
    start = "data:text/javascript;charset=utf-8;base64,"
    return {"imports": {f"exprkit/{script.name}": start + _base64(script.read_bytes()) for script in scripts}}
