"""The samr package, run by R, defects included. R uses one thread whatever ``n_jobs`` is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from exprkit import r
from exprkit.core.rng.stream import Stream, as_stream
from exprkit.r.shared import (
    DELTA_COLUMNS,
    SAMOutput,
    SamrFit,
    SiggenesTable,
    gene_labels,
    labelled_like,
    numeric_matrix,
)
from r_reference._session import call, call_raw, seeded
from r_reference._twin import dotted, twin_of

_FIELD = "function(object, name) object[[name]]"
_CASTS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["n", "nperms", "nperms_act", "nresamp", "nresamp_perm"], lambda value: int(value[0])),
    **dict.fromkeys(["s0", "s0_perc", "pi0"], lambda value: float(value[0])),
    **dict.fromkeys(["testStatistic", "resp_type", "resp_type_arg", "assay_type"], lambda value: value[0]),
    **dict.fromkeys(["tt", "numer", "sd", "sd_internal", "foldchange"], np.ravel),
    "eigengene_number": lambda value: int(value[0]),
    "all_perms_flag": lambda value: bool(value[0]),
    "depth": lambda value: None if np.isnan(value).all() else value,
}
# SAM() turns a table of one gene into a vector.
_SIDE = """function(table, name) {
  side <- table[[name]]
  if (is.null(side)) return(NULL)
  if (!is.matrix(side)) side <- t(side)
  list(columns = colnames(side), cells = unname(side))
}"""


@dataclass(frozen=True)
class _InR:
    """R's own fit, and the stream as it left it."""

    fit: Any
    stream: Stream

    def large_field(self, name: str) -> Any:
        return call(_FIELD, self.fit, name.replace("_", "."))


def _r_data(data: Mapping[str, Any]) -> dict[str, Any]:
    x = numeric_matrix(data["x"], "x")
    ids, names = gene_labels(data, len(x))
    outcomes = {
        key: np.asarray(value)
        for key, value in data.items()
        if key.startswith(("y", "censoring")) and value is not None
    }
    return dotted({**data, **outcomes, "x": x, "geneid": ids, "genenames": names})


def _fit(raw: Any, stream: Stream) -> SamrFit:
    engine = _InR(raw, Stream(stream.state.copy()))
    values = {field.name: engine.large_field(field.name) for field in fields(SamrFit) if field.name != "engine"}
    cast = {name: _CASTS[name](value) for name, value in values.items() if name in _CASTS and value is not None}
    return SamrFit(**values | cast, engine=engine)


def _side(table: Any, name: str) -> pd.DataFrame | None:
    if (side := call(_SIDE, table, name)) is None:
        return None
    text = pd.DataFrame(side["cells"], columns=side["columns"])
    numbers = text.astype({column: float for column in text if not column.startswith("Gene")})
    return numbers.astype({"Row": np.int64}) if "Row" in numbers else numbers


def _genes(table: Any) -> SiggenesTable:
    sides = [_side(table, name) for name in ("genes.up", "genes.lo")]
    empty = next((side.iloc[:0] for side in sides if side is not None), pd.DataFrame())
    up, down = (empty if side is None else side for side in sides)
    return SiggenesTable(up, down, lambda: call(_FIELD, table, "color.ind.for.multi"))


def _delta_frame(values: Any) -> pd.DataFrame:
    return pd.DataFrame(np.reshape([] if values is None else values, (-1, len(DELTA_COLUMNS))), columns=DELTA_COLUMNS)


def _seeded_call(source: str, arguments: dict[str, Any]) -> tuple[Any, Stream]:
    stream = as_stream(arguments.pop("random_seed"))
    with seeded(stream):
        return call_raw(source, **dotted(arguments)), stream


@twin_of(r.samr)
def samr(arguments: dict[str, Any]) -> SamrFit:
    """`exprkit.r.samr` by R itself."""
    return _fit(*_seeded_call("samr::samr", arguments | {"data": _r_data(arguments["data"])}))


@twin_of(r.samr_compute_delta_table)
def samr_compute_delta_table(arguments: dict[str, Any]) -> pd.DataFrame:
    """`exprkit.r.samr_compute_delta_table` by R itself, for a fit by R."""
    arguments["samr_obj"] = arguments["samr_obj"].engine.fit
    return _delta_frame(call("samr::samr.compute.delta.table", **dotted(arguments)))


@twin_of(r.samr_compute_siggenes_table)
def samr_compute_siggenes_table(arguments: dict[str, Any]) -> SiggenesTable:
    """`exprkit.r.samr_compute_siggenes_table` by R itself, for a fit by R."""
    engine, seed = arguments["samr_obj"].engine, arguments.pop("seed")
    table = np.asarray(arguments["delta_table"], dtype=float)
    arguments |= {
        "samr_obj": engine.fit,
        "data": _r_data(arguments["data"]),
        "delta_table": call_raw("function(table, names) `colnames<-`(table, names)", table, DELTA_COLUMNS),
        "random_seed": Stream(engine.stream.state.copy()) if seed is None else seed,
    }
    return _genes(_seeded_call("samr::samr.compute.siggenes.table", arguments)[0])


def _in_one_call(source: str, arguments: dict[str, Any]) -> SAMOutput:
    data = {name: arguments.pop(name) for name in ("x", "y", "censoring_status", "geneid", "genenames")}
    raw, stream = _seeded_call(source, arguments | _r_data(data))
    delta = call(_FIELD, raw, "del")
    return SAMOutput(
        _fit(call_raw(_FIELD, raw, "samr.obj"), stream),
        None if delta is None else float(delta[0]),
        _delta_frame(call(_FIELD, raw, "delta.table")),
        _genes(call_raw(_FIELD, raw, "siggenes.table")),
    )


@twin_of(r.SAM)
def SAM(arguments: dict[str, Any]) -> SAMOutput:
    """`exprkit.r.SAM` by R itself."""
    return _in_one_call("samr::SAM", arguments)


@twin_of(r.SAMseq)
def SAMseq(arguments: dict[str, Any]) -> SAMOutput:
    """`exprkit.r.SAMseq` by R itself."""
    return _in_one_call("samr::SAMseq", arguments)


@twin_of(r.samr_pvalues_from_perms)
def samr_pvalues_from_perms(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.samr_pvalues_from_perms` by R itself."""
    return np.ravel(call("samr::samr.pvalues.from.perms", np.ravel(arguments["tt"]), np.asarray(arguments["ttstar"])))


@twin_of(r.samr_estimate_depth)
def samr_estimate_depth(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.samr_estimate_depth` by R itself."""
    return call("samr::samr.estimate.depth", numeric_matrix(arguments["x"], "x"))


@twin_of(r.samr_norm_data)
def samr_norm_data(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.samr_norm_data` by R itself."""
    x, depth = arguments["x"], arguments["depth"]
    depths = () if depth is None else (np.asarray(depth, dtype=float),)
    return labelled_like(call("samr::samr.norm.data", numeric_matrix(x, "x"), *depths), x)


@twin_of(r.samr_plot)
def samr_plot(arguments: dict[str, Any]) -> Any:
    """`exprkit.r.samr_plot` by R itself, for a fit by R. It draws on R's graphics device, whatever ``ax`` is."""
    call_raw("samr::samr.plot", **dotted(arguments | {"samr_obj": arguments["samr_obj"].engine.fit, "ax": None}))
