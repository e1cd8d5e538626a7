"""Find the patients in a directory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.ingestion import Cohort
from stsenet.data.labels.entries import is_recordings_table
from stsenet.data.labels.seizures import bids, chbmit, edf, siena, table, tusz
from stsenet.data.labels.seizures.patient_files import PatientFiles
from stsenet.data.labels.seizures.timeline import Timeline, build_timeline, check_copies
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.listing import Entry, ExclusionLog, Listing
from stsenet.errors import suggest_choice


def find_patients(
    path: str | Path,
    names: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    *,
    unit: str | None = None,
    seizure_labels: Sequence[str] = (),
    ignored_labels: Sequence[str] = (),
    log: ExclusionLog | None = None,
) -> list[Timeline]:
    """Read the headers at `path`, a directory or a recordings table, and put each patient's on one clock.

    By default `names` are all patients, and `channels` each one's usual montage. `unit` is that of files that
    state none, and the labels are those of `Vocabulary`. `log` receives each patient whose files cannot be
    used, which is an error only if it is so for all.
    """
    log, vocabulary = log or ExclusionLog(), Vocabulary(seizure_labels, ignored_labels)
    patients = read_patients(Path(path), names, vocabulary, unit, log)

    def order_files(name: str) -> Timeline:
        files = patients[name]
        if error := files.missing_error or files.clock_error:
            raise ValueError(error)
        timeline = build_timeline(name, files.scans, channels)
        readings = vocabulary.list_readings(files.text_counts)
        return replace(timeline, left_out=(*files.left_out, *timeline.left_out), annotations=readings)

    return list(log.collect(patients, order_files).values())


def read_patients(
    path: Path, names: Sequence[str] | None, vocabulary: Vocabulary, unit: str | None, log: ExclusionLog
) -> dict[str, PatientFiles]:
    """Recognise the layout at `path`, and read the files of each patient. `log` receives the unreadable."""
    source, locations = _find_source(path, unit, log)
    names = [f"sub-{name}" if f"sub-{name}" in locations else name for name in names or locations]
    for name in (name for name in names if name not in locations):
        raise ValueError(f"{path} has no patient {name!r}. {suggest_choice(name, locations)}")

    def read_patient(name: str) -> PatientFiles:
        if not (files := source.read_patient(locations[name], vocabulary, unit)).scans:
            error = f"{path} holds no recordings of {name}. Download them, or leave {name} out."
            raise ValueError(files.missing_error or error)
        return files

    patients = log.collect(dict.fromkeys(names), read_patient)
    vocabulary.check_texts(path, sum((files.text_counts for files in patients.values()), Counter()))
    return patients


def _find_source(path: Path, unit: str | None, log: ExclusionLog) -> tuple[ModuleType, Mapping[str, Any]]:
    """Return the module that reads `path`, and the first argument of its `read_patient` for each patient."""
    if path.is_file() and is_recordings_table(path):
        return table, table.list_patients(path, unit, log)
    for source in (chbmit, siena, bids, tusz, edf) if path.is_dir() else ():
        if locations := source.list_patients(path):
            return source, locations
    raise ValueError(
        f"{path} {'holds no patient' if path.is_dir() else 'is not a directory'}. Give a directory of "
        "CHB-MIT, Siena, TUSZ, BIDS or EDF+ files, or a recordings table."
    )


def create_cohort(patient: Timeline, **window_settings: Any) -> Cohort:
    """Return a patient's recordings with their clock. `window_settings` are those of `choose_windowing`."""
    check_copies(patient)
    windowing = choose_windowing(patient.recordings, channels=patient.channels, **window_settings)
    entries = [Entry(Listing(item.name, item, patient.name, "")) for item in patient.recordings]
    log = ExclusionLog()
    for exclusion in patient.left_out:
        log.add(*exclusion)
    attributes = {
        "seizures": list(map(list, patient.seizures)),
        "window_s": windowing.window_s,
        "annotations": patient.annotations,
    }
    offsets = dict(zip(patient.recordings, patient.offsets, strict=True))
    return Cohort(patient.name, entries, windowing, log, offsets, attributes)
