"""The title of the page, and its sentences on what was compared."""

from pathlib import PureWindowsPath

import numpy as np

from exprkit.report._study import Study
from exprkit.report._words import counted, listed, number, quoted

#: Classes whose names take more letters than this are counted in the title.
_TITLE_LETTERS = 50
_MOST_IN_SUMMARY = 8


def source(study: Study) -> str:
    """What the data are called. The folders of a path are the author's own affair."""
    name = study.run.get("source") or study.view.adata.uns.get("read", {}).get("file", "")
    return PureWindowsPath(name).name


def title(study: Study) -> str:
    """What was compared, in a few words."""
    names, params = study.design.class_names, study.design.params
    if len(names) == 2:
        subject = f"{names[1]} vs {names[0]}"
    elif names:
        subject = (
            listed(names)
            if len(listed(names)) <= _TITLE_LETTERS
            else f"{len(names)} classes of {quoted(params['groupby'])}"
        )
    elif "outcome" in params:
        subject = f"Genes and {quoted(params['outcome'])}"
    else:
        subject = "Time course" if "time" in params else "Overview"
    return f"{subject} in {source(study)}" if source(study) else subject


def class_sizes(study: Study, most: int | None = None) -> str:
    """``A (n = 3) and B (n = 4)``."""
    codes = study.design.codes
    sizes = np.bincount(codes[codes >= 0])
    return listed((f"{name} (n = {size})" for name, size in zip(study.design.class_names, sizes, strict=True)), most)


def times(study: Study) -> str:
    """``4 times of “hours”, from 0 to 24``."""
    name = study.design.params["time"]
    values = study.design.table[name].iloc[study.design.samples]
    return (
        f"{counted(values.nunique(), 'time')} of {quoted(name)}, from {number(values.min())} to {number(values.max())}"
    )


def compared(study: Study) -> str:
    """The study in two or three sentences."""
    design, params = study.design, study.design.params
    # With a test, the one total of genes is that of those it tested, which the findings give.
    genes = "" if study.tests else f"{counted(len(study.view.genes), 'gene')} in "
    size = genes + counted(design.samples.size, "sample")
    if design.class_names:
        text = f"{size} were compared by {quoted(params['groupby'])}: {class_sizes(study, _MOST_IN_SUMMARY)}."
        text += f" They were followed over {times(study)}." if "time" in params else ""
    elif "outcome" in params:
        text = f"{size} were tested against {quoted(params['outcome'])}."
    else:
        text = (
            f"{size} were followed over {times(study)}." if "time" in params else f"{size}. No classes were compared."
        )
    allowed = [quoted(name) for name in params.get("covariates", ())]
    allowed += [quoted(params[option]) for option in ("batch", "subject", "pairs", "blocks") if option in params]
    text += f" The test allows for {listed(dict.fromkeys(allowed))}." if allowed and study.tests else ""
    return text + _left_aside(study)


def _left_aside(study: Study) -> str:
    others = np.flatnonzero(study.design.codes < 0)
    if not others.size:
        return ""
    if study.labels is None:
        return f" Left out of the tests: {counted(others.size, 'sample')}."
    kinds = study.labels[others].value_counts(dropna=False).items()
    named = [f"{name if name == name else 'samples without a class'} (n = {count})" for name, count in kinds if count]
    return f" Left out of the tests: {listed(named, _MOST_IN_SUMMARY)}."
