"""Sphinx's settings for the manual's site: `make docs`."""

import gramian

project = "gramian"
release = gramian.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "code"  # Docstrings quote code as Markdown does.
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_typehints = "none"
autodoc_member_order = "bysource"

html_theme = "furo"
html_title = f"gramian {release}"
html_show_copyright = False
html_copy_source = False


def skip_routing(_app, _what, name, _member, _skip, _options):
    """Leaves out the `set_*_request` methods that scikit-learn adds: they cite its own manual."""
    return True if name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
