"""Applying a saved model to new samples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import Floats
from exprkit.core.classify.cohort import aligned
from exprkit.core.classify.profile import OTHER_VALUES
from exprkit.core.classify.scores import Predictions
from exprkit.core.classify.units import converted, settled_scales
from exprkit.core.rng.stream import DEFAULT_SEED
from exprkit.core.scale import Scale
from exprkit.errors import InputError, Option, quote_some
from exprkit.estimators.model import Assessment, Model
from exprkit.estimators.model_file import as_model, load_model
from exprkit.study.evaluation import score_record
from exprkit.study.matrix import class_name
from exprkit.study.record import record
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.workflow.log import Log
from exprkit.workflow.matching import match_genes

#: The mean of fewer samples says more about them than about their laboratory.
_LEAST_COHORT = 10


def predict(
    model: Any,
    adata: AnnData,
    groupby: str | None = None,
    *,
    align_cohort: bool = False,
    gene_symbols: str | None = None,
    log: bool | None = None,
    layer: str | None = None,
    gene_axis: GeneAxis = None,
    verbose: bool | Log = True,
) -> AnnData:
    """Classify new samples, each alone, by the steps and the classifier of a model. See :doc:`/classifying`.

    Parameters
    ----------
    model
        A model file, an `exprkit.estimators.Model`, an AnnData with a result of `exprkit.tl.classify`, or a fitted
        classifier or pipeline of exprkit.
    adata
        The new data as they were read, in any unit, logged or not. They are not changed. Steps and fills that
        exprkit has made in them are undone first.
    groupby
        A sample column of known classes, to score the predictions against.
    align_cohort
        Also remove each gene's shift between these samples and the training samples. It is for a whole cohort from
        another laboratory or platform, with samples of every class. A sample's prediction then depends on the others.
    gene_symbols
        The gene column to match with the model's names or symbols. By default names are matched, or else symbols.
    log
        True says that the values are unlogged, and False that they are logs, whatever their recorded scale.
    layer, gene_axis
        As in `exprkit.pp.impute`.
    verbose
        Whether to print the notes.

    Returns
    -------
    A new AnnData of the samples x those of the model's genes that were found, as its first step took them:

    ``obs["predicted"]``, ``obs["probability"]``, ``obsm["probabilities"]``
        The class, its probability, and those of all classes. They are missing for a sample unlike the training ones.
    ``obs["unlike_training"]``, ``obs["closest"]``
        The reason for that, or ""; and the class that comes closest even so.
    ``uns["predict"]``
        ``classes``, ``notes``, ``description``, ``params`` and, with ``groupby``, each ``known`` class and
        the ``scores`` of :doc:`/methods/evaluation`.
    """
    if not isinstance(model, Model):
        model = as_model(model) if hasattr(model, "fit") else load_model(model)
    view, run = expression_view(adata, layer, gene_axis), verbose if isinstance(verbose, Log) else Log(verbose)
    labels = None if groupby is None else view.groups(groupby)
    classes = [class_name(name) for name in model.classes.tolist()]
    matching = match_genes(model, view, gene_symbols)
    absent = matching.absent
    for note in filter(None, (*matching.notes(), model.absence(absent), *_notes_on_columns(model, view))):
        run.note(note)
    X = _on_scale_of(model, matching.values(view.unprepared().measured_values()), view.unprepared().scale, log, run)
    X = _aligned(model, X, run) if align_cohort else X
    found = model.assess(X, absent, view.samples)
    for note in _notes_on_doubts(found, view.samples.index, may_align=not align_cohort):
        run.note(note)

    is_unlike = found.doubts != ""
    probabilities = np.where(is_unlike[:, None], np.nan, found.probabilities)
    genes = pd.DataFrame(index=pd.Index(model.gene_names[~absent], name="gene"))
    result = AnnData(X[:, ~absent], view.samples.copy(), genes, obsm={"probabilities": probabilities})
    result.obs["predicted"] = pd.Categorical.from_codes(np.where(is_unlike, -1, found.codes), classes)
    result.obs["probability"] = probabilities[np.arange(len(X)), found.codes]
    result.obs["closest"] = pd.Categorical.from_codes(found.codes, classes)
    result.obs["unlike_training"] = found.doubts
    scores = None if labels is None else _scores(model, classes, found, labels, run)
    result.uns["predict"] = record(
        {"groupby": groupby, "align_cohort": align_cohort, "gene_symbols": gene_symbols, "log": log, "layer": layer},
        classes=classes,
        notes=np.array(run.notes, dtype=object),
        description=_description(model, align_cohort),
        known=None if labels is None else pd.Series(labels, dtype=object).fillna("").to_numpy(),
        scores=scores,
    )
    return result


def _notes_on_columns(model: Model, view: ExpressionView) -> Iterator[str]:
    """A batch "1" of another study is not that of the training samples, and only the user can know."""
    for name in dict.fromkeys(getattr(step, "batch", None) for step in model.steps):
        if isinstance(name, str) and name in view.samples:
            yield (
                f"A sample whose {name!r} has a value of the training data is corrected as that batch was. If the "
                "batches are new ones, give them new names."
            )


def _on_scale_of(model: Model, X: Floats, given: Scale, log: bool | None, run: Log) -> Floats:
    """The values in the unit and the base of the model's."""
    if log is not None and log != given.needs_logs:
        given = Scale.named("intensities" if log else "log2")
    elif log is not None:
        given = replace(given, source="user")
    if given.zeros_are_gaps:
        X = np.where(X == 0, np.nan, X)
    if (recorded := model.scale or _guessed_scale(model)) is None:
        return X
    reading, wanted = settled_scales(X, given, recorded, model.profile)
    if reading.source == "guess" and reading.reason != given.reason:
        run.note(
            f"The values were taken as {reading.description}, because {reading.reason}. {Option('scale')} "
            "states otherwise."
        )
    if wanted != recorded:
        run.note(f"The training values were taken as {wanted.description}, because that makes them like the new ones.")
    values = converted(X, reading, wanted, model.profile.log if model.profile else model.log2)
    if reading.needs_logs and model.log2 is not None:
        run.note(f"The values were transformed as in training, by {model.log2.description}.")
    elif not np.array_equal(values, X, equal_nan=True) and model.log2 is None:
        run.note(f"The values were converted from {reading.description} to {wanted.description}, as in training.")
    return values


