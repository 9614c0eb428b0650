"""Times that are written with their unit, such as "6h" or "day 3"."""

import pandas as pd

_TIME = r"^(?P<before>[^\W\d_]*)[\s_]*(?P<number>-?\d+(?:\.\d+)?)[\s_]*(?P<after>[^\W\d_]*)$"
_UNITS = {
    1: ("s", "sec", "secs", "second", "seconds"),
    60: ("min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("w", "wk", "wks", "week", "weeks"),
}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words}
#: These tell of time too, but cannot be converted. A bare number has the empty word.
_OTHER_WORDS = ("", "t", "tp", "time", "timepoint", "visit", "m", "mo", "month", "months", "y", "year", "years")


def parsed_times(column: pd.Series) -> pd.Series:
    """The numbers in a column of times, if all have the same word for time; otherwise the column as it is.

    Several units of time are converted to the smallest. Zero needs no unit.
    """
    if column.dtype.kind in "biufmM":
        return column
    cells = column.astype(object)
    text = cells.where(cells.notna(), "").map(lambda cell: str(cell).strip().lower())
    parts = text.str.extract(_TIME)
    numbers = parts["number"].astype(float)
    words = parts["before"] + parts["after"]
    if not (words.isin([*_SECONDS, *_OTHER_WORDS]) | (text == "")).all():
        return column
    units = words[numbers.notna() & (numbers != 0)]
    if units.nunique() <= 1:
        return numbers
    if (seconds := units.map(_SECONDS)).isna().any():
        return column
    return numbers * (seconds / seconds.min()).reindex(numbers.index, fill_value=1)
