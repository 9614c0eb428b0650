"""From the data as they were read to a matrix that is ready for analysis. The scale decides which steps apply."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import exprkit as ek
from exprkit.core.arrays import Floats
from exprkit.core.blocks import DerivedRows, RowSource, gaps_per_sample
from exprkit.core.logged_counts import LoggedCounts
from exprkit.core.quality.levels import count_measured, logged_samples
from exprkit.core.scale import Scale, gap_code
from exprkit.errors import InputError, Option, check_choice, quote_some
from exprkit.estimators.imputers import DEFAULT_IMPUTER, IMPUTERS, imputer_class
from exprkit.study.blocks import any_cell, as_stored, filled_rows, finite_rows, measured_rows, rows_without_fills
from exprkit.study.contrast import recorded_groups
from exprkit.study.lineage import record_lineage
from exprkit.study.scale import record_scale, scale_note
from exprkit.study.scale_guess import some_rows
from exprkit.study.view import ExpressionView
from exprkit.workflow import sheet
from exprkit.workflow.run import Run
from exprkit.workflow.sheet import NONE

#: On these scales, samples are comparable as they are.
_NOT_NORMALIZED = ("fractions", "percentages", "standardised", "linear")


@dataclass(frozen=True)
class Preparation:
    """The options of `exprkit.analyze` that change a step of the preparation, or turn it off."""

    log: bool | None = None
    filter_genes: bool = True
    keep_flagged: bool = False
    keep_floors: bool = False
    normalize: str | None = None
    correct_batches: str | None = None
    impute: str | None = None
    colmax: float = 0.8
    drop_samples: Sequence[str] | None = None
    roles: str | None = None
    order: str | None = None
    replicates: str | None = None


def settle_study(run: Run, options: Preparation, *, guess_time: bool = False) -> None:
    """Decide which samples and genes belong to the study, and what its design is."""
    run.forget_results()
    _drop_samples(run, options.drop_samples or ())
    sheet.mark_roles(run, options.roles)
    sheet.guess_design(run, guess_time=guess_time)
    flagged = run.view.genes.filter(["decoy", "contaminant"]).eq(True).any(axis=1).to_numpy()
    # The filter of genes leaves them out too, and keeps a record of them.
    if flagged.any() and not options.keep_flagged and not options.filter_genes:
        keeping = Option("keep_flagged", True)
        run.log.note(f"{flagged.sum():,} decoys and contaminants were left out; {keeping} keeps them.")
        run.keep(genes=~flagged)


def prepare(run: Run, options: Preparation, *, guess_time: bool = False) -> None:
    """`settle_study`, and then the steps that the data need. A step that they have been through is not repeated."""
    check_choice("impute", options.impute or NONE, (*IMPUTERS, NONE))
    earlier_imputer = _imputer_on_record(run.view)
    options = _start_anew(run, options)
    settle_study(run, options, guess_time=guess_time)
    order = sheet.injection_order(run, options.order)
    _take_out_fills(run)
    if options.log is None:
        _restore_counts(run)
    settle_scale(run, options.log)
    if run.view.scale.needs_logs:
        _refuse_empty_samples(run)

    run.log.say("Preparing the data")
    if not options.keep_floors:
        _mask_floors(run)
    if options.filter_genes:
        _step(run, "filter_genes", ek.pp.filter_genes, keep_flagged=options.keep_flagged)
    if options.normalize != NONE and (options.normalize or run.view.scale.name not in _NOT_NORMALIZED):
        _step(run, "normalize", ek.pp.normalize, options.normalize, again=bool(options.normalize))
    take_logs(run)
    if order is not None:
        _step(run, "correct_drift", ek.pp.correct_drift, order)
    # A correction of drift needs each run's own place in the order, also when a fold repeats it.
    sheet.settle_repeats(run, options.replicates, may_average=order is None)
    _check_samples(run)
    if options.replicates != NONE:
        sheet.join_duplicates(run)
    if "batch" in run.columns and options.correct_batches != NONE:
        _step(run, "correct_batches", ek.pp.correct_batches, method=options.correct_batches or "means")
    if options.impute != NONE:
        method, settings = (options.impute, {}) if options.impute else earlier_imputer
        # A table that came without gaps is not refused for those that were made of its floors.
        colmax = 1.0 if "mask_floors" in run.adata.uns else options.colmax
        _impute(run, method, settings | {"colmax": colmax})


def _step(
    run: Run, name: str, function: Callable[..., None], *arguments: Any, again: bool = False, **options: Any
) -> None:
    """Take a step, unless the matrix has been through it, and say what it did."""
    done = [step for step in run.view.lineage.steps if step.name == name]
    if done and not again:
        run.log.note(done[-1].note)
        return
    run.call(function, *arguments, **options)
    run.log.note(run.adata.uns[name]["note"])


def _mask_floors(run: Run) -> None:
    """Make gaps of another program's low fills. Nothing is said or recorded of data that have none."""
    done = [step for step in run.view.lineage.steps if step.name == "mask_floors"]
    if done:
        run.log.note(done[-1].note)
        return
    ek.pp.mask_floors(run.adata)
    entry = run.adata.uns["mask_floors"]
    if entry["applied"]:
        run.log.note(f"{entry['note']} {Option('keep_floors', True)} keeps them.")
    else:
        del run.adata.uns["mask_floors"]


