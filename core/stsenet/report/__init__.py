"""Present an evaluation: as HTML, CSV, LaTeX and vector figures."""
