"""Pattern discovery: SAM on how closely each gene follows an eigengene, a principal component of the samples."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Floats, as_floats, check_count
from exprkit.core.parallel import single_threaded_blas
from exprkit.core.rng.stream import Stream
from exprkit.core.rng.uniform import uniforms
from exprkit.core.sam import s0
from exprkit.core.sam.design import quantitative
from exprkit.core.sam.effects import SamrEffects
from exprkit.core.sam.fit import Fit, Score
from exprkit.core.sam.labellings import Labellings
from exprkit.core.sam.null import NullScores, summarise
from exprkit.core.sam.scores import class_contrasts, statistic_for
from exprkit.errors import InputError

#: An eigengene points the way of most of the genes whose loadings are beyond this quantile in size.
_STRONGEST = 0.95


@dataclass(frozen=True)
class PatternFit:
    """A fit whose outcome is the eigengene, with its null scores and standard errors as permutations x genes."""

    fit: Fit
    null_scores: Floats
    null_errors: Floats


def fit_pattern(x: Floats, number: int, stream: Stream, nperms: int, n_jobs: int | None) -> PatternFit:
    """Fit to the eigengene of this number, from 1. Each permutation shuffles every gene alone, and finds it anew."""
    nperms = check_count("nperms", nperms)
    number = check_count("eigengene_number", number)
    if x.shape[1] < 3:
        raise InputError("Pattern discovery needs at least 3 samples.")
    centred = as_floats(x - x.mean(axis=1, keepdims=True))
    with single_threaded_blas():
        if number > (rank := np.linalg.matrix_rank(centred.T @ centred, hermitian=True)):
            raise InputError(f"These data have {rank} eigengenes, so eigengene_number cannot be {number}.")
        eigengene, r, s = _regress_on_eigengene(centred, number)
        design = quantitative(eigengene)
        # samr takes s0 from the errors about the first eigengene, whichever is asked for.
        offset = s0.low_quantile(_regress_on_eigengene(centred, 1)[2])
        score = Score.of(statistic_for(design, ranked=False), offset, s)
        slopes, errors = np.empty((2, nperms, len(x)))
        orders = np.empty((nperms, x.shape[1]), np.int64)
        for b in range(nperms):
            shuffles = uniforms(stream.state, x.size).reshape(x.shape).argsort(axis=1, kind="stable")
            _, slopes[b], errors[b] = _regress_on_eigengene(np.take_along_axis(centred, shuffles, axis=1), number)
            # The first gene's shuffle stands for the permutation, where those that repeat are told apart.
            orders[b] = shuffles[0]
    scores = r / score.denominators(s)
    null_scores = slopes / score.denominators(errors)
    null = NullScores(score, x, Labellings(design, orders), n_jobs, ascending=np.sort(null_scores))
    fit = Fit(x, design, SamrEffects(True), score, r, s, scores, null, summarise(null, scores), class_contrasts)
    return PatternFit(fit, null_scores, errors)


def _regress_on_eigengene(centred: Floats, number: int) -> tuple[Floats, Floats, Floats]:
    """The eigengene, and each gene's slope on it with its standard error."""
    eigengene = np.linalg.eigh(centred.T @ centred)[1][:, -number]
    slopes = centred @ eigengene
    sizes = np.abs(slopes)
    if np.median(slopes[(sizes > np.quantile(sizes, _STRONGEST)) | (sizes == sizes.max())]) < 0:
        eigengene, slopes = -eigengene, -slopes
    residuals = centred - np.outer(slopes, eigengene)
    return eigengene, slopes, np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / (eigengene.size - 2))
