"""Directories of EDF+ files whose annotations mark the seizures: one patient, or a subdirectory for each."""

from collections import Counter
from pathlib import Path

from stsenet.data.io.readers import open_recording
from stsenet.data.labels.seizures.patient_files import PatientFiles, describe_anonymous_dates, list_edf_files
from stsenet.data.labels.seizures.timeline import Scan
from stsenet.data.labels.seizures.vocabulary import Vocabulary


def list_patients(directory: Path) -> dict[str, Path]:
    """Return each patient's directory, by name."""
    if list_edf_files(directory, "*"):
        return {directory.resolve().name: directory}
    return {path.name: path for path in sorted(directory.iterdir()) if path.is_dir() and list_edf_files(path)}


def read_patient(directory: Path, vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read the headers and annotations of a patient's files."""
    scans, text_counts = [], Counter[str]()
    for path in list_edf_files(directory):
        recording = open_recording(path, unit=unit)
        annotations = [*recording.annotations, *recording.bad_spans]  # "BAD_seizure" is both
        text_counts.update(annotation.text for annotation in annotations)
        scans.append(Scan(recording, recording.start, vocabulary.find_seizures(annotations, recording.name)))
    return PatientFiles(scans, text_counts, clock_error=describe_anonymous_dates(scans))
