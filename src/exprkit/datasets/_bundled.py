"""Two small real data sets. ``data/README.md`` gives their sources and terms."""

from pathlib import Path

from anndata import AnnData

from exprkit.io import read

_FOLDER = Path(__file__).parent / "data"


def _load(name: str) -> AnnData:
    adata = read(_FOLDER / f"{name}.tsv.gz", samples=_FOLDER / f"{name}.samples.tsv")
    del adata.uns["read"]
    return adata


def golub() -> AnnData:
    """Leukemia arrays: 38 samples (``obs["group"]``: 27 ALL, 11 AML) x 3051 genes, logged and standardised per array.

    From Golub et al. (1999), Science 286:531, as prepared in the R package multtest.
    """
    return _load("golub")


def yeast_alpha() -> AnnData:
    """A yeast cell-cycle time course with gaps: 18 samples (``obs["minutes"]``) x 800 genes, as log2 ratios.

    From Spellman et al. (1998), Molecular Biology of the Cell 9:3273, as prepared in the R package kohonen.
    """
    return _load("yeast_alpha")
