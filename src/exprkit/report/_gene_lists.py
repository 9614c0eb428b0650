"""What the page says of a list of significant genes, whichever test made it."""

import numpy as np

from exprkit.pl.shown.comparisons import OVERALL, Call, Comparison
from exprkit.report._section import Finding
from exprkit.report._study import Study
from exprkit.report._words import counted, exact_percent, listed

#: A line of the summary names this many genes.
NAMED_GENES = 4
#: The summary has a line for this many comparisons of a test; of more, it shows those with most genes.
_MOST_FINDINGS = 4
#: Fewer measured values than this in a class say little about its level.
_FEW_MEASURED = 2


def _directions(comparison: Comparison) -> str:
    """The counts by direction, such as ``: 3 higher and 2 lower in B``; empty if no gene has one."""
    parts = [
        f"{comparison.totals[call]:,} {comparison.words[call]}"
        for call in (Call.HIGHER, Call.LOWER)
        if comparison.totals[call]
    ]
    ending = comparison.words[Call.HIGHER].partition(" ")[2]
    if len(parts) > 1 and parts[1].endswith(f" {ending}"):
        parts[0] = parts[0].removesuffix(f" {ending}")
    return ": " * bool(parts) + listed(parts)


def result_sentence(comparison: Comparison, fdr: float, *, trusted: bool = True) -> str:
    """How many genes are significant, in which direction, and how many could not be tested."""
    count = comparison.n_significant
    level = f"at a false discovery rate of {exact_percent(fdr)}"
    if not count:
        text = f"No gene is significant {level}, of the {comparison.n_tested:,} that were tested."
    else:
        verb = "is" if count == 1 else "are"
        text = (
            f"{count:,} of {counted(comparison.n_tested, 'gene')} {verb} significant {level}{_directions(comparison)}."
        )
        text += "" if trusted else " That rate does not hold here: any or all of them may be false."
    if untested := comparison.totals[Call.UNTESTED]:
        text += f" Another {untested:,} could not be tested, for too few measured values or no variation."
    return text


def findings(study: Study, key: str) -> list[Finding]:
    """The summary's lines on the comparisons of one test."""
    fdr = exact_percent(study.records[key]["params"]["fdr"])
    own = [(place, each) for place, ((test, _), each) in enumerate(study.comparisons.items()) if test == key]
    if len(own) > _MOST_FINDINGS:
        own = sorted(own, key=lambda entry: (entry[1].name != OVERALL, -entry[1].n_significant))[:_MOST_FINDINGS]
    lines = []
    for place, comparison in own:
        count = comparison.n_significant
        share = f"{count:,}" if count else "None"
        text = f"{share} of {counted(comparison.n_tested, 'gene')} at {fdr} FDR{_directions(comparison)}."
        top = tuple(comparison.table.index[: min(count, NAMED_GENES)])
        lines.append(Finding(f"{count:,}", text, "found" if count else "plain", comparison.title, place, top))
    return lines


def cautions(study: Study, key: str) -> list[str]:
    """Which significant genes rest on few measurements, and which classes on few samples."""
    design, said = study.design, []
    codes = {name: code for code, name in enumerate(design.class_names)}
    counts = {name: study.tallies.class_counts[:, code] for name, code in codes.items()}
    sizes = {name: np.count_nonzero(design.codes == code) for name, code in codes.items()}
    significant, thin = np.zeros((2, len(study.view.genes)), dtype=bool)
    for (test, _), comparison in study.comparisons.items():
        if test == key:
            called = comparison.table.index[comparison.table["call"] > Call.UNCHANGED]
            significant[called] = True
            for name in counts.keys() & set(comparison.classes):
                thin[called] |= counts[name][called] < min(_FEW_MEASURED, sizes[name])
    if thin.any():
        said.append(
            f"{thin.sum():,} of the {counted(significant.sum(), 'significant gene')} had under two measured values in "
            "a compared class, so the size of their change is rough. The table counts each gene's measured values."
        )
    if small := [name for name, size in sizes.items() if size < 3]:
        said.append(f"There are fewer than three samples of {listed(small, 5)}, so one odd sample can decide a result.")
    return said
