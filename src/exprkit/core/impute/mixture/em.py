"""One mixture of multivariate t distributions: fitting it by EM, and seeing genes under it."""

import math
from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import TINY, Bools, Floats, Ints
from exprkit.core.impute.mixture.genes import (
    FREEDOM,
    MEAN,
    TOKEN_SHARE,
    Conditioned,
    Covariances,
    Genes,
    Members,
    Noise,
    Query,
)

#: The log of a component's share of a gene below which it is left out of sums.
_NEGLIGIBLE = math.log(0.005)
#: Under full covariances a gene costs the cube of its gaps, so one with more than this stays in its first cluster.
_MANY_GAPS = 64
#: A component stays a candidate for a gene within this much of the best log density.
_REACH = 5.5
#: Densities move further between rounds the more samples there are, so the reach grows with them, up to a limit.
_REACH_PER_SAMPLE = 1 / 8
_LONGEST_REACH = 14.0
#: The share that a candidate has of a gene that it has not won: more than none, and well under `TOKEN_SHARE`.
_CANDIDATE_SHARE = TOKEN_SHARE / 1000
#: A component with fewer genes than this is dropped.
_FEWEST_GENES = 2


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
        self, genes: Genes, places: Ints, asked: Bools, shares: Floats, sums: Floats, noise: Noise | None = None
    ) -> Conditioned:
        """The genes under the components asked for; their moments are added to ``sums``."""
        query = Query(asked, shares, self.own.take(places, axis=1), sums)
        return self.covariances.condition(genes, self.centers, query, noise)

    def shares(self, genes: Genes, places: Ints) -> Floats:
        """Each component's share of each gene. ``places`` holds a gene's position among those of the fit, or -1."""
        new = places < 0
        shares = np.ones((len(self.centers), len(places)))
        shares[:, ~new] = self.fitted_shares[:, places[~new]]
        if len(shares) > 1 and new.any():
            asked = np.tile(new, (len(shares), 1))
            seen = self.see(genes, places, asked, np.zeros(shares.shape), new_sums(genes))
            shares[:, new], _ = _shares(seen.log_density[:, new], self.log_weights, reach=0.0)
        return shares

    def sums(self, genes: Genes, places: Ints, shares: Floats) -> Floats:
        """The moments of the gaps."""
        sums = new_sums(genes)
        self.see(genes, places, shares > TOKEN_SHARE, shares, sums)
        return sums

    def draw(self, genes: Genes, places: Ints, shares: Floats, generator: np.random.Generator) -> Floats:
        """One joint draw of each gene's gaps."""
        chosen = (np.log(shares + TINY) + generator.gumbel(size=shares.shape)).argmax(axis=0)
        asked = chosen == np.arange(len(shares))[:, None]
        noise = Noise(
            per_gap=generator.standard_normal(genes.gaps.rows.size),
            per_factor=generator.standard_normal((len(places), self.covariances.rank)),
        )
        sums = new_sums(genes)
        self.see(genes, places, asked, asked.astype(np.float64), sums, noise)
        freedom = FREEDOM + genes.values.shape[1] - genes.gaps.counts
        normal_to_t = np.sqrt((freedom - 2) / generator.chisquare(freedom))
        return sums[MEAN] + noise.per_gap * normal_to_t[genes.gaps.rows]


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
        self.seen = start.take(firsts)
        self.mixture = Mixture(np.empty(0), np.empty((0, 0)), overall[firsts], np.empty((0, 0)), self.shares)

    def maximize(self) -> None:
        """Estimate the components from the genes as last seen."""
        seen, before = self._drop_empty_components()
        counts = self.shares.sum(axis=1)
        weights = self.shares * seen.precision
        # Precisions are made to average one. A ridge raises them all, and would swell the covariance each round.
        scale = counts / weights.sum(axis=1)
        weights *= scale[:, None]
        members = Members(self.genes, weights, seen.expected, _times(seen.spread, counts * scale), counts)
        if len(counts) == 1:
            centers, covariances = before.pooled(members)
        else:
            centers, covariances = self.overall.components(members, before, self.strength)
        own = np.zeros((len(counts), weights.shape[1] + 1))
        np.divide(weights, counts[:, None] + self.strength, out=own[:, :-1])
        # Any candidate may win the gene, and a gene whose components were dropped goes to them all.
        shares = self.shares + _CANDIDATE_SHARE * self.candidates
        self.mixture = Mixture(np.log(counts), centers, covariances, own, shares / shares.sum(axis=0))

    def _drop_empty_components(self) -> tuple[Conditioned, Covariances]:
        """Forget the components that have lost their genes. Return what the others saw, and their covariances."""
        counts = self.shares.sum(axis=1)
        alive = np.flatnonzero((counts >= _FEWEST_GENES) | (counts == counts.max()))
        if alive.size == counts.size:
            return self.seen, self.mixture.covariances
        self.shares, self.candidates = self.shares[alive], self.candidates[alive]
        self.candidates[:, ~self.candidates.any(axis=0)] = True
        return self.seen.take(alive), self.mixture.covariances[alive]

    def advance(self, genes: Genes) -> Floats:
        """`maximize`, see each gene under the components that may still claim it, and return the moments of the gaps.

        The moments are summed with the shares of the round before, which saves a second pass.
        """
        self.maximize()
        self.genes = genes
        sums, shares = new_sums(genes), self.mixture.fitted_shares
        seen = self.mixture.see(genes, np.arange(len(genes.values)), self.candidates, shares, sums)
        self.seen = seen._replace(spread=_times(seen.spread, 1 / shares.sum(axis=1)))
        reach = min(_REACH + _REACH_PER_SAMPLE * genes.values.shape[1], _LONGEST_REACH)
        self.shares, self.candidates = _shares(seen.log_density, self.mixture.log_weights, reach)
        return sums


def _times(per_component: Floats, factors: Floats) -> Floats:
    """Each component's array times its factor."""
    return (per_component.T * factors).T
