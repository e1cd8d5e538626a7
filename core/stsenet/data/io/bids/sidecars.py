"""What the sidecar files of a BIDS recording state: channel types and status, events, and the reference."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.io.bids.layout import find_sidecars, is_data_name
from stsenet.data.io.event_tables import (
    TEXT_COLUMNS,
    EventColumns,
    add_gaps_to_onsets,
    list_events,
    read_event_columns,
    select_event_texts,
)
from stsenet.data.io.tabular import is_missing, read_rows
from stsenet.data.signals.channels import find_channel_index, fold_label
from stsenet.data.signals.creation import is_exclusion_marker
from stsenet.data.signals.selection import BRAIN_TYPES
from stsenet.interfaces.reader import Contents, Gap, Signal

FILE_COLUMN = "(the recording's own annotations)"  # the key of those that events.tsv replaces


def apply_sidecars(path: Path, contents: Contents) -> tuple[Contents, EventColumns]:
    """Add what the sidecar files state, if `path` has a BIDS name. Also return the columns of its events."""
    if not is_data_name(path):
        return contents, {}
    datatype = path.stem.rpartition("_")[2]
    metadata: dict[str, Any] = {}
    for sidecar in find_sidecars(path, f"{datatype}.json"):
        metadata |= _read_json(sidecar)
    reference = _parse_reference(metadata.get("EEGReference") or metadata.get("iEEGReference"))
    signals = [signal._replace(reference=reference or signal.reference) for signal in contents.signals]
    if datatype == "ieeg":
        signals = [
            signal._replace(channel_type="seeg") if signal.channel_type in ("", "eeg") else signal
            for signal in signals
        ]
    if channel_tables := find_sidecars(path, "channels.tsv"):
        signals = _apply_channel_table(channel_tables[-1], signals)
    contents = replace(contents, signals=signals)
    epoch_s = metadata.get("EpochLength") if metadata.get("RecordingType") == "epoched" else None
    if isinstance(epoch_s, int | float) and epoch_s * signals[0].sfreq >= 1 and not contents.gaps:
        joins = np.arange(epoch_s, contents.duration_s, epoch_s).tolist()
        contents = replace(contents, gaps=list(map(Gap, joins)))
    if event_tables := find_sidecars(path, "events.tsv"):
        return _apply_event_table(event_tables[-1], contents, path.suffix.lower())
    return contents, {}


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is not a JSON object in UTF-8 ({error}). Correct or remove it.") from error


def _parse_reference(value: object) -> str:
    return fold_label(value) if isinstance(value, str) and not is_missing(value.strip()) else ""


def _apply_channel_table(path: Path, signals: Sequence[Signal]) -> list[Signal]:
    rows = [row for _, row in read_rows(path, ["name"])]
    names = [row["name"] for row in rows]
    indices = [find_channel_index(names, signal.label) for signal in signals]
    unmatched = [index for index in range(len(rows)) if index not in indices]
    if len(rows) == len(signals):  # BIDS lists the channels in the file's order, so a renamed one has its row
        indices = [row if index is None and row in unmatched else index for row, index in enumerate(indices)]
    if None in indices:
        for index in (index for index in unmatched if index not in indices):
            signal = _apply_channel_row(path, Signal("", "", 0), rows[index])
            if signal.bad_reason or signal.channel_type not in ("", *BRAIN_TYPES):
                raise ValueError(
                    f"{path} excludes the channel {names[index]!r}, but the recording has no such channel, "
                    f"and has {signals[indices.index(None)].label!r}, which is not listed. Use the same "
                    "names in both."
                )
    return [
        signal if index is None else _apply_channel_row(path, signal, rows[index])
        for signal, index in zip(signals, indices, strict=True)
    ]


def _apply_channel_row(path: Path, signal: Signal, row: dict[str, str]) -> Signal:
    stated = {column: cell for column, cell in row.items() if not is_missing(cell)}
    status = stated.get("status", "good").lower()
    if status not in ("good", "bad"):
        raise ValueError(f"{path}: the status of {row['name']} is {row['status']!r}. Write good, bad or n/a.")
    channel_type = stated.get("type", signal.channel_type).lower()
    return signal._replace(
        unit=signal.unit or stated.get("units", ""),
        channel_type="stim" if channel_type == "trig" else channel_type,
        bad_reason=signal.bad_reason or ("marked as bad" if status == "bad" else ""),
        reference=_parse_reference(stated.get("reference")) or signal.reference,
    )


def _apply_event_table(path: Path, contents: Contents, data_suffix: str) -> tuple[Contents, EventColumns]:
    """Replace the file's annotations by the table's. The bad spans and joins of both apply."""
    columns = read_event_columns(path)
    if data_suffix not in (".edf", ".bdf"):  # other formats time their events by sample numbers
        columns = {name: add_gaps_to_onsets(events, contents) for name, events in columns.items()}
    listed = [event for name in TEXT_COLUMNS for event in select_event_texts(columns, [name])]
    markers = [event for event in (*contents.annotations, *listed) if is_exclusion_marker(event.text)]
    annotations = list_events(columns) + markers
    return replace(contents, annotations=annotations), {**columns, FILE_COLUMN: contents.annotations}
