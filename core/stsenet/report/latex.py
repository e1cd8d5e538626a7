"""The summary as LaTeX tables, in which users' text stays text."""

from collections.abc import Sequence

from stsenet.report.section import TextTable

GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"  # pdfLaTeX has them only as commands
GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {letter: rf"$\{name}$" for letter, name in zip(GREEK_LETTERS, GREEK_NAMES.split(), strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a line break, these two would be read as its arguments
        "*": "{*}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "−": "$-$",
        "²": r"$^2$",
    }
)
SHRINK_TO_FIT = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def format_latex(tables: Sequence[TextTable], variant_count: int) -> str:
    """Return a ``tabular`` for each table, at most a line wide, with a rule above the references."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}. Brackets hold 95% intervals."]
    for table in tables:
        heading, *rows = (" & ".join(cell.translate(ESCAPES) for cell in row) + r" \\" for row in table)
        lines += [SHRINK_TO_FIT, rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"]
        lines += [r"\toprule", heading, r"\midrule", *rows[:variant_count]]
        lines += [r"\midrule", *rows[variant_count:], r"\bottomrule", r"\end{tabular}}\medskip", ""]
    return "\n".join(lines)
