"""Comparing the names of columns, and what a name says in a table of any origin."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from exprkit.io.registry import TOOLS

_LONGEST_NAME = 500
_PUNCTUATION = r"(?:[^\w\n]|_)"
_NOT_PLAIN = re.compile(r"[\W_]+")
_ID_NAME = re.compile(
    "mz|(?!s*$)(ensembl|entrez|hgnc|hugo|ncbi|refseq|uniprot|unigene|affy)?"
    "(gene|probe|probeset|protein|peptide|feature|transcript|metabolite|compound|clone|spot|row|sample)?s?"
    "(id|idref|uid|name|symbol|identifier|accession|y?orf)?s?"
)
_SAMPLE_NAME = re.compile(
    "(sample|patient|subject|participant|individual|specimen|donor|animal|mouse|run|injection|(raw|data)?file)s?"
    "(id|name|no|number|code|identifier)?s?"
)
_DESCRIPTIVE_NAME = re.compile(
    ".*description|annotation|comments?|notes?|chr|chrom|chromosome|strand|(gene|transcript|effective|protein)?length|"
    "retentiontime|adj[pq]val(ue)?|[pq]val(ue)?|padj|fdr|log2?(fc|foldchange)|foldchange|basemean|lfcse|aveexpr|"
    "molecularweight|.*detectionpval(ue)?[0-9]*"
)
#: Names that could be a sample's too count as annotations in the company of one of the others.
_IN_COMPANY = (
    ({"chr", "chrom", "chromosome", "seqnames"}, {"start", "end", "width", "pos", "position"}),
    ({"mz"}, {"rt", "mass"}),
    ({"logfc", "log2foldchange"}, {"t", "b", "f", "lr", "stat", "logcpm"}),
)
#: Words for a kind of molecule name a fraction or a treatment as well as a column of ids.
_MOLECULES = ("protein", "peptide", "metabolite", "compound", "clone", "probe", "spot", "transcript", "feature")
#: Rows or columns of these names describe the samples, even if they hold numbers.
LABEL_NAMES = (
    *("group", "groups", "class", "classes", "label", "labels", "condition", "response"),
    *("batch", "replicate", "time", "age", "sex"),
)
SAMPLE_KEYS = ("sample", "samples", "sampleid", "samplename")


def plain(name: str) -> str:
    """A name without case, spaces and punctuation."""
    return _NOT_PLAIN.sub("", name.casefold())


def words(name: str) -> list[str]:
    """The words of a name, in lower case."""
    return _NOT_PLAIN.sub(" ", re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", name)).casefold().split()


@cache
def pattern(declared: str) -> re.Pattern[str]:
    """What matches a declared name on a line of its own. Its groups are what the stars stand for."""
    alternatives = "|".join(_expression(name) for name in declared.split("|"))
    return re.compile(f"^(?:{alternatives})$", re.IGNORECASE | re.MULTILINE)


def _expression(name: str) -> str:
    """A regular expression for a name, which lets its punctuation differ and takes * for any text."""
    parts = re.findall(r"\*|[^\W_]+|(?:[^\w*]|_)+", name)
    pieces = []
    for at, part in enumerate(parts):
        if part == "*":
            pieces.append("(.*?)")
        elif part.isalnum():
            pieces.append(re.sub("(?<=[a-z])(?=[A-Z])", "[ ._]?", part))  # MaxLFQ may have become max_lfq.
        elif "*" not in parts[max(at - 1, 0) : at + 2]:
            # R puts an X in front of a name that starts with punctuation.
            pieces.append(("X?" if at == 0 else "") + f"{_PUNCTUATION}*")
        elif set(part) == {"_"} and len(part) > 1:
            pieces.append(part)
        else:
            # No more than was declared, since the name of a sample may start or end with a sign.
            pieces.append(f"{_PUNCTUATION}{{1,{len(part)}}}")
    return "".join(pieces)


class NameList:
    """The names of a header, to be searched for many declared ones."""

    def __init__(self, names: Sequence[str]) -> None:
        self._lines = "\n".join(name[:_LONGEST_NAME] for name in names)
        self._letters = plain(self._lines)

    def has(self, declared: str) -> bool:
        # Looking for the letters first is far quicker than the pattern.
        spellings = (map(plain, name.split("*")) for name in declared.split("|"))
        may_have = any(all(part in self._letters for part in parts) for parts in spellings)
        return may_have and pattern(declared).search(self._lines) is not None


def named(names: Sequence[str], declared: Iterable[str]) -> list[int]:
    """The columns that have any of the declared names, in the order of the declaration."""
    found = (at for each in declared for at, name in enumerate(names) if pattern(each).fullmatch(name))
    return list(dict.fromkeys(found))


def names_ids(name: str) -> bool:
    """Whether a column of this name holds identifiers: Gene, ID_REF, Entrez Gene ID, m/z and the like."""
    return _ID_NAME.fullmatch(plain(name)) is not None


def names_samples(name: str) -> bool:
    """Whether a column of this name holds the names of samples: Sample, Patient ID, Raw file and the like."""
    return _SAMPLE_NAME.fullmatch(plain(name)) is not None


def names_genes(name: str) -> bool:
    """Whether a column of this name holds the ids of genes, and cannot hold those of samples."""
    neutral = re.fullmatch("(row)?(id|uid|name|identifier|accession)s?", plain(name))
    return names_ids(name) and not names_samples(name) and not neutral


@cache
def _tools_annotations() -> tuple[set[str], set[str]]:
    """The tools' fixed columns: those of several words, which no sample is called, and those of one."""
    declared = [name for tool in TOOLS for name in tool.annotations if "*" not in name]
    several = {plain(name) for name in declared if len(words(name)) > 1}
    return several, set(map(plain, declared)) - several


def annotation_names(names: Sequence[str]) -> set[int]:
    """The columns whose names say that they describe the genes, even if they hold numbers."""
    keys = [plain(name) for name in names]
    known = _tools_annotations()[0].union(*(further for company, further in _IN_COMPANY if company.intersection(keys)))
    return {
        column
        for column, key in enumerate(keys)
        if key in known
        or _DESCRIPTIVE_NAME.fullmatch(key)
        or (_ID_NAME.fullmatch(key) and key not in (*_MOLECULES, "sample"))
    }


def may_name_annotation(name: str) -> bool:
    """Whether a name suits an annotation as well as a sample, so that the values must decide."""
    key = plain(name)
    return key in _MOLECULES or key in LABEL_NAMES or key in _tools_annotations()[1]
