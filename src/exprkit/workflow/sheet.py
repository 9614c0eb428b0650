"""Putting the sample sheet to use: pools and blanks, the batch, subjects, time and repeated runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import exprkit as ek
from exprkit.core.correction.batches import confounded_classes
from exprkit.core.correction.drift import LEAST_POOLS
from exprkit.core.quality.duplicates import near_duplicates
from exprkit.errors import InputError, Option, quote_some
from exprkit.study import roles
from exprkit.study.blocks import measured_rows
from exprkit.study.design import ROLE_COLUMN, covariate_columns, sample_roles
from exprkit.workflow.run import Run

#: As the value of an option: make no guess, or leave the step out.
NONE = "none"


def _hint(option: str) -> str:
    return f"{Option(option)} names another, and {Option(option, NONE)} turns this off."


def _is_off(run: Run, name: object) -> bool:
    return name == NONE and NONE not in run.view.samples


def _taken(run: Run) -> list[str]:
    """The columns that have a part already."""
    covariates = [
        name for term in run.columns.get("covariates", ()) for name in covariate_columns(term, run.view.samples)
    ]
    return [*(name for name in run.columns.values() if isinstance(name, str)), *covariates]


def mark_roles(run: Run, column: str | None) -> None:
    """Mark the pools, and leave out the blanks."""
    view = run.view
    if _is_off(run, column):
        if ROLE_COLUMN in view.samples:
            del view.samples[ROLE_COLUMN]
        return
    if column is not None:
        view.samples[ROLE_COLUMN] = pd.Categorical(roles.roles_in(view.column(column)))
    elif ROLE_COLUMN not in view.samples:
        groupby = run.columns.get("groupby")
        asked_for = _classes_named(run.columns.get("groups")) + _classes_named(run.columns.get("reference"))
        if found := roles.guess_roles(view.samples, groupby and view.column(groupby).name, asked_for):
            view.samples[ROLE_COLUMN] = pd.Categorical(found[0])
            counts = {name: (found[0] == role).sum() for role, name in (("pool", "QC pools"), ("blank", "blanks"))}
            kinds = " and ".join(f"{count} as {name}" for name, count in counts.items() if count)
            run.guess(
                f"Of the samples, {found[1]} marks {kinds}. They are neither tested nor classified; {_hint('roles')}"
            )
    if (blank := sample_roles(view) == "blank").any():
        run.log.note(f"The blanks were left out: {quote_some(view.samples.index[blank])}.")
        run.keep(samples=~blank)


def _classes_named(names: Any) -> list[str]:
    if isinstance(names, dict):
        return [name for members in names.values() for name in _classes_named(members)]
    return [] if names is None else [str(name) for name in np.atleast_1d(np.asarray(names, dtype=object))]


def guess_design(run: Run, *, guess_time: bool) -> None:
    """Let a column that is plainly the batch, the subject or the time enter the design, unless the user has spoken."""
    off = [option for option in ("batch", "subject", "time") if _is_off(run, run.columns.get(option))]
    settled = {*run.columns, *off}
    run.columns = {option: name for option, name in run.columns.items() if option not in off}
    table, classes = _study_samples(run)
    batches = [] if settled & {"batch", "blocks"} else roles.guess_batches(table, classes, _taken(run))
    found = {"batch": next(iter(batches), None)}
    if batches:
        _as_batches(run, batches[0])
    if not settled & {"subject", "pairs"}:
        found["subject"] = roles.guess_subject(table, classes, _taken(run))
    if guess_time and not settled & {"time", "outcome"}:
        found["time"] = roles.guess_time(table, classes, _taken(run))
    for option, name in found.items():
        if name is not None:
            run.columns[option] = name
            run.guess(f"The sample column {name!r} was taken as the {option}; {_hint(option)}")
    _check_batch(run)
    for name in batches[1:]:
        _allow_for_further_batch(run, name)


def _as_batches(run: Run, name: str, *, as_text: bool = False) -> None:
    """Take a column as the batches. A guess must not cost samples, so those that lack a batch make one of their own."""
    view, samples = run.view, run.design.samples
    batches = pd.Series(view.groups(name), view.samples.index).astype(object)
    lacking = batches.isna() & np.isin(np.arange(len(batches)), samples)
    if lacking.any():
        run.log.note(f"These samples have no {name!r}, and count as one batch: {quote_some(batches.index[lacking])}.")
    if lacking.any() or as_text:
        view.samples[name] = pd.Categorical(batches.mask(lacking, "unknown"))


def _allow_for_further_batch(run: Run, name: str) -> None:
    """Another column of batches becomes a covariate, if it adds to the others and leaves the classes comparable."""
    if "batch" not in run.columns:
        return
    table, classes = _study_samples(run)
    cells = table.groupby([run.columns["batch"], name], observed=True, dropna=False).ngroup().to_numpy()
    adds = table[run.columns["batch"]].nunique() < cells.max() + 1 <= len(table) / 2
    if adds and not confounded_classes(classes.to_numpy(), cells).size:
        _as_batches(run, name, as_text=True)
        run.columns["covariates"] = [*run.columns.get("covariates", ()), name]
        run.guess(f"The sample column {name!r} was taken as a further batch; {Option('batch')} names the only one.")


def _study_samples(run: Run) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of the sample table that take part, and their class codes."""
    design = run.design
    table = run.view.samples.iloc[design.samples].reset_index(drop=True)
    return table, pd.Series(design.codes[design.samples])


