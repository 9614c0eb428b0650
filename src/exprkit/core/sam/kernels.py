"""The loops behind the scores. Each takes ``columns``, samples x genes, and many labellings of the samples.

Genes are the inner loop, so the processor handles several at once. Sums that R leaves to BLAS follow OpenBLAS: four
samples at a time, then two, then one; but one at a time for the genes beyond the last multiple of four.
"""

from itertools import pairwise

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel, lean_kernel
from exprkit.core.sam.arithmetic import add_extended, exact_quotient, four_products


def summing_shifts(columns: Floats) -> Floats:
    """Per gene, a number whose addition and subtraction rounds values to a grid on which their sums are exact."""
    return np.ldexp(1.5, np.frexp(np.abs(columns).max(axis=0) * (2 * len(columns)))[1])


def class_moments(columns: Floats, shifts: Floats, members: Ints, bounds: Ints) -> tuple[Floats, Floats]:
    """Means and variances, labellings x classes x genes. Class k is ``members[b, bounds[k]:bounds[k + 1]]``.

    Several classes must share out all the samples: the largest is summed as the total less the others.
    """
    classes = [np.ascontiguousarray(members[:, start:stop]) for start, stop in pairwise(bounds.tolist())]
    shape = (len(members), len(classes), columns.shape[1])
    means, variances = np.empty(shape), np.empty(shape)
    if len(classes) == 1:
        _fill_moments(columns, classes[0], _exact_sums(columns, shifts, classes[0]), 0, means, variances)
        return means, variances
    largest = max(range(len(classes)), key=lambda k: classes[k].size)
    remaining = _exact_sums(columns, shifts, members[:1])
    for k in [*range(largest + 1, len(classes)), *range(largest)]:
        sums = _exact_sums(columns, shifts, classes[k])
        _fill_moments(columns, classes[k], sums, k, means, variances)
        remaining = np.subtract(remaining, sums, out=sums)
    _fill_moments(columns, classes[largest], remaining, largest, means, variances)
    return means, variances


def _exact_sums(columns: Floats, shifts: Floats, chosen: Ints) -> Floats:
    """Labellings x 2 x genes: the sum of each labelling's chosen samples, as a coarse part and the rest."""
    sums = np.zeros((len(chosen), 2, columns.shape[1]))
    _add_samples(columns, shifts, chosen, sums)
    return sums


