"""What the columns of a sample sheet are for, guessed from their names. Every such guess is made here.

A name only nominates a column. It is taken if its values fit the part too.
"""

import re
from collections.abc import Collection, Iterator
from itertools import product

import numpy as np
import pandas as pd

from exprkit.study.times import parsed_times

#: What may follow a name. GEOquery ends every characteristic with its channel, as in "batch:ch1".
_ENDING = r"( ?(id|no|nr|num|number|name|code))?( ch[12])?"
_BIOLOGICAL_REPLICATE = r"bio(l|logical)? ?rep(l|licate)?"
#: For each part, the names that columns have for it, the plainest first.
_NAMES = {
    "batch": (
        r"(\w+ )*batch( ?\d)?",
        r"(\w+ )?plate",
        r"(tmt ?)?plex|tmt( set)?|mixture",
        r"chip|slide|sentrix|flow ?cell|lane|(seq|sequencing) run",
        r"(run|scan|processing|extraction|hybridi[sz]ation|sequencing|acquisition) ?(date|day)",
    ),
    "subject": (r"subj(ect)?|patient|donor|individual|participant|person|volunteer", r"animal|mouse|rat|pair|case id"),
    "replicates": (r"(bio(logical)? ?|source |parent )?sample|specimen|aliquot of", _BIOLOGICAL_REPLICATE),
    "specimen number": (_BIOLOGICAL_REPLICATE, r"rep(licate)?"),
    "run number": (r"tech(nical)? ?rep(l|licate)?|injection",),
    "time": (r"(time ?point|time|minutes?|hours?|days?|weeks?)( (in )?(s|sec|min|h|hr|hrs|d|minutes|hours|days))?",),
    "order": (r"(injection|inj|run|acquisition|analysis|analytical) ?(order|sequence|index)", r"order|injection"),
    "roles": (r"(sample ?)?(type|role|class|category|group)",),
}
_ROLE_WORDS = {
    "pool": re.compile(
        r"((pooled|pool|study) ?)?qc( ?(pool|sample))?|quality control|pool(ed)?( sample)?|plate control"
    ),
    "blank": re.compile(r"((solvent|extraction|process|method|procedural) ?)?blank"),
}


def _words(name: object) -> str:
    """A name in lower case, with single spaces between its words: "injectionOrder" is "injection order"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))).lower()


def _named_for(part: str, table: pd.DataFrame, taken: Collection[str]) -> Iterator[str]:
    for pattern in _NAMES[part]:
        matching = re.compile(f"({pattern}){_ENDING}")
        yield from (name for name in table if name not in taken and matching.fullmatch(_words(name)))


def _role_of(text: object) -> str:
    words = _words(text).rstrip("0123456789 ")
    return next((role for role, pattern in _ROLE_WORDS.items() if pattern.fullmatch(words)), "study")


def roles_in(column: pd.Series) -> pd.Series:
    """For each sample "pool", "blank" or "study", by a column that says what kind of sample it is."""
    return column.astype(object).map(_role_of)


def guess_roles(table: pd.DataFrame, groupby: str | None, asked_for: Collection[str]) -> tuple[pd.Series, str] | None:
    """Each sample's role and where it was read, if there are pools or blanks.

    ``asked_for`` holds the classes that the user named, which are part of the study whatever they are called.
    """
    labels = table[groupby] if groupby is not None else pd.Series(np.nan, table.index)
    columns = dict.fromkeys([*_named_for("roles", table, ()), *filter(None, [groupby])])
    sources = {f"the column {name!r}": roles_in(table[name]) for name in columns}
    # A name such as "QC_03" or "batch1_blank2" counts only for a sample that has no class.
    parts = table.index.to_series().map(lambda name: {_role_of(word) for word in _words(name).split()})
    by_name = parts.map(lambda roles: next((role for role in ("blank", "pool") if role in roles), "study"))
    sources["the name"] = by_name.where(labels.isna(), "study")
    for source, found in sources.items():
        roles = found.where(~labels.astype(str).isin(asked_for), "study")
        in_study = roles == "study"
        leaves_classes = groupby is None or labels[in_study].nunique() > 1
        if 0 < (~in_study).sum() < len(table) and leaves_classes:
            return roles, source
    return None


def guess_batches(table: pd.DataFrame, classes: pd.Series, taken: Collection[str]) -> list[str]:
    """The columns that put most samples of each class in one of several batches, of two or more on average."""
    return [
        name
        for name in dict.fromkeys(_named_for("batch", table, taken))
        if (table[name].notna().groupby(classes).mean() > 0.5).all()
        and 1 < table[name].nunique() <= table[name].count() / 2
    ]


def guess_subject(table: pd.DataFrame, classes: pd.Series, taken: Collection[str]) -> str | None:
    """A column in which some subjects have several samples. One that merely restates the classes is none."""
    for name in _named_for("subject", table, taken):
        subjects = table[name].dropna()
        restates_classes = classes.nunique() > 1 and subjects.groupby(classes, observed=True).nunique().max() == 1
        if 1 < subjects.nunique() < len(subjects) and not restates_classes:
            return name
    return None


def guess_replicates(table: pd.DataFrame, classes: pd.Series, taken: Collection[str]) -> str | None:
    """A column that names the specimen of which a sample is one run: it repeats, and only within a class.

    In a time course, each class at each time is a class of its own here.
    """
    for name in _named_for("replicates", table, taken):
        specimens = table[name].dropna()
        stays_in_class = (classes.groupby(specimens, observed=True).nunique() <= 1).all()
        leaves_several = (specimens.groupby(classes, observed=True).nunique() > 1).all()
        if 1 < specimens.nunique() < len(specimens) and stays_in_class and leaves_several:
            return name
    return None


def guess_specimen_number(table: pd.DataFrame, classes: pd.Series, taken: Collection[str]) -> str | None:
    """A column that numbers the specimens anew in each class, beside one that tells the runs of each apart."""
    pairs = product(_named_for("specimen number", table, taken), _named_for("run number", table, taken))
    for specimen, run in pairs:
        keys = pd.DataFrame({"class": classes, "specimen": table[specimen], "run": table[run]})
        specimens = keys.drop_duplicates(["class", "specimen"])
        is_whole = keys.notna().all(axis=None) and not keys.duplicated().any()
        if is_whole and len(specimens) < len(keys) and specimens["class"].value_counts().min() > 1:
            return specimen
    return None


def guess_time(table: pd.DataFrame, classes: pd.Series, taken: Collection[str]) -> str | None:
    """A column of three or more times. Beside classes, each must have them all: survival times are no time course."""
    for name in _named_for("time", table, taken):
        if (times := parsed_times(table[name])).dtype.kind not in "iuf":
            continue
        is_shared = (times.groupby(classes, observed=True).nunique() == times.nunique()).all()
        if times.nunique() > 2 and times.notna().all() and is_shared:
            return name
    return None


def guess_order(table: pd.DataFrame, batch: str | None, taken: Collection[str]) -> str | None:
    """A column that numbers the runs, throughout or within each batch."""
    for name in _named_for("order", table.select_dtypes("number"), taken):
        if table[name].notna().all() and not table.duplicated([name, *filter(None, [batch])]).any():
            return name
    return None
