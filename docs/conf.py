"""Sphinx's settings. `sphinx-build -W docs build/site` builds the manual as a site that loads nothing from outside."""

project = html_title = "kmm"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "model_config, set_score_request",  # added by pydantic and scikit-learn
}
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
