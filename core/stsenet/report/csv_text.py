"""Tables as CSV in which users' text stays text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.files import write_atomically

_FORMULA = re.compile(r"(?![-+]?\d+\.?\d*\Z) *[-=+@\t\r]")
_NEEDS_QUOTES = re.compile(r'[",\t\r\n]')


def encode_csv(table: pd.DataFrame, *, header: bool = True, separator: str = ",") -> bytes:
    """Return UTF-8 CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front.

    Each distinct value of a column is formatted once. For the millions of rows of ``predictions.csv``, that
    is about three times as fast as `pandas.DataFrame.to_csv`.
    """
    lines = [separator.join(map(_format_value, table.columns))] if header else []
    lines += map(separator.join, zip(*(_format_column(column) for _, column in table.items()), strict=True))
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as CSV or, by the suffix of `path`, as TSV."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(
            encode_csv(table, separator="\t" if path.suffix.lower() == ".tsv" else ",")
        )


def _format_column(column: pd.Series) -> list[str]:
    codes, values = pd.factorize(column)
    texts = map("%.10g".__mod__ if column.dtype.kind == "f" else _format_value, values.tolist())
    return np.array([*texts, ""], object)[codes].tolist()  # a missing value has the code -1


def _format_value(value: object) -> str:
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
