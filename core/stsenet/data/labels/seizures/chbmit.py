"""CHB-MIT as downloaded: a directory for each case, with seizures in its summary and times in the headers."""

import re
from collections import Counter
from pathlib import Path

from stsenet.data.io.readers import open_recording
from stsenet.data.labels.seizures.patient_files import (
    PatientFiles,
    exclude_file,
    find_summaries,
    list_edf_files,
    split_summary,
)
from stsenet.data.labels.seizures.timeline import Scan, Seizure
from stsenet.data.labels.seizures.vocabulary import Vocabulary


def list_patients(directory: Path) -> dict[str, Path]:
    """Return each case's summary, by name."""
    return find_summaries(directory, "*-summary.txt")


def read_patient(summary: Path, vocabulary: Vocabulary, unit: str | None) -> PatientFiles:
    """Read a case's summary and headers. The summary alone says where the seizures are."""
    directory = summary.parent
    seizures = read_summary(summary)
    paths: dict[str, Path] = {}
    for path in list_edf_files(directory):
        if paths.setdefault(path.name, path) != path:
            raise ValueError(f"{path} has the same name as {paths[path.name]}. Remove the copy.")
    missing = [name for name in seizures if seizures[name] and name not in paths]
    error = (
        f"{summary} lists seizures in {', '.join(missing)}, which {directory} lacks. Without them, time "
        "near a seizure would pass for interictal: download them."
    )
    recordings = [open_recording(path, unit=unit) for path in paths.values()]
    scans = [Scan(item, item.start, seizures.get(Path(item.name).name, [])) for item in recordings]
    absent = [
        exclude_file(name, "is in the summary, but not in the directory", len(seizures[name]))
        for name in seizures
        if name not in paths
    ]
    return PatientFiles(scans, Counter(), absent, missing_error=error if missing else "")


def read_summary(path: Path) -> dict[str, list[Seizure]]:
    """Return the seizures of each file in a summary. Their numbers are unreliable, so order pairs them."""
    seizures: dict[str, list[Seizure]] = {}
    for name, entry in split_summary(path, r"(?i)Seizure[\s\d]*Start"):
        times = re.findall(r"(?im)Seizure[\s\d]*(Start|End)\s+Time\s*:\s*(\d+\.?\d*)\s*(?=s|$)", entry)
        onsets = [float(time) for edge, time in times if edge.lower() == "start"]
        ends = [float(time) for edge, time in times if edge.lower() == "end"]
        counts = re.findall(r"(?i)Number\s+of\s+Seizures\s+in\s+File\s*:\s*(\d+)", entry)
        if len(counts) != 1 or not int(counts[0]) == len(onsets) == len(ends):
            raise ValueError(
                f"{path}: the {len(onsets)} seizure starts and {len(ends)} ends under {name} do not match "
                "its 'Number of Seizures in File'. Give each in plain seconds, or download the summary again."
            )
        if seizures.setdefault(name, list(map(Seizure, onsets, ends))) != list(map(Seizure, onsets, ends)):
            raise ValueError(f"{path} lists {name} twice, with different seizures. Keep one entry.")
    return seizures


def identify_person(patient: str) -> str:
    """CHB-MIT recorded its first patient again as chb21, with unrelated surrogate dates."""
    return re.sub(r"^(sub-)?chb21$", r"\1chb01", patient)
