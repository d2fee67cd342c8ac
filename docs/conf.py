"""Sphinx's settings. From the repository's root: sphinx-build -EW -c docs . build/manual"""

import re
import runpy
from pathlib import Path

project = html_title = "fetchfe"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*"]

html_theme = "furo"
html_show_copyright = False
smartquotes = False  # it would turn the start of --help into a dash
myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]

default_role = "code"
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
strip_signature_backslash = True  # or the last character of plan_ is lost
napoleon_use_rtype = False
python_maximum_signature_line_length = 100

_with_reference = runpy.run_path(str(Path(__file__).with_name("reference.py")))["with_reference"]


def _navigation(index: str) -> str:
    """The sidebar repeats the index's sections, so a page that the index lacks fails the build."""
    trees = []
    for section in index.split("\n## ")[1:]:
        pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", section))
        caption = section.partition("\n")[0]
        trees.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n")
    return "".join(trees)


def _complete_page(app, name, source):
    source[0] = _with_reference(source[0]) + (_navigation(source[0]) if name == root_doc else "")


def _write_front_page(app, error):
    redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">\n'
    Path(app.outdir, "index.html").write_text(redirect, encoding="utf-8")


def setup(app):
    app.connect("source-read", _complete_page)
    app.connect("build-finished", _write_front_page)
