"""Signals in a text file. A column is EEG only on evidence: its name, or a file that holds nothing else."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.data.io.readers.arrays import describe_epochs, load_cached, orient_array, require_rate
from stsenet.data.io.readers.headsets import Layout, identify_layout
from stsenet.data.io.readers.text_columns import holds_samples as holds_samples
from stsenet.data.io.readers.text_columns import read_columns
from stsenet.data.io.readers.timestamps import TIME_LABEL, interpret_timestamps
from stsenet.data.io.tabular import TEXT_SUFFIXES
from stsenet.data.signals.channels import find_channel_index, is_eeg_label
from stsenet.data.signals.selection import UNKNOWN_TYPE
from stsenet.interfaces.reader import Annotation, Contents, Gap, Signal

SUFFIXES = TEXT_SUFFIXES
MAX_CODE_COUNT = 8  # a column with at most this many values, all small whole numbers, holds codes
MAX_AMPLITUDE_RATIO = 100  # between the unnamed columns of one kind of signal
_UNIT_SUFFIX = re.compile(r"(.+?)\s*(?:[(\[]\s*([^()\[\]]+?)\s*[)\]]|[ _]([munµμ]?V|m?s|sec))")
_CODE_LABEL = re.compile(
    r"y|(label|class|target|condition|state|stage|epoch|trial|subject|session|run)(e?s|[ _]?id)?",
    re.IGNORECASE,
)
_STATED_RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bsampling|\bfs|sfreq)\s*[=:]\s*(?:eeg_)?(\d+\.?\d*)", re.IGNORECASE
)


def read_text(name: str, path: Path, sfreq: float | None, channels: Sequence[str] = ()) -> Contents:
    """Describe a CSV, TSV or whitespace-separated file of samples. The columns in `channels` are EEG."""
    load_file = partial(load_cached, partial(_load_file, name, path))
    layout, (values,) = load_file()
    labels, frame, comments = layout.columns
    headers = list(map(_split_unit, labels)) or [(f"Ch{row + 1}", "") for row in range(len(values))]
    types = [_get_column_type(label, channels) for label, _ in headers]
    types = types if labels else _get_unnamed_types(name, values)
    stated_rate = float(match[1]) if (match := _STATED_RATE.search(comments)) else None
    gaps: Sequence[Gap] = []
    if "time" in types:
        row = types.index("time")
        times, unit = values[row], headers[row][1]
        if np.isnan(times).all():
            times, unit = _parse_clock(frame[row]), "s"
        if not np.isnan(times).all():
            sfreq, gaps = interpret_timestamps(name, times, unit, sfreq, stated_rate, layout.nominal_rates)
    sfreq = require_rate(name, stated_rate or sfreq)  # the caller compares it with the requested rate
    signals = [
        Signal(label, unit or (layout.unit if channel_type == "eeg" else ""), sfreq, channel_type)
        for (label, unit), channel_type in zip(headers, types, strict=True)
    ]
    contents = replace(describe_epochs(lambda: load_file()[1], signals), gaps=gaps)
    events = [Annotation(contents.get_elapsed_time(index / sfreq), 0, text) for index, text in layout.events]
    return replace(contents, annotations=events)


def _load_file(name: str, path: Path) -> tuple[Layout, np.ndarray]:
    """Return the layout, and the values as (1, signals, time). A column of text is NaN."""
    layout = identify_layout(read_columns(name, path))
    labels, frame, _ = layout.columns
    if {"path", "subject"} <= set(map(str.lower, labels)):
        raise ValueError(f"{name} is a table of recordings, and no recording. Give the files that it lists.")
    values = frame.select_dtypes(["number", "bool"]).reindex(columns=frame.columns).to_numpy(np.float64).T
    if len(values) > values.shape[1] and (labels or np.isnan(values[0]).all()):
        raise ValueError(
            f"{name} has {len(values)} columns and only {values.shape[1]} rows of samples. Transpose it, so "
            "that each channel is a column."
        )
    return layout, values[None] if labels else orient_array(name, values)


def _split_unit(header: str) -> tuple[str, str]:
    """Split "Fp1 (uV)" into its label and its unit."""
    match = _UNIT_SUFFIX.fullmatch(header)
    return (match[1], match[2] or match[3]) if match else (header, "")


def _parse_clock(column: pd.Series) -> np.ndarray:
    """Return the seconds of ISO 8601 dates or times of day, and NaN for other text."""
    texts = column.astype(str).str.strip().str.replace(r"^(?=\d\d:\d\d:\d\d)", "1970-01-01 ", regex=True)
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    return (dates - dates.min()).dt.total_seconds().to_numpy()


def _get_column_type(label: str, channels: Sequence[str]) -> str:
    if is_eeg_label(label) or find_channel_index(channels, label) is not None:
        return "eeg"
    if TIME_LABEL.fullmatch(label):
        return "time"
    return "stim" if _CODE_LABEL.fullmatch(label) else UNKNOWN_TYPE


def _get_unnamed_types(name: str, values: np.ndarray) -> list[str]:
    """Raise unless the signals are of one kind, apart from a leading time and from codes."""
    types, steps = ["stim" if _holds_codes(row) else "eeg" for row in values], np.diff(values)
    if len(values) > 1 and ((steps[0] > 0).all() or np.isnan(values[0]).all()):
        types[0] = "time"
    amplitudes = np.nan_to_num(np.abs(steps)).mean(axis=1) * (np.array(types) == "eeg")
    is_counter = ((steps > 0).mean(axis=1) > 0.9) | (steps >= 0).all(axis=1)
    is_other = (amplitudes > 0) & (is_counter | (MAX_AMPLITUDE_RATIO * amplitudes < amplitudes.max()))
    if is_other.any() or np.isnan(values[1:]).all(axis=1).any():
        ranges = "; ".join(f"{index}: {row.min():g} to {row.max():g}" for index, row in enumerate(values, 1))
        raise ValueError(
            f"{name} has no header, and its columns are not all one kind of signal ({ranges}). Add a header "
            "that names each EEG column after its electrode, or Ch1, Ch2 and so on."
        )
    return types


def _holds_codes(values: np.ndarray) -> bool:
    codes = np.unique(values)
    return 1 < len(codes) <= MAX_CODE_COUNT and bool((codes == np.clip(np.rint(codes), -1, 255)).all())
