"""Checking the samples and their sheet before anything is concluded from them."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from exprkit.study.contrast import Groups
from exprkit.study.design import read_design
from exprkit.study.record import check_key, store
from exprkit.study.view import GeneAxis, expression_view
from exprkit.tl._findings import findings_table
from exprkit.tl._sample_findings import SampleChecks
from exprkit.tl._sheet_findings import SheetChecks


def check_samples(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Groups = None,
    reference: Any = None,
    outcome: str | None = None,
    time: str | None = None,
    covariates: str | Sequence[str] | None = None,
    batch: str | None = None,
    subject: str | None = None,
    pairs: str | None = None,
    blocks: str | None = None,
    layer: str | None = None,
    key_added: str = "check_samples",
    gene_axis: GeneAxis = None,
) -> None:
    """Name the samples and the columns of the sheet that could mislead an analysis. See :doc:`/methods/sample-checks`.

    It finds failed, outlying and unlogged samples, near duplicates, samples that lie in another class, columns that
    explain a main component, and columns that go with the classes. It changes no value and removes no sample.

    Parameters
    ----------
    adata
        The data, on any scale, with or without gaps, in memory or not. Fills count as gaps.
    groupby, groups, reference, outcome, time, covariates, batch, subject, pairs, blocks
        The design, as in `exprkit.analyze`. What it already allows for raises no alarm.
    layer, gene_axis
        As in `exprkit.pp.impute`.
    key_added
        The name of the result.

    Returns
    -------
    Nothing. It stores the samples' principal components as ``obsm["check_samples_pca"]``, and
    ``uns["check_samples"]`` with:

    ``findings``
        A row for each, the gravest first: ``severity`` ("critical", "warning" or "note"), ``check``, ``sample``,
        ``column``, ``value`` and ``message``.
    ``samples``
        For each sample ``measured``, ``level``, ``distance``, ``nearest``, ``duplicate_set``, ``resembles``, ``flags``.
    ``variance_ratio``, ``associations``
        Each component's share of the variance, and how much of it each column explains (``r2``, ``pval``).
    ``n_genes``
        How many genes the checks rest on.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> adata.X[1] = adata.X[0]  # one sample twice
    >>> ek.tl.check_samples(adata, "group")
    >>> adata.uns["check_samples"]["findings"]["check"].tolist()
    ['duplicate']
    """
    view, key = expression_view(adata, layer, gene_axis), check_key(key_added)
    adjusting: dict[str, Any] = {
        "covariates": covariates,
        "batch": batch,
        "subject": subject,
        "pairs": pairs,
        "blocks": blocks,
    }
    design = read_design(view, groupby, groups=groups, reference=reference, outcome=outcome, time=time, **adjusting)
    samples = SampleChecks(view, design)
    scores, shares = samples.components
    sheet = SheetChecks(view, design, scores, shares)
    of_samples = list(samples.findings())
    store(
        view,
        key,
        {**design.params, "layer": layer},
        sample_arrays={f"{key}_pca": scores},
        findings=findings_table([*sheet.findings(), *of_samples]),
        associations=sheet.associations(),
        variance_ratio=shares,
        n_genes=len(samples.logs),
        samples=samples.table(of_samples),
    )
