"""What the samr functions return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from exprkit.core.arrays import Floats


class _OnDemand:
    """A field that grows with the number of permutations, and so is computed when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            return self
        value = vars(fit)[self._name] = fit.engine.large_field(self._name)
        return value


@dataclass(frozen=True, repr=False, eq=False)
class SamrFit:
    """The result of `samr`, with the fields of R's list. One that does not apply to the design is None."""

    #: The number of genes, as in R.
    n: int
    x: Floats | None
    y: Floats | None
    argy: Any
    censoring_status: Floats | None
    testStatistic: str
    nperms: int
    nperms_act: int
    all_perms_flag: bool
    tt: Floats
    numer: Floats
    sd: Floats
    sd_internal: Floats | None
    s0: float
    s0_perc: float | None
    evo: Floats
    #: For pattern discovery, a row per sample: its number from 1, and its value.
    eigengene: Floats | None
    eigengene_number: int | None
    pi0: float
    foldchange: Floats | None
    stand_contrasts: Floats | None
    depth: Floats | None
    resp_type: str
    resp_type_arg: str
    assay_type: str
    nresamp: int
    nresamp_perm: int
    #: What computed this fit. The table functions go back to it.
    engine: Any

    perms = _OnDemand()
    permsy = _OnDemand()
    ttstar = _OnDemand()
    ttstar0 = _OnDemand()
    foldchange_star = _OnDemand()
    sdstar_keep = _OnDemand()
    stand_contrasts_star = _OnDemand()
    stand_contrasts_95 = _OnDemand()

    def __repr__(self) -> str:
        return (
            f"SamrFit({self.resp_type_arg}, {self.n} genes, {self.nperms_act} permutations, s0={self.s0:.4g}, "
            f"pi0={self.pi0:.4g})"
        )


@dataclass(frozen=True, eq=False)
class SiggenesTable:
    """The result of `samr_compute_siggenes_table`. The tables have R's columns, as numbers, and may be empty."""

    genes_up: pd.DataFrame
    genes_lo: pd.DataFrame
    _colours: Callable[[], Floats | None] = field(repr=False)

    @property
    def ngenes_up(self) -> int:
        return len(self.genes_up)

    @property
    def ngenes_lo(self) -> int:
        return len(self.genes_lo)

    @cached_property
    def color_ind_for_multi(self) -> Floats | None:
        """Rows of ``genes_up`` x classes: 1 or -1 where a contrast lies beyond the middle 95% of the null's."""
        return self._colours()


@dataclass(frozen=True, eq=False)
class SAMOutput:
    """The result of `SAM` and `SAMseq`."""

    samr_obj: SamrFit
    #: R's ``del``; None if no gene is listed.
    del_: float | None
    delta_table: pd.DataFrame
    siggenes_table: SiggenesTable

    def __str__(self) -> str:
        sides = {"Genes up": self.siggenes_table.genes_up, "Genes down": self.siggenes_table.genes_lo}
        return "\n\n".join(f"{name}\n{side.to_string() if len(side) else 'none'}" for name, side in sides.items())
