"""The TUH EEG Seizure Corpus: files named after their patient and session, each with a `.csv_bi` file."""

from collections import Counter
from pathlib import Path

from stsenet.data.io.readers import open_recording
from stsenet.data.io.tabular import parse_number, read_rows
from stsenet.data.labels.seizures.patient_files import (
    PatientFiles,
    exclude_file,
    list_edf_files,
)
from stsenet.data.labels.seizures.timeline import Scan
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.signals.recording import Annotation

SPLITS = {"train": "train", "dev": "train", "eval": "test"}


def list_patients(directory: Path) -> dict[str, list[Path]]:
    """Return each patient's files without their suffixes, by name."""
    patients: dict[str, list[Path]] = {}
    if paths := list(directory.glob("**/[!.]*_s*_t*.csv_bi")):
        paths += list_edf_files(directory, "**/*_s*_t*")
        for stem in sorted({path.with_suffix("") for path in paths}):
            patients.setdefault(stem.name.split("_")[0], []).append(stem)
    return patients


def read_patient(stems: list[Path], vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read the headers and annotations of a patient's files. The corpus withholds days and times."""
    scans, text_counts, left_out = [], Counter[str](), []
    for stem in stems:
        path, annotation_path = Path(f"{stem}.edf"), Path(f"{stem}.csv_bi")
        annotations = _read_annotations(annotation_path) if annotation_path.exists() else []
        text_counts.update(annotation.text for annotation in annotations)
        seizures = vocabulary.find_seizures(annotations, str(annotation_path))
        if path.exists() and annotation_path.exists():
            recording = open_recording(path, unit=unit)
            splits = [SPLITS[name] for name in path.resolve().parts[-5:] if name in SPLITS]
            fields = {"session": stem.name.split("_")[1], "split": splits[-1] if splits else ""}
            scans.append(Scan(recording, recording.start, seizures, fields))
        else:
            left_out.append(exclude_file(stem.name, "lacks its .edf or its .csv_bi file", len(seizures)))
    error = f"{stems[0].parent} is from TUSZ, which withholds days and times. Use it for seizure detection."
    return PatientFiles(scans, text_counts, left_out, error)


def _read_annotations(path: Path) -> list[Annotation]:
    annotations = []
    for line, row in read_rows(path, ["start_time", "stop_time", "label"]):
        try:
            start, stop = (parse_number(row[column], column) for column in ("start_time", "stop_time"))
            if start is None or stop is None or stop < start or not row["label"]:
                raise ValueError("give a start_time, a later stop_time and a label.")
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from error
        annotations.append(Annotation(start, stop - start, row["label"]))
    return annotations
