"""Simulated expression matrices with a known truth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from exprkit.core.arrays import check_count, check_fraction
from exprkit.core.rng.stream import DEFAULT_SEED, Seed, as_stream
from exprkit.errors import InputError


def simulate(
    n_genes: int = 1000,
    group_sizes: Sequence[int] = (10, 10),
    *,
    changed: float = 0.05,
    effect: float = 1.5,
    n_factors: int = 3,
    missing: float = 0.0,
    rng: Seed = DEFAULT_SEED,
) -> AnnData:
    """Log2 intensities: a level per gene, shared factors, group effects and normal noise.

    Parameters
    ----------
    n_genes
        The number of genes.
    group_sizes
        Samples per group. The groups are named g1, g2, ... in ``obs["group"]``.
    changed
        The share of genes that differ between groups, marked in ``var["changed"]``.
    effect
        How far each changed gene moves up or down, in one of the groups after the first.
    n_factors
        Hidden factors that make genes correlate.
    missing
        The share of cells hidden at random. ``layers["truth"]`` then keeps the complete matrix.
    rng
        The seed.
    """
    random = as_stream(rng).generator()
    n_genes = check_count("n_genes", n_genes)
    if np.ndim(group_sizes) != 1 or not len(group_sizes):
        raise InputError(f"group_sizes must list the samples per group, such as (10, 10); got {group_sizes!r}.")
    groups = np.repeat(np.arange(len(group_sizes)), [check_count("group_sizes", size) for size in group_sizes])
    shape = (groups.size, n_genes)
    X = random.normal(8, 1.5, n_genes) + random.normal(0, 1, shape) * random.uniform(0.2, 0.6, n_genes)
    X += random.normal(0, 1, (groups.size, n_factors)) @ random.normal(0, 0.25, (n_factors, n_genes))

    n_changed = round(check_fraction("changed", changed) * n_genes) if len(group_sizes) > 1 else 0
    genes = random.choice(n_genes, n_changed, replace=False)
    moved_in = 1 + np.arange(n_changed) % max(1, len(group_sizes) - 1)
    X[:, genes] += (groups[:, None] == moved_in) * random.choice([-effect, effect], n_changed)

    names = [f"g{i + 1}" for i in range(len(group_sizes))]
    adata = AnnData(
        X,
        obs=pd.DataFrame({"group": pd.Categorical.from_codes(groups, names)}, index=_numbered("sample", groups.size)),
        var=pd.DataFrame({"changed": np.isin(np.arange(n_genes), genes)}, index=_numbered("gene", n_genes)),
    )
    if check_fraction("missing", missing):
        adata.layers["truth"] = X.copy()
        adata.X = np.where(random.random(shape) < missing, np.nan, X)
    return adata


def _numbered(kind: str, count: int) -> pd.Index:
    return pd.Index([f"{kind}{i + 1}" for i in range(count)], name=kind)
