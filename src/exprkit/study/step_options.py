"""What the estimator of a step is told of the matrix and the design."""

from typing import Any

from exprkit.study.design import Design, covariate_columns
from exprkit.study.view import ExpressionView


def scale_options(view: ExpressionView) -> dict[str, Any]:
    return {"scale": view.scale.name, "zeros_are_gaps": view.scale.zeros_are_gaps}


def pseudocount(view: ExpressionView) -> float | None:
    """For logs of counts, what was added before they were taken. Counts whose zeros were gaps needed nothing."""
    if view.scale.origin != "counts":
        return None
    return 0.0 if view.lineage.start is not None and view.unprepared().scale.zeros_are_gaps else 1.0


def covariate_names(view: ExpressionView, design: Design, *options: str) -> list[str]:
    """The columns of the covariates, and those that these options of the design name."""
    names = [name for term in design.params.get("covariates", ()) for name in covariate_columns(term, design.table)]
    names += [design.params[option] for option in options if option in design.params]
    return list(dict.fromkeys(str(view.column(name).name) for name in names))


def batch_options(view: ExpressionView, design: Design) -> dict[str, Any]:
    """The options of `BatchCorrector` that remove the design's batch and protect the rest of it."""
    return {
        "batch": str(view.column(design.params["batch"]).name),
        "by_class": design.classes is not None,
        "covariates": covariate_names(view, design, "outcome", "time"),
        "strict": False,
        **scale_options(view),
    }
