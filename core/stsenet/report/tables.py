"""Format tables as text, for the terminal, the page and LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from stsenet.evaluation.evaluation import Column
from stsenet.report.section import TextTable


def format_table(table: pd.DataFrame, layout: Sequence[Column]) -> TextTable:
    """Return the headings and then the rows. A column that is absent or empty is left out."""
    rows = table.to_dict("records")
    columns = [[column.heading, *(_format_cell(row, column) for row in rows)] for column in layout]
    return [list(row) for row in zip(*(column for column in columns if any(column[1:])), strict=True)]


def _format_cell(row: Mapping[Any, Any], column: Column) -> str:
    if pd.isna(value := row.get(column.name)):
        return ""
    text = format(value, column.format_spec)
    bounds = [row.get(name) for name in column.interval or ()]
    if not bounds or pd.isna(bounds).any():
        return text
    return f"{text} ({' to '.join(format(bound, column.format_spec) for bound in bounds)})"
