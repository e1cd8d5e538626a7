"""Format tables as text, for the terminal, the page and LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from stsenet.report.section import TextTable
from stsenet.statistics.scores import Score


class Column(NamedTuple):
    """How a column is shown. With `interval`, the named low and high columns follow the value in brackets."""

    name: str
    heading: str
    format_spec: str = ""
    interval: tuple[str, str] | None = None
    limits: tuple[float, float] | None = None
    """The score's range. An interval that covers it says nothing."""


ROW_COLUMNS = (Column("variant", "variant"), Column("patient", "patient"))
COST_COLUMNS = (Column("parameters", "parameters", ",.0f"), Column("train_seconds", "seconds a run", ".1f"))


def list_score_columns(*scores: Score) -> list[Column]:
    """Return the layout of `scores`, each with its interval."""
    return [
        Column(
            score.name, score.heading, score.format_spec, score.interval_names, (score.minimum, score.maximum)
        )
        for score in scores
    ]


def list_metric_layouts(metrics: Sequence[Score]) -> list[list[Column]]:
    """Return the layout of a table of the metrics from plugins, or no layout if there are none."""
    columns = [
        column._replace(
            heading=f"{column.heading} ({'higher' if score.higher_is_better else 'lower'} is better)"
        )
        for score, column in zip(metrics, list_score_columns(*metrics), strict=True)
    ]
    return [[*ROW_COLUMNS, *columns]] if metrics else []


def list_comparison_columns(score: Score) -> list[Column]:
    """Return the layout of the columns of `compare_variants`."""
    span = score.maximum - score.minimum
    return [
        Column("difference", "difference", f"+{score.format_spec}", ("ci_low", "ci_high"), (-span, span)),
        Column("p_holm", "p", ".2g"),
        Column("verdict", "verdict"),
    ]


def format_table(table: pd.DataFrame, layout: Sequence[Column], noun: str = "subjects") -> TextTable:
    """Return the headings and then the rows. A column that is absent or empty is left out."""
    rows = table.to_dict("records")
    columns = [[column.heading, *(_format_cell(row, column, noun) for row in rows)] for column in layout]
    return [list(row) for row in zip(*(column for column in columns if any(column[1:])), strict=True)]


def _format_cell(row: Mapping[Any, Any], column: Column, noun: str) -> str:
    if pd.isna(value := row.get(column.name)):
        return ""
    text = format(value, column.format_spec)
    bounds = [row.get(name) for name in column.interval or ()]
    if not bounds or pd.isna(bounds).any():
        return text
    if tuple(bounds) == column.limits:
        return f"{text} (too few {noun})"
    return f"{text} ({' to '.join(format(bound, column.format_spec) for bound in bounds)})"
