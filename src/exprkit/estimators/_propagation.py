"""Label propagation by Gauss-Seidel sweeps."""

from collections.abc import Callable
from functools import cached_property, partial
from numbers import Real
from typing import Any

from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Floats, Ints, check_count, check_fraction
from exprkit.core.propagation.labelling import Labelling
from exprkit.core.propagation.review import label_support, suggest, without_contradicted
from exprkit.core.propagation.solve import HISTORY_UP_TO, KEPT_SWEEPS, Sweeps, gauss_seidel
from exprkit.errors import InputError
from exprkit.estimators._propagation_base import GraphClassifier


class GaussSeidelLabelPropagation(GraphClassifier):
    """Spread a few known labels over a graph of all samples (after Wang, Ge, Wang and Tang).

    In y, None, NaN, a blank and -1 mean unlabelled. :doc:`/methods/label-propagation` gives the formulas.

    Parameters
    ----------
    mu
        The weight of smoothness against the known labels, between 0 and 1.
    n_sweeps
        Stop after this many sweeps. By default the result is their limit, from the closed form.
    tol
        Stop sweeping when no score changes by more than this.
    balance
        Place the border between classes so that neither their sizes nor their numbers of labels favour one.
        Without it the highest score wins, as in the paper.
    drop_flagged
        Treat known labels that the graph contradicts as unlabelled.
    graph
        ``"knn"`` joins near samples, ``"complete"`` all. With ``"precomputed"``, X holds the samples' similarities.
    n_neighbors
        By default 15, or a quarter of the samples if that is fewer.
    bandwidth
        A sample's scale, as a multiple of the mean distance to its neighbours; 1 in the paper.
    space
        ``"euclidean"`` compares the values as they are; ``"profiles"`` standardises the samples and compares their
        leading components. ``"auto"`` is the latter from 100 genes on.
    min_spread
        Drop genes whose range is less than this multiple of their mean.
    n_jobs
        Threads; all cores by default.

    Attributes
    ----------
    transduction_, confidence_, label_distributions_
        Each sample's label (-1 or None if no known sample reaches it), its lead from 0 to 1, and all shares.
    scores_
        Samples x classes: the propagated scores. With two classes, the paper's f is the first minus the second.
    history_, changes_
        Sweeps x samples x classes for the first 200 sweeps, and the largest change in each sweep. Above 2,000
        samples there is no history.
    graph_
        The sparse edge weights.
    """

    _labelling: Labelling
    _sweep: Callable[[], Sweeps]

    def __init__(
        self,
        *,
        mu: float = 0.5,
        n_sweeps: int | None = None,
        tol: float = 1e-9,
        balance: bool = True,
        drop_flagged: bool = False,
        graph: str = "knn",
        n_neighbors: int | None = None,
        bandwidth: float = 0.7,
        space: str = "auto",
        min_spread: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            graph=graph, n_neighbors=n_neighbors, bandwidth=bandwidth, space=space, min_spread=min_spread, n_jobs=n_jobs
        )
        self.mu = mu
        self.n_sweeps = n_sweeps
        self.tol = tol
        self.balance = balance
        self.drop_flagged = drop_flagged

    def _fit(self, X: Any, codes: Ints) -> Floats:
        mu, n_classes = check_fraction("mu", self.mu, exclusive=True), self.classes_.size
        if not isinstance(self.tol, Real) or not self.tol >= 0:
            raise InputError(f"tol must be a number of at least 0; got {self.tol!r}.")
        for_history = KEPT_SWEEPS if codes.size <= HISTORY_UP_TO else 0
        n_sweeps = for_history if self.n_sweeps is None else check_count("n_sweeps", self.n_sweeps)
        profiles = self._fit_graph(X)
        self._labelling = Labelling(self.graph_, n_classes, mu=mu, balance=self.balance, profiles=profiles)
        if self.drop_flagged:
            codes = without_contradicted(codes, label_support(self._labelling, codes, self.n_jobs))
        self._sweep = partial(gauss_seidel, self.graph_, codes, n_classes, mu=mu, max_sweeps=n_sweeps, tol=self.tol)
        self.__dict__.pop("_sweeps", None)
        self.scores_ = self._labelling.limit(codes) if self.n_sweeps is None else self._sweeps.scores
        return self._labelling.shares(codes, self.scores_)

    @cached_property
    def _sweeps(self) -> Sweeps:
        """The sweeps towards the limit. It does not need them, so they are run when first asked for."""
        return self._sweep()

    @property
    def history_(self) -> Floats:
        return self._sweeps.history

    @property
    def changes_(self) -> Floats:
        return self._sweeps.changes

    def label_support(self) -> Floats:
        """From -1 to 1, how far the other known labels bear out each one. Below -0.2, the label is flagged.

        NaN for an unlabelled sample, and for a label that no other can judge, such as the only one of its class.
        """
        check_is_fitted(self)
        return label_support(self._labelling, self._codes, self.n_jobs)

    def suggest(self, count: int = 5) -> Ints:
        """The positions of the unlabelled samples that are most worth labelling next, best first."""
        check_is_fitted(self)
        return suggest(self._labelling, self._codes, self.label_distributions_, check_count("count", count, minimum=0))
