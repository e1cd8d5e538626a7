"""The parts from which tasks and the report itself compose a page."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH_INCHES = 9.5
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#c1272d", "#e6e6e6"
MAX_SERIES = 12
"""The most variants in a figure that gives each a panel or a curve."""
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "stsenet",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
TextTable = list[list[str]]
"""The headings, and then the rows."""


class Plot(NamedTuple):
    """A figure. It is saved as ``figures/<name>.pdf``, in lower case and with dashes."""

    name: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Section:
    """A heading with its content. One without content is not shown."""

    title: str
    text: str = ""
    tables: Sequence[TextTable] = ()
    plots: Sequence[Plot] = ()


def create_figure(
    height_inches: float, columns: int = 1, rows: int = 1, **options: Any
) -> tuple["Figure", Any]:
    """Return a figure of the page's width, and its axes. `options` go to `Figure.subplots`."""
    from matplotlib.figure import Figure  # slow, and `stsenet inspect` imports this module

    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def wrap_label(name: str) -> str:
    """Wrap a variant's name to at most two lines."""
    return textwrap.fill(name, 44, max_lines=2, placeholder="…")


def add_legend(ax: Any) -> None:
    """Put a legend to the right of the axes."""
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
