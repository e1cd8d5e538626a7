"""What was understood of a recording or a study's data, as plain values for `stsenet inspect`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from stsenet.data.io.triggers import read_triggers
from stsenet.data.labels.entries import Entry, select_entries
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing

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
        "dropped": [{"label": label, "why": why} for label, why in recording.dropped.items()],
        "gaps": [{"onset_s": onset, "duration_s": duration} for onset, duration in _list_gaps(recording)],
        "bad_spans": [
            {"text": text, "onset_s": round(onset, 6), "duration_s": round(duration, 6)}
            for onset, duration, text in recording.bad_spans
        ],
        "annotations": [
            {"text": text, "count": len(each), "duration_s": round(sum(each), 6)}
            for text, each in durations.items()
        ],
        "triggers": [
            {"code": code, "count": count} for code, count in codes.items() if len(codes) <= MAX_TRIGGER_CODES
        ],
        "problems": _find_problems(recording),
    }


def describe_entries(
    entries: Sequence[Entry],
    windowing: Windowing,
    exclusions: Sequence[tuple[str, str]] = (),
    *,
    numeric_labels: bool = False,
) -> dict[str, Any]:
    """Describe the result of `read_entries`. What `select_entries` refuses is under `problems`."""
    by_class: Counter[str] = Counter()
    by_subject: Counter[tuple[str, str]] = Counter()
    by_recording: Counter[Recording] = Counter()
    for entry in entries:
        count = len(windowing.compute_onsets(entry.recording, entry.span))
        by_class[entry.label] += count
        by_subject[entry.subject, entry.label] += count
        by_recording[entry.recording] += count
    unused = Counter(
        item for each in by_recording for item in each.list_unused_channels(windowing.channels).items()
    )
    try:
        skipped, problems = select_entries(entries, windowing, numeric_labels=numeric_labels)[1], []
    except ValueError as error:
        skipped, problems = [], [str(error)]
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
            {"label": label, "why": why, "recordings": count} for (label, why), count in unused.items()
        ],
        "left_out": [
            {"what": what, "why": why}
            for what, why in (*exclusions, *skipped)
            if not what.startswith("channel ")
        ],
        "problems": problems,
    }


def _list_gaps(recording: Recording) -> list[tuple[float, float]]:
    """Return the onset and duration of each span without usable samples between two segments."""
    gaps = ((recording.get_end_time(before), after.onset) for before, after in pairwise(recording.segments))
    return [(round(start, 6), round(end - start, 6)) for start, end in gaps if end - start > 1e-6]


def _find_problems(recording: Recording) -> list[str]:
    is_flat = np.ones(len(recording.channels), dtype=bool)
    try:
        for start, stop in recording.iterate_blocks():
            is_flat &= np.ptp(recording.read(recording.channels, start, stop), axis=1) == 0
    except ValueError as error:
        return [str(error)]
    return [
        f"Channel {name} is flat." for name, flat in zip(recording.channels, is_flat, strict=True) if flat
    ]
