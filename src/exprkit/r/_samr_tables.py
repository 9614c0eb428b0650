"""``samr.compute.delta.table`` and ``samr.compute.siggenes.table``."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints, check_count
from exprkit.core.rng.stream import Seed, Stream, as_stream
from exprkit.core.sam import delta
from exprkit.core.sam.local_fdr import local_fdr
from exprkit.errors import InputError
from exprkit.r._notices import differs_from_r
from exprkit.r._samr_engine import Engine
from exprkit.r._samr_results import SamrFit, SiggenesTable

DELTA_COLUMNS = [
    *("delta", "# med false pos", "90th perc false pos", "# called"),
    *("median FDR", "90th perc FDR", "cutlo", "cuthi"),
]
#: R's cut on a side where nothing is called.
_NO_CUT = 1e10


def samr_compute_delta_table(
    samr_obj: SamrFit, min_foldchange: float = 0, dels: Any = None, nvals: int = 50
) -> pd.DataFrame:
    """For each delta, the genes called and their FDR, as R's ``samr.compute.delta.table`` gives them.

    Parameters
    ----------
    samr_obj
        The result of `samr`.
    min_foldchange
        For two classes, the least fold change that a called gene needs; 0 for none.
    dels
        The deltas. By default ``nvals`` of them, or for counts each that changes the list.
    nvals
        The number of default deltas for array data.

    Returns
    -------
    A table with R's columns. The FDRs are fractions.
    """
    if dels is not None:
        dels = _deltas(dels, "dels")
    table = delta.delta_table(_engine(samr_obj).fit, min_foldchange, dels, check_count("nvals", nvals))
    values = np.nan_to_num(np.column_stack(astuple(table)), nan=np.nan, posinf=_NO_CUT, neginf=-_NO_CUT)
    return pd.DataFrame(values, columns=DELTA_COLUMNS)


def samr_compute_siggenes_table(
    samr_obj: SamrFit,
    del_: float,
    data: Mapping[str, Any],
    delta_table: pd.DataFrame,
    min_foldchange: float = 0,
    all_genes: bool = False,
    compute_localfdr: bool = False,
    *,
    seed: Seed = None,
) -> SiggenesTable:
    """The genes called at a delta, as R's ``samr.compute.siggenes.table`` lists them.

    Parameters
    ----------
    samr_obj
        The result of `samr`.
    del_
        Delta; R's ``del``.
    data
        As given to `samr`. Only the names of the genes are read from it.
    delta_table
        The result of `samr_compute_delta_table`, from which the q-values come.
    min_foldchange
        For two classes, the least fold change that a listed gene needs; 0 for none.
    all_genes
        List every gene, whatever delta and the fold change.
    compute_localfdr
        Add the local FDR.
    seed
        For the local FDR. By default it draws from where `samr` left off, as R's first such call does.

    Returns
    -------
    ``genes_up``, ``genes_lo``, ``ngenes_up``, ``ngenes_lo`` and ``color_ind_for_multi``. As in R, "Row" counts the
    genes from 2, "Gene ID" holds ``genenames``, "Gene Name" holds ``geneid``, and q-values are percentages.
    """
    engine = _engine(samr_obj)
    fit = engine.fit
    down, up = called_at(samr_obj, del_, min_foldchange)
    if all_genes:
        down, up = (engine.tested[side] for side in delta.all_genes(fit))
    q, scores = np.ones(samr_obj.n), engine.per_gene(fit.scores, 0)
    q[down], q[up] = delta.side_q_values(read_delta_table(delta_table), scores[down], scores[up])
    if all_genes:
        up = np.concatenate([up, engine.set_aside])

    ids, names = gene_labels(data, samr_obj.n)
    columns = {"Row": np.arange(samr_obj.n) + 2, "Gene ID": names, "Gene Name": ids}
    columns |= {"Score(d)": samr_obj.tt, "Numerator(r)": samr_obj.numer, "Denominator(s+s0)": samr_obj.sd}
    if samr_obj.foldchange is not None:
        columns["Fold Change"] = samr_obj.foldchange
    if samr_obj.stand_contrasts is not None:
        columns |= {f"contrast-{k}": contrast for k, contrast in enumerate(samr_obj.stand_contrasts.T, 1)}
    columns["q-value(%)"] = q
    if compute_localfdr:
        stream = Stream(engine.state.copy()) if seed is None else as_stream(seed)
        columns["localfdr(%)"] = engine.per_gene(local_fdr(fit, stream), 1)

    def listing(genes: Ints) -> pd.DataFrame:
        return pd.DataFrame({name: 100 * v[genes] if "%" in name else v[genes] for name, v in columns.items()})

    up = up[np.argsort(-scores[up], kind="stable")]
    return SiggenesTable(listing(up), listing(down), partial(_colours, samr_obj, up))


def called_at(samr_obj: SamrFit, del_: float, min_foldchange: float) -> tuple[Ints, Ints]:
    """The rows that a delta calls down and those it calls up, each by ascending score."""
    engine = _engine(samr_obj)
    if not isinstance(del_, Real):
        raise InputError(f"del_ must be one number; got {del_!r}.")
    down, up = delta.called_genes(engine.fit, _deltas(del_, "del_")[0], min_foldchange)
    return engine.tested[down], engine.tested[up]


def read_delta_table(table: Any) -> delta.DeltaTable:
    """R's form of the table as the core's."""
    values = np.array(table, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != len(DELTA_COLUMNS) or not values.size:
        raise InputError("delta_table must be the result of samr_compute_delta_table, or some of its rows.")
    cuts = values[:, -2:]
    cuts[np.abs(cuts) == _NO_CUT] *= np.inf
    return delta.DeltaTable(*values.T)


def gene_labels(data: Mapping[str, Any], count: int) -> tuple[Any, Any]:
    """``geneid`` and ``genenames``; by default a DataFrame's index, else 1, 2, ... and g1, g2, ..."""
    labels = []
    for key, prefix in ("geneid", ""), ("genenames", "g"):
        given = data.get(key)
        if given is None and isinstance(x := data.get("x"), pd.DataFrame):
            given = x.index
        if given is None:
            given = [f"{prefix}{number}" for number in range(1, count + 1)]
        if np.shape(values := np.asarray(given, dtype=object)) != (count,):
            raise InputError(f"{key} needs one entry for each of the {count} genes; its shape is {values.shape}.")
        labels.append(values)
    return labels[0], labels[1]


def _engine(samr_obj: Any) -> Engine:
    if not isinstance(samr_obj, SamrFit) or not isinstance(samr_obj.engine, Engine):
        raise InputError("samr_obj must be the result of exprkit.r.samr.")
    return samr_obj.engine


def _deltas(values: Any, name: str) -> Floats:
    deltas = np.ravel(values)
    if not deltas.size or deltas.dtype.kind not in "iuf" or not (deltas >= 0).all():
        raise InputError(f"{name} must hold numbers of at least 0; got {values!r}.")
    return deltas.astype(np.float64)


def _colours(samr_obj: SamrFit, genes: Ints) -> Floats | None:
    if samr_obj.stand_contrasts is None:
        return None
    if (np.diff(genes) < 0).any():
        differs_from_r("multiclass_colours_follow_the_gene_table", "The rows are those of genes_up, in its order")
    contrasts, (low, high) = samr_obj.stand_contrasts[genes], samr_obj.stand_contrasts_95
    return (contrasts > high).astype(float) - (contrasts < low)