def _check_batch(run: Run) -> None:
    """A batch that cannot be told from what is compared cannot be in the model, and then nothing can be trusted."""
    if "batch" in run.columns and (sentence := _classes_follow_batch(run) or _numbers_follow_batch(run)):
        del run.columns["batch"]
        run.distrust.append(sentence)
        run.log.note(sentence)


def _classes_follow_batch(run: Run) -> str | None:
    """A sentence on the classes that cannot be told from their batches, if there are any."""
    design, batch = run.design, run.columns["batch"]
    if design.classes is None:
        return None
    if not (lost := confounded_classes(design.codes, pd.Categorical(design.table[batch]).codes)).size:
        return None
    names = design.class_names
    sentence = (
        f"Class and batch cannot be told apart: in the column {batch!r}, no batch links "
        f"{quote_some(names[code] for code in lost)} with {names[0]!r}. Any difference between them may be one "
        "between batches, so no list of genes and no accuracy here can be trusted."
    )
    if len(linked := [name for code, name in enumerate(names) if code not in lost]) > 1:
        sentence += f" With {Option('groups')}, {quote_some(linked)} alone can be compared, allowing for the batch."
    return sentence


def _numbers_follow_batch(run: Run) -> str | None:
    design, batch = run.design, run.columns["batch"]
    table = design.table.iloc[design.samples]
    for name in (run.columns[option] for option in ("outcome", "time") if option in run.columns):
        if table.groupby(batch, observed=True)[name].nunique().max() == 1 < table[name].nunique():
            return (
                f"The columns {name!r} and {batch!r} cannot be told apart: each batch has one value of {name!r}. Any "
                "change along it may be one between batches, so no list of genes here can be trusted."
            )
    return None


def injection_order(run: Run, order: str | None) -> str | None:
    """The column by which drift can be corrected, if there are pools to show it."""
    view = run.view
    has_pools = (sample_roles(view) == "pool").any()
    if order is not None and not _is_off(run, order):
        if not has_pools:
            raise InputError(
                f"{Option('order')} needs QC pools. Name the column that marks them with {Option('roles')}."
            )
        return order
    batch = run.columns.get("batch")
    if order is not None or not has_pools or (found := roles.guess_order(view.samples, batch, _taken(run))) is None:
        return None
    pools = (sample_roles(view) == "pool") & (batch is None or view.groups(batch).notna())
    if pools.sum() < LEAST_POOLS:
        placed = "" if batch is None else f" with a value in {batch!r}"
        run.log.note(f"Drift was not corrected: that needs {LEAST_POOLS} pools{placed}, and there are {pools.sum()}.")
        return None
    run.guess(f"The sample column {found!r} was taken as the order of injection; {_hint('order')}")
    return found


def settle_repeats(run: Run, replicates: str | None, *, may_average: bool) -> None:
    """Average the repeated runs of a specimen, or else treat them as one subject."""
    if _is_off(run, replicates):
        return
    if (replicates := replicates or _guess_specimens(run) or _repeats_within_pairs(run)) is None:
        return
    if not run.view.column(replicates).dropna().duplicated().any():
        return
    if may_average and not run.view.in_memory:
        on_disk = f"Runs with the same {replicates!r} are averaged only in memory, without {Option('backed', True)}."
        if run.design.units is not None:
            raise InputError(f"{on_disk} To keep them apart instead, add {Option('replicates', NONE)}.")
        run.skipped["average_replicates"] = f"{on_disk} They were taken as samples of one subject instead."
        run.log.say(f"  Left out: {run.skipped['average_replicates']}")
        may_average = False
    if not may_average and run.design.units is None:
        run.columns["subject"] = replicates
        return
    _join_batches(run, replicates)
    ek.pp.average_replicates(run.adata, replicates)
    run.log.note(run.adata.uns["average_replicates"]["note"])


