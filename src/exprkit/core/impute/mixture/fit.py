"""Fitting the whole model to genes in memory: a pilot, the causes of the gaps, the mixtures, and their calibration."""

from dataclasses import replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.absence import Absence
from exprkit.core.impute.mixture.batches import gaps_look_like_batches
from exprkit.core.impute.mixture.calibration import Calibration, choose_probes
from exprkit.core.impute.mixture.causes import Causes
from exprkit.core.impute.mixture.detection import gaps_lie_low
from exprkit.core.impute.mixture.em import Mixture
from exprkit.core.impute.mixture.gene_limits import GeneLimits, predictions_deny_cuts, share_a_limit
from exprkit.core.impute.mixture.genes import MEAN, Genes, moments
from exprkit.core.impute.mixture.model import Model
from exprkit.core.impute.mixture.partition import coordinates, partition
from exprkit.core.impute.mixture.pilot import Pilot
from exprkit.core.parallel import thread_map


def fit_model(
    values: Floats,
    shape: tuple[int, ...],
    generator: np.random.Generator,
    *,
    are_intensities: bool,
    may_censor: bool,
    batches: Ints | None,
    n_jobs: int | None,
) -> Model:
    """Fit to genes that each have a value, taken from a matrix of this shape."""
    causes = Causes(batches)
    probes = choose_probes(values, generator)
    pilot = Pilot(causes.explain(values, probes), shape, generator)
    if may_censor:
        causes = _find_limits(causes, values, probes, pilot, generator)

    fit_one = partial(_fit_mixture, pilot, coordinates(pilot.completed(), generator), causes.explain(values))
    fitted = thread_map(fit_one, generator.spawn(pilot.plan.mixtures), n_jobs, label="Fitting mixtures")
    mixtures = [mixture for mixture, _ in fitted]
    mean, variance = moments(np.mean([sums for _, sums in fitted], axis=0))

    is_probe = pilot.at_gaps(probes)
    curves = causes.curves_at(values, *np.nonzero(probes)) if causes.has_limit else None
    calibration = Calibration.of(values, probes, mean[is_probe], variance[is_probe], variance[~is_probe], curves)

    absence = None
    if may_censor and are_intensities and causes.gene_limits is None:
        absence = Absence.of(values, causes.single_gaps(values), causes.sample_curves, mean[~is_probe])
    unmeasured = _unmeasured(mixtures[0], causes)
    return Model(pilot.plan, mixtures, pilot.single.mixture, causes, absence, calibration, unmeasured)


def _find_limits(causes: Causes, values: Floats, probes: Bools, pilot: Pilot, generator: np.random.Generator) -> Causes:
    """The causes with the limits that the gaps show, to which the pilot is fitted too."""
    single = causes.single_gaps(values)
    lie_low = gaps_lie_low(values, single, pilot.sums[MEAN, pilot.at_gaps(single)])
    if lie_low and gaps_look_like_batches(single):
        return replace(causes, unnamed_batches=True)
    limits = None if lie_low and share_a_limit(values, single) else GeneLimits.find(values, single)
    if limits is not None and not predictions_deny_cuts(values, pilot.completed(), single, probes):
        causes = replace(causes, gene_limits=limits)
        pilot.follow(causes.explain(values, probes), generator)
    elif lie_low:
        causes = replace(causes, sample_curves=pilot.fit_curves(values, single, generator))
    return causes


def _fit_mixture(pilot: Pilot, points: Floats, whole: Genes, generator: np.random.Generator) -> tuple[Mixture, Floats]:
    """A mixture, and the moments of the gaps and probes before its last round, which sees the probes too."""
    plan = pilot.plan
    clusters = partition(points, plan.components, generator)
    fitting = pilot.split(clusters, plan.strength if plan.components > 1 else 0)
    for _ in range(plan.rounds - 2):
        sums = fitting.advance(pilot.genes)
    fitting.advance(whole)
    fitting.maximize()
    return fitting.mixture, sums


def _unmeasured(mixture: Mixture, causes: Causes) -> tuple[Floats, Floats]:
    """The moments of a gene that has no value."""
    nothing = np.full((1, mixture.centers.shape[1]), np.nan)
    place = np.array([-1])
    gene = Causes(sample_curves=causes.sample_curves).explain(nothing)
    return moments(mixture.sums(gene, place, mixture.shares(gene, place)))
