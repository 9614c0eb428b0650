"""The command that applies a saved model."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import exprkit as ek
from exprkit.cli._console import show_table
from exprkit.cli._options import Backed, Overwrite, Source
from exprkit.cli._output import check_free, write_together
from exprkit.cli._start import load
from exprkit.workflow.folder import ResultsFolder

if TYPE_CHECKING:
    from anndata import AnnData

_TABLE_ENDINGS = {".tsv", ".csv", ".txt", ".xlsx"}
#: Beside a file of predictions, no more samples than this are printed.
_SHOWN = 10


def predict(
    context: Context,
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json of an analysis.", show_default=False)],
    source: Source,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Known classes, to score against.")] = None,
    align_cohort: Annotated[
        bool, Option("--align-cohort", help="Remove each gene's shift too: for a whole cohort from another lab.")
    ] = False,
    gene_symbols: Annotated[str | None, Option(metavar="COLUMN", help="Match genes by this column.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="OUT", help="A tsv, csv or xlsx table, or else a folder.")
    ] = None,
    log: Annotated[
        bool | None, Option("--log/--no-log", help="The values are unlogged, or are logs.", show_default=False)
    ] = None,
    overwrite: Overwrite = False,
    backed: Backed = False,
) -> None:
    """Classify new samples with a saved model.

    Each sample is prepared alone, as the training samples were, in any unit and logged or not. One that is unlike
    them gets no class, and the reason. A folder also gets a report; so does a table with --group, beside it.

    \b
    Examples:
      exprkit predict results/model.json new_samples.tsv -o predictions.tsv
      exprkit predict results/model.json cohort.tsv --samples cohort_sheet.tsv --group diagnosis -o validation
    """
    folder, paths = None, {}
    if out is not None and _TABLE_ENDINGS.isdisjoint(ending.lower() for ending in out.suffixes):
        if out.resolve() == model.resolve().parent:
            raise ek.InputError(f"{out} holds the model, and its results would be replaced. Choose another folder.")
        inputs = [path for path in (model, source.file, source.samples) if path is not None]
        folder = ResultsFolder.claim(out, overwrite=overwrite, inputs=inputs)
    elif out is not None:
        paths = {"predictions.tsv": out} | ({} if group is None else {"report.html": out.with_suffix(".html")})
        for path in paths.values():
            check_free(path, overwrite)

    fitted = ek.estimators.load_model(model)
    options: dict[str, Any] = {"align_cohort": align_cohort, "gene_symbols": gene_symbols, "log": log}
    result = ek.predict(fitted, load(source, context.obj, backed=backed), group, **options, verbose=context.obj)
    table = ek.get.predictions(result)
    files: dict[str, Any] = {
        "predictions.tsv": partial(ek.io.write_table, table),
        "report.html": lambda to: ek.report.write(result, to),
    }
    if folder is not None:
        folder.write(files | {"result.h5ad": partial(ek.write, result)}, context.obj)
    write_together({path: files[name] for name, path in paths.items()}, overwrite)

    shown = table if out is None else table.head(_SHOWN)
    first = f"; the first {_SHOWN} of {len(table):,}" * (len(shown) < len(table))
    unused = [] if shown["unlike_training"].any() else ["closest", "unlike_training"]
    show_table(f"Predicted classes, and the probability of each class{first}:", shown.drop(columns=unused))
    _show_scores(result)
    if out is not None:
        written = ", ".join(map(str, paths.values())) or f"{', '.join(files)}, result.h5ad to {out}"
        print(f"\nWrote {written}")


def _show_scores(result: "AnnData") -> None:
    import pandas as pd

    classes = result.uns["predict"]["classes"]
    scores = result.uns["predict"].get("scores")
    if scores is not None:
        confusion = pd.DataFrame(scores["confusion"], pd.Index(classes, name="known / predicted"), classes)
        show_table("Samples by their known and their predicted class:", confusion)
        positive = f"; the positive class is {classes[1]}" * (len(classes) == 2)
        show_table(f"Scores, with 95% intervals{positive}:", scores["intervals"].rename_axis("score"))
        print(f"\n{scores['verdict']}")