def take_logs(run: Run) -> None:
    """Take logs if the scale needs them."""
    if run.view.scale.needs_logs:
        _step(run, "log2", ek.pp.log2)


def _drop_samples(run: Run, names: Sequence[str]) -> None:
    known = run.view.samples.index
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no sample {quote_some(unknown)}. They are {quote_some(known)}.")
    if names:
        run.log.note(f"These samples were left out: {quote_some(names, 50)}.")
        run.keep(samples=~known.isin(names))


def _start_anew(run: Run, options: Preparation) -> Preparation:
    """Undo the steps of an earlier run, if this one asks for something else. Their methods stay the default.

    Which genes were left out, and what a correction of batches keeps, depend on the classes that were compared.
    """
    view, earlier = run.view, run.adata.uns.get("analyze", {}).get("params")
    if earlier is None or not view.lineage.steps or not view.in_memory:
        return options
    asked = {name: value for name, value in asdict(options).items() if value != getattr(Preparation(), name)}
    asked |= dict.fromkeys(("groupby", "groups", "outcome")) | run.columns
    asked["groups"] = recorded_groups(asked["groups"])
    if all(np.array_equal(np.ravel(value), np.ravel(earlier.get(name))) for name, value in asked.items()):
        return options
    run.log.note("The steps of the earlier run were undone, to be taken anew for this design and these options.")
    methods = {step.name: json.loads(step.options).get("method") for step in view.lineage.steps}
    run.forget_results()
    reading = {key: value for key, value in run.adata.uns.items() if key == "read"}
    run.adata = ek.get.unprepared(run.adata)
    run.adata.uns |= reading
    return replace(
        options,
        normalize=options.normalize or methods.get("normalize"),
        correct_batches=options.correct_batches or methods.get("correct_batches"),
    )


def _imputer_on_record(view: ExpressionView) -> tuple[str, dict[str, Any]]:
    """The method and options of earlier fills, or else the default."""
    params = view.imputation["params"] if view.imputation else {}
    return params.get("method", DEFAULT_IMPUTER), dict(params.get("options", {}))


def _take_out_fills(run: Run) -> None:
    """Make gaps of earlier fills, since every other step must see only measured values."""
    view = run.view
    filled = filled_rows(view)
    if filled is None or not any_cell(DerivedRows(finite_rows(view), partial(_in_fills, filled)), np.isfinite):
        return
    run.log.note("The filled values were taken out again, to be filled anew once the data are prepared.")
    lineage, start = view.lineage, view.unprepared()
    start_has_fills = start.mask is not None and start.stored.dtype.kind == "f"
    run.adata.X = view.turn(as_stored(view, rows_without_fills(view)))
    for name in (view.imputation or {}).get("layers", ("was_missing", "standard_error")):
        run.adata.layers.pop(name, None)
    run.adata.uns.pop("impute", None)
    if lineage.start is not None and start_has_fills:
        emptied = DerivedRows(finite_rows(start), partial(_emptied, filled))
        run.adata.layers[lineage.start] = view.turn(as_stored(start, emptied))
    record_lineage(run.view, replace(lineage, steps=tuple(step for step in lineage.steps if step.name != "impute")))


def _restore_counts(run: Run) -> None:
    """Make counts of their logs. In log(x + 1) the depth shifts high counts and not low ones, so no shift undoes it."""
    view = run.view
    if not view.scale.is_log or view.scale.source not in ("guess", "step") or view.lineage.steps:
        return
    if (logged := LoggedCounts.find(view.source(), some_rows(view))) is None:
        return
    what = "scaled counts" if logged.were_scaled else "counts"
    run.log.note(f"The values are logs of {what} plus one, and were turned back; {Option('scale')} keeps them.")
    run.adata.X = view.turn(as_stored(view, DerivedRows(finite_rows(view), logged.counts)))
    record_scale(run.view, Scale("counts", source="step", reason="they were restored from their logs"))


