"""Signals in a text file: a column for each channel, and optionally a header and a time column."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from stsenet.data.io.readers.arrays import (
    create_signals,
    describe_epochs,
    load_cached,
    orient_array,
    require_rate,
)
from stsenet.data.io.readers.timestamps import TIME_LABEL, interpret_timestamps
from stsenet.data.io.tabular import ISO_TIME, split_header
from stsenet.interfaces.reader import Contents, Gap, Signal

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_CODE_COUNT = 8  # a column with at most this many values, all small whole numbers, holds codes
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|nan", re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"(.+?)\s*(?:[(\[]\s*([^()\[\]]+?)\s*[)\]]|[ _]([munµμ]?V|m?s|sec))")
_CODE_LABEL = re.compile(
    r"y|(label|class|target|condition|state|stage|epoch|trial|subject|session|run)(e?s|[ _]?id)?",
    re.IGNORECASE,
)
_STATED_RATE = re.compile(r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bfs|sfreq)\s*[=:]\s*(\d+\.?\d*)", re.IGNORECASE)


class _Columns(NamedTuple):
    labels: list[str]  # empty without a header
    values: np.ndarray  # (columns, rows)
    comments: str


def read_text(name: str, path: Path, sfreq: float | None) -> Contents:
    """Describe a CSV, TSV or whitespace-separated file of samples."""
    get_columns = partial(load_cached, partial(_load_columns, name, path))
    columns = get_columns()
    if {"path", "subject"} <= set(map(str.lower, columns.labels)):
        raise ValueError(f"{name} is a table of recordings, and no recording. Give the files that it lists.")
    get_epochs = partial(_get_epochs, name, get_columns)
    if stated_rate := _STATED_RATE.search(columns.comments):
        sfreq = float(stated_rate[1]) or sfreq  # the caller compares it with the requested rate
    values = get_epochs()[0]
    if columns.labels:
        headers = [_split_unit(header) for header in columns.labels]
        times = [row for row, (label, _) in enumerate(headers) if TIME_LABEL.fullmatch(label)]
    else:
        headers = [(signal.label, "") for signal in create_signals(len(values), 1)]
        times = [0] if len(values) > 1 and (np.diff(values[0]) > 0).all() else []
    gaps: Sequence[Gap] = []
    if times and not _is_text(values[times[0]]):
        if invalid_rows := np.flatnonzero(~np.isfinite(values[times[0]])).tolist():
            raise ValueError(
                f"{name}: the time in row {invalid_rows[0] + 1} after the header is no number. Remove the "
                "row."
            )
        sfreq, gaps = interpret_timestamps(name, values[times[0]], headers[times[0]][1], sfreq)
    signals = [
        Signal(label, unit, require_rate(name, sfreq), _get_column_type(label, column))
        for (label, unit), column in zip(headers, values, strict=True)
    ]
    return replace(describe_epochs(get_epochs, signals), gaps=gaps)


def holds_samples(path: Path) -> bool:
    """Return whether a text file begins like a signal: with rows of numbers, and no column of paths."""
    try:
        with Path(path).open(encoding="utf-8", errors="replace") as file:
            lines = [line for line in islice(file, 100) if line.strip() and line[0] not in "#%"]
    except OSError:
        return False
    if any(
        re.search(r"(?i)(^|[,;\t|])\W*(file[ _]?)?(path|file|name)s?\W*($|[,;\t|])", line) for line in lines
    ):
        return False
    cells = [cell for line in lines[1:] for cell in re.findall(r'[^,;\s"]+', line)]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)


def _load_columns(name: str, path: Path) -> _Columns:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line.strip(" \r\n") for line in islice(file, 100)]
        body = [index for index, line in enumerate(lines) if line and line[0] not in "#%"]
        if len(body) < 2:
            raise ValueError("it has fewer than two rows")
        separator, cells = split_header(lines[body[0]])
        if len(cells) == 1 and len(lines[body[1]].split()) > 1:
            separator = r"\s+"
        has_decimal_commas = separator != "," and any("," in lines[index] for index in body[1:])
        read = partial(
            pd.read_csv, path, sep=separator, header=None, skipinitialspace=True, encoding="utf-8-sig"
        )
        cells = read(skiprows=body[0], nrows=1, dtype=str, keep_default_na=False).iloc[0].str.strip().tolist()
        # pandas and R head unnamed columns with their numbers.
        is_numbering = len(cells) > 2 and cells[1:] == [
            str(index + (cells[1] == "1")) for index in range(len(cells) - 1)
        ]
        has_header = not all(_NUMBER.fullmatch(cell) for cell in cells if cell)
        frame = read(
            skiprows=body[0] + (has_header or is_numbering),
            decimal="," if has_decimal_commas else ".",
            names=range(len(cells)),
            low_memory=False,
        )
        if not isinstance(frame.index, pd.RangeIndex):
            raise ValueError("its rows have more cells than its first line")
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except ValueError as error:
        raise ValueError(
            f"{name} is not a table of samples: {str(error).strip()}. Export it again."
        ) from error
    frame = frame.dropna(axis="columns", how="all") if not has_header else frame
    for index, cell in enumerate(cells if has_header else ()):
        if TIME_LABEL.fullmatch(cell) and ISO_TIME.match(str(frame[index].iloc[0])):
            dates = pd.to_datetime(frame[index], format="ISO8601", errors="coerce", utc=True)
            frame[index] = (dates - dates.iloc[0]).dt.total_seconds()
    values = np.stack([_convert_column(frame[column], has_decimal_commas) for column in frame])
    if len(values) > values.shape[1] and (has_header or _is_text(values[0])):
        raise ValueError(
            f"{name} has {len(values)} columns and only {values.shape[1]} rows of samples. Transpose it, so "
            "that each channel is a column."
        )
    return _Columns(cells if has_header else [], values, "\n".join(lines[: body[0]]))


def _convert_column(column: pd.Series, has_decimal_commas: bool) -> np.ndarray:
    """Return float64 values. Text becomes NaN, which is refused if its channel is read."""
    if has_decimal_commas and not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.replace(",", ".")
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64)


def _get_epochs(name: str, get_columns: Callable[[], _Columns]) -> np.ndarray:
    columns = get_columns()
    return columns.values[None] if columns.labels else orient_array(name, columns.values)


def _split_unit(header: str) -> tuple[str, str]:
    """Split "Fp1 (uV)" into its label and its unit."""
    match = _UNIT_SUFFIX.fullmatch(header)
    return (match[1], match[2] or match[3]) if match else (header, "")


def _is_text(values: np.ndarray) -> bool:
    return bool(np.isnan(values).mean() > 0.9)


def _get_column_type(label: str, values: np.ndarray) -> str:
    if _is_text(values):
        return "text"
    if TIME_LABEL.fullmatch(label) or (len(values) > 16 and (np.diff(values) > 0).all()):
        return "time"
    codes = np.unique(values)
    has_codes = 1 < len(codes) <= MAX_CODE_COUNT and (codes == np.clip(np.rint(codes), -1, 255)).all()
    return "stim" if has_codes or _CODE_LABEL.fullmatch(label) else ""
