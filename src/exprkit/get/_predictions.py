"""The table of what a model predicted."""

import pandas as pd
from anndata import AnnData

from exprkit.errors import InputError


def predictions(result: AnnData) -> pd.DataFrame:
    """A row for each sample of a result of `exprkit.predict`.

    Its columns are ``predicted``, ``p_<class>`` for each class, ``closest``, ``unlike_training`` (the reason why a
    sample has no class, or "") and, if the predictions were scored, the ``known`` class.

    Examples
    --------
    >>> import exprkit as ek
    >>> adata = ek.datasets.simulate(300)
    >>> training, new = adata[::2].copy(), adata[1::2].copy()
    >>> ek.tl.classify(training, "group", n_folds=0)
    >>> result = ek.predict(training, new, verbose=False)
    >>> ek.get.predictions(result)["predicted"].tolist()
    ['g1', 'g1', 'g1', 'g1', 'g1', 'g2', 'g2', 'g2', 'g2', 'g2']
    """
    if "predict" not in getattr(result, "uns", {}):
        raise InputError("Expected the AnnData that exprkit.predict returns.")
    record, samples = result.uns["predict"], pd.DataFrame(result.obs)
    probabilities = pd.DataFrame(result.obsm["probabilities"], samples.index, record["classes"]).add_prefix("p_")
    table = pd.concat([samples[["predicted"]], probabilities, samples[["closest"]]], axis=1)
    table["unlike_training"] = samples["unlike_training"].astype(str)
    if "known" in record:
        table["known"] = pd.Series(record["known"], samples.index).where(record["known"] != "")
    return table.rename_axis("sample")
