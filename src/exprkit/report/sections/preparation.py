"""What was read and assumed, how the data were prepared, and which steps were left out."""

import json
from collections import defaultdict

from exprkit.report import _overview
from exprkit.report._references import citing
from exprkit.report._section import Section
from exprkit.report._study import Study
from exprkit.report._words import counted, percent
from exprkit.report.sections import every_section
from exprkit.study.lineage import Step

TITLE = "Data"
HAS_RECORD = False

#: The work to cite for a step, by the name of its method or else by its own.
_CITATIONS = {
    "tmm": "Robinson and Oshlack, 2010",
    "quantile": "Bolstad et al., 2003",
    "cyclic_loess": "Bolstad et al., 2003",
    "pqn": "Dieterle et al., 2006",
    "combat": "Johnson et al., 2007",
    "correct_drift": "Dunn et al., 2011",
}
_IMPUTERS = {
    "mixture": "their expected values under mixtures of multivariate t distributions over the genes",
    "knn": "the mean of the nearest genes (Troyanskaya et al., 2001)",
    "wknn": "the weighted mean of the nearest genes (Troyanskaya et al., 2001)",
    "svd": "iterative SVD (Troyanskaya et al., 2001)",
    "pknn": "pattern KNN (Lee and Kim, 2018)",
    "missforest": "missForest (Stekhoven and Bühlmann, 2012)",
    "mice": "chained equations (van Buuren and Groothuis-Oudshoorn, 2011)",
    "half_minimum": "half the least measured value of their gene",
    "bpca": "Bayesian PCA (Oba et al., 2003)",
}


def build(study: Study) -> Section:
    """The section on the input and its preparation."""
    view = study.view
    steps = [step.note for step in view.lineage.steps]
    said = study.run.get("notes", view.adata.uns.get("read", {}).get("notes", ()))
    scale = view.unprepared().scale
    facts = {
        "notes": [note for note in said if note not in steps],
        "scale": scale,
        "steps": steps,
        "left_out": _left_out(study),
    }
    section = Section(facts, methods=_methods(study), preparatory=True)
    if scale.source == "guess" and scale.is_log and study.tests:
        section.cautions.append(
            "The values were taken to be logs to base 2. If the base is another, so are the fold changes."
        )
    return section


def _left_out(study: Study) -> dict[str, list[str]]:
    """The steps that an analysis did not run, by the reason."""
    sections, steps = every_section(), defaultdict(list)
    for step, reason in sorted(study.run.get("skipped", {}).items()):
        steps[reason].append(sections[step].TITLE if step in sections else step.replace("_", " ").capitalize())
    return steps


def _methods(study: Study) -> list[str]:
    design, view = study.design, study.view
    samples = counted(design.samples.size, "sample")
    samples += f": {_overview.class_sizes(study)}" if design.class_names else ""
    samples += f", at {_overview.times(study)}" if "time" in design.params else ""
    return [
        f"The values were taken as {view.unprepared().scale.description}.",
        *(_step_sentence(study, step) for step in view.lineage.steps if step.name != "impute"),
        *_imputation(study),
        f"The analysis covered {counted(len(view.genes), 'gene')} in {samples}.",
    ]


def _step_sentence(study: Study, step: Step) -> str:
    method = study.view.adata.uns.get(step.name, {}).get("method") or json.loads(step.options).get("method")
    return citing(step.note, _CITATIONS.get(method) or _CITATIONS.get(step.name))


def _imputation(study: Study) -> list[str]:
    if (record := study.view.imputation) is None or not study.tallies.n_filled:
        return []
    method = record["params"]["method"]
    limit = ", allowing for a detection limit estimated from the data" * bool(record["info"].get("intensity_dependent"))
    how = _IMPUTERS.get(method, f"the method “{method}”")
    share = percent(study.tallies.n_filled / (len(study.view.genes) * len(study.view.samples)))
    return [f"Missing values ({share}) were imputed by {how}{limit}, without using the classes."]
