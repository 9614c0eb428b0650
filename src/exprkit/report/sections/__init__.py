"""The sections of the page. A step adds one with a module here, a template of the same name, and a line in `SECTIONS`.

A module has a ``TITLE`` and a function ``build(study)`` that returns a `Section`. With ``HAS_RECORD`` it is built only
if ``uns`` holds a record under the module's name. With ``TEST``, which names its test of genes, the record's
comparisons join the explorer. With ``STANDS_ALONE`` it is the whole page.
"""

from collections.abc import Container
from importlib import import_module
from types import ModuleType

#: In the order of the page.
SECTIONS = (
    "predict",
    "genes",
    "differential",
    "sam",
    "samples",
    "check_samples",
    "gaps",
    "classify",
    "select_genes",
    "multistep_tree",
    "propagate_labels",
    "preparation",
)


def every_section() -> dict[str, ModuleType]:
    """The modules by name."""
    return {name: import_module(f"{__name__}.{name}") for name in SECTIONS}


def sections_for(records: Container[str]) -> dict[str, ModuleType]:
    """The modules that have something to say of an AnnData with these records."""
    present = {name: module for name, module in every_section().items() if name in records or not module.HAS_RECORD}
    return {name: module for name, module in present.items() if getattr(module, "STANDS_ALONE", False)} or present
