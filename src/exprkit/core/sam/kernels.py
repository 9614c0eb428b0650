"""The loops behind the scores. Each takes ``columns``, samples x genes, and many labellings of the samples.

Genes are the inner loop, so the processor handles several at once. Sums that R leaves to BLAS follow OpenBLAS: four
samples at a time, then two, then one; but one at a time for the genes beyond the last multiple of four.
"""

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.jit import kernel
from exprkit.core.sam.arithmetic import add_extended, exact_quotient, four_products


def summing_shifts(columns: Floats) -> Floats:
    """Per gene, a number whose addition and subtraction rounds values to a grid on which their sums are exact."""
    return np.ldexp(1.5, np.frexp(np.abs(columns).max(axis=0) * (2 * len(columns)))[1])


@kernel
def class_moments(columns: Floats, shifts: Floats, members: Ints, bounds: Ints) -> tuple[Floats, Floats]:
    """Means and variances, labellings x classes x genes. Class k is ``members[b, bounds[k]:bounds[k + 1]]``.

    Several classes must share out all the samples: the largest is summed as the total less the others.
    """
    genes, classes = columns.shape[1], bounds.size - 1
    means = np.empty((members.shape[0], classes, genes))
    variances = np.empty((members.shape[0], classes, genes))
    # Each sum is two rows, a coarse part and the rest: of all samples, of the classes still to do, of one class.
    total, remaining, own = np.zeros((2, genes)), np.empty((2, genes)), np.empty((2, genes))
    largest = 0
    for k in range(classes):
        if bounds[k + 1] - bounds[k] > bounds[largest + 1] - bounds[largest]:
            largest = k
    if classes > 1:
        _sum_samples(columns, members[0], shifts, total)
    for b in range(members.shape[0]):
        for g in range(genes):
            remaining[0, g], remaining[1, g] = total[0, g], total[1, g]
        for step in range(1, classes + 1):
            k = (largest + step) % classes
            chosen, mean, sums = members[b, bounds[k] : bounds[k + 1]], means[b, k], remaining
            if classes == 1 or k != largest:
                sums = own
                _sum_samples(columns, chosen, shifts, own)
                for g in range(genes):
                    remaining[0, g] -= own[0, g]
                    remaining[1, g] -= own[1, g]
            for g in range(genes):
                mean[g] = exact_quotient(sums[0, g], sums[1, g], float(chosen.size))
            _variance(columns, chosen, mean, variances[b, k])
    return means, variances


@kernel
def _sum_samples(columns: Floats, chosen: Ints, shifts: Floats, sums: Floats) -> None:
    for g in range(shifts.size):
        sums[0, g] = sums[1, g] = 0.0
    for i in range(0, chosen.size - 2, 3):
        ja, jb, jc = chosen[i], chosen[i + 1], chosen[i + 2]
        for g in range(shifts.size):
            shift, a, b, c = shifts[g], columns[ja, g], columns[jb, g], columns[jc, g]
            # While the shift is part of the running sum, each addition rounds to the grid.
            with_a = shift + a
            with_b = with_a + b
            with_c = with_b + c
            sums[0, g] += with_c - shift
            sums[1, g] += (a - (with_a - shift)) + (b - (with_b - with_a)) + (c - (with_c - with_b))
    for i in range(chosen.size // 3 * 3, chosen.size):
        ja = chosen[i]
        for g in range(shifts.size):
            coarse = (columns[ja, g] + shifts[g]) - shifts[g]
            sums[1, g] += columns[ja, g] - coarse
            sums[0, g] += coarse


@kernel
def _variance(columns: Floats, chosen: Ints, mean: Floats, out: Floats) -> None:
    w, grouped = 1 / (chosen.size - 1), out.size // 4 * 4
    for g in range(out.size):
        out[g] = 0.0
    for i in range(0, chosen.size - 3, 4):
        ja, jb, jc, jd = chosen[i], chosen[i + 1], chosen[i + 2], chosen[i + 3]
        for g in range(grouped):
            m = mean[g]
            a, b, c, d = columns[ja, g] - m, columns[jb, g] - m, columns[jc, g] - m, columns[jd, g] - m
            out[g] += four_products(a * a, b * b, c * c, d * d, w, w, w, w)
    if chosen.size & 2:
        ja, jb = chosen[chosen.size // 4 * 4], chosen[chosen.size // 4 * 4 + 1]
        for g in range(grouped):
            a, b = columns[ja, g] - mean[g], columns[jb, g] - mean[g]
            out[g] += a * a * w + b * b * w
    if chosen.size & 1:
        ja = chosen[chosen.size - 1]
        for g in range(grouped):
            a = columns[ja, g] - mean[g]
            out[g] += a * a * w
    for g in range(grouped, out.size):
        for j in chosen:
            a = columns[j, g] - mean[g]
            out[g] += a * a * w


@kernel
def pooled_difference(means: Floats, variances: Floats, n1: int, n2: int) -> tuple[Floats, Floats]:
    """From the `class_moments` of two classes: the second mean less the first, and its pooled standard error."""
    r, s = np.empty((means.shape[0], means.shape[2])), np.empty((means.shape[0], means.shape[2]))
    for b in range(means.shape[0]):
        for g in range(means.shape[2]):
            r[b, g] = means[b, 1, g] - means[b, 0, g]
            squares = (n2 - 1) * variances[b, 1, g] + (n1 - 1) * variances[b, 0, g]
            s[b, g] = np.sqrt(squares * (1 / n1 + 1 / n2) / (n1 + n2 - 2))
    return r, s


@kernel
def weighted_sums(columns: Floats, weights: Floats) -> Floats:
    """``weights @ columns``, with bits that depend neither on the machine nor on how the genes are split."""
    samples, genes = columns.shape
    grouped = genes // 4 * 4
    out = np.zeros((weights.shape[0], genes))
    for b in range(weights.shape[0]):
        w = weights[b]
        for j in range(0, samples - 3, 4):
            wa, wb, wc, wd = w[j], w[j + 1], w[j + 2], w[j + 3]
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
    scores, variances = np.zeros((latest_first.shape[0], genes)), np.zeros((latest_first.shape[0], genes))
    mean, squares = np.empty(genes), np.empty(genes)
    for b in range(latest_first.shape[0]):
        for g in range(genes):
            mean[g] = squares[g] = 0.0
        for i in range(latest_first.shape[1]):
            j, share, event, closed = latest_first[b, i], 1 / (i + 1), events[i], closing[i]
            for g in range(genes):
                value = columns[j, g]
                step = value - mean[g]
                mean[g] += step * share
                squares[g] += step * step * (1 - share)
                scores[b, g] += event * value - closed * mean[g]
                variances[b, g] += closed * share * squares[g]
    return scores, variances
