"""BIDS datasets, with seizures in `events.tsv` under `trial_type` or, as SzCORE has it, `eventType`."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from stsenet.data.io.bids.layout import DATATYPES, find_sidecars, list_runs, list_subjects, parse_entities
from stsenet.data.io.bids.sidecars import FILE_COLUMN
from stsenet.data.io.event_tables import TEXT_COLUMNS, EventColumns, read_event_columns
from stsenet.data.io.readers import open_recording
from stsenet.data.io.tabular import is_missing, read_rows
from stsenet.data.labels.seizures.patient_files import (
    PatientFiles,
    describe_anonymous_dates,
    exclude_file,
    exclude_replaced_seizures,
)
from stsenet.data.labels.seizures.timeline import Scan
from stsenet.data.labels.seizures.vocabulary import Reading, Vocabulary
from stsenet.data.signals.recording import Annotation, Recording

list_patients = list_subjects


def read_patient(directory: Path, vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read the headers and sidecar files of a subject's EEG and iEEG runs."""
    paths, left_out = list_runs(directory)
    recordings = {stem: open_recording(path, unit=unit) for stem, path in paths.items()}
    missing_error = ""
    for path, texts in _list_unused_events(directory, recordings.values()):
        readings = [vocabulary.classify_text(text) for text in texts]
        if set(readings) - {Reading.OTHER}:
            left_out.append(exclude_file(path.name, "has no recording", readings.count(Reading.SEIZURE)))
            missing_error = (
                f"{path} lists seizures, but its recording is missing. Without it, time near a seizure would "
                "pass for interictal: download it."
            )

    seizures, text_counts = {}, Counter[str]()
    for stem, recording in recordings.items():
        annotations = list_annotations(recording, vocabulary)
        text_counts.update(annotation.text for annotation in annotations)
        seizures[stem] = vocabulary.find_seizures(annotations, recording.name)
        replaced = vocabulary.find_seizures(recording.event_columns.get(FILE_COLUMN, ()), recording.name)
        left_out += exclude_replaced_seizures(stem, replaced, seizures[stem], "events.tsv")

    scan_starts = {
        Path(row["filename"]).stem: _parse_time(row.get("acq_time", ""), f"{path}, line {line}")
        for path in directory.glob("**/sub-*_scans.tsv")
        for line, row in read_rows(path, ["filename"])
        if Path(row["filename"]).stem in recordings
    }
    event_starts = {
        stem: _parse_time(recording.event_columns["datetime"][0].text, f"the events of {stem}")
        for stem, recording in recordings.items()
        if "datetime" in recording.event_columns
    }
    header_starts = {stem: recording.start for stem, recording in recordings.items()}
    # Anonymising shifts each of these clocks differently, so all of a patient's starts come from one.
    clocks = (scan_starts, event_starts, header_starts)
    starts = next((clock for clock in clocks if all(map(clock.get, recordings))), header_starts)
    scans = [
        Scan(recording, starts[stem], seizures[stem], {"session": parse_entities(paths[stem]).get("ses", "")})
        for stem, recording in recordings.items()
    ]
    # Converters copy dateTime from the headers.
    clock_error = "" if starts is scan_starts else describe_anonymous_dates(scans)
    return PatientFiles(scans, text_counts, left_out, clock_error, missing_error)


def list_annotations(recording: Recording, vocabulary: Vocabulary) -> list[Annotation]:
    """Return the texts of every column that names events, or without events.tsv the file's annotations."""
    if not (recording.event_columns and recording.path):
        return [*recording.annotations, *recording.bad_spans]
    path = find_sidecars(recording.path, "events.tsv")[-1]
    annotations = _list_event_texts(recording.event_columns)
    if "onset" in recording.event_columns:
        vocabulary.check_names(path, annotations, "trial_type")
    for onset, _, text in annotations:
        if math.isnan(onset) and vocabulary.classify_text(text) in (Reading.SEIZURE, Reading.END):
            raise ValueError(f"{path}: the event {text!r} has no onset. Write onset and duration as seconds.")
    return annotations


def _list_event_texts(columns: EventColumns) -> list[Annotation]:
    return list(dict.fromkeys(event for name in TEXT_COLUMNS for event in columns.get(name, ())))


def _list_unused_events(directory: Path, recordings: Iterable[Recording]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each EEG or iEEG events file that applies to no recording, with its texts."""
    used = {path for item in recordings if item.path for path in find_sidecars(item.path, "events.tsv")}
    for path in sorted(directory.glob("**/sub-*_events.tsv")):
        is_eeg = path.parent.name in DATATYPES or path.parent.name.startswith(("sub-", "ses-"))
        if is_eeg and path.absolute() not in used:
            yield path, [event.text for event in _list_event_texts(read_event_columns(path))]


def _parse_time(text: str, location: str) -> datetime | None:
    if is_missing(text):
        return None
    with suppress(ValueError):
        if len(text) > len("2001-12-25"):  # a date alone would be taken for midnight
            return datetime.fromisoformat(text)
    raise ValueError(f"{location}: write {text!r} as a time like 2001-12-25T16:55:08.")
