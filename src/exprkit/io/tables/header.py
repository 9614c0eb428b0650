"""Finding a table's header, and what the names in it say."""

import re
from collections import Counter

from exprkit.errors import InputError
from exprkit.io.tables.cells import looks_like_number
from exprkit.io.tables.rows import SUMMARY, Row, Rows, note_skipped

_NOT_PLAIN = re.compile(r"[\W_]+")
_ID_NAME = re.compile(
    "mz|(?!s*$)(ensembl|entrez|hgnc|hugo|ncbi|refseq|uniprot|unigene|affy)?"
    "(gene|probe|probeset|protein|peptide|feature|transcript|metabolite|compound|clone|spot|row|sample)?s?"
    "(id|idref|uid|name|symbol|identifier|accession|y?orf)?s?"
)
_DESCRIPTIVE_NAME = re.compile(
    ".*description|annotation|comments?|notes?|chr|chrom|chromosome|strand|(gene|transcript|effective|protein)?length|"
    "(row)?retentiontime|(adj|pg)?[pq]val(ue)?|padj|fdr|log2?(fc|foldchange)|foldchange|basemean|"
    ".*detectionpval(ue)?[0-9]*|"
    # The fixed names of MZmine, XCMS, DIA-NN, Spectronaut and FragPipe.
    "rowmz|(mz|rt)(med|min|max)|npeaks|n(proteotypic)?sequences|(pg)?molecularweight|proteinprobability|"
    "numberpsm|maxpepprob|referenceintensity"
)
_CHROMOSOMES = {"chr", "chrom", "chromosome", "seqnames"}
#: Rows or columns of these names describe the samples, even if they hold numbers.
LABEL_NAMES = ("group", "class", "label", "condition", "response", "batch", "replicate", "time", "age", "sex")
SAMPLE_KEYS = ("sample", "samples", "sampleid", "samplename")
#: Names that start a header and never a row of data. IDS, for one, is a gene.
_CORNERS = ("gene", "geneid", "genesymbol", "probeid", "idref", "id", *SAMPLE_KEYS)


def plain(name: str) -> str:
    """A name without case, spaces and punctuation."""
    return _NOT_PLAIN.sub("", name.casefold())


def names_ids(name: str) -> bool:
    """Whether a column of this name holds identifiers: Gene, ID_REF, Entrez Gene ID, m/z and the like."""
    return _ID_NAME.fullmatch(plain(name)) is not None


def annotation_names(names: list[str]) -> set[int]:
    """The columns whose names say that they describe the genes, even if they hold numbers."""
    words = [plain(name) for name in names]
    # These could name samples too (RT, start), so they count only in the right company.
    likely = {"start", "end", "width", "pos", "position"} if _CHROMOSOMES & set(words) else set()
    likely |= {"rt", "mass"} if "mz" in words else set()
    return {
        column
        for column, word in enumerate(words)
        if word in likely
        or word in LABEL_NAMES
        or _DESCRIPTIVE_NAME.fullmatch(word)
        or (_ID_NAME.fullmatch(word) and word != "sample")
        or (column == len(words) - 1 and re.fullmatch(SUMMARY, word))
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
    used = sorted(column for column, count in counts.items() if count > 1 or len(head) < 3)
    after_ids = used[0] + 1 if used else 1

    def spans(row: Row) -> bool:
        one_short = 1 < row.filled == len(row.cells) == len(used) - 1
        return one_short or 2 * sum(map(bool, row.cells[after_ids:])) >= len(used)

    spanning = list(filter(spans, head)) or head[:1]
    # A commented row is the header only if the numbers start right under it.
    while len(spanning) > 1 and spanning[0].cells[0].startswith("#"):
        first, second = spanning[:2]
        if _has_numbers(second) and len(first.cells) == len(second.cells) and plain(second.corner) not in _CORNERS:
            break
        del spanning[0]
    header = spanning[0]
    for row in spanning[1:]:
        if plain(header.corner) in _CORNERS:
            break
        if _has_numbers(row):
            return row if plain(row.corner) in _CORNERS and row.filled > header.filled + 1 else header
        longer = (row.filled, len(row.cells)) > (header.filled, len(header.cells))
        if plain(row.corner) in _CORNERS or (longer and (names_ids(row.corner) or not row.cells[0])):
            return row
    return header


def _has_numbers(row: Row) -> bool:
    return any(map(looks_like_number, row.cells[1:]))