def _conditions(run: Run) -> list[str]:
    """The columns of what is compared."""
    return [run.columns[option] for option in ("groupby", "outcome", "time") if option in run.columns]


def _guess_specimens(run: Run) -> str | None:
    """The column that is equal for the runs of one specimen. Runs that differ in what is compared are never such."""
    table, classes = _study_samples(run)
    if "time" in run.columns:
        classes = table.groupby([classes, run.columns["time"]], observed=True).ngroup()
    specimens = roles.guess_replicates(table, classes, _taken(run))
    if specimens is not None and "outcome" in run.columns:
        outcomes = table.groupby(specimens, observed=True)[run.columns["outcome"]].nunique()
        specimens = specimens if outcomes.max() == 1 else None
    names = [specimens]
    if specimens is None:
        if (number := roles.guess_specimen_number(table, classes, _taken(run))) is None:
            return None
        specimens = _joined_column(run, names := [*_conditions(run), number])
    same = " and ".join(map(repr, names))
    run.guess(f"Samples with the same {same} were taken as runs of one specimen; {_hint('replicates')}")
    return specimens


def _repeats_within_pairs(run: Run) -> str | None:
    """A new column for runs that share their subject and all else, if subjects are also compared with themselves.

    A model has room for one level of repeats. Subjects that stay in one class need no other.
    """
    design = run.design
    if design.units is None:
        return None
    unit = run.columns.get("subject") or run.columns["pairs"]
    table = design.table.iloc[design.samples].dropna(subset=unit)
    conditions = _conditions(run)
    cells = table[[unit, *conditions]].drop_duplicates()
    alike = table.drop(columns=[run.columns[key] for key in ("batch", "blocks") if key in run.columns])
    if not cells.duplicated(unit).any() or not alike.duplicated().any():
        return None
    return _joined_column(run, [unit, *conditions, *alike])


def _joined_column(run: Run, columns: Sequence[str]) -> str:
    """A new column that names each specimen of the study by its values in these."""
    design = run.design
    names = pd.DataFrame({name: run.view.groups(name) for name in columns}).iloc[design.samples].dropna()
    specimens = names.astype(str).agg(" ".join, axis=1).reindex(range(len(design.table)))
    return _add_column(run, "specimen", specimens.to_numpy())


def _join_batches(run: Run, replicates: str) -> None:
    """A specimen that was run in several batches is averaged over them, and so belongs to that set of batches."""
    if "batch" not in run.columns:
        return
    view = run.view
    batches = pd.Series(view.groups(run.columns["batch"])).astype(object)
    specimens = pd.Series(view.groups(replicates)).astype(object)
    joined = batches.groupby(specimens).transform(lambda own: " + ".join(sorted(set(own.dropna())))).fillna(batches)
    if not joined.equals(batches):
        run.columns["batch"] = _add_column(run, "batches", joined.to_numpy())
        if joined.iloc[run.design.samples].nunique() < 2:
            del run.columns["batch"]


def join_duplicates(run: Run) -> None:
    """Samples that are all but equal are no independent evidence, so they become one subject."""
    design, view = run.design, run.view
    if not run.columns.keys() & {"groupby", "outcome"} or design.samples.size < 2:
        return
    twins = np.arange(len(view.samples))
    found = near_duplicates(measured_rows(view), design.codes)[design.samples]
    twins[design.samples] = pd.Series(design.samples).groupby(found).transform("first")
    units = np.arange(twins.size) if design.units is None else design.units
    if (units == units[twins]).all():
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(twins.size), (units, units[twins])), shape=(units.max() + 1,) * 2)
    joined = connected_components(links, directed=False)[1][units]
    names = view.samples.index.to_series().groupby(joined).transform("first").to_numpy()
    run.columns.pop("pairs", None)
    run.columns["subject"] = _add_column(run, "same_as", names)
    copies = view.samples.index[twins != np.arange(twins.size)]
    run.guess(
        f"{copies.size:,} samples are all but equal to another: {quote_some(copies)}. Each counts as a repeat of it, "
        f"in tests and folds; {Option('replicates', NONE)} turns this off."
    )


def _add_column(run: Run, name: str, values: Any) -> str:
    """Add a sample column under a name that is free, and return the name."""
    samples = run.view.samples
    while name in samples and not samples[name].astype(object).equals(pd.Series(values, samples.index, dtype=object)):
        name += "_"
    samples[name] = pd.Categorical(values)
    return name
