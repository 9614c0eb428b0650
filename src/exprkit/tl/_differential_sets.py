"""The gene-set tests of a differential analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from exprkit.core.arrays import Ints
from exprkit.core.differential.evidence import SMALLEST_P, Evidence
from exprkit.core.differential.gene_sets import correlations_within, set_tests
from exprkit.core.differential.model import Stratum
from exprkit.core.differential.rows import unit_means
from exprkit.core.linear.adjust import adjust_p
from exprkit.errors import InputError
from exprkit.tl._differential_values import Values
from exprkit.tl._gene_sets import GeneSets, members, names_as_read, no_match, read_sets

#: A set with fewer tested genes says no more than those genes do.
SMALLEST_SET = 3


def tested_sets(values: Values, gene_sets: GeneSets, gene_symbols: str | None) -> dict[str, Ints]:
    """Each set's positions among the tested genes. Without a column, symbols or names serve, whichever match more."""
    sets, view = read_sets(gene_sets), values.view
    names = names_as_read(view.genes).astype(str).to_numpy(dtype=object) if gene_symbols is None else None
    kinds = [ids[values.genes].tolist() for ids in (view.gene_symbols(gene_symbols), names) if ids is not None]
    found = max((members(sets, ids) for ids in kinds), key=lambda matched: sum(map(len, matched.values())))
    if not found:
        raise no_match(sets, kinds[0], "gene_symbols")
    kept = {name: np.array(sorted(own)) for name, own in found.items() if SMALLEST_SET <= len(own) < len(values.genes)}
    if not kept:
        raise InputError(f"No gene set can be tested: a set needs {SMALLEST_SET} tested genes, and others beside it.")
    return kept


def set_tables(
    values: Values, sets: Mapping[str, Ints], stratum: Stratum, found: Mapping[int, Evidence], n_jobs: int | None
) -> dict[int, pd.DataFrame]:
    """For each of these hypotheses of the stratum, a row per set, the most significant first."""
    genes = list(sets.values())
    correlations = correlations_within(unit_means(values.measured, stratum.units), stratum, genes, n_jobs)
    tables = {}
    for place, evidence in found.items():
        tests = set_tests(evidence.z, genes, correlations, stratum)
        pval = np.maximum(tests.p_value, SMALLEST_P)
        columns = {
            "contrast": stratum.hypotheses[place].name,
            "gene_set": list(sets),
            "genes": tests.size,
            "direction": np.where(tests.up, "up", "down"),
            "correlation": correlations,
            "pval": pval,
            "qvalue": adjust_p(pval),
        }
        tables[place] = pd.DataFrame(columns).dropna().sort_values("pval", kind="stable")
    return tables
