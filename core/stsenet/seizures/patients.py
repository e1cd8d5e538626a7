"""Find the patients in a directory, and say what each offers a study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.labels.seizures import bids, chbmit, edf
from stsenet.data.labels.seizures.timeline import TextReading, Timeline, build_timeline
from stsenet.data.labels.seizures.vocabulary import Vocabulary
from stsenet.data.signals.recording import Exclusion
from stsenet.errors import suggest_choice
from stsenet.seizures.folds import make_folds
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol


def find_patients(
    path: str | Path,
    names: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    *,
    unit: str | None = None,
    seizure_labels: Sequence[str] = (),
    ignored_labels: Sequence[str] = (),
) -> list[Timeline]:
    """Read the headers of a CHB-MIT, BIDS or EDF+ directory.

    Parameters
    ----------
    path : path-like
        The directory of one patient, or of several.
    names : sequence of str, optional
        The patients to read. By default, all.
    channels : sequence of str, optional
        By default, each patient's usual montage.
    unit : str, optional
        The unit of files that state none.
    seizure_labels, ignored_labels : sequence of str
        Annotation texts that do, and do not, mark a seizure.

    Returns
    -------
    list of Timeline
    """
    path, vocabulary = Path(path), Vocabulary(seizure_labels, ignored_labels)
    if not path.is_dir():
        raise ValueError(f"{path} is not a directory. Give the one that holds the patients' recordings.")
    for source in (chbmit, bids, edf):
        if directories := source.list_patients(path):
            break
    else:
        raise ValueError(f"{path} holds no patient. Give a CHB-MIT directory, a BIDS root or EDF+ files.")
    patients = {}
    for name in dict.fromkeys(
        f"sub-{name}" if f"sub-{name}" in directories else name for name in names or directories
    ):
        if name not in directories:
            raise ValueError(f"{path} has no patient {name!r}. {suggest_choice(name, directories)}")
        patients[name] = source.read_patient(directories[name], vocabulary, unit)
        if not patients[name].scans:
            raise ValueError(f"{directories[name]} holds no recordings. Download them, or leave {name} out.")
    vocabulary.check_texts(path, sum((files.text_counts for files in patients.values()), Counter()))
    timelines = []
    for name, (scans, text_counts, left_out) in patients.items():
        timeline = build_timeline(name, scans, channels)
        readings = (
            TextReading(text, count, vocabulary.classify_text(text).value)
            for text, count in text_counts.items()
        )
        timelines.append(
            replace(timeline, left_out=(*left_out, *timeline.left_out), annotations=tuple(sorted(readings)))
        )
    return timelines


def describe_patient(timeline: Timeline, protocol: Protocol, window_s: float) -> dict[str, Any]:
    """What a study would use of a patient and what not, as plain values. Times are hours on the clock."""
    times = timeline.compute_window_times(
        choose_windowing(timeline.recordings, window_s=window_s, channels=timeline.channels)
    )
    labels = Labels(timeline.seizures, times, window_s, protocol)
    try:
        folds, reason = make_folds(timeline.seizures, times, window_s, protocol), None
    except ValueError as error:
        folds, reason = [], str(error)
    preictal = {
        lead: labels.sum_hours(labels.select_preictal(lead, protocol.shortest_min)) for lead in labels.leads
    }
    unusable = [
        Exclusion(
            f"the seizure at {lead.onset / 3600:.2f} h",
            f"has only {60 * hours:.1f} min of preictal time, after a gap or another seizure",
        )
        for lead, hours in preictal.items()
        if lead not in labels.usable_leads
    ]
    lead_onsets = {lead.onset for lead in labels.leads}
    return {
        "patient": timeline.name,
        "recordings": len(timeline.recordings),
        "channels": ", ".join(timeline.channels),
        "recorded_hours": round(labels.sum_hours(np.arange(len(times))), 2),
        "preictal_hours": round(sum(preictal[lead] for lead in labels.usable_leads), 2),
        "interictal_hours": round(labels.sum_hours(labels.interictal), 2),
        "n_seizures": len(timeline.seizures),
        "n_lead_seizures": len(labels.leads),
        "n_folds": len(folds),
        "no_folds_because": reason,
        "seizures": [
            {
                "onset_h": round(onset / 3600, 3),
                "seconds": round(end - onset, 1),
                "lead": onset in lead_onsets,
            }
            for onset, end in timeline.seizures
        ],
        "annotations": [
            {"text": text, "count": count, "reading": reading}
            for text, count, reading in timeline.annotations
        ],
        "left_out": [each._asdict() for each in (*unusable, *timeline.left_out)],
    }
