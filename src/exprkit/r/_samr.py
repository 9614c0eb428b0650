"""``samr::samr``."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from exprkit.core.arrays import Floats, check_count
from exprkit.core.impute import knn
from exprkit.core.rng.stream import Seed, Stream, as_stream
from exprkit.core.sam.design import Design
from exprkit.core.sam.fit import Fit, fit_array, fit_counts
from exprkit.core.sam.patterns import fit_pattern
from exprkit.core.sam.s0 import LEAST_GENES
from exprkit.core.sam.tiles import Tile
from exprkit.errors import ExprkitWarning, InputError, check_choice
from exprkit.r._impute_knn import impute_knn
from exprkit.r._matrix import check_order, numeric_matrix
from exprkit.r._notices import differs_from_r, with_notices
from exprkit.r._samr_engine import Engine
from exprkit.r._samr_fit import counts_that_mislead, fit_soundly
from exprkit.r._samr_response import PATTERN_DISCOVERY, read_response
from exprkit.r._samr_results import SamrFit
from exprkit.r._samr_tables import samr_compute_delta_table as samr_compute_delta_table
from exprkit.r._samr_tables import samr_compute_siggenes_table as samr_compute_siggenes_table


@with_notices
def samr(
    data: Mapping[str, Any],
    resp_type: str | None = None,
    assay_type: str = "array",
    s0: float | None = None,
    s0_perc: float | None = None,
    nperms: int = 100,
    center_arrays: bool = False,
    testStatistic: str = "standard",
    time_summary_type: str = "slope",
    regression_method: str = "standard",
    return_x: bool = False,
    knn_neighbors: int = 10,
    random_seed: Seed = None,
    nresamp: int = 20,
    nresamp_perm: int | None = None,
    xl_mode: str = "regular",
    xl_time: None = None,
    xl_prevfit: None = None,
    *,
    n_jobs: int | None = None,
) -> SamrFit:
    """Significance analysis of microarrays, as R's ``samr`` does it. An option that the design does not use warns.

    Parameters
    ----------
    data
        A dict of ``x`` (genes x samples), ``y``, and where needed ``censoring_status``, ``logged2`` (true unless
        given), ``eigengene_number`` (1 unless given), ``geneid`` and ``genenames``.
    resp_type
        "Two class unpaired", "Two class paired", "One class", each also with " timecourse"; "Multiclass",
        "Quantitative", "Survival" or "Pattern discovery".
    assay_type
        "array", or "seq" for counts.
    s0, s0_perc
        The constant in the score's denominator, or the percentile of the standard errors to take as it (-1 for 0).
    nperms
        The number of permutations.
    center_arrays
        Subtract each sample's median first.
    testStatistic
        "standard" or "wilcoxon".
    time_summary_type
        "slope" or "signed.area".
    regression_method
        "standard" or "ranks".
    return_x
        Keep the matrix that was scored, after imputation, centring, summaries and ranks, as ``x``.
    knn_neighbors
        The neighbours with which `impute_knn` fills any gaps first.
    random_seed
        The seed, or a stream from `set_seed`.
    nresamp, nresamp_perm
        For counts, the resamples behind the scores, and how many of them the permutations use.
    xl_mode, xl_time, xl_prevfit
        Refused: they serve R's Excel add-in.
    n_jobs
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    The fields of R's list, such as ``tt``, ``s0``, ``pi0`` and ``ttstar``.
    """
    if xl_mode != "regular" or xl_time is not None or xl_prevfit is not None:
        raise InputError("xl_mode, xl_time and xl_prevfit are not supported: they serve R's Excel add-in.")
    check_choice("assay_type", assay_type, ("array", "seq"))
    check_choice("testStatistic", testStatistic, ("standard", "wilcoxon"))
    check_choice("time_summary_type", time_summary_type, ("slope", "signed.area"))
    check_choice("regression_method", regression_method, ("standard", "ranks"))
    if s0_perc is not None and not (isinstance(s0_perc, Real) and (s0_perc == -1 or 0 <= s0_perc <= 100)):
        raise InputError(f"s0_perc must be a percentage, or -1 for s0 = 0; got {s0_perc!r}.")
    nresamp = check_count("nresamp", nresamp)
    nresamp_perm = nresamp if nresamp_perm is None else check_count("nresamp_perm", nresamp_perm)
    if nresamp_perm > nresamp:
        raise InputError(f"nresamp_perm must be at most nresamp, {nresamp}; got {nresamp_perm}.")
    if not isinstance(data, Mapping) or "x" not in data:
        raise InputError("data must be a dict with the matrix as 'x' and the outcome as 'y'.")
    x = numeric_matrix(data["x"], "x")
    status = data.get("censoring_status", data.get("censoring.status"))
    for name, value in (("y", data.get("y")), ("censoring_status", status)):
        check_order(value, name, getattr(data["x"], "columns", None))
    response = read_response(data.get("y"), status, resp_type, x.shape[1], time_summary_type == "signed.area")
    design, array = response.design, assay_type == "array"
    patterns = resp_type == PATTERN_DISCOVERY
    if patterns and not array:
        raise InputError("Pattern discovery is for array data. Transform counts first, as samr_norm_data does.")
    number = data.get("eigengene_number", data.get("eigengene.number", 1))

    wilcoxon = array and testStatistic == "wilcoxon" and (design.two_class or design.sign_flipping)
    rank_regression = array and regression_method == "ranks" and design.kind == "quantitative" and not patterns
    ranked = wilcoxon or rank_regression
    unused = {
        "testStatistic": testStatistic != "standard" and not wilcoxon,
        "regression_method": regression_method != "standard" and not rank_regression,
        "time_summary_type": time_summary_type != "slope" and design.courses is None,
        "s0": s0 is not None and (ranked or patterns or not array),
        "s0_perc": s0_perc is not None and (ranked or patterns or not array or s0 is not None),
        "center_arrays": center_arrays and not array,
        "knn_neighbors": knn_neighbors != 10 and not array,
        "nresamp": nresamp != 20 and array,
        "nresamp_perm": nresamp_perm != nresamp and array,
    }
    if names := [name for name, given in unused.items() if given]:
        warnings.warn(f"As in R, this analysis does not use {', '.join(names)}.", ExprkitWarning, stacklevel=3)

    y = design.y_ranks if rank_regression else response.y

    def run(values: Floats, stream: Stream) -> Engine:
        """Fit these values by the method that the response calls for."""
        if patterns:
            pattern = fit_pattern(values, number, stream, nperms, n_jobs)
            return Engine(pattern.fit, y, stream.state, pattern)
        if not array:
            resampling = {"resamples": nresamp, "null_resamples": nresamp_perm}
            return Engine(
                fit_counts(values, design, stream, nperms=nperms, n_jobs=n_jobs, **resampling), y, stream.state
            )
        fit = fit_array(
            values,
            design,
            stream,
            nperms=nperms,
            ranked=ranked,
            logged2=data.get("logged2") is None or bool(data["logged2"]),
            fixed_s0=0 if s0 is None and s0_perc == -1 else s0,
            s0_quantile=None if s0_perc is None else s0_perc / 100,
            n_jobs=n_jobs,
        )
        return Engine(fit, y, stream.state)

    x, stream = _completed(x, random_seed, knn_neighbors, array, n_jobs)
    if array:
        if center_arrays:
            x -= np.median(x, axis=0)
        engine = fit_soundly(x, design.smallest_class, stream, run)
    else:
        empty = counts_that_mislead(x, design.smallest_class)
        engine = run(np.delete(x, empty, axis=0) if empty.size else x, stream).without(empty)
    fit, per_gene = engine.fit, engine.per_gene
    _note_differences(fit, wilcoxon)
    if patterns and number > 1:
        differs_from_r("numerators_follow_the_eigengene", "numer and sd are those of the eigengene asked for")

    whole = Tile(design, x, slice(0, len(x)))
    returned_x = None
    if return_x:
        returned_x = whole.ranks.T if rank_regression else whole.summaries[0].copy()
    return SamrFit(
        n=len(x),
        x=returned_x,
        y=None if patterns else y,
        argy=None if patterns else np.array(data.get("y")),
        censoring_status=None if design.events is None else design.events.astype(float),
        testStatistic=testStatistic,
        nperms=int(nperms),
        nperms_act=len(fit.null.labels),
        all_perms_flag=fit.null.labels.complete,
        tt=per_gene(fit.scores, 0),
        numer=per_gene(fit.r, 0),
        sd=fit.score.denominators(per_gene(fit.s, 0)),
        sd_internal=whole.summaries[1],
        s0=fit.score.s0,
        s0_perc=_reported_percentile(fit, ranked or patterns, s0, s0_perc),
        evo=np.sort(per_gene(fit.summary.expected, 0)),
        eigengene=np.column_stack([np.arange(1, x.shape[1] + 1), fit.design.y]) if patterns else None,
        eigengene_number=int(number) if patterns else None,
        pi0=fit.summary.pi0,
        foldchange=per_gene(fit.fold_changes, np.nan) if design.two_class else None,
        stand_contrasts=per_gene(fit.observed(fit.contrasts).T, 0) if design.kind == "multiclass" else None,
        depth=fit.depth,
        resp_type=str(resp_type).removesuffix(" timecourse"),
        resp_type_arg=str(resp_type),
        assay_type=assay_type,
        nresamp=nresamp,
        nresamp_perm=nresamp_perm,
        engine=replace(engine, state=stream.state.copy()),
    )


def _note_differences(fit: Fit, wilcoxon: bool) -> None:
    """Tell of each way in which this fit differs from R's."""
    design = fit.design
    if _blocks_lie_apart(design):
        differs_from_r("pairs_and_blocks_need_not_be_adjacent", "Labels move within each pair or block; R mixes them")
    if wilcoxon and design.sign_flipping:
        differs_from_r("wilcoxon_uses_signed_ranks", "The scores are of signed ranks, where R's are not ranks at all")
    if (courses := design.courses) and courses.by_area and any((np.diff(one) < 0).any() for one in courses.series):
        differs_from_r("area_follows_the_order_of_time", "Areas follow the order of time, not that of the columns")
    if fit.has_stray:
        differs_from_r("a_stray_value_does_not_set_s0", "s0 is not the standard error of a gene with a stray value")
    if fit.close_draws:
        differs_from_r(
            "close_draws_are_ranked_in_order",
            f"R may misrank {fit.close_draws:,} pairs of resampled counts, which moves those genes' scores a little",
        )


