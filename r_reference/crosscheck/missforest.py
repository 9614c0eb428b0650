"""missForest in both languages. On numeric data no cell may differ."""

import numpy as np
import pandas as pd

from exprkit.r import missForest as ours
from r_reference._missforest import missForest as in_r
from r_reference.crosscheck.comparison import Comparison, timed


def crosscheck(x: pd.DataFrame, groups: pd.Categorical | None, seed: int) -> Comparison:
    """Compare every cell at R's defaults. The groups are not used."""
    result, our_seconds = timed(lambda: ours(x, seed=seed))
    from_r, r_seconds = timed(lambda: in_r(x, seed=seed))
    differences = np.abs(result.ximp.to_numpy() - from_r.ximp.to_numpy())
    unexplained = [f"{x.index[row]}, {x.columns[column]}" for row, column in np.argwhere(differences != 0)]
    n_gaps = int(x.isna().to_numpy().sum())
    return Comparison("filled cells", n_gaps, float(differences.max()), our_seconds, r_seconds, {}, unexplained)
