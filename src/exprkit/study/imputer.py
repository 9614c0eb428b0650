"""An imputer for the samples of an AnnData."""

from typing import TYPE_CHECKING, Any

from exprkit.estimators.imputers import make_imputer
from exprkit.study.view import ExpressionView

if TYPE_CHECKING:
    from exprkit.estimators.imputers.base import BaseImputer


def imputer_for(view: ExpressionView, method: str, options: dict[str, Any], **where_taken: Any) -> "BaseImputer":
    """`make_imputer`, where an option that holds a value per sample may name a sample column."""
    imputer = make_imputer(method, options, **where_taken)
    columns = {name: options[name] for name in imputer.per_sample_options if isinstance(options.get(name), str)}
    return imputer.set_params(**{name: view.column(column).to_numpy() for name, column in columns.items()})
