"""Writing the Broad Institute's GCT format."""

from pathlib import Path

from exprkit.io.writers.text import line, open_text, write_gene_lines
from exprkit.study.view import ExpressionView


def write_gct(view: ExpressionView, path: Path) -> None:
    """Write version 1.2, which more programs read, if it can hold the annotations; otherwise 1.3."""
    genes, samples = view.genes, view.samples
    is_simple = samples.columns.empty and list(genes.columns) in ([], ["Description"])
    if is_simple and genes.columns.empty:
        genes = genes.assign(Description="na")
    with open_text(path) as file:
        if is_simple:
            file.write(f"#1.2\n{len(genes)}\t{len(samples)}\n")
        else:
            file.write(f"#1.3\n{len(genes)}\t{len(samples)}\t{genes.shape[1]}\t{samples.shape[1]}\n")
        file.write(line(["Name" if is_simple else "id", *genes.columns, *samples.index], "\t") + "\n")
        for name, column in samples.items():
            file.write(line([name, *["na"] * genes.shape[1], *column], "\t") + "\n")
        write_gene_lines(file, view, genes, "\t", gap="")
