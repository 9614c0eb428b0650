"""One mixture of multivariate t distributions: fitting it by EM, and seeing genes under it."""

from dataclasses import dataclass, replace

import numpy as np

from exprkit.core.arrays import Floats, Ints
from exprkit.core.impute.mixture.genes import FREEDOM, MEAN, Conditioned, Covariance, Genes, Query, Scatter

#: A component's share of a gene below which it is left out of sums.
_NEGLIGIBLE = 0.005
_NO_NOISE = np.empty(0), np.empty((0, 0))


def new_sums(genes: Genes) -> Floats:
    """An empty table of sums per gap."""
    return np.zeros((4, genes.gaps.rows.size))


def _shares(log_joint: Floats) -> Floats:
    """Components x genes, summing to one for each gene."""
    relative = log_joint - log_joint.max(axis=0)
    shares = np.exp(relative, out=np.zeros_like(relative), where=relative > np.log(_NEGLIGIBLE))
    return shares / shares.sum(axis=0)


@dataclass(frozen=True)
class Mixture:
    """The components, and the weight that each gene of the fit has in each covariance."""

    log_weights: Floats
    centers: list[Floats]
    covariances: list[Covariance]
    #: Components x (genes of the fit, then a zero that stands for any other gene).
    own: Floats

    def see(
        self, k: int, genes: Genes, places: Ints, rows: Ints, shares: Floats, sums: Floats,
        noise: tuple[Floats, Floats] = _NO_NOISE,
    ) -> Conditioned:  # fmt: skip
        """Some of the genes under component k; their moments are added to ``sums``."""
        query = Query(rows, shares, self.own[k, places[rows]], sums, *noise)
        return self.covariances[k].condition(genes, self.centers[k], query)

    def shares(self, genes: Genes, places: Ints) -> Floats:
        """Components x genes. ``places`` holds each gene's position among the genes of the fit, or -1."""
        rows, nothing, unused = np.arange(len(places)), np.zeros(len(places)), new_sums(genes)
        if len(self.centers) == 1:
            return np.ones((1, len(places)))
        densities = [self.see(k, genes, places, rows, nothing, unused).log_density for k in range(len(self.centers))]
        return _shares(np.array(densities) + self.log_weights[:, None])

    def sums(self, genes: Genes, places: Ints, shares: Floats) -> Floats:
        """The moments of the gaps."""
        sums = new_sums(genes)
        for k, share in enumerate(shares):
            rows = np.flatnonzero(share)
            self.see(k, genes, places, rows, share[rows], sums)
        return sums

    def draw(self, genes: Genes, places: Ints, shares: Floats, generator: np.random.Generator) -> Floats:
        """One joint draw of each gene's gaps."""
        chosen = (np.log(shares + 1e-300) + generator.gumbel(size=shares.shape)).argmax(axis=0)
        sums, noise = new_sums(genes), generator.standard_normal(genes.gaps.rows.size)
        for k, covariance in enumerate(self.covariances):
            rows = np.flatnonzero(chosen == k)
            factor_noise = generator.standard_normal((rows.size, covariance.rank))
            self.see(k, genes, places, rows, np.ones(rows.size), sums, (noise, factor_noise))
        freedom = FREEDOM + genes.values.shape[1] - genes.gaps.counts
        return sums[MEAN] + noise * np.sqrt((freedom - 2) / generator.chisquare(freedom))[genes.gaps.rows]


class Fitting:
    """A mixture on its way through EM."""

    def __init__(self, genes: Genes, labels: Ints, start: Conditioned, overall: Covariance, strength: float) -> None:
        """Start from clusters, and from all genes as seen around zero, with the spread of the average gene.

        ``overall`` is the covariance of all genes. With a single cluster, it is only the first estimate of it.
        """
        self.genes, self.overall, self.strength = genes, overall, strength
        self.shares = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
        self.candidates = np.ones(self.shares.shape, dtype=bool)
        self.rows = [np.flatnonzero(share) for share in self.shares]
        self.seen = [replace(start, precision=start.precision[rows]) for rows in self.rows]
        self.spreads = [start.spread] * len(self.rows)
        origins = [np.zeros(genes.values.shape[1])] * len(self.rows)
        self.mixture = Mixture(np.empty(0), origins, [overall] * len(origins), np.empty((0, 0)))

    def maximize(self) -> None:
        """Estimate the components from the genes as last seen. One that has lost its genes is dropped."""
        counts = self.shares.sum(axis=1)
        alive = np.flatnonzero((counts >= 2) | (counts == counts.max()))
        centers, scatters, own = [], [], np.zeros((alive.size, self.shares.shape[1] + 1))
        for weights_of_all, k in zip(own, alive, strict=True):
            weights = self.shares[k, self.rows[k]] * self.seen[k].precision
            # Precisions are made to average one. A ridge raises them all, and would swell the covariance each round.
            average = weights.sum() / counts[k]
            weights /= average
            weights_of_all[self.rows[k]] = weights / (counts[k] + self.strength)
            used = np.flatnonzero(weights)
            residuals = self.genes.residuals(self.rows[k][used], self.mixture.centers[k], self.seen[k].expected)
            weights = weights[used]
            shift = weights @ residuals / weights.sum()
            residuals -= shift
            residuals *= np.sqrt(weights)[:, None]
            centers.append(self.mixture.centers[k] + shift)
            scatters.append(Scatter(residuals, self.spreads[k] * counts[k] / average, counts[k]))
        before = [self.mixture.covariances[k] for k in alive]
        if alive.size == 1:
            covariances = [before[0].pooled(scatters[0])]
        else:
            covariances = self.overall.components(scatters, before, self.strength)
        self.mixture = Mixture(np.log(counts[alive]), centers, covariances, own)
        self.shares, self.candidates = self.shares[alive], self.candidates[alive]
        self.candidates[:, ~self.candidates.any(axis=0)] = True

    def advance(self, genes: Genes) -> Floats:
        """`maximize`, see each gene under the components that may still claim it, and return the moments of the gaps.

        The moments are summed with the shares of the round before, which saves a second pass.
        """
        self.maximize()
        self.genes = genes
        sums, log_joint = new_sums(genes), np.full(self.shares.shape, -np.inf)
        places = np.arange(len(genes.values))
        self.rows = [np.flatnonzero(candidates) for candidates in self.candidates]
        self.seen, self.spreads = [], []
        for k, rows in enumerate(self.rows):
            # No share is quite zero, so that every gene's gaps are worked out.
            seen = self.mixture.see(k, genes, places, rows, self.shares[k, rows] + 1e-12, sums)
            log_joint[k, rows] = seen.log_density + self.mixture.log_weights[k]
            self.seen.append(seen)
            self.spreads.append(seen.spread / self.shares[k].sum())
        sums /= (self.shares.sum(axis=0) + 1e-12 * self.candidates.sum(axis=0))[genes.gaps.rows]
        self.shares = _shares(log_joint)
        # Log densities move further between rounds the more samples there are.
        self.candidates = log_joint > log_joint.max(axis=0) - 5.5 - genes.values.shape[1] / 8
        return sums
