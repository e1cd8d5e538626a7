"""The recordings of a seizure detection study, with all patients in one cohort."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.overlaps import check_overlaps
from stsenet.data.ingestion import Cohort
from stsenet.data.labels.seizures.chbmit import identify_person
from stsenet.data.labels.seizures.patient_files import exclude_file
from stsenet.data.labels.seizures.patients import read_patients
from stsenet.data.labels.seizures.timeline import (
    Scan,
    Seizure,
    check_montage,
    check_seizure_times,
    compute_offsets,
    get_start,
)
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.listing import Entry, ExclusionLog, Listing
from stsenet.data.signals.montage import choose_detection_montage, list_missing_channels
from stsenet.data.signals.padding import exclude_padding
from stsenet.data.signals.recording import Recording


def read_detection_cohort(
    path: str | Path,
    log: ExclusionLog,
    *,
    patients: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    unit: str | None = None,
    seizure_labels: Sequence[str] = (),
    ignored_labels: Sequence[str] = (),
    window_s: float,
    step_s: float | None = None,
    sfreq: float | None = None,
) -> Cohort:
    """Read the headers and seizures of all patients at `path`. `log` becomes the cohort's.

    The other parameters are those of `find_patients` and `choose_windowing`. The cohort has an entry for each
    whole recording, by subject and then by time, or without a clock by name. Its attributes ``seizures``,
    ``durations`` and ``starts`` have a key for each recording's name, and ``annotations`` lists each text
    with its count and reading.
    """
    vocabulary = Vocabulary(seizure_labels, ignored_labels)
    cases = read_patients(Path(path), patients, vocabulary, unit, log)
    scans = log.collect(natsorted(cases), lambda name: list(map(_bound_seizures, cases[name].scans)))
    recordings = [scan.recording for name in scans for scan in scans[name]]
    montage = choose_detection_montage(recordings, channels or None)
    check_montage(path, recordings, montage)
    subjects = {name: identify_person(name) for name in scans}
    offsets: dict[Recording, float] = {}
    entries, used = [], {}
    for name in natsorted(scans, key=subjects.get):
        for exclusion in cases[name].left_out:
            log.add(*exclusion)
        selected = _select_scans(scans[name], montage, log)
        if selected and not cases[name].clock_error:
            with suppress(ValueError):  # a start is missing, or the files overlap
                dated = sorted(selected, key=get_start)
                clock, selected = compute_offsets(dated, montage), dated
                if list(subjects.values()).count(subjects[name]) == 1:
                    offsets.update(zip([scan.recording for scan in dated], clock, strict=True))
        for scan in selected:
            listing = Listing(scan.recording.name, scan.recording, subjects[name], "", is_required=False)
            entries.append(Entry(listing._replace(**scan.listing_fields)))
            used[scan.recording.name] = scan
    recordings = [entry.recording for entry in entries]
    windowing = choose_windowing(recordings, window_s=window_s, step_s=step_s, sfreq=sfreq, channels=montage)
    check_overlaps(path, entries)
    text_counts = sum((cases[name].text_counts for name in scans), Counter[str]())
    attributes = {
        "seizures": {name: list(map(list, scan.seizures)) for name, scan in used.items()},
        "durations": {name: scan.recording.duration for name, scan in used.items()},
        "starts": {name: scan.start and scan.start.isoformat() for name, scan in used.items()},
        "annotations": vocabulary.list_readings(text_counts),
    }
    return Cohort("", entries, windowing, log, offsets, attributes)


def _bound_seizures(scan: Scan) -> Scan:
    """Sort a file's seizures and cut them at its end. Refuse an onset mark that lies in no seizure's span."""
    check_seizure_times(scan)
    spans = sorted({Seizure(onset, end) for onset, end in scan.seizures if onset < end})
    for time_s, _ in scan.seizures:
        if not any(onset <= time_s <= end for onset, end in spans):
            raise ValueError(
                f"{scan.recording.name} has a seizure at {time_s:g} s without an end, so it would count as "
                "background. Give its annotation a duration, or add a mark such as 'seizure end'."
            )
    return scan._replace(seizures=[Seizure(onset, min(end, scan.recording.duration)) for onset, end in spans])


def _select_scans(scans: Sequence[Scan], montage: Sequence[str], log: ExclusionLog) -> list[Scan]:
    """Return the files that have or can give `montage`, by name and without padding. Log the others."""
    selected = []
    for scan in natsorted(scans, key=lambda scan: scan.recording.name):
        if missing := list_missing_channels(scan.recording, montage):
            reason = f"lacks the channels {', '.join(missing)}"
            log.add(*exclude_file(scan.recording.name, reason, len(scan.seizures)))
        else:
            selected.append(scan._replace(recording=exclude_padding(scan.recording)))
    return selected
