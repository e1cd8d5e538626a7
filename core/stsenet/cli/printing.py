"""Text and tables for the terminal. Users' text is never read as markup or as a control code."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from stsenet.errors import escape_control_codes


def _create_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 240
    return console


def print_text(text: object = "") -> None:
    """Print `text` without wrapping it."""
    _create_console().print(escape_control_codes(text), soft_wrap=True)


def print_table(rows: Sequence[Sequence[Any]], title: str = "", max_width: int = 240) -> None:
    """Print headings and rows. Columns that do not fit the terminal go into a second table."""
    console = _create_console()
    console.width = min(console.width, max_width)
    cells = [[escape_control_codes("" if cell is None else cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading, *column in zip(*cells, strict=True):
        is_numeric = all(re.fullmatch(r"[-+\d.,e]*( \([-+\d.e]+ to [-+\d.e]+\))?", cell) for cell in column)
        words = [*heading.split(), *(column if is_numeric else " ".join(column).split()), " "]
        options: Any = {"justify": "right", "no_wrap": True} if is_numeric else {"overflow": "fold"}
        heading = textwrap.fill(heading, max(map(len, [*words, *column])))
        table.add_column(heading, min_width=min(max(map(len, words)), 30), **options)
    if len(cells[0]) > 3 and sum((column.min_width or 0) + 2 for column in table.columns) > console.width:
        half = (len(cells[0]) + 1) // 2
        print_table([row[:half] for row in cells], title, max_width)
        return print_table([row[:1] + row[half:] for row in cells], "", max_width)
    for row in cells[1:]:
        table.add_row(*row)
    if title:
        console.print(escape_control_codes(title), style="bold")
    console.print(table)
    console.print()


def print_facts(facts: Mapping[str, Any]) -> None:
    """Print plain data: first its values, then a table for each list of records."""
    records = {key: value for key, value in facts.items() if _is_records(value)}
    for key, value in facts.items():
        if key not in records and value is not None:
            text = ", ".join(map(str, value)) or "none" if isinstance(value, list) else value
            print_text(f"{key.replace('_', ' ')}: {text}")
    print_text()
    for key, rows in records.items():
        if any(isinstance(value, list) for value in rows[0].values()):
            for row in rows:
                print_facts(row)
        else:
            headings = [heading.replace("_", " ") for heading in rows[0]]
            print_table([headings, *(list(row.values()) for row in rows)], key.replace("_", " "))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)
