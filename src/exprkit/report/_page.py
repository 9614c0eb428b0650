"""Putting the page together from its sections."""

import os
import platform
import shlex
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from exprkit._version import __version__
from exprkit.io import atomic_path
from exprkit.pl.shown import colours
from exprkit.pl.shown.values import shortened
from exprkit.report import _overview, _words
from exprkit.report._embedding import import_map, packed_parts
from exprkit.report._references import references
from exprkit.report._section import MOST_ROWS, Section
from exprkit.report._sheet import described_sheet
from exprkit.report._study import Study
from exprkit.report.sections import sections_for
from exprkit.study.view import GeneAxis, expression_view

_LIBRARIES = ("numpy", "scipy", "pandas", "anndata", "scikit-learn", "numba")
_LOOK = {
    "colours": colours.PALETTE,
    "shapes": list(colours.SHAPES),
    "up": colours.UP,
    "down": colours.DOWN,
    "muted": colours.MUTED,
    "ink": colours.INK,
}


@dataclass(frozen=True)
class _Part:
    """A section with its HTML, which is empty if it has nothing to show."""

    name: str
    title: str
    section: Section
    body: Markup


def write(adata: AnnData, path: str | os.PathLike[str], *, gene_axis: GeneAxis = None) -> None:
    """Write a page on which to explore what exprkit stored for ``X`` under its default keys.

    Parameters
    ----------
    adata
        The data, such as the result of `exprkit.analyze`. The result of `exprkit.predict` gets a short page of its own.
    path
        The HTML file. It needs no other file, no server and no network.
    gene_axis
        ``"obs"`` for genes x samples.
    """
    view = expression_view(adata, None, gene_axis)
    modules = sections_for(adata.uns)
    records = {name: adata.uns[name] for name, module in modules.items() if module.HAS_RECORD}
    tests = [name for name in records if hasattr(modules[name], "TEST")]
    leading = adata.uns.get("analyze", {}).get("test")
    study = Study(view, records, tuple(sorted(tests, key=lambda name: name != leading)))
    environment = _environment()
    parts = [_part(environment, name, module.TITLE, module.build(study)) for name, module in modules.items()]
    page = environment.get_template("page.html").render(_facts(study, parts))
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("exprkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    for words in (_words.number, _words.percent, _words.exact_percent, _words.counted, _words.listed, shortened):
        environment.filters[words.__name__] = words
    environment.globals["most_rows"] = MOST_ROWS
    return environment


def _part(environment: Environment, name: str, title: str, section: Section) -> _Part:
    if section.facts is None:
        return _Part(name, title, section, Markup())
    body = environment.get_template(f"sections/{name}.html").render(
        section.facts, tables=section.tables, figures=section.figures
    )
    return _Part(name, title, section, Markup(body))


def _facts(study: Study, parts: list[_Part]) -> dict[str, Any]:
    """Everything that the page's template is filled with."""
    sections = [part.section for part in parts]
    in_order_of_work = sorted(sections, key=lambda section: not section.preparatory)
    methods = " ".join(sentence for section in in_order_of_work for sentence in section.methods)
    data = {
        "look": _LOOK,
        "sheet": described_sheet(study),
        "scripts": [section.script for section in sections if section.script],
        "sections": {part.name: part.section.data for part in parts},
        "figures": {place: figure for section in sections for place, figure in section.figures.items()},
        "tables": {place: table.described() for section in sections for place, table in section.tables.items()},
    }
    heading = next((section.heading for section in sections if section.heading), None)
    title, compared = heading or (_overview.title(study), _overview.compared(study))
    return {
        "title": title,
        "compared": compared,
        "alarms": study.alarms,
        "parts": parts,
        "cautions": [(part, caution) for part in parts for caution in part.section.cautions],
        "gene_names": study.gene_names,
        "methods": " ".join([f"The data were analysed with exprkit {__version__}.", methods, *study.alarms]),
        "references": references(methods),
        "command": _without_folders(study.run.get("command", "")),
        "seed": study.run.get("params", {}).get("rng"),
        "versions": {"exprkit": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "import_map": import_map(),
        "packed": packed_parts(data),
    }


def _without_folders(command: str) -> str:
    """The command with each full path cut to its last name, since the page is sent to others."""

    def cut(word: str) -> str:
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        path = PureWindowsPath(value)
        return option + equals + (path.name if path.root else value)

    return shlex.join(map(cut, shlex.split(command)))
