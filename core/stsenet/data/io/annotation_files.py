"""Annotations in a file of their own, such as a hypnogram."""

import re
from datetime import datetime
from pathlib import Path

from stsenet.data.io.event_tables import TEXT_COLUMNS, list_events, read_event_columns
from stsenet.data.io.readers import edf, mne_formats
from stsenet.data.io.tabular import WORKBOOK_SUFFIXES
from stsenet.data.signals.creation import clean_annotation_text
from stsenet.data.signals.recording import Annotation, Recording

TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_TEXT_COLUMNS = ("label", "description", "stage", "annotation", "text", *TEXT_COLUMNS)
# MNE writes a whole second without a fraction, and then does not read it.
_ORIGIN_LINE = re.compile(rb"^# orig_time : ([-\d]+ [:.\d]+)", re.MULTILINE)


def read_annotation_file(path: Path, recording: Recording) -> list[Annotation]:
    """Read the annotations in `path`, with onsets in seconds from the start of `recording`.

    The file is EDF+ or BDF+, a table with the columns ``onset`` and ``duration``, or in another format that
    ``mne.read_annotations`` knows. If it and the recording both state their start, that aligns them.
    """
    if not path.is_file():
        raise ValueError(f"the annotation file {path} does not exist.")
    start, is_undated = None, False
    if path.suffix.lower() in edf.SUFFIXES:
        annotations, start = edf.read_edf_annotations(str(path), path)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        columns = read_event_columns(path, recording.start or datetime(1970, 1, 1))
        annotations = list_events(columns, _TEXT_COLUMNS)
        is_undated = any(row.text.startswith("1970-") for row in columns.get("onset", ()))
    else:
        annotations, start = _read_with_mne(path)
        is_undated = not (start and recording.start)
    if is_undated and (cropped_s := recording.contents.cropped_s):
        raise ValueError(
            f"{recording.name} is cropped by {cropped_s:g} s and no date aligns it with {path}, whose onsets "
            "may count from before or after the crop. Give a table with seconds from the first sample."
        )
    if not annotations:
        raise ValueError(
            f"{path} holds no annotations. A table needs their texts in a column called 'label'."
        )
    shift_s = (start - recording.start).total_seconds() if start and recording.start else 0.0
    annotations = [
        Annotation(onset + shift_s, duration, clean_annotation_text(text))
        for onset, duration, text in annotations
    ]
    if not any(-duration <= onset <= recording.duration for onset, duration, _ in annotations):
        dates = f" It starts at {start}, and the recording at {recording.start}." if shift_s else ""
        raise ValueError(
            f"no annotation of {path} lies within {recording.name}.{dates} Give the file that belongs to "
            "this recording, or a table with onsets in seconds from the recording's start."
        )
    return annotations


def _read_with_mne(path: Path) -> tuple[list[Annotation], datetime | None]:
    mne = mne_formats.import_mne(path)
    try:
        with mne.use_log_level("error"):
            source = mne.read_annotations(path)
    except Exception as error:  # MNE raises many kinds for a damaged file
        raise ValueError(
            f"{path} cannot be read (MNE: {error}). Give EDF+, or a table with onset, duration and label."
        ) from error
    annotations = mne_formats.convert_annotations(source)
    if path.suffix.lower() == ".txt" and (match := _ORIGIN_LINE.search(path.read_bytes())):
        return annotations, datetime.fromisoformat(match[1].decode())
    return annotations, source.orig_time and source.orig_time.replace(tzinfo=None)
