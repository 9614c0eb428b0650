"""Finding a table's header, and what the names in it say."""

import re
from collections import Counter

from exprkit.errors import InputError
from exprkit.io._cells import looks_like_number
from exprkit.io._rows import Row, Rows, note_skipped

_ID_NAME = re.compile(
    "(ensembl|entrez|hgnc|hugo|ncbi|refseq|uniprot|unigene|affy)?"
    "(gene|probe|probeset|protein|peptide|feature|transcript|metabolite|compound|clone|spot|row|sample)?s?"
    "(id|idref|uid|name|symbol|identifier|accession|y?orf)?s?"
)
_DESCRIPTIVE_NAME = re.compile(
    "description|annotation|comments?|notes?|chr|chrom|chromosome|strand|(gene|transcript|effective)?length|mz|rt|"
    "retentiontime|mass|gweight|gorder|p|q|(adj)?[pq]val(ue)?|padj|fdr|log2?(fc|foldchange)|foldchange|"
    "(base)?mean|average|total|sum"
)


def plain(name: str) -> str:
    """A name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def names_ids(name: str) -> bool:
    """Whether a column of this name holds identifiers: Gene, ID_REF, Entrez Gene ID, m/z and the like."""
    return plain(name) == "mz" or (plain(name) not in ("", "s", "ss") and bool(_ID_NAME.fullmatch(plain(name))))


def annotation_names(names: list[str]) -> set[int]:
    """The columns whose names say that they describe the genes, even if they hold numbers."""
    words = [plain(name) for name in names]
    positions = {"start", "end", "pos", "position"} if {"chr", "chrom", "chromosome"} & set(words) else set()
    return {
        column
        for column, word in enumerate(words)
        if word in positions
        or (len(word) > 1 and _DESCRIPTIVE_NAME.fullmatch(word))
        or (names_ids(word) and word != "sample")
    }


def find_header(rows: Rows) -> Row:
    """The header, with an empty name put in front if R left out that of the row names. Notes the rows above it."""
    wanted = rows.reading.options.header_row
    header = _likely_header(rows.head) if wanted is None else next((row for row in rows if row.line == wanted), None)
    if header is None:
        raise InputError(f"header_row is {wanted}, but that row is blank or beyond the end.")
    note_skipped(rows.reading, [row for row in rows.head if row.line < header.line], "above the header")
    rows.reading.facts["header_row"] = header.line
    body = [row for row in rows.head if row.line > header.line and row.filled > 1]
    widths = Counter(len(row.cells) for row in body).most_common(1)
    if rows.separator is None or not widths or widths[0][0] != len(header.cells) + 1:
        return header
    corner = header.cells[0]
    if all(row.extent <= len(header.cells) for row in body):
        if not corner or names_ids(corner):
            return Row(header.line, [*header.cells, ""])
    elif not (names_ids(corner) and re.fullmatch(r"-?[0-9]*[.,][0-9]+", body[0].cells[1])):
        rows.reading.notes.append("The header is one name short, as R writes it, so the first column holds row names.")
        return Row(header.line, ["", *header.cells])
    raise InputError(
        f"The header on line {header.line} is one name short of the rows below it, and it is unclear whether the first "
        "or the last column lacks its name. Add the name."
    )


def _likely_header(head: list[Row]) -> Row:
    """The first row that spans the table, unless a later one above the numbers starts with a name such as Gene."""
    counts = Counter(column for row in head[-20:] for column, cell in enumerate(row.cells) if cell)
    used = sorted(column for column, count in counts.items() if count > 1 or len(head) < 3)[1:]
    candidates: list[Row] = []
    for row in head:
        spanned = sum(bool(cell) for cell in row.cells[used[0] if used else 1 :])
        if spanned > len(used) / 2 or (
            row.filled == len(row.cells) == len(used) > 0 and row is head[0] and len(used) > 1
        ):
            candidates.append(row)
            if len(candidates) > 1 and any(map(looks_like_number, row.cells[1:])) and not _starts_with_id_name(row):
                break
    named = [row for row in candidates if _starts_with_id_name(row)]
    uncommented = [row for row in candidates[:-1] if not row.cells[0].startswith("#")]
    return (named[-1:] or uncommented or candidates[-2:] or head)[0]


def _starts_with_id_name(row: Row) -> bool:
    return names_ids(next(filter(None, row.cells)))
