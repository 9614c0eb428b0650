"""A whole SAM run: scores, s0, permutations and the summary of their scores."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats, check_count
from exprkit.core.blocks import RowSource
from exprkit.core.rng.stream import Stream
from exprkit.core.sam import counts, s0
from exprkit.core.sam.arithmetic import quantile
from exprkit.core.sam.design import Design
from exprkit.core.sam.effects import Effects, SamrEffects
from exprkit.core.sam.global_test import global_p_value
from exprkit.core.sam.labellings import Labellings, observed_labelling, permute
from exprkit.core.sam.null import NullScores, NullSummary, summarise
from exprkit.core.sam.scores import Statistic, class_contrasts, statistic_for
from exprkit.core.sam.tiles import Measure, Tile, measure_all
from exprkit.errors import InputError

_SAME_SCORE = 1e-9
_MANY_TIES = 0.05


@dataclass(frozen=True)
class Score:
    """d = r / (s + s0), as a measure."""

    statistic: Statistic
    s0: float
    #: With s0 = 0, what stands in for a standard error of 0.
    stand_in: float

    @classmethod
    def of(cls, statistic: Statistic, s0: float, s: Floats) -> "Score":
        """The score of genes whose observed standard errors are s."""
        return cls(statistic, s0, s[s > 0].min() if s.any() else 1.0)

    def denominators(self, s: Floats) -> Floats:
        return s + self.s0 if self.s0 else np.where(s > 0, s, self.stand_in)

    def __call__(self, tile: Tile, labels: Labellings) -> Floats:
        r, s = self.statistic(tile, labels)
        return r / self.denominators(s)


@dataclass(frozen=True)
class Fit:
    """Everything that an FDR needs. It refers to the matrix, which must not change."""

    source: RowSource
    design: Design
    effects: Effects
    score: Score
    r: Floats
    s: Floats
    scores: Floats
    null: NullScores
    summary: NullSummary
    #: The measure that gives the contrasts of a multiclass design.
    contrasts: Measure
    #: Whether the scores are rank statistics of an array, which take few distinct values.
    ranked: bool = False
    #: For SAMseq, each sample's sequencing depth.
    depth: Floats | None = None
    #: Whether a stray value would have set s0.
    has_stray: bool = False
    #: For SAMseq, how many pairs of resampled values single precision could not have ranked.
    close_draws: int = 0

    @property
    def of_counts(self) -> bool:
        return self.depth is not None

    @cached_property
    def resolution(self) -> float:
        """Scores that differ by less than this differ by rounding."""
        return _SAME_SCORE * float(np.abs(self.scores).mean())

    @cached_property
    def tied(self) -> bool:
        """Whether the scores take so few values that ties decide the FDR, as those of ranks and low counts do."""
        ties = int(np.count_nonzero(np.diff(self.scores[self.order]) <= self.resolution))
        return self.ranked or (not self.of_counts and ties > _MANY_TIES * self.scores.size)

    @cached_property
    def order(self) -> Ints:
        """The genes by ascending score."""
        return np.argsort(self.scores, kind="stable")

    @cached_property
    def fold_changes(self) -> Floats:
        return self.observed(self.effects.fold_changes)

    @cached_property
    def global_p(self) -> float:
        """The p-value of the hypothesis that no gene changes."""
        return global_p_value(self.scores, self.summary.profiles, self.null.labels)

    def observed(self, measure: Measure) -> Floats:
        """A measure under the labels as they are."""
        return measure_all(measure, self.source, observed_labelling(self.design), self.null.n_jobs)[0]

    def permuted(self, measure: Measure) -> Floats:
        """A measure under every permutation, all in memory at once."""
        return measure_all(measure, self.source, self.null.labels, self.null.n_jobs)


def fit_array(
    source: RowSource,
    design: Design,
    stream: Stream,
    *,
    nperms: int = 100,
    ranked: bool = False,
    logged2: bool = True,
    fixed_s0: float | None = None,
    s0_quantile: float | None = None,
    n_jobs: int | None = None,
) -> Fit:
    """SAM on a complete genes x samples matrix. Rank statistics take a low quantile as s0, whatever is asked."""
    nperms = check_count("nperms", nperms)
    if fixed_s0 is not None and not (isinstance(fixed_s0, Real) and 0 <= float(fixed_s0) < np.inf):
        raise InputError(f"s0 must be a number of at least 0; got {fixed_s0!r}.")
    statistic = statistic_for(design, ranked)
    r, s = _observed_terms(statistic, source, observed_labelling(design), n_jobs)
    searched = None
    if ranked or (fixed_s0 is None and s0_quantile is None and s.size < s0.LEAST_GENES):
        offset = s0.low_quantile(s)
    elif fixed_s0 is not None:
        offset = float(fixed_s0)
    elif s0_quantile is not None:
        offset = float(quantile(np.sort(s), s0_quantile))
    else:
        searched = s0.search(r, s)
        offset = s0.without_strays(r, s, searched)
    score = Score.of(statistic, offset, s)
    null = NullScores(score, source, permute(design, nperms, stream.state), n_jobs)
    scores = r / score.denominators(s)
    fit = Fit(source, design, SamrEffects(logged2), score, r, s, scores, null, summarise(null, scores), class_contrasts)
    return replace(fit, ranked=ranked, has_stray=searched not in (None, offset))


def fit_counts(
    x: Floats,
    design: Design,
    stream: Stream,
    *,
    nperms: int = 100,
    resamples: int = 20,
    null_resamples: int | None = None,
    n_jobs: int | None = None,
) -> Fit:
    """SAMseq on a complete genes x samples matrix of counts. Permutations use the first ``null_resamples``."""
    nperms = check_count("nperms", nperms)
    if design.kind == "one class" or design.courses is not None:
        raise InputError("Counts cannot be analysed as one class or as time courses. Take logs and use those.")
    x = as_floats(x)
    depth = counts.sequencing_depth(x)
    null_resamples = null_resamples or resamples
    statistic, for_null = counts.count_statistics(x, depth, design, resamples, null_resamples, stream.state)
    observed = counts.with_outcome_ranks(observed_labelling(design), resamples, stream.state)
    r, s = _observed_terms(statistic, x, observed, n_jobs)
    labels = counts.with_outcome_ranks(permute(design, nperms, stream.state), null_resamples, stream.state)
    score = Score(for_null, 0.0, 1.0)
    null = NullScores(score, x, labels, n_jobs)
    fit = Fit(x, design, SamrEffects(False, depth), score, r, s, r, null, summarise(null, r), statistic.contrasts)
    return replace(fit, depth=depth, close_draws=statistic.close_draws)


def _observed_terms(statistic: Statistic, source: RowSource, labels: Labellings, n_jobs: int | None) -> Floats:
    terms = measure_all(partial(_stacked, statistic), source, labels, n_jobs)[0]
    if not (np.abs(terms) < 1e150).all():
        raise InputError("The values are too large for their variance to be computed. Take logs, or rescale them.")
    return terms


def _stacked(statistic: Statistic, tile: Tile, labels: Labellings) -> Floats:
    return np.stack(statistic(tile, labels), axis=1)
