"""Every method through every interface that offers it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

import exprkit as ek
from exprkit import estimators
from exprkit.estimators._selectors import SELECTORS
from exprkit.estimators.imputers import IMPUTERS, make_imputer
from exprkit.tl._propagate_labels import METHODS

Call = Callable[[AnnData], Any]


@dataclass(frozen=True)
class Job:
    """Each call takes a `study`. The command's words follow the name of the input file."""

    name: str
    needs_gaps: bool
    anndata: Call | None
    estimator: Call | None = None
    r_shaped: Call | None = None
    command: str | None = None


def study(n_genes: int, n_samples: int, missing: float) -> AnnData:
    """Two classes, of which a fifth is also in ``known``, and a time."""
    adata = ek.datasets.simulate(n_genes, [n_samples // 2] * 2, changed=0.1, missing=missing, rng=2027)
    adata.layers.pop("truth", None)
    adata.obs["known"] = adata.obs["group"].where(np.arange(n_samples) % 5 == 0)
    adata.obs["time"] = np.arange(n_samples)
    return adata


def _on_copy(function: Callable[..., Any], *arguments: Any, **options: Any) -> Call:
    return lambda adata: function(adata.copy(), *arguments, **options)


def _fit(make: Callable[[], Any], labels: str = "group") -> Call:
    return lambda adata: make().fit(adata.X, adata.obs[labels].cat.codes.to_numpy())


def _samr(adata: AnnData) -> Any:
    data = {"x": adata.X.T, "y": adata.obs["group"].cat.codes.to_numpy() + 1, "logged2": True}
    fit = ek.r.samr(data, resp_type="Two class unpaired", random_seed=1)
    return ek.r.samr_compute_siggenes_table(fit, 0, data, ek.r.samr_compute_delta_table(fit), all_genes=True)


_R_IMPUTERS: dict[str, Call] = {
    "knn": lambda adata: ek.r.impute_knn(adata.X.T, maxp=adata.n_vars),
    "mice": lambda adata: ek.r.mice(adata.X.T, seed=1),
    "missforest": lambda adata: ek.r.missForest(adata.X.T, seed=1),
}

JOBS = [
    *(
        Job(
            f"impute, {method}",
            True,
            _on_copy(ek.pp.impute, method, **({"time": "time"} if method == "pknn" else {})),
            _fit(partial(make_imputer, method, {})),
            _R_IMPUTERS.get(method),
            f"impute --method {method} -o out.h5ad" + " --time time" * (method == "pknn"),
        )
        for method in IMPUTERS
    ),
    Job("SAM", False, _on_copy(ek.tl.sam, "group"), _fit(estimators.SAMSelector), _samr, "sam --group group"),
    *(
        Job(
            f"select genes, {method}",
            False,
            _on_copy(ek.tl.select_genes, "group", method=method, n_genes=5, n_folds=0),
            _fit(partial(selector, n_genes=5)),
            command=f"select-genes --group group --method {method} --n-genes 5 --folds 0",
        )
        for method, selector in SELECTORS.items()
    ),
    *(
        Job(
            f"propagate labels, {method}",
            False,
            _on_copy(ek.tl.propagate_labels, "known", method=method),
            _fit(getattr(estimators, name), "known"),
            command=f"propagate-labels --known known --method {method}",
        )
        for method, name in METHODS.items()
    ),
    Job(
        "C4.5",
        False,
        None,
        _fit(estimators.C45Classifier),
        lambda adata: ek.r.J48("cls ~ .", adata.to_df().assign(cls=adata.obs["group"])),
    ),
    Job(
        "multistep tree",
        False,
        _on_copy(ek.tl.multistep_tree, "group", n_folds=0),
        _fit(estimators.MultistepTreeClassifier),
        command="multistep-tree --group group --folds 0",
    ),
    Job(
        "compare two imputers",
        True,
        _on_copy(ek.tl.compare_imputers, ["bpca", "gene_mean"], repeats=2),
        command="compare-imputers --method bpca --method gene_mean --repeats 2",
    ),
    Job(
        "cross-validate SAM + C4.5",
        False,
        _on_copy(ek.tl.compare_classifiers, "group", ["sam_c45"], repeats=1),
        command="compare-classifiers --group group --method sam_c45 --repeats 1",
    ),
]
