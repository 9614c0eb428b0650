"""Read every file in a folder of example files, and compare it with what R read, as recorded in expected.json.

python scripts/check_formats.py FOLDER
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import exprkit as ek

#: Entries that describe the file in words.
PROSE = {"reader", "row_names", "columns"}


def sets_facts(path: Path) -> dict[str, Any]:
    sets = ek.io.read_gmt(path)
    first, *_, last = sets
    return {
        "sets": len(sets),
        "memberships": sum(map(len, sets.values())),
        "first_set": first,
        "first_set_size": len(sets[first]),
        "first_genes": sets[first][:3],
        "last_set": last,
    }


def sample_facts(samples: pd.DataFrame, expected: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "samples", len(samples)
    if "first_sample" in expected:
        yield "platform", samples["platform_id"].iloc[0]
        first = {**samples.iloc[0], "accession": samples.index[0]}
        found = {key: first[key.removesuffix(":ch1").replace("/", "_")] for key in expected["first_sample"]}
        yield "first_sample", {key: f"{v:.15g}" if isinstance(v, float) else str(v) for key, v in found.items()}
    if "counts" in expected:
        column = next(name for name in (expected.get("class_attribute"), "group", "type") if name in samples)
        yield "class_attribute", column
        yield "counts", samples[column].value_counts().to_dict()
    if "sample_columns" in expected:
        spelled = {name.replace("/", "_"): name for name in expected["sample_columns"]}
        yield "sample_columns", [spelled.get(name, name) for name in samples]
    yield "column_annotations", list(samples)
    for key, column in {"groups": "disease state", "response": "response"}.items():
        yield key, list(samples.get(column, []))
    yield "eweight", sole(samples.get("EWEIGHT"))


def sole(column: pd.Series | None) -> Any:
    return None if column is None or column.nunique(dropna=False) > 1 else column.iloc[0]


def matrix_facts(adata: AnnData, expected: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    X, var, record = adata.X, adata.var, adata.uns["read"]
    samples, genes = (list(table.get("original_name", table.index)) for table in (adata.obs, var))
    yield from sample_facts(adata.obs, expected)
    yield "features", len(genes)
    yield "missing", np.isnan(X).sum()
    yield "zeros", (X == 0).sum()
    yield "duplicate_feature_ids", len(genes) - len(set(genes))
    yield "sum", math.fsum(X[~np.isnan(X)])
    places = [(cell, cell["row"] - 1, cell["column"] - 1) for cell in expected["cells"]]
    yield "cells", [{**cell, "feature": genes[g], "sample": samples[s], "value": X[s, g]} for cell, g, s in places]
    yield "row_annotations", list(var)
    yield "text_columns", ["ORF", *var.columns.drop("original_name", errors="ignore")]
    yield "gweight", sole(var.get("GWEIGHT"))
    yield "empty_second_column", var["name"].isna().sum() if "name" in var else None
    yield "object", record.get("object")
    yield "assays", [record.get("assay"), *filter(None, adata.layers)]
    for key, column in {"reverse": "Reverse", "contaminants": "Potential contaminant"}.items():
        yield key, np.sum(var.get(column, 0))


def facts(path: Path, expected: dict[str, Any]) -> dict[str, Any]:
    if path.suffix == ".gmt":
        return sets_facts(path)
    if path.suffix == ".cls":
        return dict(sample_facts(ek.io.read_samples(path), expected))
    if expected["features"] == 0:
        try:
            ek.read(path)
        except ek.InputError as error:
            # A matrix without values is refused by name; its samples are still there to be read.
            nothing = dict.fromkeys(["features", "missing", "duplicate_feature_ids", "sum"], 0) | {"cells": []}
            return dict(sample_facts(ek.io.read_samples(path), expected)) | (
                nothing if "no values" in str(error) else {}
            )
    found = dict(matrix_facts(ek.read(path, zeros_are_gaps=False), expected))
    if "zeros" in expected and np.isnan(ek.read(path).X).sum() != found["zeros"]:
        found["zeros"] = "not all gaps by default"
    return found


def agree(found: Any, expected: Any) -> bool:
    """Equal, as far as the 15 digits that R printed can tell."""
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(agree(found[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(agree, found, expected))
    if isinstance(expected, float):
        return math.isclose(found, expected, rel_tol=1e-14)
    return bool(pd.isna(found)) if expected is None else found == expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    failures = 0
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = facts(folder / name, expected)
        keys = [key for key in expected if key not in PROSE]
        # A sum of centred values cancels, so its last digits depend on the order of adding.
        if "sum" in found and abs(found["sum"] - expected["sum"]) < 1e-10:
            found["sum"] = expected["sum"]
        wrong = [key for key in keys if key not in found or not agree(found[key], expected[key])]
        print(f"{name}: {len(keys) - len(wrong)} of {len(keys)} facts agree")
        for key in wrong:
            print(f"  {key}: expected {expected[key]!r}, found {found.get(key)!r}")
        failures += len(wrong)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
