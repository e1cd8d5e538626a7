"""Parse a text file of samples into columns, without interpreting them."""

import re
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from stsenet.data.io.tabular import split_header

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan", re.IGNORECASE)
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d")
_COMMENT = re.compile(r'"?([#%]|title:)')  # Emotiv's metadata begins with the title
_PATH_COLUMN = re.compile(r"(^|[,;\t|])\W*(file[ _]?)?(path|file|name)s?\W*($|[,;\t|])", re.IGNORECASE)


class Columns(NamedTuple):
    """The cells of a file, with the columns numbered from 0. `labels` is empty without a header."""

    labels: list[str]
    frame: pd.DataFrame
    comments: str


def holds_samples(path: Path) -> bool:
    """Return whether a text file begins like a signal: with rows of numbers, and no column of paths."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            lines = [line for line in islice(file, 100) if line.strip() and not _COMMENT.match(line)]
    except OSError:
        return False
    cells = [cell for line in lines[1:] for cell in re.findall(r'[^,;|\s"]+', line)]
    number_count = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return 2 * number_count >= max(len(cells), 1) and not any(map(_PATH_COLUMN.search, lines))


def read_columns(name: str, path: Path) -> Columns:
    """Read a file whose cells are separated by a delimiter or by white space."""
    try:
        return _parse_columns(path)
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except ValueError as error:
        raise ValueError(
            f"{name} is not a table of samples: {str(error).strip()}. Export it with one row for each "
            "sample, and begin any line above the header with #."
        ) from error


def _parse_columns(path: Path) -> Columns:
    with path.open(encoding="utf-8-sig") as file:
        lines = [line.strip(" \r\n") for line in islice(file, 100)]
    body = [index for index, line in enumerate(lines) if line.strip(",;\t") and not _COMMENT.match(line)]
    if len(body) < 2:
        raise ValueError("it has fewer than two rows")
    if not any(map(_NUMBER.fullmatch, re.split(r'[-,;|:\s"]+', lines[body[1]]))):
        raise ValueError(f"line {body[1] + 1} is a second title or header")
    delimiter, cells = split_header(lines[body[0]])
    if len(cells) == 1 and len(lines[body[1]].split()) > 1:
        delimiter = r"\s+"
    read = partial(pd.read_csv, path, sep=delimiter, header=None, skipinitialspace=True, encoding="utf-8-sig")
    cells = read(skiprows=body[0], nrows=1, dtype=str, keep_default_na=False).iloc[0].str.strip().tolist()
    # pandas and R head unnamed columns with their numbers.
    first_number = int(cells[1:2] == ["1"])
    is_numbering = len(cells) > 2 and all(cell == str(i) for i, cell in enumerate(cells[1:], first_number))
    has_header = not all(_NUMBER.fullmatch(cell) or _CLOCK.match(cell) for cell in cells if cell)
    frame = read(skiprows=body[0] + (has_header or is_numbering), names=range(len(cells)), low_memory=False)
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError("its rows have more cells than its first line")
    decimal = "." if delimiter == "," else ","
    frame = frame.loc[: frame.last_valid_index()].apply(_convert_column, decimal=decimal)
    if not has_header:
        frame = frame.dropna(axis="columns", how="all")
        frame.columns = range(frame.shape[1])
    return Columns(cells if has_header else [], frame, "\n".join(lines[: body[0]]))


def _convert_column(column: pd.Series, decimal: str) -> pd.Series:
    """Keep a column of text. In a column of numbers, text becomes NaN, which is refused if it is read."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    numbers = pd.to_numeric(column.astype(str).str.replace(decimal, "."), errors="coerce")
    return numbers if 10 * numbers.count() > column.count() else column