def _in_fills(filled: RowSource, block: Floats, rows: slice) -> Floats:
    return np.where(filled[rows] > 0, block, np.nan)


def _emptied(filled: RowSource, block: Floats, rows: slice) -> Floats:
    """The input of the steps with gaps for fills. A zero that stood for a gap stays."""
    return np.where((filled[rows] > 0) & (block != 0), np.nan, block)


def settle_scale(run: Run, log: bool | None) -> None:
    """Say what the values are taken to be. ``log`` overrules whether they need logs."""
    view = run.view
    scale = view.scale
    if log is None and scale.source == "guess":
        _refuse_gap_codes(view)
        _refuse_logs_among_unlogged(view)
    if log is not None and log != scale.needs_logs and scale.origin is None:
        scale = Scale.named("intensities" if log else "linear")
        record_scale(view, scale)
    else:
        record_lineage(view, view.lineage)
    if scale.origin is None:
        run.log.note(scale_note(scale))


def _refuse_gap_codes(view: ExpressionView) -> None:
    code = gap_code(some_rows(view))
    zeros_settled = "zeros_are_gaps" in view.adata.uns.get("read", {}).get("params", {})
    if code is not None and (code or not zeros_settled):
        way_out = Option("missing", [f"{code:g}"]) if code else Option("zeros_are_gaps", True)
        raise InputError(
            f"Several cells hold {code:g}, far from all other values. If it marks a gap, read the file with "
            f"{way_out}; if it is a measurement, add {Option('log', False)}."
        )


def _refuse_logs_among_unlogged(view: ExpressionView) -> None:
    """The opposite, a few unlogged samples among logs, is for the sample checks to find."""
    if not view.scale.needs_logs:
        return
    logged = logged_samples(some_rows(view))
    if 0 < logged.sum() <= logged.size / 2:
        names = quote_some(view.samples.index[logged])
        raise InputError(
            f"These samples seem to hold logs, while the others are unlogged: {names}. "
            f"Put all on one scale. If they are so already, say {Option('scale', view.scale.name)}."
        )


def _refuse_empty_samples(run: Run) -> None:
    view = run.view
    if (empty := count_measured(measured_rows(view), zeros_count=False) == 0).any() and not empty.all():
        names = list(view.samples.index[empty])
        raise InputError(
            f"These samples have no value, or only zeros: {quote_some(names)}. "
            f"Leave them out with {Option('drop_samples', names)}."
        )


def _check_samples(run: Run) -> None:
    if not run.attempt("check_samples", lambda: run.call(ek.tl.check_samples)):
        return
    findings = run.adata.uns["check_samples"]["findings"]
    for finding in findings.itertuples():
        if finding.check == "unlogged":
            raise InputError(
                f"{finding.message} Correct it, or leave it out with {Option('drop_samples', [finding.sample])}."
            )
    if not run.distrust:
        run.distrust += findings["message"][findings["severity"] == "critical"].tolist()
    for message in findings["message"][findings["severity"] == "warning"]:
        run.log.say(f"  {message}")


def _impute(run: Run, method: str, options: dict[str, Any]) -> None:
    view = run.view
    if not gaps_per_sample(view.source(), view.genes.index, view.samples.index, run.n_jobs).any():
        return
    columns = {name: run.columns[name] for name in imputer_class(method).per_sample_options if name in run.columns}
    fill_gaps(run, method, **columns | options)


def fill_gaps(run: Run, method: str, **options: Any) -> None:
    """Impute, and say so."""
    run.log.say(f"Filling gaps ({method})")
    if run.view.scale.zeros_are_gaps and (some_rows(run.view) == 0).any():
        run.log.note(
            f"The zeros seem to mean 'not detected', but stay. To fill them, add {Option('zeros_are_gaps', True)}."
        )
    ek.pp.impute(run.adata, method, rng=run.rng, n_jobs=run.n_jobs, **options)
    view = run.view
    if view.lineage.steps:
        run.log.note(view.lineage.steps[-1].note)
    if empty := view.never_measured().sum():
        run.log.note(f"{empty:,} genes have no measured value. They were filled, but are never tested or selected.")
