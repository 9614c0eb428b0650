"""AlphaPept's table of proteins."""

from exprkit.io.tables.rows import Row, Rows

_SUFFIX = "_LFQ"


def is_alphapept(rows: Rows, header: Row) -> bool:
    """The ids have no name, and each sample has two columns: "A_LFQ" and "A"."""
    samples = {name.removesuffix(_SUFFIX) for name in header.cells if name.endswith(_SUFFIX)}
    names = {*samples, *(sample + _SUFFIX for sample in samples)}
    return header.cells[0] in ("", "X", "Unnamed: 0") and set(filter(None, header.cells[1:])) == names
