"""The default test: effects from measured values and fills, errors from both, and local false discovery rates."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from exprkit.core.arrays import Floats, Ints, as_floats
from exprkit.core.blocks import RowSource, map_blocks
from exprkit.core.differential.evidence import Evidence
from exprkit.core.differential.mixture import NEGLIGIBLE, local_fdr, q_values
from exprkit.core.differential.model import Hypothesis, Stratum
from exprkit.core.differential.rows import unit_means
from exprkit.core.differential.variances import moderated_variances
from exprkit.core.linear.design import Errors
from exprkit.core.linear.fit import fit_linear
from exprkit.core.parallel import thread_map

#: The degrees of freedom of a fill's error. Its tails are heavy: a gap taken as low may be a random one.
_FILL_DF = 6
#: What the mixture learns from other genes may lower a q-value to this share of Benjamini and Hochberg's, no further.
#: A shift that correlated genes share by chance would otherwise be learnt as change.
_LEAST_SHARE = 1 / 3


@dataclass(frozen=True)
class Fills:
    """Laid out like the measured values, and read only where those have a gap."""

    values: RowSource
    standard_errors: RowSource

    def of_units(self, units: Ints) -> "Fills":
        """The means of each unit's samples. Their errors go together, so averaging does not narrow them."""
        return Fills(unit_means(self.values, units), unit_means(self.standard_errors, units))


def default_tests(
    measured: RowSource,
    fills: Fills | None,
    stratum: Stratum,
    correlation: float,
    *,
    peptides: Floats | None = None,
    noise: Floats | None = None,
    scale: str = "log2",
    n_jobs: int | None = None,
) -> dict[int, Evidence]:
    """Test each hypothesis on the genes x units.

    ``scale`` is "log2", "linear" or "standardised". Only in log2 can an effect be called negligible. ``noise`` is in
    proportion to each unit's variance, where that is known to differ.
    """
    in_log2 = scale == "log2"
    design, blocks = stratum.matrix, stratum.blocks
    fit = fit_linear(
        measured,
        design,
        contrasts=np.empty((design.shape[1], 0)),
        blocks=blocks,
        correlation=correlation,
        absorbed=stratum.absorbed,
        n_jobs=n_jobs,
    )
    levels = fit.mean if fills is None else np.concatenate(map_blocks(partial(_levels, fills), measured, n_jobs))
    variances = moderated_variances(fit, levels, peptides)
    if scale == "standardised":
        # Standardising leaves a changed gene the less variance the more it changes, so other genes are no guide to it.
        variances = variances.unmoderated(fit)

    # Whitening is symmetric, so doing it twice applies the inverse of the errors' correlation matrix.
    whiten = partial(Errors.of(blocks, correlation).whiten, weights=np.ones(len(design)))
    weighted = whiten(whiten(design.T)).T
    unscaled = as_floats(np.linalg.inv(design.T @ weighted))
    estimator = _Estimator(unscaled @ weighted.T, unscaled, variances.posterior, variances.df, fills, noise)

    asked = list(stratum.hypotheses.values())
    parts = map_blocks(partial(estimator.of_block, asked), measured, n_jobs)

    def evidence(number: int) -> Evidence:
        one = asked[number]
        effects, squared_errors, f, df = map(np.concatenate, zip(*(part[number] for part in parts), strict=True))
        if one.is_joint:
            return Evidence.of_f(f, (np.full(len(f), float(one.matrix.shape[1])), df), effects, np.sqrt(squared_errors))
        plain = Evidence.of_t(effects[:, 0], np.sqrt(squared_errors[:, 0]), df)
        caution = (variances.cautious - variances.posterior) * (one.matrix.T @ unscaled @ one.matrix).item()
        unit = (1 if in_log2 else np.sqrt(variances.posterior)) / one.span
        local = local_fdr(plain.effect / unit, (plain.se**2 + caution) / unit**2, df, NEGLIGIBLE if in_log2 else 0)
        least = np.maximum(plain.pval, _LEAST_SHARE * plain.qvalue)
        return replace(plain, qvalue=np.maximum(q_values(local), least))

    return dict(zip(stratum.hypotheses, thread_map(evidence, range(len(asked)), n_jobs), strict=True))


def _levels(fills: Fills, block: Floats, rows: slice) -> Floats:
    return np.where(np.isnan(block), fills.values[rows], block).mean(axis=1)


@dataclass(frozen=True)
class _Estimator:
    """Least squares on the completed values, in which a fill is as noisy as a measurement, or as its error says."""

    #: Coefficients x units.
    solver: Floats
    #: The covariance of the coefficients at a variance of 1.
    unscaled: Floats
    variances: Floats
    df: Floats
    fills: Fills | None
    noise: Floats | None

    def of_block(self, asked: list[Hypothesis], block: Floats, rows: slice) -> list[tuple[Floats, ...]]:
        """For each hypothesis: the effects shown, their variances, F, and its denominator's degrees of freedom."""
        variances, df, gaps = self.variances[rows, None], self.df[rows], np.isnan(block)
        excess = np.zeros(block.shape)
        if self.fills is not None:
            block = np.where(gaps, self.fills.values[rows], block)
            excess = np.where(gaps, np.maximum(self.fills.standard_errors[rows] ** 2 - variances, 0), 0)
        found: list[tuple[Floats, ...]] = []
        for one in asked:
            weights = one.shown.T @ self.solver
            widened = variances * self._widening(weights)
            own = widened * np.diag(one.shown.T @ self.unscaled @ one.shown)
            added = excess @ np.square(weights).T
            share = added.sum(axis=1) / (own + added).sum(axis=1)
            satterthwaite = 1 / ((1 - share) ** 2 / df + share**2 / _FILL_DF)
            f = self._wald(one.matrix, block, widened, excess) if one.is_joint else np.empty(0)
            found.append((block @ weights.T, own + added, f, satterthwaite))
        return found

    def _widening(self, weights: Floats) -> float:
        """How much the pooled variance understates that of these effects, if they rest on noisy units."""
        if self.noise is None:
            return 1.0
        return max(1.0, np.average(self.noise, weights=np.square(weights).sum(axis=0)) / self.noise.mean())

    def _wald(self, hypothesis: Floats, block: Floats, variances: Floats, excess: Floats) -> Floats:
        """Each gene's F, from the covariance of its estimates with its own fills."""
        root = np.linalg.cholesky(hypothesis.T @ self.unscaled @ hypothesis)
        weights = np.linalg.solve(root, hypothesis.T @ self.solver)
        size, estimates = len(weights), block @ weights.T
        squares = np.square(estimates).sum(axis=1) / variances[:, 0]
        uneven = np.flatnonzero(excess.any(axis=1))
        products = (weights[:, None] * weights).reshape(size**2, -1).T
        for genes in np.array_split(uneven, 1 + uneven.size * size**2 // block.size):
            covariances = (excess[genes] @ products).reshape(-1, size, size) + variances[genes, None] * np.eye(size)
            solved = np.linalg.solve(covariances, estimates[genes, :, None])[:, :, 0]
            squares[genes] = (solved * estimates[genes]).sum(axis=1)
        return squares / size
