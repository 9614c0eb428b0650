"""What the numbers of each matrix are and which steps made them, as ``uns["scale"]`` and ``uns["steps"]`` record it.

Users change matrices with other tools, and copy one to another. So a record holds a fingerprint, and describes the
matrix that bears it. A matrix that bears none is new to exprkit, and gets the one guess.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from exprkit.core.scale import Scale
from exprkit.study.fingerprint import agree, fingerprint, then_and_now
from exprkit.study.matrix import MatrixView
from exprkit.study.scale_guess import guessed_scale, scale_of_logs


@dataclass(frozen=True)
class Step:
    """One call of a ``pp`` function, enough to do it again on other samples."""

    #: Its name in `exprkit.estimators.steps.STEPS`.
    name: str
    #: The parameters of its estimator, as JSON.
    options: str
    #: What it did, in a sentence.
    note: str

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any], note: str) -> "Step":
        return cls(name, json.dumps(options, default=lambda value: np.asarray(value).tolist()), note)


@dataclass(frozen=True)
class Lineage:
    """The scale of a matrix, and the steps that led to it."""

    scale: Scale
    steps: tuple[Step, ...] = ()
    #: The layer that holds the input of the first step; None if no step changed a measured value.
    start: str | None = None


def _key(view: MatrixView) -> str:
    return "X" if view.layer is None else f"layer_{view.layer}"


def _records(view: MatrixView) -> Mapping[str, Mapping[str, Any]]:
    stored = view.adata.uns.get("scale")
    entries = stored.items() if isinstance(stored, Mapping) else ()
    return {key: entry for key, entry in entries if isinstance(entry, Mapping) and "name" in entry}


def lineage_of(view: MatrixView) -> Lineage:
    """The lineage on record for the matrix, or that of a matrix which is seen for the first time."""
    records = _records(view)
    own = records.get(_key(view))
    for entry in filter(None, (own, *records.values())):
        if agree(*then_and_now(entry.get("fingerprint"), view)):
            return _from_record(entry, view)
    if own is None:
        return _of_format_1(view) or Lineage(guessed_scale(view))

    before = _from_record(own, view)
    then, now = then_and_now(own.get("fingerprint"), view)
    if not view.in_memory:
        return before
    if (logged := scale_of_logs(before.scale, then, now)) is not None:
        return Lineage(logged)
    guess = guessed_scale(view)
    if not then.size and not (before.scale.needs_logs and guess.is_log):
        # It was renamed, or subset beyond its fingerprint.
        return before
    # Logs that were shifted or corrected keep their base.
    return Lineage(replace(before.scale, origin=None) if before.scale.is_log and guess.is_log else guess)


def _from_record(entry: Mapping[str, Any], view: MatrixView) -> Lineage:
    stated = {field.name: entry[field.name] for field in fields(Scale) if field.name in entry}
    scale = replace(Scale(**stated), zeros_are_gaps=bool(entry["zeros_are_gaps"]))
    start, stored = entry.get("start"), view.adata.uns.get("steps", {})
    keys = list(entry.get("steps", ()))
    if (start is not None and start not in view.adata.layers) or any(key not in stored for key in keys):
        # Without their input the steps cannot be done again.
        return Lineage(scale)
    return Lineage(scale, tuple(Step(**stored[key]) for key in keys), start)


def _of_format_1(view: MatrixView) -> Lineage | None:
    """Format 1 has no record of scale or steps, only one of the logs of ``X``."""
    logs = view.adata.uns.get("log2")
    if view.layer is not None or not isinstance(logs, Mapping) or logs.get("format_version") != 1:
        return None
    if not logs["applied"] or "unlogged" not in view.adata.layers:
        return None
    origin = "counts" if logs["kind"] == "offset" else "intensities"
    step = Step.of("log2", {"scale": origin, "zeros_are_gaps": logs["kind"] == "zeros_missing"}, logs["note"])
    return Lineage(Scale("log2", origin=origin, source="step", reason="logs were taken"), (step,), "unlogged")


def record_lineage(view: MatrixView, lineage: Lineage) -> None:
    """Record the lineage of the matrix as it is now, and append its new steps to ``uns["steps"]``."""
    uns = view.adata.uns
    # The dicts are made anew, as a copy of an AnnData may share them with the original.
    steps = dict(uns.get("steps", {}))
    keys = []
    for step in lineage.steps:
        key = next((key for key, entry in steps.items() if Step(**entry) == step), f"{len(steps) + 1:02}_{step.name}")
        steps[key] = asdict(step)
        keys.append(key)
    entry = asdict(lineage.scale) | {
        "steps": np.array(keys, dtype=object) if keys else None,
        "start": lineage.start,
        "fingerprint": fingerprint(view),
    }
    if steps:
        uns["steps"] = steps
    uns["scale"] = {**_records(view), _key(view): {name: value for name, value in entry.items() if value is not None}}
