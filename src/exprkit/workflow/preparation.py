"""From the data as they were read to a matrix that is ready for analysis. The scale decides which steps apply."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

import exprkit as ek
from exprkit.core.blocks import gaps_per_sample
from exprkit.errors import InputError, Option, check_choice, quote_some
from exprkit.estimators.imputers import IMPUTERS, imputer_class
from exprkit.study.contrast import recorded_groups
from exprkit.study.scale_guess import some_rows
from exprkit.workflow import sheet
from exprkit.workflow.earlier_fills import imputer_on_record, take_out_fills
from exprkit.workflow.run import Run
from exprkit.workflow.scales import refuse_empty_samples, restore_counts, settle_scale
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
    earlier_imputer = imputer_on_record(run.view)
    options = _start_anew(run, options)
    settle_study(run, options, guess_time=guess_time)
    order = sheet.injection_order(run, options.order)
    take_out_fills(run)
    if options.log is None:
        restore_counts(run)
    settle_scale(run, options.log)
    if run.view.scale.needs_logs:
        refuse_empty_samples(run)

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
    if not again and _recall(run, name):
        return
    run.call(function, *arguments, **options)
    run.log.note(run.adata.uns[name]["note"])


def _recall(run: Run, name: str) -> bool:
    """Whether the matrix has been through a step. If so, say again what it did."""
    done = [step for step in run.view.lineage.steps if step.name == name]
    if done:
        run.log.note(done[-1].note)
    return bool(done)


def _mask_floors(run: Run) -> None:
    """Make gaps of another program's low fills. Nothing is said or recorded of data that have none."""
    if _recall(run, "mask_floors"):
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
