"""Tables of text as people save them: CSV, TSV and xlsx."""

import csv
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_TITLE_ROWS = 100
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d")  # how a date with a time of day begins
_MISSING_VALUES = frozenset({"", "n/a", "#n/a", "n.a.", "na", "<na>", "nan", "null", "?"})

Row = tuple[int, dict[str, str]]
"""A line number, and the cells by their lower-case column names."""


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """Read a table whose header is the first line that names every `required` column.

    Cells are stripped, and stay text. Empty rows and repetitions of the header are skipped.
    """
    path = Path(path)
    if path.suffix.lower() in (".xls", ".ods"):
        raise ValueError(f"{path} is in a spreadsheet format that is not supported. Save it as .xlsx or CSV.")
    read = _read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_delimited
    try:
        columns, records = read(path, required)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from error
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise ValueError(f"{path} has two columns called {repeated[0]!r}. Keep one.")
    return [
        (line, dict(zip(columns, cells + [""] * len(columns), strict=False)))
        for line, cells in records
        if any(cells) and [cell.lower() for cell in cells] != columns
    ]


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty, or is how BIDS, R, pandas or a spreadsheet writes a missing value."""
    return cell.lower() in _MISSING_VALUES


def get_stated_cell(row: Mapping[str, str], column: str) -> str:
    """Return a row's cell, or "" if the column is absent or the value is missing."""
    return "" if is_missing(cell := row.get(column, "")) else cell


def parse_number(cell: str, column: str) -> float | None:
    """Return the finite number in a cell, with a decimal point or comma, or None if the value is missing."""
    if is_missing(cell):
        return None
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the comma in the {column} {cell!r} is ambiguous. Write a point, or no separator.")
    is_number = re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text)
    if not is_number or not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(f"the {column} is {cell!r}. Write a plain number, such as 12.5, without a unit.")
    return number


def fold_column(column: str) -> str:
    """Return a column's name without case and separators: "Trial Type" and "trial_type" are the same."""
    return re.sub(r"[\s_-]", "", column.lower())


def split_header(line: str, required: Sequence[str] = ()) -> tuple[str, list[str]]:
    """Return the first delimiter that splits `line` into cells with the `required` ones, and the cells."""
    for delimiter in "\t;,|":
        raw_cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
        cells = [_clean_cell(cell) for cell in raw_cells]
        if len(cells) > 1 and set(required) <= set(map(str.lower, cells)):
            break
    return delimiter, cells


def _clean_cell(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip(" \t\n\0\xa0\u200b\ufeff")


def _read_delimited(path: Path, required: Sequence[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    try:
        lines = [f"{line}\n" for line in path.read_text(encoding="utf-8-sig").split("\n")]
    except UnicodeDecodeError as error:
        if path.suffix.lower() not in TEXT_SUFFIXES:
            raise ValueError(
                f"{path} is not in a known format. Convert a recording to EDF or FIF and a table to CSV, or "
                f"install a reader plugin for {path.suffix or 'its format'}."
            ) from error
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for index, line in enumerate(lines[:MAX_TITLE_ROWS]):
        delimiter, cells = split_header(line, required)
        if set(required) <= set(columns := [cell.lower() for cell in cells]):
            return columns, _parse_records(path, lines, index + 1, delimiter, len(columns))
    raise ValueError(
        f"{path} needs a header with the columns {', '.join(required)}, separated by commas, semicolons "
        f"or tabs. Its first line is {lines[0].rstrip()[:100]!r}."
    )


def _parse_records(
    path: Path, lines: Sequence[str], first: int, delimiter: str, column_count: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    start = first
    try:
        for raw_cells in reader:
            stop = first + reader.line_num
            _check_quotes(lines[start:stop], raw_cells, delimiter, column_count)
            cells = [_clean_cell(cell) for cell in raw_cells]
            if any(cells[column_count:]):
                raise ValueError(
                    f"{path}, line {start + 1} has more cells than the header. Quote any that hold "
                    f"{delimiter!r}."
                )
            yield start + 1, cells
            start = stop
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {start + 1} has an unclosed quote, which takes in the cells after it ({error}). "
            "Close or remove the quote."
        ) from error


def _check_quotes(lines: Sequence[str], cells: Sequence[str], delimiter: str, column_count: int) -> None:
    """Raise ``csv.Error`` if a quoted cell spans lines that are rows of their own."""
    continuations = [line for cell in cells for line in cell.split("\n")[1:] if line.strip()]
    if any(line.count(delimiter) >= min(max(column_count - 1, 1), 2) for line in continuations):
        raise csv.Error(f"a cell spans {len(lines)} lines")
    if any("\n" in cell for cell in cells):
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _read_workbook(path: Path, required: Sequence[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which do not matter
            values, formulas = (openpyxl.load_workbook(path, data_only=flag) for flag in (True, False))
    except OSError:
        raise
    except Exception as error:  # openpyxl raises many kinds for a damaged file
        raise ValueError(f"{path} is not an Excel workbook ({error}). Save it as .xlsx again.") from error
    tables = {}
    for sheet in values.worksheets:
        for line, cells in enumerate(sheet.iter_rows(max_row=min(MAX_TITLE_ROWS, sheet.max_row)), 1):
            columns = [_format_cell(cell.value).lower() for cell in cells]
            if set(required) <= set(columns):
                tables[sheet.title] = columns, _iterate_sheet(path, sheet, formulas[sheet.title], line + 1)
                break
    if not tables:
        raise ValueError(f"{path} needs a sheet with the columns {', '.join(required)}.")
    if len(tables) > 1:
        raise ValueError(f"{path} has such a table on the sheets {', '.join(map(repr, tables))}. Keep one.")
    return tables.popitem()[1]


def _iterate_sheet(path: Path, sheet: Any, formulas: Any, first_line: int) -> Iterator[tuple[int, list[str]]]:
    merged = {index: area.start_cell.value for area in sheet.merged_cells.ranges for index in area.cells}
    for line, cells in enumerate(sheet.iter_rows(min_row=first_line), first_line):
        for cell in cells:
            # A spreadsheet program stores an empty result as text.
            if cell.value is None and cell.data_type == "n" and formulas[cell.coordinate].data_type == "f":
                raise ValueError(
                    f"{path}: the formula in {cell.coordinate} has no stored value. Open and save the file "
                    "in a spreadsheet program, or replace the formulas by their values."
                )
        if any(cell.value is not None for cell in cells):
            yield line, [_format_cell(merged.get((cell.row, cell.column), cell.value)) for cell in cells]


def _format_cell(value: Any) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else _clean_cell(str(value))