@lean_kernel
def _add_samples(columns: Floats, shifts: Floats, chosen: Ints, sums: Floats) -> None:
    """Add each labelling's samples to its sums, three at a time."""
    labellings, size = chosen.shape
    for b in range(labellings):
        for i in range(0, size - 2, 3):
            j1 = chosen[b, i]
            j2 = chosen[b, i + 1]
            j3 = chosen[b, i + 2]
            for g in range(shifts.size):
                shift, x1, x2, x3 = shifts[g], columns[j1, g], columns[j2, g], columns[j3, g]
                # While the shift is part of the running sum, each addition rounds to the grid.
                with_1 = shift + x1
                with_2 = with_1 + x2
                with_3 = with_2 + x3
                sums[b, 0, g] += with_3 - shift
                sums[b, 1, g] += (x1 - (with_1 - shift)) + (x2 - (with_2 - with_1)) + (x3 - (with_3 - with_2))
        for i in range(size // 3 * 3, size):
            j1 = chosen[b, i]
            for g in range(shifts.size):
                shift, x1 = shifts[g], columns[j1, g]
                coarse = (x1 + shift) - shift
                sums[b, 0, g] += coarse
                sums[b, 1, g] += x1 - coarse


@lean_kernel
def _fill_moments(columns: Floats, chosen: Ints, sums: Floats, k: int, means: Floats, variances: Floats) -> None:
    """Write the means and variances of class k, given its samples and their `_exact_sums`."""
    labellings, size = chosen.shape
    genes = columns.shape[1]
    w = 1 / (size - 1)
    grouped = genes // 4 * 4
    for b in range(labellings):
        mean, variance = means[b, k], variances[b, k]
        for g in range(genes):
            mean[g] = exact_quotient(sums[b, 0, g], sums[b, 1, g], np.float64(size))
            variance[g] = 0.0
        for i in range(0, size - 3, 4):
            j1 = chosen[b, i]
            j2 = chosen[b, i + 1]
            j3 = chosen[b, i + 2]
            j4 = chosen[b, i + 3]
            for g in range(grouped):
                m = mean[g]
                x1 = columns[j1, g] - m
                x2 = columns[j2, g] - m
                x3 = columns[j3, g] - m
                x4 = columns[j4, g] - m
                variance[g] += four_products(x1 * x1, x2 * x2, x3 * x3, x4 * x4, w, w, w, w)
        if size & 2:
            j1 = chosen[b, size // 4 * 4]
            j2 = chosen[b, size // 4 * 4 + 1]
            for g in range(grouped):
                m = mean[g]
                x1, x2 = columns[j1, g] - m, columns[j2, g] - m
                variance[g] += x1 * x1 * w + x2 * x2 * w
        if size & 1:
            j1 = chosen[b, size - 1]
            for g in range(grouped):
                x1 = columns[j1, g] - mean[g]
                variance[g] += x1 * x1 * w
        for g in range(grouped, genes):
            for i in range(size):
                x1 = columns[chosen[b, i], g] - mean[g]
                variance[g] += x1 * x1 * w


def pooled_difference(means: Floats, variances: Floats, n1: int, n2: int) -> tuple[Floats, Floats]:
    """From the `class_moments` of two classes: the second mean less the first, and its pooled standard error."""
    r, s = np.empty((2, means.shape[0], means.shape[2]))
    _fill_difference(means, variances, n1, n2, r, s)
    return r, s


@lean_kernel
def _fill_difference(means: Floats, variances: Floats, n1: int, n2: int, r: Floats, s: Floats) -> None:
    for b in range(means.shape[0]):
        for g in range(means.shape[2]):
            r[b, g] = means[b, 1, g] - means[b, 0, g]
            squares = (n2 - 1) * variances[b, 1, g] + (n1 - 1) * variances[b, 0, g]
            s[b, g] = np.sqrt(squares * (1 / n1 + 1 / n2) / (n1 + n2 - 2))


@kernel
def weighted_sums(columns: Floats, weights: Floats) -> Floats:
    """``weights @ columns``, with bits that depend neither on the machine nor on how the genes are split."""
    samples, genes = columns.shape
    grouped = genes // 4 * 4
    out = np.zeros((weights.shape[0], genes))
    for b in range(weights.shape[0]):
        w = weights[b]
        for j in range(0, samples - 3, 4):
            wa = w[j]
            wb = w[j + 1]
            wc = w[j + 2]
            wd = w[j + 3]
            for g in range(grouped):
                out[b, g] += four_products(
                    columns[j, g], columns[j + 1, g], columns[j + 2, g], columns[j + 3, g], wa, wb, wc, wd
                )
        if samples & 2:
            j = samples // 4 * 4
            for g in range(grouped):
                out[b, g] += columns[j, g] * w[j] + columns[j + 1, g] * w[j + 1]
        if samples & 1:
            for g in range(grouped):
                out[b, g] += columns[samples - 1, g] * w[samples - 1]
        for g in range(grouped, genes):
            for j in range(samples):
                out[b, g] += columns[j, g] * w[j]
    return out


@kernel
def residual_squares(columns: Floats, outcomes: Floats, intercepts: Floats, slopes: Floats) -> Floats:
    """Labellings x genes: the 80-bit sum of squared residuals about each gene's line on the outcome."""
    high, low = np.zeros(slopes.shape), np.zeros(slopes.shape)
    for b in range(outcomes.shape[0]):
        for j in range(columns.shape[0]):
            outcome = outcomes[b, j]
            for g in range(columns.shape[1]):
                residual = columns[j, g] - (intercepts[b, g] + slopes[b, g] * outcome)
                high[b, g], low[b, g] = add_extended(high[b, g], low[b, g], residual * residual)
        for g in range(columns.shape[1]):
            high[b, g] += low[b, g]
    return high


@kernel
def risk_set_sums(columns: Floats, latest_first: Ints, events: Floats, closing: Floats) -> tuple[Floats, Floats]:
    """Labellings x genes: the Cox score and its variance.

    Samples join the risk set in the order ``latest_first[b]``. ``events[i]`` says whether the i-th to join had an
    event, and ``closing[i]`` counts the events whose risk set is complete once it has.
    """
    genes = columns.shape[1]
    scores = np.zeros((latest_first.shape[0], genes))
    variances = np.zeros((latest_first.shape[0], genes))
    mean, squares = np.empty(genes), np.empty(genes)
    for b in range(latest_first.shape[0]):
        for g in range(genes):
            mean[g] = squares[g] = 0.0
        for i in range(latest_first.shape[1]):
            j = latest_first[b, i]
            share = 1 / (i + 1)
            event = events[i]
            closed = closing[i]
            for g in range(genes):
                value = columns[j, g]
                step = value - mean[g]
                mean[g] += step * share
                squares[g] += step * step * (1 - share)
                scores[b, g] += event * value - closed * mean[g]
                variances[b, g] += closed * share * squares[g]
    return scores, variances
