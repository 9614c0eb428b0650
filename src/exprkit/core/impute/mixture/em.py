"""One mixture of multivariate t distributions: fitting it by EM, and seeing genes under it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.impute.mixture.genes import (
    FREEDOM,
    MEAN,
    TOKEN_SHARE,
    Conditioned,
    Covariances,
    Genes,
    Members,
    Query,
)

#: The log of a component's share of a gene below which it is left out of sums.
_NEGLIGIBLE = math.log(0.005)
#: Under full covariances a gene costs the cube of its gaps, so one with more than this stays in its first cluster.
_MANY_GAPS = 64
#: A component stays a candidate for a gene within this much of the best log density, plus this much for each sample
#: (densities move further between rounds the more there are), up to the last.
_REACH, _REACH_PER_SAMPLE, _LONGEST_REACH = 5.5, 1 / 8, 14.0


def new_sums(genes: Genes) -> Floats:
    """An empty table of sums per gap."""
    return np.zeros((4, genes.gaps.rows.size))


def _shares(log_density: Floats, log_weights: Floats, reach: float) -> tuple[Floats, Bools]:
    """Components x genes: shares that sum to one for each gene, and the components within reach of its best."""
    relative = log_density + log_weights[:, None]
    relative -= relative.max(axis=0)
    shares = np.exp(relative, out=np.zeros(relative.shape), where=relative > _NEGLIGIBLE)
    return shares / shares.sum(axis=0), relative > -reach


@dataclass(frozen=True)
class Mixture:
    """The components, and the weight that each gene of the fit has in each covariance."""

    log_weights: Floats
    centers: Floats
    covariances: Covariances
    #: Components x (genes of the fit, then a zero that stands for any other gene).
    own: Floats
    #: Components x genes of the fit: the shares that they last had.
    fitted_shares: Floats

    def see(
        self, genes: Genes, places: Ints, asked: Bools, shares: Floats, sums: Floats,
        noise: tuple[Floats | None, Floats | None] = (None, None),
    ) -> Conditioned:  # fmt: skip
        """The genes under the components asked for; their moments are added to ``sums``."""
        query = Query(asked, shares, self.own.take(places, axis=1), sums, *noise)
        return self.covariances.condition(genes, self.centers, query)

    def shares(self, genes: Genes, places: Ints) -> Floats:
        """Components x genes. ``places`` holds each gene's position among the genes of the fit, or -1."""
        shares, new = np.ones((len(self.centers), len(places))), places < 0
        shares[:, ~new] = self.fitted_shares[:, places[~new]]
        if len(shares) > 1 and new.any():
            seen = self.see(genes, places, np.tile(new, (len(shares), 1)), np.zeros(shares.shape), new_sums(genes))
            shares[:, new] = _shares(seen.log_density[:, new], self.log_weights, 0.0)[0]
        return shares

    def sums(self, genes: Genes, places: Ints, shares: Floats) -> Floats:
        """The moments of the gaps."""
        sums = new_sums(genes)
        self.see(genes, places, shares > TOKEN_SHARE, shares, sums)
        return sums

    def draw(self, genes: Genes, places: Ints, shares: Floats, generator: np.random.Generator) -> Floats:
        """One joint draw of each gene's gaps."""
        chosen = (np.log(shares + 1e-300) + generator.gumbel(size=shares.shape)).argmax(axis=0)
        asked = chosen == np.arange(len(shares))[:, None]
        sums, noise = new_sums(genes), generator.standard_normal(genes.gaps.rows.size)
        factor_noise = generator.standard_normal((len(places), self.covariances.rank))
        self.see(genes, places, asked, asked.astype(np.float64), sums, (noise, factor_noise))
        freedom = FREEDOM + genes.values.shape[1] - genes.gaps.counts
        return sums[MEAN] + noise * np.sqrt((freedom - 2) / generator.chisquare(freedom))[genes.gaps.rows]


class Fitting:
    """A mixture on its way through EM."""

    def __init__(self, genes: Genes, labels: Ints, start: Conditioned, overall: Covariances, strength: float) -> None:
        """Start from clusters, and from all genes as seen under one component, with the spread of the average gene.

        ``overall`` is the covariance of all genes. With a single cluster, it is only the first estimate of it.
        """
        self.genes, self.overall, self.strength = genes, overall, strength
        self.shares = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
        is_costly = (genes.gaps.counts > _MANY_GAPS) & (overall.rank == 0)
        self.candidates = (self.shares > 0) | ~is_costly
        firsts = np.zeros(len(self.shares), dtype=int)
        self.seen = start[firsts]
        self.mixture = Mixture(np.empty(0), np.empty((0, 0)), overall[firsts], np.empty((0, 0)), self.shares)

    def maximize(self) -> None:
        """Estimate the components from the genes as last seen. One that has lost its genes is dropped."""
        counts, seen, before = self.shares.sum(axis=1), self.seen, self.mixture.covariances
        alive = np.flatnonzero((counts >= 2) | (counts == counts.max()))
        if alive.size < counts.size:
            seen, before = seen[alive], before[alive]
            counts, self.shares, self.candidates = counts[alive], self.shares[alive], self.candidates[alive]
            self.candidates[:, ~self.candidates.any(axis=0)] = True
        weights = self.shares * seen.precision
        # Precisions are made to average one. A ridge raises them all, and would swell the covariance each round.
        scale = counts / weights.sum(axis=1)
        weights *= scale[:, None]
        members = Members(self.genes, weights, seen.expected, _times(seen.spread, counts * scale), counts)
        if alive.size == 1:
            centers, covariances = before.pooled(members)
        else:
            centers, covariances = self.overall.components(members, before, self.strength)
        own = np.zeros((alive.size, weights.shape[1] + 1))
        np.divide(weights, counts[:, None] + self.strength, out=own[:, :-1])
        # Any candidate may win the gene, and a gene whose components were dropped goes to them all.
        shares = self.shares + TOKEN_SHARE / 1000 * self.candidates
        self.mixture = Mixture(np.log(counts), centers, covariances, own, shares / shares.sum(axis=0))

    def advance(self, genes: Genes) -> Floats:
        """`maximize`, see each gene under the components that may still claim it, and return the moments of the gaps.

        The moments are summed with the shares of the round before, which saves a second pass.
        """
        self.maximize()
        self.genes, sums, shares = genes, new_sums(genes), self.mixture.fitted_shares
        seen = self.mixture.see(genes, np.arange(len(genes.values)), self.candidates, shares, sums)
        self.seen = replace(seen, spread=_times(seen.spread, 1 / shares.sum(axis=1)))
        reach = min(_REACH + _REACH_PER_SAMPLE * genes.values.shape[1], _LONGEST_REACH)
        self.shares, self.candidates = _shares(seen.log_density, self.mixture.log_weights, reach)
        return sums


def _times(per_component: Floats, factors: Floats) -> Floats:
    return (per_component.T * factors).T
