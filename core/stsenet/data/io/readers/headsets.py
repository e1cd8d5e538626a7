"""What the documented exports of consumer headsets state, besides the names in their header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from stsenet.data.io.readers.text_columns import Columns

OPENBCI_CHANNEL_COUNTS = (4, 8, 16)  # Ganglion, Cyton, and Cyton with Daisy
OPENBCI_RATES = (125, 200, 250, 500, 1000, 1600)
MUSE_RATES = (220, 256)
EMOTIV_RATES = (128, 256)
# The EEG channels and the index of the timestamp, by the number of columns. A marker follows the timestamp.
_BRAINFLOW_LAYOUTS = {15: (4, 13), 24: (8, 22), 32: (16, 30)}


class Layout(NamedTuple):
    """Columns with their names, the EEG's unit, the device's rates in Hz, and (sample, text) events."""

    columns: Columns
    unit: str = ""
    nominal_rates: Sequence[float] = ()
    events: Sequence[tuple[int, str]] = ()


def identify_layout(columns: Columns) -> Layout:
    """Return the layout of a vendor's export, or else `columns` as they are."""
    layouts = (read(columns) for read in (_read_openbci, _read_brainflow, _read_muse, _read_emotiv))
    return next(filter(None, layouts), Layout(columns))


def _read_openbci(columns: Columns) -> Layout | None:
    """Before version 5 the GUI writes no header: an index, the EEG, other inputs, and a clock time."""
    labels, frame, comments = columns
    if not re.match(r'"?%O(pen)?BCI', comments):
        return None
    if not labels:
        frame = frame if frame.iloc[0].astype(str).str.contains("[1-9]").any() else frame.iloc[1:]
        clock_index = next(iter(frame.select_dtypes(exclude="number")), frame.shape[1])
        stated_count = re.search(r"Number of channels = (\d+)", comments)
        counts = [int(stated_count[1])] if stated_count else OPENBCI_CHANNEL_COUNTS
        channel_count = max((count for count in counts if count < clock_index), default=0)
        labels = _name_openbci_columns(frame.shape[1], channel_count, {clock_index: "Timestamp"})
    return Layout(Columns(labels, frame, comments), "uV", OPENBCI_RATES)


def _read_brainflow(columns: Columns) -> Layout | None:
    """BrainFlow writes no header. An OpenBCI board's rows have an 8-bit index and a Unix time."""
    labels, frame, _ = columns
    if labels or frame.shape[1] not in _BRAINFLOW_LAYOUTS:
        return None
    channel_count, time_index = _BRAINFLOW_LAYOUTS[frame.shape[1]]
    if not (frame[0].isin(range(256)).all() and pd.to_numeric(frame[time_index], "coerce").min() > 1e9):
        return None
    names = {time_index: "Timestamp", time_index + 1: "Marker Channel"}
    labels = _name_openbci_columns(frame.shape[1], channel_count, names)
    return Layout(columns._replace(labels=labels), "uV", OPENBCI_RATES)


def _name_openbci_columns(column_count: int, channel_count: int, names: dict[int, str]) -> list[str]:
    """Return the labels of the GUI's version 5, so that the files of all versions share their channels."""
    names = {0: "Sample Index", **names}
    names |= {channel + 1: f"EXG Channel {channel}" for channel in range(channel_count)}
    return [names.get(index, f"Other {index + 1}") for index in range(column_count)]


def _read_muse(columns: Columns) -> Layout | None:
    """muse-lsl writes samples only. Mind Monitor writes each event in a row of its own."""
    labels, frame, _ = columns
    if labels[:3] == ["timestamps", "TP9", "AF7"]:
        return Layout(columns, "uV", MUSE_RATES)
    if "RAW_TP9" not in labels:
        return None
    texts = frame[labels.index("Elements")].dropna() if "Elements" in labels else pd.Series()
    is_sample = frame[labels.index("RAW_TP9")].notna() | ~frame.index.isin(texts.index)
    sample_indices = (is_sample.cumsum() - is_sample)[texts.index]
    events = list(zip(sample_indices, map(str, texts), strict=True))
    return Layout(columns._replace(frame=frame[is_sample]), "uV", MUSE_RATES, events)


def _read_emotiv(columns: Columns) -> Layout | None:
    """EmotivPRO writes a header. TestBench lists the labels in its line of metadata."""
    if not columns.labels and (listed := re.search(r"\blabels:([^,;\n]+)", columns.comments)):
        labels = listed[1].split()
        columns = Columns(labels, columns.frame.reindex(columns=range(len(labels))), columns.comments)
    elif "EEG.Counter" not in columns.labels:
        return None
    return Layout(columns, "uV", EMOTIV_RATES)