def _guessed_scale(model: Model) -> Scale | None:
    """For a classifier that was fitted outside an AnnData, the scale that its genes' means seem to be on."""
    if model.profile is None:
        return None
    return None if Scale.guess(model.profile.means[:, None]).needs_logs else Scale("log2", source="guess")


def _aligned(model: Model, X: Floats, run: Log) -> Floats:
    if (profile := model.profile) is None:
        raise InputError(f"{Option('align_cohort', True)} needs the means of the genes, which this model lacks.")
    if len(X) < _LEAST_COHORT:
        raise InputError(
            f"{Option('align_cohort', True)} needs at least {_LEAST_COHORT} samples; got {len(X)}. "
            "Without it each sample is still brought to the training level."
        )
    run.note("Each gene's shift from the training data was removed. That is safest with samples of every class.")
    return aligned(X, profile)


def _notes_on_doubts(found: Assessment, samples: pd.Index, may_align: bool) -> Iterator[str]:
    for doubt in dict.fromkeys(found.doubts[found.doubts != ""]):
        marked = found.doubts == doubt
        note = f"A sample gets no class if {doubt}: {quote_some(samples[marked])}."
        is_cohort = may_align and marked.sum() >= _LEAST_COHORT / 2 and (doubt == OTHER_VALUES or marked.mean() > 0.5)
        yield note + f" For a cohort from another platform, add {Option('align_cohort', True)}." * bool(is_cohort)


def _scores(model: Model, classes: list[str], found: Assessment, labels: pd.Categorical, run: Log) -> dict[str, Any]:
    """The scores of the samples whose class the model knows."""
    known = pd.Index(classes).get_indexer([(model.pooling or {}).get(name, name) for name in labels.categories])
    truth = np.append(known, -1)[labels.codes]
    if not (scored := truth >= 0).any():
        raise InputError(
            f"No sample has one of the model's classes, {quote_some(classes)}, in the column of {Option('groupby')}. "
            f"It holds {quote_some(labels.categories) or 'no value'}."
        )
    if (known < 0).any():
        run.note(f"The model does not know {quote_some(labels.categories[known < 0])}, so those are not scored.")
    if (found.doubts[scored] != "").any():
        run.note("In the scores, a sample without a class counts by the class that comes closest.")
    probabilities = found.probabilities[scored]
    priors = np.full_like(probabilities, 1 / len(classes))
    return score_record(Predictions(truth[scored], found.codes[scored], probabilities, priors), classes, DEFAULT_SEED)


def _description(model: Model, align_cohort: bool) -> str:
    what = getattr(model.classifier, "description", f"a {type(model.classifier).__name__}")
    alone = "after each gene's shift from the training samples was removed" if align_cohort else "each alone"
    return f"Samples were prepared by the steps fitted in training, {alone}, and classified by {what}."
