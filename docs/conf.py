"""Sphinx settings. Build with ``scripts/run sphinx-build -W -b html docs docs/_build``."""

from exprkit import __version__

project = "exprkit"
release = __version__
html_theme = "furo"
html_title = "exprkit"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints_format = "short"
python_maximum_signature_line_length = 100
napoleon_custom_sections = [("Returns", "notes_style")]


def setup(app):
    """Leave out what the estimators inherit from scikit-learn, which documents it."""

    def skip(app, what, name, member, skipped, options):
        return str(getattr(member, "__module__", "")).startswith("sklearn") or None

    app.connect("autodoc-skip-member", skip)
