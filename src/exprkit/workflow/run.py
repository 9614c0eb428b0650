"""An AnnData on its way through an analysis."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from anndata import AnnData

from exprkit.core.rng.stream import DEFAULT_SEED
from exprkit.errors import InputError
from exprkit.study.design import Design, read_design
from exprkit.study.lineage import record_lineage
from exprkit.study.record import forget, record, result_keys
from exprkit.study.view import ExpressionView, GeneAxis, expression_view
from exprkit.workflow.log import Log


@dataclass
class Run:
    """The data, which the run owns and changes, and what it has decided about them."""

    adata: AnnData
    #: The arguments of `exprkit.study.design.read_design`. Guesses join those that were given.
    columns: dict[str, Any]
    log: Log
    rng: int = DEFAULT_SEED
    n_jobs: int | None = None
    #: What was guessed from the names of columns, in sentences.
    guesses: list[str] = field(default_factory=list)
    #: Why no list of genes can be trusted, in sentences.
    distrust: list[str] = field(default_factory=list)
    #: The reason for each analysis that was left out.
    skipped: dict[str, str] = field(default_factory=dict)
    #: Results for the report that no function stores by itself.
    extras: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.columns = {option: value for option, value in self.columns.items() if value is not None}
        if isinstance(self.columns.get("covariates"), str):
            self.columns["covariates"] = [self.columns["covariates"]]

    @property
    def view(self) -> ExpressionView:
        return expression_view(self.adata)

    @property
    def design(self) -> Design:
        return read_design(self.view, **self.columns)

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Call a ``pp`` or ``tl`` function on the data, with all of the design, the seed and threads that it takes."""
        declared = inspect.signature(function).parameters
        shared = self.columns | {"rng": self.rng, "n_jobs": self.n_jobs}
        return function(self.adata, *arguments, **{name: shared[name] for name in shared if name in declared} | options)

    def attempt(self, key: str, analysis: Callable[[], object]) -> bool:
        """Do an analysis that these data may not allow, and tell whether they did."""
        try:
            analysis()
        except InputError as error:
            self.log.say(f"  Left out: {error}")
            self.skipped[key] = str(error)
        return key not in self.skipped

    def guess(self, sentence: str) -> None:
        self.guesses.append(sentence)
        self.log.note(sentence)

    def keep(self, *, genes: Any = slice(None), samples: Any = slice(None)) -> None:
        """Go on with only these."""
        self.adata = (self.adata[genes, samples] if self.view.genes_in_obs else self.adata[samples, genes]).copy()

    def forget_results(self) -> None:
        """Drop earlier analyses, which the report would otherwise show as part of this one."""
        in_use = [*self.columns.values(), *self.columns.get("covariates", ())]
        for key in result_keys(self.adata):
            forget(self.view, key, keep=[name for name in in_use if isinstance(name, str)])

    def finish(self, **params: Any) -> None:
        """Record the run as ``uns["analyze"]``."""
        self.adata.uns["analyze"] = record(
            {**self.design.params, **params, "rng": self.rng},
            source=self.adata.uns.get("read", {}).get("file"),
            command=self.log.command,
            notes=self.log.notes,
            guesses=self.guesses,
            distrust=self.distrust,
            skipped=self.skipped,
            **self.extras,
        )


def working_copy(adata: AnnData, layer: str | None = None, gene_axis: GeneAxis = None) -> AnnData:
    """A copy whose ``X`` is the matrix to analyse, and whose orientation shows. A matrix on disk stays there."""
    view = expression_view(adata, layer, gene_axis)
    copy = _on_disk_copy(adata) if adata.isbacked else adata.copy()
    if layer is not None:
        copy.X = copy.layers[layer].copy()
        copy.uns.pop("impute", None)
        if view.imputation is not None:
            copy.uns["impute"] = deepcopy(view.imputation)
    if expression_view(copy).genes_in_obs != view.genes_in_obs:
        names = ("gene", "sample") if view.genes_in_obs else ("sample", "gene")
        copy.obs_names = copy.obs_names.rename(names[0])
        copy.var_names = copy.var_names.rename(names[1])
    if layer is not None and not view.in_memory:
        # No fingerprint tells that X is now the layer.
        record_lineage(expression_view(copy), view.lineage)
    return copy


def load_if_small(adata: AnnData) -> AnnData:
    """The AnnData in memory, where every analysis works, unless its matrix is too large to be loaded."""
    view = expression_view(adata)
    return adata.to_memory() if view.is_loadable and not view.in_memory else adata


def _on_disk_copy(adata: AnnData) -> AnnData:
    """A copy with Dask arrays in place of the backed ones.

    A backed AnnData can be neither copied nor subset in place, but one of Dask arrays can.
    """
    from exprkit.study.lazy import as_dask_array

    if adata.is_view:
        raise InputError("A view of a backed AnnData cannot be analysed. Call .to_memory() on it first.")
    parts = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp")}
    layers = {name: as_dask_array(element) for name, element in adata.file._file.get("layers", {}).items()}
    X = as_dask_array(adata.file["X"])
    return AnnData(X, adata.obs.copy(), adata.var.copy(), deepcopy(adata.uns), layers=layers, **parts)
