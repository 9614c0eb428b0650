"""Local least squares (Kim, Golub and Park 2005): regress each gene on the k donors most correlated with it."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints, check_count
from exprkit.core.impute.donors import DonorPool, donor_pool, receivers, with_fallback
from exprkit.core.impute.neighbours import Neighbours
from exprkit.core.impute.result import Imputation
from exprkit.core.jit import fast_kernel
from exprkit.core.parallel import thread_map
from exprkit.core.progress import progress

CANDIDATES = (2, 5, 10, 20, 40, 80, 160, 320)
_PROBES = 256
_TILE_CELLS = 2**18
_BATCH_NEIGHBOURS = 2**22
#: Singular values below this share of the largest count as 0, as in pcaMethods.
_RANK_TOLERANCE = np.finfo(np.float64).eps ** 0.5
#: With a pivot below this share of the largest square, the normal equations would lose too many digits.
_SMALLEST_PIVOT = 1e-6


@fast_kernel
def _solve(grams: Floats, sides: Floats) -> Bools:
    """Solve each system in place by Cholesky's method, passing over rows of zeros; tell which were well-conditioned."""
    size = sides.shape[1]
    sound = np.ones(len(grams), np.bool_)
    for system in range(len(grams)):
        gram, side = grams[system], sides[system]
        largest = 0.0
        for i in range(size):
            largest = max(largest, gram[i, i])
        for i in range(size):
            line, square = gram[i], gram[i, i]
            for j in range(i + 1):
                above, total = gram[j], line[j]
                for m in range(j):
                    total -= line[m] * above[m]
                if j < i:
                    line[j] = total * above[j]
                elif total > _SMALLEST_PIVOT * largest:
                    line[i] = 1 / np.sqrt(total)
                else:
                    line[i] = 0.0
                    sound[system] &= square == 0
            total = side[i]
            for m in range(i):
                total -= line[m] * side[m]
            side[i] = total * line[i]
        for i in range(size - 1, -1, -1):
            side[i] *= gram[i, i]
            for m in range(i):
                side[m] -= gram[i, m] * side[i]
    return sound


def _coefficients(predictors: Floats, targets: Floats, underdetermined: bool) -> Floats:
    """The least-squares solutions of least norm. Predictors are genes x k x n, targets genes x n x 1; gaps are 0."""
    turned = predictors.transpose(0, 2, 1)
    gram, side = (
        (turned @ predictors, targets.copy()) if underdetermined else (predictors @ turned, predictors @ targets)
    )
    sound = _solve(gram, side.reshape(len(side), -1))
    coefficients = predictors @ side if underdetermined else side
    if not sound.all():
        coefficients[~sound] = np.linalg.pinv(turned[~sound], rtol=_RANK_TOLERANCE) @ targets[~sound]
    return coefficients


def _regress(genes: Floats, donors: Floats, found: Neighbours, used: Ints, center: bool, n_jobs: int | None) -> Floats:
    """Each gene's fitted values from its first ``used`` neighbours, or NaN. For ``center``, donors come centred."""
    observed = genes == genes
    used = np.minimum(used, np.isfinite(found.distances).sum(axis=1))
    underdetermined = used > observed.sum(axis=1)
    fitted = np.full(genes.shape, np.nan)

    def fit(tile: Ints) -> None:
        k = used[tile].max()
        level = np.nanmean(genes[tile], axis=1, keepdims=True) if center else 0.0
        targets = np.where(observed[tile], genes[tile] - level, 0.0)
        neighbours = donors[found.rows[tile, :k]]
        neighbours[np.arange(k) >= used[tile, None]] = 0.0
        coefficients = _coefficients(neighbours * observed[tile, None, :], targets[..., None], underdetermined[tile[0]])
        fitted[tile] = (coefficients.transpose(0, 2, 1) @ neighbours)[:, 0] + level

    step = max(1, _TILE_CELLS // (genes.shape[1] * used.max(initial=1)))
    kinds = (np.flatnonzero(underdetermined), np.flatnonzero(~underdetermined & (used > 0)))
    thread_map(fit, [kind[start : start + step] for kind in kinds for start in range(0, len(kind), step)], n_jobs)
    return fitted


def _stable_counts(genes: Floats, k: int) -> Ints:
    """k, or half a gene's number of values if k is within a factor of two of that: there the fit follows the noise."""
    observed = np.count_nonzero(genes == genes, axis=1)
    return np.where(k >= 2 * observed, k, np.minimum(k, observed // 2))


def _choose_k(x: Floats, pool: DonorPool, donors: Floats, center: bool, n_jobs: int | None) -> int:
    """The candidate that best restores a tenth of the values of some genes, hidden for the purpose."""
    rows = np.flatnonzero(pool.places >= 0)
    rows = rows[:: -(-len(rows) // _PROBES)]
    truth = x[rows]
    hidden = (np.arange(len(rows))[:, None] + np.arange(x.shape[1])) % min(10, x.shape[1]) == 0
    probes = np.where(hidden, np.nan, truth)
    kept = receivers(probes, "absolute_correlation")
    rows, truth, probes, hidden = rows[kept], truth[kept], probes[kept], hidden[kept]
    candidates = [k for k in CANDIDATES if k < len(donors)] or [CANDIDATES[0]]
    found = pool.neighbours(probes, rows, candidates[-1], "absolute_correlation", n_jobs)
    fits = (_regress(probes, donors, found, _stable_counts(probes, k), center, n_jobs) for k in candidates)
    return candidates[np.argmin([np.nansum((fit - truth)[hidden] ** 2) for fit in fits])]


def local_least_squares(
    x: Floats, *, k: int | None = None, center: bool = False, donors: str = "auto", n_jobs: int | None = None
) -> Imputation:
    """Fill each gene from a regression, without intercept, on the k donors of largest absolute correlation.

    ``center`` takes each gene's mean out first. ``k=None`` chooses among `CANDIDATES` by hiding known values.
    """
    chosen = CANDIDATES[-1] if k is None else check_count("k", k)
    pool = donor_pool(x, donors, chosen, n_jobs)
    wanted = receivers(x, "absolute_correlation")
    genes = x[wanted]
    if len(pool.values) and len(wanted):
        values = pool.values - pool.values.mean(axis=1, keepdims=True) if center else pool.values
        if k is None:
            chosen = _choose_k(x, pool, values, center, n_jobs)
        step = max(1, _BATCH_NEIGHBOURS // max(chosen, x.shape[1]))
        with progress("Local least squares", len(wanted)) as advance:
            for start in range(0, len(wanted), step):
                batch = genes[start : start + step]
                found = pool.neighbours(batch, wanted[start : start + step], chosen, "absolute_correlation", n_jobs)
                used = _stable_counts(batch, chosen) if k is None else np.full(len(batch), chosen)
                batch[:] = _regress(batch, values, found, used, center, n_jobs)
                advance(len(batch))
    return with_fallback(x, wanted, genes, {"k": chosen, "donors": pool.kind, "n_donors": len(pool.values)})
