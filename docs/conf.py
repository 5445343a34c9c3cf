"""Sphinx's settings for the manual's site: `make docs`."""

from sphinx.ext.napoleon import Config, GoogleDocstring

import gramian

project = "gramian"
release = gramian.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_heading_anchors = 3
default_role = "code"  # Docstrings quote code as Markdown does.
autodoc_default_options = {"undoc-members": True}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
smartquotes = False  # Docstrings quote values that readers copy.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"gramian {release}"
html_show_copyright = False
html_copy_source = False

# Names that only give an error with gramian's spelling, and the hook for maketables.
NOT_FOR_USERS = {"fittedvalues", "resid", "to_list"}


def skip_member(_app, _what, name, _member, _skip, _options):
    """scikit-learn adds the `set_*_request` methods, whose docstrings cite its own manual."""
    return True if name in NOT_FOR_USERS or name.endswith("_request") else None


def convert_docstring(_app, _what, _name, _member, _options, lines):
    """Napoleon as an extension would take the words before a property's first colon for a type."""
    lines[:] = GoogleDocstring(lines, Config(napoleon_use_ivar=True), what="function").lines()


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-docstring", convert_docstring)
