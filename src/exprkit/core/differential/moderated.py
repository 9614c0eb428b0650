"""limma's moderated t and F tests of a stratum's hypotheses, on the measured values."""

import numpy as np

from exprkit.core.blocks import RowSource
from exprkit.core.differential.evidence import Evidence
from exprkit.core.differential.model import Stratum
from exprkit.core.linear.correlation import duplicate_correlation
from exprkit.core.linear.fit import fit_linear
from exprkit.core.linear.moderate import moderate


def common_correlation(values: RowSource, stratum: Stratum, weights: RowSource | None, n_jobs: int | None) -> float:
    """The correlation between two units of one subject, if the stratum has such."""
    if stratum.blocks is None:
        return 0.0
    found = duplicate_correlation(values, stratum.matrix, stratum.blocks, weights=weights, n_jobs=n_jobs).consensus
    return float(np.nan_to_num(found))


def moderated_tests(
    values: RowSource,
    stratum: Stratum,
    correlation: float,
    *,
    weights: RowSource | None = None,
    trend: bool = False,
    robust: bool = False,
    n_jobs: int | None = None,
) -> dict[int, Evidence]:
    """Test each hypothesis on the genes x units."""
    asked = stratum.hypotheses
    joint = [place for place, one in asked.items() if one.is_joint]
    fit = fit_linear(
        values,
        stratum.matrix,
        contrasts=np.hstack([one.shown for one in asked.values()]),
        hypotheses=[asked[place].matrix for place in joint],
        weights=weights,
        blocks=stratum.blocks,
        correlation=correlation,
        absorbed=stratum.absorbed,
        n_jobs=n_jobs,
    )
    tests = moderate(fit, trend=trend, robust=robust)
    cuts = np.cumsum([one.shown.shape[1] for one in asked.values()])[:-1]
    found = {}
    for place, effects, errors in zip(asked, np.hsplit(fit.coefficients, cuts), np.hsplit(tests.se, cuts), strict=True):
        if place in joint:
            number = joint.index(place)
            df = fit.joint_df[:, number], fit.df_residual + tests.prior.df
            found[place] = Evidence.of_f(tests.f_test(number)[0], df, effects, errors)
        else:
            found[place] = Evidence.of_t(effects[:, 0], errors[:, 0], tests.df_total)
    return found
