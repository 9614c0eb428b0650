"""Writing Weka's ARFF format."""

from pathlib import Path

import pandas as pd

from exprkit.io.assemble import unique_names
from exprkit.io.readers.arff import SAMPLE_COMMENT, quoted
from exprkit.io.writers.text import cell_text, number_rows, open_text
from exprkit.study.view import ExpressionView


def write_arff(view: ExpressionView, path: Path) -> None:
    """The genes, then each sample column as a nominal attribute. ``group`` comes last, where Weka expects the class."""
    samples = view.samples
    columns = {name: pd.Categorical(samples[name]) for name in sorted(samples, key=lambda name: name == "group")}
    columns = {name: column for name, column in columns.items() if len(column.categories)}
    levels = [[quoted(cell_text(level)) for level in column.categories] for column in columns.values()]
    kinds = ["numeric"] * len(view.genes) + ["{" + ",".join(names) + "}" for names in levels]
    names = unique_names([str(name) for name in (*view.genes.index, *columns)])
    with open_text(path) as file:
        file.write(f"@relation {quoted(path.name.partition('.')[0])}\n\n")
        file.writelines(f"@attribute {quoted(name)} {kind}\n" for name, kind in zip(names, kinds, strict=True))
        file.write("\n@data\n")
        for row, (sample, values) in enumerate(zip(samples.index, view.source()[:].T, strict=True)):
            numbers = number_rows(values[None], ",", "?")[0].as_py().replace("Inf", "Infinity")
            labels = [[*known, "?"][column.codes[row]] for known, column in zip(levels, columns.values(), strict=True)]
            file.write(f"{SAMPLE_COMMENT}{quoted(str(sample))}\n{','.join([numbers, *labels])}\n")
