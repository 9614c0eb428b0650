"""Settling what the values of a run are, and refusing those that no step could make sense of."""

from exprkit.core.logged_counts import LogsOfCounts
from exprkit.core.quality.levels import count_measured, logged_samples
from exprkit.core.scale import Scale, gap_code
from exprkit.core.two_ways import Converted
from exprkit.errors import InputError, Option, quote_some
from exprkit.study.blocks import as_stored, finite_rows, measured_rows, two_ways
from exprkit.study.lineage import record_lineage
from exprkit.study.scale import record_scale, scale_note
from exprkit.study.scale_guess import some_rows
from exprkit.study.view import ExpressionView
from exprkit.workflow.run import Run


def restore_counts(run: Run) -> None:
    """Make counts of their logs. In log(x + 1) the depth shifts high counts and not low ones, so no shift undoes it."""
    view = run.view
    if not view.scale.is_log or view.scale.source not in ("guess", "step") or view.lineage.steps:
        return
    if (logged := LogsOfCounts.find(two_ways(view).by_gene, some_rows(view))) is None:
        return
    what = "scaled counts" if logged.were_scaled else "counts"
    run.log.note(f"The values are logs of {what} plus one, and were turned back; {Option('scale')} keeps them.")
    run.adata.X = view.turn(as_stored(view, Converted(finite_rows(view), logged.counts), keeps_zeros=True))
    record_scale(run.view, Scale("counts", source="step", reason="they were restored from their logs"))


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
    """Stop at a few logged samples among unlogged ones. The opposite is for the sample checks to find."""
    if not view.scale.needs_logs:
        return
    logged = logged_samples(some_rows(view))
    if 0 < logged.sum() <= logged.size / 2:
        names = quote_some(view.samples.index[logged])
        raise InputError(
            f"These samples seem to hold logs, while the others are unlogged: {names}. "
            f"Put all on one scale. If they are so already, say {Option('scale', view.scale.name)}."
        )


def refuse_empty_samples(run: Run) -> None:
    """Stop at samples that have no value to take the log of."""
    view = run.view
    if (empty := count_measured(measured_rows(view), zeros_count=False) == 0).any() and not empty.all():
        names = list(view.samples.index[empty])
        raise InputError(
            f"These samples have no value, or only zeros: {quote_some(names)}. "
            f"Leave them out with {Option('drop_samples', names)}."
        )
