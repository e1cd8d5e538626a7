"""What was understood of a recording or a study's data, as plain values for `stsenet inspect`."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from stsenet.data.ingestion import Outcome
from stsenet.data.io.triggers import read_triggers
from stsenet.data.signals.quality import choose_min_deviation
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing

CHECKED_WINDOW_S = 4
MAX_TRIGGER_CODES = 256  # with more values, a channel is analogue


def describe_recording(recording: Recording) -> dict[str, Any]:
    """Describe one recording. Its samples are read through, so that `problems` lists what is in them."""
    durations = defaultdict(list)
    for annotation in recording.annotations:
        durations[annotation.text].append(annotation.duration)
    codes = Counter(event.text for event in read_triggers(recording).events)
    return {
        "path": recording.name,
        "start": recording.start.isoformat(sep=" ") if recording.start else None,
        "duration_s": round(recording.duration, 6),
        "sfreq": recording.sfreq,
        "channels": [
            {"name": name, "label": channel.label, "unit": channel.unit or "none (taken as uV)"}
            for name, channel in recording.kept.items()
        ],
        "dropped": [{"label": label, "why": reason} for label, reason in recording.dropped.items()],
        "gaps": [{"onset_s": onset, "duration_s": duration} for onset, duration in _list_gaps(recording)],
        "bad_spans": [
            {"text": text, "onset_s": round(onset, 6), "duration_s": round(duration, 6)}
            for onset, duration, text in recording.bad_spans
        ],
        "annotations": [
            {"text": text, "count": len(lengths), "duration_s": round(sum(lengths), 6)}
            for text, lengths in durations.items()
        ],
        "triggers": [
            {"code": code, "count": count} for code, count in codes.items() if len(codes) <= MAX_TRIGGER_CODES
        ],
        "problems": _find_problems(recording),
    }


def describe_outcome(outcome: Outcome) -> dict[str, Any]:
    """Describe the windows of a cohort whose entries have labels, and what a study would refuse of it."""
    cohort, windowing = outcome.cohort, outcome.cohort.windowing
    by_class: Counter[str] = Counter()
    by_subject: Counter[tuple[str, str]] = Counter()
    by_recording: Counter[Recording] = Counter()
    counts = np.bincount(outcome.table.entry, minlength=len(cohort.entries)).tolist()
    for entry, count in zip(cohort.entries, counts, strict=True):
        by_class[entry.label] += count
        by_subject[entry.listing.subject, entry.label] += count
        by_recording[entry.recording] += count
    unused = Counter(
        item
        for recording in by_recording
        for item in recording.list_unused_channels(windowing.channels).items()
    )
    return {
        "channels": list(windowing.channels),
        "sfreq": windowing.sfreq,
        "window_s": windowing.window_s,
        "step_s": windowing.step_s,
        "windows": by_class.total(),
        "classes": [{"label": label, "windows": count} for label, count in sorted(by_class.items())],
        "subjects": [
            {"subject": subject, "label": label, "windows": count}
            for (subject, label), count in sorted(by_subject.items())
        ],
        "recordings": [
            {
                "path": recording.name,
                "sfreq": recording.sfreq,
                "units": ", ".join(sorted({channel.unit or "none" for channel in recording.kept.values()})),
                "duration_s": round(recording.duration, 6),
                "gaps": len(_list_gaps(recording)),
                "windows": count,
            }
            for recording, count in by_recording.items()
        ],
        "dropped": [
            {"label": label, "why": reason, "recordings": count} for (label, reason), count in unused.items()
        ],
        "left_out": [
            row for row in cohort.log.describe_exclusions() if not row["what"].startswith("channel ")
        ],
        "problems": [outcome.problem] if outcome.problem else [],
    }


def _list_gaps(recording: Recording) -> list[tuple[float, float]]:
    """Return the onset and duration of each span without usable samples between two segments."""
    gaps = ((recording.get_end_time(before), after.onset) for before, after in pairwise(recording.segments))
    return [(round(start, 6), round(end - start, 6)) for start, end in gaps if end - start > 1e-6]


def _find_problems(recording: Recording) -> list[str]:
    window_s = max(min(CHECKED_WINDOW_S, recording.duration), 1 / recording.sfreq)
    windowing = Windowing(recording.channels, recording.sfreq, window_s, window_s)
    try:
        deviations = windowing.measure_deviations(recording)
    except ValueError as error:
        return [str(error)]
    counts = (deviations <= choose_min_deviation(deviations)).sum(axis=0)
    return [
        f"Channel {name} is flat."
        if count == len(deviations)
        else f"Channel {name} is flat, saturated or dead in {count} of {len(deviations)} windows."
        for name, count in zip(recording.channels, counts, strict=True)
        if count
    ]
