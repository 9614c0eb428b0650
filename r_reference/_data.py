"""Real matrices that ship with R packages, for parity tests and benchmarks. All are genes x samples."""

from functools import cache

import numpy as np

from exprkit.core.arrays import Floats, as_floats
from r_reference._session import call


@cache
def khanmiss() -> Floats:
    """The 2308 x 63 example of impute, with its own gaps."""
    source = """function() {
      data(khanmiss, package = "impute", envir = environment())
      apply(as.matrix(khanmiss[-1, -(1:2)]), 2, as.numeric)
    }"""
    return as_floats(call(source))


@cache
def all_leukemia() -> tuple[Floats, dict[str, np.ndarray]]:
    """The 12625 x 128 ALL set, with its ``lineage`` (B or T) and ``molecular`` (six classes) labels."""
    found = call("""function() {
      data(ALL, package = "ALL", envir = environment())
      samples <- Biobase::pData(ALL)
      list(x = Biobase::exprs(ALL), lineage = substr(samples$BT, 1, 1), molecular = as.character(samples$mol.biol))
    }""")
    return as_floats(found.pop("x")), found
