"""``samr::SAM`` and ``samr::SAMseq``: a fit and its gene list in one call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import check_fraction
from exprkit.core.rng.stream import Seed
from exprkit.core.sam.delta import delta_table
from exprkit.core.sam.global_test import any_gene_changes
from exprkit.core.scale import Scale
from exprkit.r._matrix import numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices
from exprkit.r._samr import samr
from exprkit.r._samr_results import SAMOutput, SamrFit
from exprkit.r._samr_tables import read_delta_table, samr_compute_delta_table, samr_compute_siggenes_table


@with_notices
def SAM(
    x: Any,
    y: Any = None,
    censoring_status: Any = None,
    resp_type: str | None = None,
    geneid: Any = None,
    genenames: Any = None,
    s0: float | None = None,
    s0_perc: float | None = None,
    nperms: int = 100,
    center_arrays: bool = False,
    testStatistic: str = "standard",
    time_summary_type: str = "slope",
    regression_method: str = "standard",
    return_x: bool = True,
    knn_neighbors: int = 10,
    random_seed: Seed = None,
    logged2: bool | None = None,
    fdr_output: float = 0.20,
    eigengene_number: int = 1,
    *,
    n_jobs: int | None = None,
) -> SAMOutput:
    """`samr` and the genes within an FDR, as R's ``SAM`` gives them. Other parameters are those of `samr`.

    Parameters
    ----------
    x, y, censoring_status, geneid, genenames
        The entries of `samr`'s ``data``.
    logged2
        Whether x is log2, for the fold changes. By default it is not, as in R, unless it has negative values and
        none of the large ones of raw intensities.
    fdr_output
        The FDR that the list stays within. It is empty unless the data show that some gene changes.
    eigengene_number
        For pattern discovery, the eigengene to follow.

    Returns
    -------
    ``samr_obj``, ``del_``, ``delta_table`` and ``siggenes_table``, whose numbers have three decimals.
    """
    fdr = check_fraction("fdr_output", fdr_output)
    if logged2 is None:
        values = numeric_matrix(x, "x")
        logged2 = bool((values < 0).any()) and not Scale.guess(values).needs_logs
        if logged2 and str(resp_type).startswith("Two class"):
            differs_from_r("sam_reads_centred_data_as_logs", "The fold changes are those of log2 values")
    data = {"x": x, "y": y, "censoring_status": censoring_status, "geneid": geneid, "genenames": genenames}
    fit = samr(
        {**data, "logged2": logged2, "eigengene_number": eigengene_number},
        resp_type,
        s0=s0,
        s0_perc=s0_perc,
        nperms=nperms,
        center_arrays=center_arrays,
        testStatistic=testStatistic,
        time_summary_type=time_summary_type,
        regression_method=regression_method,
        return_x=return_x,
        knn_neighbors=knn_neighbors,
        random_seed=random_seed,
        n_jobs=n_jobs,
    )
    return _output(fit, data, fdr, ["Row"])


@with_notices
def SAMseq(
    x: Any,
    y: Any,
    censoring_status: Any = None,
    resp_type: str | None = None,
    geneid: Any = None,
    genenames: Any = None,
    nperms: int = 100,
    random_seed: Seed = None,
    nresamp: int = 20,
    fdr_output: float = 0.20,
    *,
    n_jobs: int | None = None,
) -> SAMOutput:
    """`SAM` for read counts, as R's ``SAMseq``. The parameters and the result are those of `SAM` and `samr`."""
    fdr = check_fraction("fdr_output", fdr_output)
    data = {"x": x, "y": y, "censoring_status": censoring_status, "geneid": geneid, "genenames": genenames}
    options = {"nperms": nperms, "nresamp": nresamp, "random_seed": random_seed, "n_jobs": n_jobs}
    fit = samr(data, resp_type, "seq", return_x=True, **options)  # type: ignore[arg-type]
    return _output(fit, data, fdr, ["Row", "Numerator(r)", "Denominator(s+s0)"])


def _output(fit: SamrFit, data: Mapping[str, Any], fdr: float, unlisted: list[str]) -> SAMOutput:
    whole = samr_compute_delta_table(fit)
    core = fit.engine.fit
    rows = (delta_table(core, with_ties=True) if core.ranked else read_delta_table(whole)).rows_within(fdr)
    some_change = any_gene_changes(core.global_p, fdr)
    table = whole.iloc[rows if some_change else []].reset_index(drop=True)
    _note_other_list(whole, len(table), fdr, some_change, core.ranked)
    delta = float(table["delta"].iloc[0]) if len(table) else None
    genes = samr_compute_siggenes_table(
        fit, np.inf if delta is None else delta, data, whole if delta is None else table
    )
    up, down = (side.drop(columns=unlisted).round(3) for side in (genes.genes_up, genes.genes_lo))
    return SAMOutput(fit, delta, table, replace(genes, genes_up=up, genes_lo=down))


def _note_other_list(whole: pd.DataFrame, n_rows: int, fdr: float, some_change: bool, ranked: bool) -> None:
    """Say so if R, which starts at the last row that reaches the FDR, would give another part of the table."""
    calling = whole[whole["# called"] > 0]
    start = np.flatnonzero(calling["median FDR"] >= fdr).max(initial=0)
    if n_rows == len(calling) - start:
        return
    theirs = (
        f"R lists {calling['# called'].iloc[start]:,.0f} genes at an FDR of {calling['median FDR'].iloc[start]:.3g}"
    )
    if not some_change:
        differs_from_r("sam_lists_nothing_in_noise", f"Nothing shows that any gene changes, yet {theirs}")
    elif ranked:
        differs_from_r("sam_on_ranks_counts_ties", f"The list stays within the FDR with ties counted, while {theirs}")
    else:
        differs_from_r("sam_stays_within_the_fdr", f"The list stays within the FDR, while {theirs}")
