"""Running the tests of a differential analysis, and saying what was done."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats
from exprkit.core.blocks import RowSource
from exprkit.core.differential.default import Fills, default_tests
from exprkit.core.differential.evidence import Evidence
from exprkit.core.differential.model import Hypothesis, Model, Stratum
from exprkit.core.differential.moderated import common_correlation, moderated_tests
from exprkit.core.differential.presence import with_presence
from exprkit.core.differential.ratios import as_log2_ratios
from exprkit.core.differential.rows import class_moments, unit_means
from exprkit.core.linear.design import indicators
from exprkit.core.linear.fit import finite_row_means
from exprkit.core.normalise.replicates import average_rows
from exprkit.errors import quote_some
from exprkit.tl._differential_values import Values

Method = Literal["auto", "mixture", "limma", "voom"]

_TESTS = {
    "mixture": (
        "Variances were moderated towards a trend in {trend}. The q-values of t tests are mean local false discovery "
        "rates under a mixture over effect sizes."
    ),
    "limma": "Tests are limma's moderated ones, on the measured values, with Benjamini and Hochberg's q-values.",
    "voom": "Tests are limma's moderated ones with voom's weights, with Benjamini and Hochberg's q-values.",
}
_SUBJECTS = {
    "fixed": "within subjects, with a term for each",
    "means": "on each subject's mean",
    "correlated": "with a correlation of {correlation:.2f} within subjects",
}


@dataclass
class Run:
    """One method on one matrix. It gathers the sentences that describe it."""

    values: Values
    method: Method
    trend: bool
    robust: bool
    n_jobs: int | None
    fills: Fills | None = None
    sentences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def describe(self, model: Model) -> None:
        """Say what is fitted, and how it is tested."""
        terms = ", ".join(dict.fromkeys(model.terms))
        self.sentences.append(f"A linear model of {terms} was fitted to each gene's {self.values.description}.")
        trend = "level" if self.peptides is None else "level and number of peptides"
        self.sentences.append(_TESTS[self.method].format(trend=trend))
        if self.method == "mixture" and any(one.is_joint for one in model.hypotheses):
            self.sentences.append("Those of F tests are Benjamini and Hochberg's.")

    def fill(self, seed: int) -> None:
        """Find fills with standard errors, if the method uses them and there are gaps."""
        values = self.values
        if self.method != "mixture" or not values.gaps.any():
            return
        self.sentences.append(
            "Gaps count with their fills and the fills' standard errors. A gene that one class lacks altogether is "
            "also judged by how often its pattern of gaps arises by chance."
        )
        self.fills = values.stored_fills()
        if self.fills is None:
            self.fills = values.new_fills(seed, self.n_jobs)
            if values.view.mask is not None:
                self.notes.append(
                    "The stored fills have no standard errors on the scale of the test, so the test used fills of "
                    "the default imputer instead."
                )

    @property
    def peptides(self) -> Floats | None:
        """The number of peptides behind each tested protein, if the file had them."""
        genes = self.values.view.genes
        if "peptides" not in genes:
            return None
        counts = pd.to_numeric(genes["peptides"].astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
        counts = counts[self.values.genes]
        return counts if (counts > 0).any() else None

    def test(self, stratum: Stratum) -> dict[int, Evidence]:
        """The evidence on each hypothesis of the stratum, on the scale of the test."""
        values, n_jobs = self.values, self.n_jobs
        if self.method == "voom":
            assert values.libraries is not None
            measured, weights = values.libraries.voom(stratum, n_jobs)
        else:
            measured, weights = unit_means(values.measured, stratum.units), None
        correlation = common_correlation(measured, stratum, weights, n_jobs)
        names = [one.name for one in stratum.hypotheses.values() if one.kind != "rest"]
        if stratum.subjects != "independent" and names:
            how = _SUBJECTS[stratum.subjects].format(correlation=correlation)
            self.sentences.append(f"{quote_some(names, 4)} {'were' if names[1:] else 'was'} tested {how}.")
        if self.method != "mixture":
            options = {"trend": self.trend, "robust": self.robust}
            return moderated_tests(measured, stratum, correlation, weights=weights, n_jobs=n_jobs, **options)
        fills = self.fills and self.fills.of_units(stratum.units)
        noise = None if values.noise is None else average_rows(values.noise[:, None], stratum.units)[:, 0]
        found = default_tests(
            measured,
            fills,
            stratum,
            correlation,
            peptides=self.peptides,
            noise=noise,
            scale=values.scale,
            n_jobs=n_jobs,
        )
        if fills is not None and values.design.classes is not None:
            found |= self._with_presence(measured, stratum, found)
        return found

    def _with_presence(self, measured: RowSource, stratum: Stratum, found: dict[int, Evidence]) -> dict[int, Evidence]:
        """The comparisons of classes, with what the gaps themselves say. A unit of several classes says nothing."""
        design = self.values.design
        members = (average_rows(indicators(design.codes[design.samples]), stratum.units) == 1).astype(np.float64)
        means, counts = class_moments(measured, members, self.n_jobs)
        sums = np.nan_to_num(means) * counts
        names = np.array(design.class_names)
        improved = {}
        for place, one in stratum.hypotheses.items():
            if one.kind in ("classes", "rest"):
                reference = names == one.reference if one.kind == "classes" else names != one.group
                sides = np.column_stack([reference, names == one.group]).astype(np.int64)
                sizes = members.sum(axis=0).astype(np.int64) @ sides
                improved[place] = with_presence(found[place], counts @ sides, sums @ sides, sizes)
        return improved

    def as_fold_changes(self, asked: list[Hypothesis], found: list[Evidence]) -> list[Evidence]:
        """The evidence with its effects as log2 ratios, where differences on the scale of the test are not."""
        values, design = self.values, self.values.design
        if values.back is None:
            return found
        levels = class_moments(values.measured, indicators(design.codes[design.samples]), self.n_jobs)[0]
        converted = []
        for one, evidence in zip(asked, found, strict=True):
            centres = finite_row_means(levels)
            if one.kind in ("classes", "rest"):
                sides = [
                    (name, shift)
                    for name, shift in ((one.group, -0.5), (one.reference, 0.5))
                    if name in design.class_names
                ]
                views = [levels[:, design.class_names.index(name)] + shift * evidence.effect for name, shift in sides]
                centres = finite_row_means(np.column_stack(views))
            converted.append(as_log2_ratios(evidence, centres, values.back))
        return converted
