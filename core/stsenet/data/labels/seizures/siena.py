"""The Siena Scalp EEG Database as downloaded: a directory for each patient, with a list of clock times."""

import re
from collections import Counter
from pathlib import Path

from stsenet.data.io.readers import open_recording
from stsenet.data.labels.seizures.patient_files import (
    PatientFiles,
    describe_anonymous_dates,
    exclude_file,
    find_summaries,
    list_edf_files,
    split_summary,
)
from stsenet.data.labels.seizures.timeline import Scan, Seizure
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.signals.recording import Recording

DAY_S = 86_400
CLOCK_TOLERANCE_S = 60  # the listed starts and ends of recordings are up to 20 s from their headers'
_FIELD = r"(?i)(?:(registration)\s+)?(start|end)\s+time\s*:(.*)"
_CLOCK_TIME = r"(?<![\d.:])([01]?\d|2[0-3])[.:]([0-5]\d)[.:]([0-5]\d)"

Fields = dict[str, list[str]]
"""The values under a file's name, by "start", "end", "registration start" and "registration end"."""


def list_patients(directory: Path) -> dict[str, Path]:
    """Return each patient's seizure list, by name."""
    return find_summaries(directory, "Seizures-list-*.txt")


def read_patient(path: Path, vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read a seizure list and the headers beside it. A file whose seizures are uncertain is left out."""
    listed, scans, left_out = _read_list(path), [], []
    files = {_normalize_name(file.name): file for file in list_edf_files(path.parent, "*")}
    for name in listed | files:
        fields = listed.get(name, {})
        try:
            recording = open_recording(files.get(name, path.with_name(name)), unit=unit)
            scans.append(Scan(recording, recording.start, _locate_seizures(fields, recording)))
        except ValueError as error:
            left_out.append(exclude_file(name, f"{path.name}: {error}", len(fields.get("start", ()))))
    error_text = "\n".join(map(": ".join, left_out))
    return PatientFiles(scans, Counter(), left_out, describe_anonymous_dates(scans), error_text)


def _read_list(path: Path) -> dict[str, Fields]:
    listed: dict[str, Fields] = {}
    for name, entry in split_summary(path, _FIELD):
        fields = listed.setdefault(_normalize_name(name), {})
        for prefix, edge, value in re.findall(_FIELD, entry):
            fields.setdefault(f"{prefix} {edge}".strip().lower(), []).append(value.strip())
    return listed


def _normalize_name(name: str) -> str:
    """Correct the lists' spellings: "PNO6-1.edf" is "PN06-1.edf", and "PN11-.edf" is "PN11-1.edf"."""
    stem = name.strip().upper().removesuffix(".EDF").replace("PNO", "PN0")
    return re.sub(r"^(PN\d+)-?$", r"\1-1", stem) + ".edf"


def _locate_seizures(fields: Fields, recording: Recording) -> list[Seizure]:
    """Convert clock times to seconds from the header's start, which the listed start or end must confirm."""
    if not (start := recording.start) or recording.duration > DAY_S:
        raise ValueError("clock times need a file of at most 24 h with a start. Use a recordings table.")
    start_s = 3600 * start.hour + 60 * start.minute + start.second
    onsets, ends, listed_starts, listed_ends = (
        [(_parse_clock_time(text) - start_s) % DAY_S for text in fields.get(key, ())]
        for key in ("start", "end", "registration start", "registration end")
    )
    if not len(onsets) == len(ends) > 0:
        raise ValueError(f"it has {len(onsets)} seizure starts and {len(ends)} ends. Give both for each.")
    lags = [*listed_starts, *(end - recording.duration for end in listed_ends)]
    if lags and all(CLOCK_TOLERANCE_S < lag % DAY_S < DAY_S - CLOCK_TOLERANCE_S for lag in lags):
        raise ValueError(f"no registration time fits the header's start, {start:%H.%M.%S}. Correct one.")
    for onset, end, text in zip(onsets, ends, fields["end"], strict=True):
        if not onset < end <= recording.duration:
            raise ValueError(
                f"the end {text} is not between its seizure's start and the file's end. Correct it."
            )
    return list(map(Seizure, onsets, ends))


def _parse_clock_time(text: str) -> int:
    """Return seconds after midnight. Of a clinical and an electric onset, the electric one counts."""
    compact = "".join(text.split()).upper()
    electric = re.search(_CLOCK_TIME + r"\(ELECTRIC", compact)
    if match := electric or re.fullmatch(_CLOCK_TIME + r"(\(\D*\))?", compact):
        return 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3])
    raise ValueError(f"{text!r} is not one time. Write it as hh.mm.ss.")
