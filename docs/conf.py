"""Sphinx settings. Build with ``scripts/run sphinx-build -W -b html docs docs/_build``."""

import os
from importlib import import_module

from docutils.statemachine import StringList
from sphinx.ext.autosummary import Autosummary

from exprkit import __version__

project = "exprkit"
release = __version__
html_theme = "furo"
html_title = "exprkit"
html_show_copyright = False
extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints_format = "short"
python_maximum_signature_line_length = 100
napoleon_custom_sections = [("Returns", "notes_style")]

# The tutorials, and the plots in docstrings, are run at every build.
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600
nb_merge_streams = True
# Their outputs must not depend on the machine: no progress, and no advice on notebook widgets.
os.environ.update(TQDM_DISABLE="1", PYTHONWARNINGS="ignore:IProgress not found")
plot_include_source = True
plot_formats = [("png", 110)]
plot_html_show_formats = plot_html_show_source_link = False
plot_rcparams = {"savefig.bbox": "tight"}
plot_apply_rcparams = True
html_static_path = ["static"]
html_css_files = ["outputs.css"]


class ModuleSummary(Autosummary):
    """A table of the public functions and classes of a module, each with the first sentence of its docstring."""

    required_arguments = 1

    def run(self):
        module = import_module(self.arguments[0])
        names = [name for name in module.__all__ if callable(getattr(module, name))]
        self.content = StringList([f"~{module.__name__}.{name}" for name in names])
        self.options["nosignatures"] = None
        return super().run()


def _is_inherited_from_scikit_learn(app, what, name, member, skipped, options):
    return str(getattr(member, "__module__", "")).startswith("sklearn") or None


def setup(app):
    app.add_directive("module-summary", ModuleSummary)
    app.connect("autodoc-skip-member", _is_inherited_from_scikit_learn)
