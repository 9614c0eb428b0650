"""Applying a saved model to new samples."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from exprkit.core.arrays import Floats, Ints
from exprkit.core.blocks import DerivedRows, RowSource, row_blocks
from exprkit.core.classify.cohort import aligned
from exprkit.core.classify.profile import OTHER_PATTERN, OTHER_VALUES
from exprkit.core.classify.scores import Predictions
from exprkit.core.classify.units import converted, settled_scales
from exprkit.core.logs import Log2
from exprkit.core.rng.stream import DEFAULT_SEED
from exprkit.core.row_subsets import RowSubset, spaced_rows
from exprkit.core.scale import Scale
from exprkit.core.two_ways import Converted
from exprkit.errors import InputError, Option, quote_some
from exprkit.estimators.model import Assessment, Model
from exprkit.estimators.model_file import as_model, load_model
from exprkit.study.blocks import as_sparse, as_stored, rows_without_fills, samples_without_fills
from exprkit.study.evaluation import score_record
from exprkit.study.matrix import class_name, may_load
from exprkit.study.record import record
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.workflow.log import Log
from exprkit.workflow.matching import MatchedSamples, Matching, match_genes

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
        exprkit has made in them are undone first. Of a matrix on disk, only the model's genes are kept.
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

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> training, new = adata[::2].copy(), adata[1::2].copy()
    >>> ek.tl.classify(training, "group", n_folds=0)
    >>> ek.estimators.save_model(training, "model.json")
    >>> result = ek.predict("model.json", new, "group", verbose=False)
    >>> print(f"{result.uns['predict']['scores']['accuracy']:.2f}")
    1.00
    """
    if not isinstance(model, Model):
        model = as_model(model) if hasattr(model, "fit") else load_model(model)
    view = expression_view(adata, layer, gene_axis)
    run = verbose if isinstance(verbose, Log) else Log(verbose)
    labels = None if groupby is None else view.groups(groupby)
    classes = [class_name(name) for name in model.classes.tolist()]
    matching = match_genes(model, view, gene_symbols)
    absent = matching.absent
    absence, start = model.absence(absent), view.unprepared()
    stays_sparse = sparse.issparse(start.stored) and not align_cohort
    if (start.in_memory and not stays_sparse) or may_load(len(view.samples) * model.n_genes):
        values, found, conversions = _at_once(model, start, matching, log, align_cohort)
    elif align_cohort:
        raise InputError(
            f"{Option('align_cohort', True)} needs all samples in memory, and these are too many to be loaded. Predict "
            f"fewer at a time; or, with enough memory, read the data without {Option('backed', True)}."
        )
    else:
        values, found, conversions = _in_blocks(model, start, matching, log)
    truth = None if labels is None else _known_codes(model, classes, labels)
    done = [*matching.notes(), *conversions]
    notes = [*filter(None, [absence]), *_notes_on_columns(model, view), *_notes_on_doubts(found, view, align_cohort)]
    if labels is not None and truth is not None:
        notes += _notes_on_scores(found, labels, truth)
    for sentence in (*done, *notes):
        run.note(sentence)

    is_unlike = found.doubts != ""
    probabilities = np.where(is_unlike[:, None], np.nan, found.probabilities)
    genes = pd.DataFrame(index=pd.Index(model.gene_names[~absent], name="gene"))
    result = AnnData(values, view.samples.copy(), genes, obsm={"probabilities": probabilities})
    result.obs["predicted"] = pd.Categorical.from_codes(np.where(is_unlike, -1, found.codes), classes)
    result.obs["probability"] = probabilities[np.arange(len(found.codes)), found.codes]
    result.obs["closest"] = pd.Categorical.from_codes(found.codes, classes)
    result.obs["unlike_training"] = found.doubts
    result.uns["predict"] = record(
        {"groupby": groupby, "align_cohort": align_cohort, "gene_symbols": gene_symbols, "log": log, "layer": layer},
        classes=classes,
        notes=np.array(notes, dtype=object),
        description=" ".join([*done, _description(model, align_cohort)]),
        known=None if labels is None else pd.Series(labels, dtype=object).fillna("").to_numpy(),
        scores=None if truth is None else _scores(found, truth, classes),
    )
    return result


def _at_once(
    model: Model, view: ExpressionView, matching: Matching, log: bool | None, align_cohort: bool
) -> tuple[Any, Assessment, list[str]]:
    """The samples x the genes that were found, what the model makes of them, and sentences on their conversion."""
    used, among_used = matching.compacted()
    X = among_used.values(RowSubset(rows_without_fills(view), used).load())
    convert, conversions = _conversion(model, X, X, view.scale, log)
    X = _aligned(model, convert(X)) if align_cohort else convert(X)
    return X[:, ~matching.absent], model.assess(X, matching.absent, view.samples), conversions


def _in_blocks(
    model: Model, view: ExpressionView, matching: Matching, log: bool | None
) -> tuple[Any, Assessment, list[str]]:
    """`_at_once` for more samples than may be loaded. Their values stay on disk, or sparse."""
    source, absent = samples_without_fills(view), matching.absent
    runs = row_blocks((len(view.samples), model.n_genes))
    given = MatchedSamples(source, matching)
    convert, conversions = _conversion(model, given, spaced_rows(given, runs[0].stop), view.scale, log)
    X = Converted(given, convert)
    parts = [model.assess(X[run], absent, view.samples.iloc[run]) for run in runs]
    found = Assessment(
        np.concatenate([part.codes for part in parts]),
        np.concatenate([part.probabilities for part in parts]),
        np.concatenate([part.doubts for part in parts]),
    )
    present = DerivedRows(X, lambda block, _: block[:, ~absent], int((~absent).sum()))
    values = as_sparse(present) if sparse.issparse(view.stored) else as_stored(view, present)
    return values, found, conversions


