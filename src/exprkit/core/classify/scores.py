"""How good predictions are: scores with intervals, ROC curves and calibration."""

from dataclasses import dataclass

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.c45.evaluation import information_gains

SCORES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "brier", "information_score")

_N_DRAWS = 2000
#: The weights of one batch of draws have about this many cells.
_BATCH_CELLS = 2**20
#: Imagined samples, spread evenly over the confusion matrix. For two classes this is Jeffreys' prior.
_PRIOR_SAMPLES = 2.0
_N_BINS = 5
_Z_95 = 1.959964


@dataclass(frozen=True, eq=False)
class Predictions:
    """What was predicted for samples of known class. With two classes, the second is the positive one."""

    truth: Ints
    predicted: Ints
    #: Samples x classes.
    probabilities: Floats
    #: Samples x classes: the frequencies of the classes among the samples that each prediction was learned from.
    priors: Floats

    @property
    def n_classes(self) -> int:
        return self.probabilities.shape[1]

    @property
    def present(self) -> Bools:
        """The classes that have a sample. Only they enter a mean over classes."""
        return np.bincount(self.truth, minlength=self.n_classes) > 0

    def confusion(self) -> Ints:
        """True x predicted classes."""
        cells = self.truth * self.n_classes + self.predicted
        return np.bincount(cells, minlength=self.n_classes**2).reshape(self.n_classes, -1)

    def scores(self) -> dict[str, float]:
        """`SCORES`, as fractions. NaN where a score needs a class that has no sample."""
        return {name: float(values[0]) for name, values in self._weighted(np.ones((1, self.truth.size))).items()}

    def by_class(self) -> tuple[Floats, Floats, Floats]:
        """The sensitivity, the specificity and the AUC of each class against the rest."""
        sensitivity, specificity, auc = self._by_class(np.ones((1, self.truth.size)))
        return sensitivity[0], specificity[0], auc[0]

    def baseline(self) -> dict[str, float]:
        """`scores` without a classifier: always the largest class, and equal probabilities."""
        largest = np.full_like(self.truth, np.bincount(self.truth).argmax())
        even = np.full_like(self.probabilities, 1 / self.n_classes)
        return Predictions(self.truth, largest, even, even).scores()

    def intervals(
        self, units: Ints | None, effective: float, random: np.random.Generator, n_draws: int = _N_DRAWS
    ) -> dict[str, Floats]:
        """The 95% limits of each of `SCORES`, by a Bayesian bootstrap.

        Samples that share a code in ``units`` share a weight, and each unit counts as ``effective`` of a sample. The
        imagined samples of the prior keep the interval of a perfect score from being a point.
        """
        owners = np.arange(self.truth.size) if units is None else np.unique(units, return_inverse=True)[1]
        extended = self._with_prior_samples()
        n_imagined = extended.truth.size - self.truth.size
        n_batches = min(-(-n_draws * extended.truth.size // _BATCH_CELLS), n_draws)
        size, batches = -(-n_draws // n_batches), []
        for _ in range(n_batches):
            real = random.standard_gamma(effective, (size, owners.max() + 1))[:, owners]
            imagined = random.standard_gamma(_PRIOR_SAMPLES / n_imagined, (size, n_imagined))
            batches.append(extended._weighted(np.hstack([real, imagined * owners.size / (owners.max() + 1)])))
        limits = {}
        for name, value in self.scores().items():
            low, high = np.quantile(np.concatenate([batch[name] for batch in batches]), [0.025, 0.975])
            limits[name] = np.array([np.minimum(low, value), np.maximum(high, value)])
        return limits

    def roc(self, code: int) -> tuple[Floats, Floats]:
        """The false and the true positive rates of a class against the rest, as its threshold falls."""
        others, own = self._weights_by_level(np.ones((1, self.truth.size)), code)
        false, true = (np.append(0, np.cumsum(side[0, ::-1]) / side.sum()) for side in (others, own))
        return false, true

    def calibration(self) -> dict[str, Floats]:
        """For bins of confidence, how often the predicted class was right, with classes weighted equally."""
        confidence = self.probabilities[np.arange(self.truth.size), self.predicted]
        bins = np.digitize(confidence, np.linspace(1 / self.n_classes, 1, _N_BINS + 1)[1:-1])
        members = (bins == np.unique(bins)[:, None]) / np.bincount(self.truth)[self.truth]
        weight = members.sum(axis=1)
        accuracy = np.minimum(members @ (self.predicted == self.truth) / weight, 1)
        low, high = _wilson(accuracy, weight**2 / np.sum(members**2, axis=1))
        return {
            "confidence": members @ confidence / weight,
            "accuracy": accuracy,
            "low": low,
            "high": high,
            "samples": np.count_nonzero(members, axis=1),
            "weight": weight / weight.sum(),
        }

    def _with_prior_samples(self) -> "Predictions":
        """These predictions, and after them a certain one for each cell of the confusion matrix."""
        truth, predicted = np.nonzero(np.broadcast_to(self.present[:, None], (self.n_classes, self.n_classes)))
        return Predictions(
            np.append(self.truth, truth),
            np.append(self.predicted, predicted),
            np.vstack([self.probabilities, np.eye(self.n_classes)[predicted]]),
            np.vstack([self.priors, np.tile(self.priors.mean(axis=0), (truth.size, 1))]),
        )

    def _weights_by_level(self, weights: Floats, code: int) -> tuple[Floats, Floats]:
        """Draws x distinct probabilities of the class, ascending: the weight of the other classes, and its own."""
        order = np.argsort(self.probabilities[:, code])
        starts = np.unique(self.probabilities[order, code], return_index=True)[1]
        ordered, is_own = weights[:, order], self.truth[order] == code
        return np.add.reduceat(ordered * ~is_own, starts, axis=1), np.add.reduceat(ordered * is_own, starts, axis=1)

    def _by_class(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        classes = np.arange(self.n_classes)
        is_own = self.truth[:, None] == classes
        is_called = self.predicted[:, None] == classes
        sizes, rest = weights @ is_own, weights @ ~is_own
        ranked = np.empty_like(sizes)
        for code in range(self.n_classes):
            others, own = self._weights_by_level(weights, code)
            ranked[:, code] = np.sum(own * (others.cumsum(axis=1) - others / 2), axis=1)
        with np.errstate(invalid="ignore"):
            return weights @ (is_own & is_called) / sizes, weights @ ~(is_own | is_called) / rest, ranked / sizes / rest

    def _weighted(self, weights: Floats) -> dict[str, Floats]:
        """`SCORES` for each row of weights, which has one for each sample."""
        sensitivity, specificity, auc = self._by_class(weights)
        positive = [1] if self.n_classes == 2 else self.present
        is_own = self.truth[:, None] == np.arange(self.n_classes)
        squared_errors = np.sum((self.probabilities - is_own) ** 2, axis=1, keepdims=True) / 2
        members = is_own[:, self.present]
        given, prior = self.probabilities[is_own], self.priors[is_own]
        values = (
            weights @ (self.predicted == self.truth) / weights.sum(axis=1),
            sensitivity[:, self.present].mean(axis=1),
            sensitivity[:, positive].mean(axis=1),
            specificity[:, positive].mean(axis=1),
            auc[:, positive].mean(axis=1),
            np.mean(weights @ (members * squared_errors) / (weights @ members), axis=1),
            weights @ information_gains(given, prior) / (weights @ -np.log2(prior)),
        )
        return dict(zip(SCORES, values, strict=True))


def _wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    added = _Z_95**2 / size
    margin = np.sqrt(added * share * (1 - share) + added**2 / 4)
    return (share + added / 2 - margin) / (1 + added), (share + added / 2 + margin) / (1 + added)
