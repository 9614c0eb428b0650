"""`exprkit.tl.classify`: how well it predicts, and which genes it leans on."""

from exprkit.report._accuracy import Accuracy
from exprkit.report._section import Section, Table
from exprkit.report._study import Study

TITLE = "Classifier"
HAS_RECORD = True

_GENES_OF_EACH = 10


def build(study: Study) -> Section:
    """The section of the classifier."""
    record = study.records["classify"]
    facts = {"params": record["params"], "cv": record.get("cv"), "scored": None}
    section = Section(facts, methods=[record["description"]], rests_on_classes=True)
    if "cv" in record:
        accuracy = Accuracy(record["cv"], list(record["classes"]))
        section.findings.append(accuracy.finding())
        facts["scored"] = accuracy.add_to(section, "classifier")
    if "genes" in record:
        genes = record["genes"][record["genes"]["gene"].isin(study.view.genes.index)]
        if len(record["classes"]) == 2:
            # The other class has the same genes, the other way round.
            genes = genes[genes["class"] == record["classes"][1]]
        genes = genes.groupby("class", sort=False, observed=True).head(_GENES_OF_EACH)
        positions = study.positions(genes["gene"])
        shown = genes.assign(
            Gene=study.gene_names[positions], direction=genes["direction"].map({"up": "higher", "down": "lower"})
        )
        headings = {"Gene": "Gene", "class": "Class", "direction": "In that class", "share": "Share of the evidence"}
        section.tables["classifier-genes"] = Table(
            "classifier genes", shown[list(headings)].rename(columns=headings), positions
        )
    return section
