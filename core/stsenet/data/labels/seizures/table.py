"""A recordings table, with seizures in its rows, in annotation files, or else in the recordings."""

from collections import Counter
from pathlib import Path

from stsenet.data.io.tabular import get_stated_cell, read_rows
from stsenet.data.labels.seizures.bids import list_annotations
from stsenet.data.labels.seizures.patient_files import (
    PatientFiles,
    describe_anonymous_dates,
    exclude_replaced_seizures,
)
from stsenet.data.labels.seizures.timeline import Scan
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.labels.spelling import check_group_spellings
from stsenet.data.labels.table import REQUIRED_COLUMNS, read_table
from stsenet.data.listing import GROUP_COLUMNS, ExclusionLog, Listing
from stsenet.data.signals.recording import Annotation, Recording

Rows = dict[Recording, list[Listing]]


def list_patients(path: Path, unit: str | None, log: ExclusionLog) -> dict[str, Rows]:
    """Return each subject's rows, by recording."""
    listings = read_table(path, log, unit=unit, label_column=None, has_events=False)
    for line, row in read_rows(path, REQUIRED_COLUMNS):
        label, onset, duration = (get_stated_cell(row, column) for column in ("label", "onset", "duration"))
        if (onset or duration) and not (label and onset and duration):
            raise ValueError(f"{path}, line {line} gives a span, so it needs label, onset and duration.")
    check_group_spellings(path, listings)
    patients: dict[str, Rows] = {}
    for listing in listings:
        patients.setdefault(listing.subject, {}).setdefault(listing.recording, []).append(listing)
    return patients


def read_patient(rows: Rows, vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read a subject's seizures. Labels and annotation files replace a recording's own annotations."""
    scans, text_counts, left_out = [], Counter[str](), []
    for recording, listings in rows.items():
        for column in GROUP_COLUMNS:
            if len({getattr(listing, column) for listing in listings}) > 1:
                raise ValueError(f"{recording.name} is used whole, so give all its rows one {column}.")
        annotations = list(listings[0].annotations or ())
        for listing in (listing for listing in listings if listing.label):
            onset, end = listing.span or (0.0, recording.duration)
            annotations.append(Annotation(onset, end - onset, listing.label))
        if annotations:
            vocabulary.check_names(f"The table's entry for {recording.name}", annotations, "label")
        stored = recording.annotations if annotations else list_annotations(recording, vocabulary)
        text_counts.update(annotation.text for annotation in annotations or stored)
        replaced = vocabulary.find_seizures(stored, recording.name)
        seizures = vocabulary.find_seizures(annotations, recording.name) if annotations else replaced
        left_out += exclude_replaced_seizures(recording.name, replaced, seizures, "the table")
        fields = {name: getattr(listings[0], name) for name in (*GROUP_COLUMNS, "location", "columns")}
        scans.append(Scan(recording, recording.start, seizures, fields))
    return PatientFiles(scans, text_counts, left_out, describe_anonymous_dates(scans))