def _blocks_lie_apart(design: Design) -> bool:
    return design.blocks is not None and bool((np.diff(design.blocks) < 0).any())


def _completed(x: Floats, seed: Seed, k: int, array: bool, n_jobs: int | None) -> tuple[Floats, Stream]:
    """A copy without gaps, and the stream to permute from. The fills are R's; a seed that was given still counts."""
    if not np.isnan(x).any():
        return x.copy(order="F" if array else "C"), as_stream(seed)
    if not array:
        raise InputError(f"Counts cannot have gaps, but {np.isnan(x).sum():,} are missing. Drop those genes.")
    if seed is not None:
        differs_from_r(
            "a_gap_does_not_cancel_the_seed", "The permutations follow the seed, which R loses as it imputes"
        )
    imputing = as_stream(knn.R_SEED)
    return impute_knn(x, k, rng_seed=imputing, n_jobs=n_jobs).data, imputing if seed is None else as_stream(seed)


def _reported_percentile(fit: Fit, ranked: bool, s0: float | None, s0_perc: float | None) -> float | None:
    if fit.of_counts:
        return 0.0
    if not ranked and (s0 is not None or s0_perc is not None):
        return s0_perc
    # R reports its fixed low quantile as a fraction.
    return 0.05 if ranked or fit.s.size < LEAST_GENES else 100 * float(np.mean(fit.s < fit.score.s0))
