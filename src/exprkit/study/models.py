"""Making a model that stands alone from a fold's steps and a classifier fitted after them."""

from typing import Any

import numpy as np
import pandas as pd

from exprkit.estimators.model import Model
from exprkit.estimators.model_file import model_state
from exprkit.estimators.new_samples import preparation_mark
from exprkit.study.folds import Fold, Folds
from exprkit.study.view import ExpressionView


def model_of(view: ExpressionView, folds: Folds, fold: Fold, *fitted: Any) -> Model:
    """The model of a fold's steps, then any further fitted transformers, and last a fitted classifier."""
    design = folds.design
    members = pd.DataFrame({"label": view.groups(design.params["groupby"]), "class": design.classes}).dropna()
    model = Model(
        classes=np.array(design.class_names, dtype=object)[fitted[-1].classes_],
        steps=(*(step for _, step in fold.pipeline.steps), *fitted[:-1]),
        classifier=fitted[-1],
        n_genes=len(view.genes),
        genes=view.genes.index.astype(str).to_numpy(dtype=object),
        symbols=folds.symbols,
        scale=folds.scale,
        profile=fold.profile,
        pooling={label: name for label, name in members.to_numpy() if label != name} or None,
        mark=preparation_mark(view.adata, view.layer),
    )
    # Where the input of the logs is no longer there, the folds start from the logs.
    return model.after_logs(view.adata.uns["log2"]) if folds.scale.origin and "log2" in view.adata.uns else model


def stored_model(view: ExpressionView, folds: Folds, whole: Fold, *fitted: Any) -> dict[str, Any]:
    """`model_of` as the ``model`` entry of a record, which `exprkit.estimators.load_model` opens."""
    return model_state(model_of(view, folds, whole, *fitted))