def _notes_on_columns(model: Model, view: ExpressionView) -> Iterator[str]:
    """A batch "1" of another study is not that of the training samples, and only the user can know."""
    for name in dict.fromkeys(getattr(step, "batch", None) for step in model.steps):
        if isinstance(name, str) and name in view.samples:
            yield (
                f"A sample whose {name!r} has a value of the training data is corrected as that batch was. If the "
                "batches are new ones, give them new names."
            )


def _conversion(
    model: Model, samples: RowSource, typical: Floats, given: Scale, log: bool | None
) -> tuple[Callable[[Floats], Floats], list[str]]:
    """What puts any of the samples in the unit and the base of the model's, and sentences on what that takes.

    ``typical`` are those of them by which a guess of their scale is judged.
    """
    if log is not None and log != given.needs_logs:
        given = Scale.named("intensities" if log else "log2")
    elif log is not None:
        given = replace(given, source="user")
    measured = partial(_without_zeros, given.zeros_are_gaps)
    if (recorded := model.scale or _guessed_scale(model)) is None:
        return measured, []
    X, done = measured(typical), []
    reading, wanted = settled_scales(X, given, recorded, model.profile)
    takes_logs = reading.needs_logs and wanted.is_log
    own_log = Log2.suited_to_rows(Converted(samples, measured), reading) if takes_logs else None

    def convert(values: Floats) -> Floats:
        return converted(measured(values), reading, wanted, model.profile.log if model.profile else model.log2, own_log)

    if reading.reason != given.reason:
        done.append(f"For this model the values were taken as {reading.description}, because {reading.reason}.")
    if wanted != recorded:
        done.append(f"The training values were taken as {wanted.description}, which makes them like the new ones.")
    if reading.needs_logs and model.log2 is not None:
        done.append(f"The values were transformed as in training, by {model.log2.description}.")
    elif model.log2 is None and not np.array_equal(convert(typical), X, equal_nan=True):
        done.append(f"The values were converted from {reading.description} to {wanted.description}, as in training.")
    return convert, done


def _without_zeros(zeros_are_gaps: bool, X: Floats) -> Floats:
    return np.where(X == 0, np.nan, X) if zeros_are_gaps else X


def _guessed_scale(model: Model) -> Scale | None:
    """For a classifier that was fitted outside an AnnData, the scale that its genes' means seem to be on."""
    if model.profile is None:
        return None
    return None if Scale.guess(model.profile.means[:, None]).needs_logs else Scale("log2", source="guess")


def _aligned(model: Model, X: Floats) -> Floats:
    if (profile := model.profile) is None:
        raise InputError(f"{Option('align_cohort', True)} needs the means of the genes, which this model lacks.")
    if len(X) < _LEAST_COHORT:
        raise InputError(
            f"{Option('align_cohort', True)} needs at least {_LEAST_COHORT} samples; got {len(X)}. "
            "Without it each sample is still brought to the training level."
        )
    return aligned(X, profile)


def _notes_on_doubts(found: Assessment, view: ExpressionView, is_aligned: bool) -> Iterator[str]:
    for doubt in dict.fromkeys(found.doubts[found.doubts != ""]):
        yield f"A sample gets no class if {doubt}: {quote_some(view.samples.index[found.doubts == doubt])}."
    if is_aligned:
        yield "Each gene's shift from the training data was removed. That is safest with samples of every class."
    elif len(found.doubts) >= _LEAST_COHORT and np.isin(found.doubts, [OTHER_PATTERN, OTHER_VALUES]).mean() > 0.5:
        yield f"If the samples are a cohort from another laboratory or platform, add {Option('align_cohort', True)}."


def _known_codes(model: Model, classes: list[str], labels: pd.Categorical) -> Ints:
    """Each sample's known class among the model's, or -1."""
    known = pd.Index(classes).get_indexer([(model.pooling or {}).get(name, name) for name in labels.categories])
    if not (known >= 0).any():
        raise InputError(
            f"No sample has one of the model's classes, {quote_some(classes)}, in the column of {Option('groupby')}. "
            f"It holds {quote_some(labels.categories) or 'no value'}."
        )
    return np.append(known, -1)[labels.codes]


def _notes_on_scores(found: Assessment, labels: pd.Categorical, truth: Ints) -> Iterator[str]:
    if (unknown := labels[truth < 0].dropna().unique()).size:
        yield f"The model does not know {quote_some(unknown)}, so those samples are not scored."
    if (found.doubts[truth >= 0] != "").any():
        yield "In the scores, a sample without a class counts by the class that comes closest."


def _scores(found: Assessment, truth: Ints, classes: list[str]) -> dict[str, Any]:
    scored = truth >= 0
    probabilities = found.probabilities[scored]
    priors = np.full_like(probabilities, 1 / len(classes))
    return score_record(Predictions(truth[scored], found.codes[scored], probabilities, priors), classes, DEFAULT_SEED)


def _description(model: Model, align_cohort: bool) -> str:
    what = getattr(model.classifier, "description", f"a {type(model.classifier).__name__}")
    alone = "after each gene's shift from the training samples was removed" if align_cohort else "each alone"
    return f"Samples were prepared by the steps fitted in training, {alone}, and classified by {what}."
