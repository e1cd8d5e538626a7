"""The Sphinx configuration of the manual."""

import sys
from pathlib import Path

import stsenet

sys.path.insert(0, str(Path(__file__).parent))

project = "stsenet"
copyright = "2027, the stsenet contributors"
release = stsenet.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "tutorial_outputs"]
exclude_patterns = ["examples"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"

autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
