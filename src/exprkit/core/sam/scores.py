"""The numerator r and the standard error s of each design's score, d = r / (s + s0). Both are labellings x genes.

The order of operations is R's, to the last bit.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.sam.arithmetic import extended_sum, extended_sums
from exprkit.core.sam.design import Design
from exprkit.core.sam.estimates import regress
from exprkit.core.sam.kernels import pooled_difference, risk_set_sums
from exprkit.core.sam.labellings import Labellings, observed_labelling
from exprkit.core.sam.tiles import Tile
from exprkit.errors import InputError

Terms = tuple[Floats, Floats]
Statistic = Callable[[Tile, Labellings], Terms]


def statistic_for(design: Design, ranked: bool) -> Statistic:
    """The usual statistic of a design, or its counterpart on ranks."""
    if ranked and design.kind in ("multiclass", "survival"):
        raise InputError(f"There is no rank statistic for a {design.kind} design.")
    if design.adjustment is not None:
        if ranked or design.kind == "survival":
            return partial(_on_remainders, statistic_for(replace(design, adjustment=None), ranked))
        return partial(_in_linear_model, observed_labelling(design).directions[1][0], design.adjustment.free)
    if not ranked:
        if design.courses is not None:
            return _time_course
        if design.sign_flipping:
            return _mean
        return {"unpaired": _difference, "multiclass": _spread, "quantitative": _slope}.get(design.kind, _survival)
    return {"unpaired": _rank_sum, "quantitative": _rank_slope}.get(design.kind, _signed_rank)


def _on_remainders(statistic: Statistic, tile: Tile, labels: Labellings) -> Terms:
    return statistic(replace(tile, values=tile.remainders[0].T), labels)


def _in_linear_model(lengths: Floats, free: int, tile: Tile, labels: Labellings) -> Terms:
    """The response's coefficient and its standard error; for several classes their root mean square.

    All labellings are scored in the unit of the observed one, whose directions have these ``lengths``. Else s0 would
    weigh less on labels that go with a covariate than on the permuted ones.
    """
    weights = labels.directions[0].swapaxes(1, 2)
    effects = (weights.reshape(-1, weights.shape[2]) @ (tile.columns - tile.columns[0])).reshape(*weights.shape[:2], -1)
    explained, total = (effects**2).sum(axis=1), tile.remainders[1]
    error = np.sqrt(np.maximum(total - explained, 0) / (free - lengths.size))
    r = effects[:, 0] if lengths.size == 1 else np.sqrt(explained / lengths.size)
    return r / lengths.mean(), error / lengths.mean()


def _difference(tile: Tile, labels: Labellings) -> Terms:
    n1, n2 = labels.design.sizes.tolist()
    return pooled_difference(*tile.moments(labels), n1, n2)


def _mean(tile: Tile, labels: Labellings) -> Terms:
    means, variances = tile.moments(labels)
    return means[:, 0], np.sqrt(variances[:, 0] / len(tile.differences))


def _time_course(tile: Tile, labels: Labellings) -> Terms:
    r = (_mean if labels.design.sign_flipping else _difference)(tile, labels)[0]
    return r, np.broadcast_to(np.asarray(tile.summaries[1]), r.shape)


def _spread(tile: Tile, labels: Labellings) -> Terms:
    means, variances = tile.moments(labels)
    sizes = labels.design.sizes
    n = int(sizes.sum())
    deviations = means - tile.mean
    # With very many classes the factor would underflow. No result but the unit of the scores depends on it.
    factor = max(n / math.prod(sizes.tolist()), 1e-200)
    r = np.sqrt(factor * extended_sums(sizes[:, None] * deviations * deviations))
    within = extended_sums((sizes[:, None] - 1) * variances)
    return r, np.sqrt(within * (1 / (n - sizes.size)) * extended_sum(1 / sizes))


def class_contrasts(tile: Tile, labels: Labellings) -> Floats:
    """Labellings x classes x genes: how many standard errors each class mean lies from the overall mean."""
    deviations = tile.moments(labels)[0] - tile.mean
    return np.where(deviations == 0, 0, deviations / _spread(tile, labels)[1][:, None])


def _rank_sum(tile: Tile, labels: Labellings) -> Terms:
    n1, n2 = labels.design.sizes.tolist()
    r = labels.y @ tile.ranks - n2 * (n1 + n2 + 1) / 2
    return r, np.full(r.shape, math.sqrt(n1 * n2 * (n1 + n2 + 1) / 12))


def _signed_rank(tile: Tile, labels: Labellings) -> Terms:
    n = len(tile.ranks)
    r = (0.5 - labels.flipped) @ tile.ranks
    return r, np.full(r.shape, math.sqrt(n * (n + 1) * (2 * n + 1) / 24))


def _slope(tile: Tile, labels: Labellings) -> Terms:
    return regress(tile.columns, tile.mean, labels.design.y, labels.orders)


def _rank_slope(tile: Tile, labels: Labellings) -> Terms:
    mean = np.full(len(tile.values), (len(tile.ranks) + 1) / 2)
    return regress(tile.ranks, mean, labels.design.y_ranks, labels.orders)


def _survival(tile: Tile, labels: Labellings) -> Terms:
    return cox_terms(tile.columns - tile.columns[0], labels)


def cox_terms(columns: Floats, labels: Labellings) -> Terms:
    """The score of a Cox model at no effect, and its standard deviation."""
    scores, variances = risk_set_sums(columns, *labels.risk_sets)
    return scores, np.sqrt(variances)
