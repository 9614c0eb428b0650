"""``samr.pvalues.from.perms``, ``samr.estimate.depth``, ``samr.norm.data`` and ``samr.plot``."""

from typing import TYPE_CHECKING, Any

import numpy as np

from exprkit.core.arrays import Floats
from exprkit.core.sam.counts import sequencing_depth
from exprkit.errors import InputError
from exprkit.r._matrix import labelled_like, numeric_matrix
from exprkit.r._notices import with_notices
from exprkit.r._samr_fit import counts_that_mislead
from exprkit.r._samr_results import SamrFit
from exprkit.r._samr_tables import called_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UP = "#D55E00"
_DOWN = "#0072B2"


def samr_pvalues_from_perms(tt: Any, ttstar: Any) -> Floats:
    """Each gene's share of all null scores that lie further from 0, as R's ``samr.pvalues.from.perms`` gives it.

    Parameters
    ----------
    tt, ttstar
        Those fields of the result of `samr`.

    Returns
    -------
    The p-values. As in R, a tie counts half and one over the number of genes is added, so they can just exceed 1.
    """
    null = numeric_matrix(ttstar, "ttstar")
    scores = np.abs(numeric_matrix(np.reshape(tt, (-1, 1)), "tt")).ravel()
    if scores.size != len(null) or np.isnan(scores).any() or np.isnan(null).any():
        raise InputError(f"ttstar needs a row for each of the {scores.size} scores in tt, and neither may have gaps.")
    ascending = np.sort(np.abs(null), axis=None)
    nearer = (ascending.searchsorted(scores, "left") + ascending.searchsorted(scores, "right")) / 2
    return (null.size - nearer + null.shape[1]) / null.size


def _counts(x: Any) -> Floats:
    counts = numeric_matrix(x, "x")
    if not (counts >= 0).all():
        raise InputError("x must hold counts, without gaps or negative values.")
    return counts


@with_notices
def samr_estimate_depth(x: Any) -> Floats:
    """Each sample's sequencing depth relative to the mean, as R's ``samr.estimate.depth`` gives it.

    Parameters
    ----------
    x
        Counts, genes x samples.
    """
    counts = _counts(x)
    return sequencing_depth(np.delete(counts, counts_that_mislead(counts, counts.shape[1] // 2), axis=0))


@with_notices
def samr_norm_data(x: Any, depth: Any = None) -> Any:
    """Anscombe's transform of the counts, over the root of each sample's depth, as R's ``samr.norm.data`` gives it.

    Parameters
    ----------
    x
        Counts, genes x samples. A DataFrame gives one back.
    depth
        A positive number for each sample; by default `samr_estimate_depth`.
    """
    counts = _counts(x)
    depth = samr_estimate_depth(counts) if depth is None else np.ravel(depth)
    if depth.shape != counts.shape[1:] or depth.dtype.kind not in "iuf" or not (np.isfinite(depth) & (depth > 0)).all():
        raise InputError(f"depth needs a positive number for each of the {counts.shape[1]} columns of x.")
    relative_depth = depth / np.exp(np.log(depth).mean())
    return labelled_like(2 * np.sqrt(counts + 3 / 8) / np.sqrt(relative_depth), x)


def samr_plot(
    samr_obj: SamrFit, del_: float | None = None, min_foldchange: float = 0, *, ax: "Axes | None" = None
) -> "Axes":
    """Observed against expected scores, with the genes that a delta calls, as R's ``samr.plot`` draws them.

    Parameters
    ----------
    samr_obj
        The result of `samr`.
    del_
        Delta; R's ``del``. With None, as from a `SAM` that lists nothing, no band is drawn.
    min_foldchange
        For two classes, the least fold change that a called gene needs; 0 for none.
    ax
        The axes to draw on; by default those of a new figure.
    """
    down, up = called_at(samr_obj, np.inf if del_ is None else del_, min_foldchange)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    expected = np.empty(samr_obj.n)
    expected[np.argsort(samr_obj.tt, kind="stable")] = samr_obj.evo
    others = np.delete(np.arange(samr_obj.n), np.concatenate([down, up]))
    for genes, colour, label in ((others, "grey", None), (up, _UP, "up"), (down, _DOWN, "down")):
        ax.scatter(expected[genes], samr_obj.tt[genes], 10, colour, label=label and f"{genes.size:,} {label}")
    ends = samr_obj.evo[[0, -1]]
    ax.plot(ends, ends, color="black", linewidth=0.8)
    for shift in () if del_ is None else (-del_, del_):
        ax.plot(ends, ends + shift, color="black", linewidth=0.8, linestyle="--")
    ax.set(xlabel="expected score", ylabel="observed score")
    ax.legend(frameon=False, loc="upper left")
    return ax
