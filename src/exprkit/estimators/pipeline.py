"""The pipeline that prepares samples: for cross-validation, for a saved model and for new data alike."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from exprkit.core.arrays import Bools, Floats, Ints

#: What may be known of each gene or cell, and so must follow the genes through a step that drops some.
_PER_GENE = ("filled", "symbols", "absent")


def call_with(method: Callable[..., Any], *arguments: Any, **context: Any) -> Any:
    """Call a method with those items of the context that it declares and that are not None."""
    declared = inspect.signature(method).parameters
    return method(*arguments, **{key: item for key, item in context.items() if key in declared and item is not None})


@dataclass(frozen=True)
class Prepared:
    """Samples on their way through the steps."""

    #: Samples x genes.
    X: Floats
    #: The position of each gene in the input.
    genes: Ints
    #: What a further step may ask for, as in `ExpressionPipeline`.
    context: Mapping[str, Any]

    @classmethod
    def of(cls, X: Any, context: Mapping[str, Any]) -> "Prepared":
        values = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=np.float64)
        return cls(values, np.arange(values.shape[1]), context)

    @property
    def filled(self) -> Bools | None:
        """Samples x genes: the cells that an imputer filled; None if it filled none."""
        return self.context.get("filled")

    def keeping(self, columns: Any) -> "Prepared":
        """These samples with only some of their genes."""
        per_gene = {key: self.context[key][..., columns] for key in _PER_GENE if self.context.get(key) is not None}
        return Prepared(self.X[:, columns], self.genes[columns], {**self.context, **per_gene})

    def after(self, step: Any, output: Floats) -> "Prepared":
        """These samples once the fitted step has made this output of them."""
        context = dict(self.context)
        genes = self.genes
        gaps = np.isnan(self.X)
        if hasattr(step, "get_support"):
            kept = step.get_support()
            genes, gaps = genes[kept], gaps[:, kept]
            context |= {key: context[key][..., kept] for key in _PER_GENE if context.get(key) is not None}
        if gaps.shape != output.shape:
            # Its features are no longer genes.
            context |= dict.fromkeys(_PER_GENE)
        elif (filled := gaps & ~np.isnan(output)).any():
            context["filled"] = filled if context.get("filled") is None else filled | context["filled"]
        return Prepared(np.asarray(output), genes, context)

    def through(self, step: Any) -> "Prepared":
        return self.after(step, call_with(step.transform, self.X, **self.context))

    def fitting(self, step: Any, y: Any) -> "Prepared":
        """Fit the step to these samples, and pass them through it."""
        if not _is_told_all(step):
            call_with(step.fit, self.X, y, **self.context)
            return self.through(step)
        return self.after(step, call_with(step.fit_transform, self.X, y, **self.context))


def _is_told_all(step: Any) -> bool:
    """Whether ``fit_transform`` declares all that ``fit`` and ``transform`` do, unlike scikit-learn's own."""
    asked = inspect.signature(step.fit).parameters.keys() | inspect.signature(step.transform).parameters.keys()
    return (
        hasattr(step, "fit_transform") and asked - {"absent"} <= inspect.signature(step.fit_transform).parameters.keys()
    )


class ExpressionPipeline(Pipeline):
    """A scikit-learn ``Pipeline`` that also tells its steps what is known of the samples and genes.

    Each method takes these keywords, and gives each to the steps whose ``fit``, ``transform`` or ``predict`` declares
    it: ``samples`` (the sample table), ``symbols`` (a name per gene), ``absent`` (genes that new data lack), and
    ``subjects``, ``blocks`` and ``covariates``. Steps after an imputer may also declare ``filled``, its cells.
    It may have no step at all.

    Examples
    --------
    >>> import exprkit as ek
    >>> from exprkit.estimators import ExpressionClassifier, ExpressionPipeline, KNNImputer, SAMSelector
    >>> adata = ek.datasets.simulate(300, missing=0.05)
    >>> X, y = adata.X, adata.obs["group"]
    >>> steps = [("impute", KNNImputer()), ("select", SAMSelector()), ("classify", ExpressionClassifier())]
    >>> float(ExpressionPipeline(steps).fit(X[::2], y[::2]).score(X[1::2], y[1::2]))
    1.0
    """

    def _transformers(self) -> list[Any]:
        return [step for _, step in self.steps if hasattr(step, "transform") and not hasattr(step, "predict")]

    def fit_prepare(self, X: Any, y: Any = None, **context: Any) -> Prepared:
        """Fit the transformers, and return X as they leave it."""
        prepared = Prepared.of(X, context)
        for step in self._transformers():
            prepared = prepared.fitting(step, y)
        return prepared

    def prepare(self, X: Any, **context: Any) -> Prepared:
        """X as the fitted transformers leave it, each sample on its own."""
        prepared = Prepared.of(X, context)
        for step in self._transformers():
            prepared = prepared.through(step)
        return prepared

    def fit(self, X: Any, y: Any = None, **context: Any) -> Self:
        """Fit all steps to X (samples x genes)."""
        prepared = self.fit_prepare(X, y, **context)
        if len(self._transformers()) < len(self.steps):
            call_with(self.steps[-1][1].fit, prepared.X, y, **prepared.context)
        return self

    def fit_transform(self, X: Any, y: Any = None, **context: Any) -> Floats:
        """Fit the steps, and return the training samples as they leave the last one."""
        return self.fit_prepare(X, y, **context).X

    def transform(self, X: Any, **context: Any) -> Floats:
        """Take new samples through the fitted steps."""
        return self.prepare(X, **context).X

    def predict(self, X: Any, **context: Any) -> Any:
        """The class of each sample, by the last step."""
        prepared = self.prepare(X, **context)
        return call_with(self.steps[-1][1].predict, prepared.X, **prepared.context)

    def predict_proba(self, X: Any, **context: Any) -> Floats:
        """The probability of each class, by the last step: samples x classes."""
        prepared = self.prepare(X, **context)
        return call_with(self.steps[-1][1].predict_proba, prepared.X, **prepared.context)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **context: Any) -> float:
        """The accuracy of `predict`."""
        return float(np.average(self.predict(X, **context) == np.asarray(y), weights=sample_weight))


class MeasuredGenes(TransformerMixin, BaseEstimator):
    """The genes with at least two measured values. With fewer, fills would make any difference between classes."""

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        self.support_ = np.count_nonzero(~np.isnan(X), axis=0) > 1
        return self

    def get_support(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Floats) -> Floats:
        return X if self.get_support().all() else X[:, self.support_]
