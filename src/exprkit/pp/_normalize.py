"""Making samples comparable."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from exprkit.core.arrays import Floats
from exprkit.core.blocks import gaps_per_sample
from exprkit.core.correction.normalisers import LEAST_GENES
from exprkit.errors import ExprkitWarning
from exprkit.estimators import Normalizer
from exprkit.study.blocks import as_stored, two_ways
from exprkit.study.lineage import Step
from exprkit.study.scale_guess import some_rows
from exprkit.study.step_options import pseudocount, scale_options
from exprkit.study.steps import store_step
from exprkit.study.view import ExpressionView, GeneAxis, expression_view

#: With this share of zeros, logs are of x + 1.
_SOME_ZEROS = 0.01
#: With this share, the ratios of the other values no longer show a sample's level.
_MOSTLY_ZEROS = 0.4

_HOW = {
    "mode": "by the mode of its log ratios, over the genes that change least",
    "tmm": "by the trimmed mean of its log ratios (TMM)",
    "median": "by its median",
    "total": "by its total",
    "pqn": "by its median ratio to the typical sample (PQN)",
    "quantile": "to the mean distribution of all (quantile normalisation)",
    "cyclic_loess": "by cyclic loess",
}


def normalize(
    adata: AnnData,
    method: str | None = None,
    *,
    layer: str | None = None,
    key_added: str | None = None,
    gene_axis: GeneAxis = None,
) -> None:
    """Remove differences in the amount of material or the depth of sequencing. See :doc:`/methods/normalisation`.

    The values stay on their scale, logged or not, and gaps stay gaps. Fractions, percentages, and linear and
    standardised values are left as they are. Values with zeros or negative numbers are best normalised before logs.

    Parameters
    ----------
    adata
        The data, in memory or not.
    method
        By default "mode", which holds when many genes change one way; for counts and their logs "tmm", or "total" if
        they are as shallow as those of single cells. Also "median", "pqn", "quantile" and "cyclic_loess".
    layer, key_added, gene_axis
        As in `exprkit.pp.impute`.

    Returns
    -------
    Nothing. It stores the normalised matrix, its input as :doc:`/scale` describes, and
    ``uns["normalize"]`` with ``applied``, the ``method`` in effect and a ``note`` in words. A method that only scales
    each sample also stores ``obs["size_factor"]``, by which the unlogged values were divided.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.X = 2**adata.X
    >>> adata.X[0] *= 4  # four times the material
    >>> ek.pp.normalize(adata)
    >>> adata.obs["size_factor"].round().tolist()[:3]
    [4.0, 1.0, 1.0]
    """
    view = expression_view(adata, layer, gene_axis)
    matrix = two_ways(view)
    gaps_per_sample(matrix.by_gene, view.genes.index, view.samples.index, 1)
    chosen, added = method, pseudocount(view)
    if added is None and _are_logs_plus_one(view):
        # A shift would move their zeros apart, and make every sparse gene differ with the depth.
        added = 1.0
        chosen = method or ("total" if np.mean(some_rows(view) == 0) > _MOSTLY_ZEROS else "mode")
    normalizer = Normalizer(chosen, **scale_options(view), pseudocount=added).fit_blocks(matrix, view.scale)
    step = Step.of(
        "normalize", normalizer.get_params() | {"method": normalizer.method_ or method}, _note(view, normalizer)
    )
    if normalizer.method_ is None and method is not None:
        warnings.warn(step.note, ExprkitWarning, stacklevel=2)
    factors = normalizer.size_factors_
    store_step(
        view,
        step,
        matrix=None if normalizer.method_ is None else _normalised(view, normalizer),
        key_added=key_added,
        params={"method": method},
        applied=normalizer.method_ is not None,
        method=normalizer.method_,
        outputs={} if factors is None else {"samples": ["size_factor"]},
    )
    if factors is not None:
        view.samples["size_factor"] = factors


def _are_logs_plus_one(view: ExpressionView) -> bool:
    """Whether the logs rest on a floor of zeros, as those of x + 1 do."""
    if not view.scale.is_log or view.scale.origin is not None or view.scale.zeros_are_gaps:
        return False
    rows = some_rows(view)
    return not (rows < 0).any() and bool(np.mean(rows == 0) > _SOME_ZEROS)


def _note(view: ExpressionView, normalizer: Normalizer) -> str:
    if normalizer.method_ is None:
        if view.scale.is_log or view.scale.needs_logs:
            return f"Fewer than {LEAST_GENES} genes are measured and vary, so the samples were not normalised."
        return f"The values are {view.scale.description}, so they were not normalised."
    factors = normalizer.size_factors_
    sizes = "" if factors is None else f" The size factors run from {factors.min():.2g} to {factors.max():.3g}."
    return f"Each sample was normalised {_HOW[normalizer.method_]}.{sizes}"


def _normalised(view: ExpressionView, normalizer: Normalizer) -> Any:
    """The new matrix, laid out as the old. Scaling keeps a sparse one sparse, and one on disk is made as it is read."""
    stored, factors, matrix = view.stored, normalizer.size_factors_, two_ways(view)
    normaliser: Any = normalizer.normaliser_
    if factors is None:
        by_sample = matrix.converted(partial(_on_samples, normaliser)).by_sample
        return view.turn(as_stored(view, by_sample).T)
    if sparse.issparse(stored) and view.scale.needs_logs:
        return view.turn(view.turn(stored).multiply(1 / factors)).asformat(stored.format)
    by_gene = matrix.converted(partial(normaliser.encoding.lowered, shifts=np.log2(factors))).by_gene
    return view.turn(as_stored(view, by_gene))


def _on_samples(normaliser: Callable[[Floats], Floats], samples: Floats) -> Floats:
    return normaliser(samples.T).T
