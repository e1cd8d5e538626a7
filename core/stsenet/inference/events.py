"""A detector's events in whole recordings, as SzCORE's TSV files and as a picture."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from stsenet.data.ingestion import find_offsets
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing
from stsenet.files import write_atomically
from stsenet.report.data import format_count
from stsenet.report.night import Excerpt, Night, plot_night
from stsenet.seizures.detections import DetectionRule
from stsenet.seizures.excerpts import get_excerpt_span, join_windows

TSV_HEADER = "onset\tduration\teventType\tconfidence\tchannels\tdateTime\trecordingDuration\n"
MAX_EXCERPTS = 8


class ScoredRecording(NamedTuple):
    """A recording, the ends and the scores of its windows, and the result of `DetectionRule.find_events`."""

    recording: Recording
    times: np.ndarray
    scores: np.ndarray
    events: np.ndarray


def find_events(rule: DetectionRule, recording: Recording, rows: pd.DataFrame) -> ScoredRecording:
    """Find the events in a recording's rows of `predict`."""
    times, scores = rows.onset.to_numpy() + rule.window_s, rows.score.to_numpy()
    is_scored = ~np.isnan(scores)
    return ScoredRecording(recording, times, scores, rule.find_events(times[is_scored], scores[is_scored]))


def list_event_paths(target: Path, recordings: Sequence[Recording], suffix: str) -> list[Path]:
    """Return `target` for one recording. For several it is a directory, which mirrors their paths."""
    if len(recordings) == 1 and not target.is_dir():
        return [target]
    if target.is_file():
        raise ValueError(f"{target} is a file, and the events of several recordings need a directory.")
    names = (re.sub(r"(\.\w+)#(.*)", r"-\2\1", recording.name) for recording in recordings)  # parts of a file
    sources = [Path(os.path.abspath(name)) for name in names]  # noqa: PTH100
    root = Path(os.path.commonpath([source.parent for source in sources]))
    root = Path(*takewhile(lambda part: not part.startswith("sub-"), root.parts))  # keeps a BIDS layout
    paths = [
        target
        / source.relative_to(root).with_stem(re.sub("_eeg$", "_events", source.stem)).with_suffix(suffix)
        for source in sources
    ]
    if repeated := [path for path, count in Counter(paths).items() if count > 1]:
        raise ValueError(
            f"Two recordings would share {repeated[0]}. Give each once, under a name of its own."
        )
    return paths


def check_coverage(scored: ScoredRecording) -> None:
    """Refuse to declare a recording free of seizures if most of it has no score."""
    if not len(scored.events) and (share := np.isnan(scored.scores).mean()) > 0.5:
        raise ValueError(
            f"{share:.0%} of {scored.recording.name} has bad signal and no score, so it cannot be called "
            "background. `stsenet inspect` on it names the channels. Leave it out, or omit --events."
        )


def write_events(path: Path, scored: ScoredRecording) -> None:
    """Write SzCORE's TSV, in which a recording without a seizure has one row of background."""
    start, duration = scored.recording.start, scored.recording.duration
    rows = [
        f"{onset:.2f}\t{end - onset:.2f}\tsz\t{confidence:.2f}" for onset, end, confidence, _ in scored.events
    ]
    suffix = f"\tn/a\t{start.strftime('%Y-%m-%d %H:%M:%S') if start else 'n/a'}\t{duration:.2f}\n"
    lines = [row + suffix for row in rows or [f"0.00\t{duration:.2f}\tbckg\tn/a"]]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes("".join([TSV_HEADER, *lines]).encode())


def plot_detections(results: Sequence[ScoredRecording], rule: DetectionRule, windowing: Windowing) -> object:
    """Draw the recordings on their common clock or else end to end, with the most confident events' EEG."""
    recordings = [result.recording for result in results]
    clock = find_offsets(recordings)
    offsets = (
        [clock[item] for item in recordings]
        if clock
        else np.cumsum([0, *(item.duration for item in recordings[:-1])])
    )
    placed = sorted(zip(offsets, results, strict=True), key=lambda pair: pair[0])
    events = [(event, offset, result.recording) for offset, result in placed for event in result.events]
    excerpts = []
    for index in sorted(np.argsort([-event[2] for event, _, _ in events], kind="stable")[:MAX_EXCERPTS]):
        (onset, *_), offset, recording = events[index]
        excerpts.append(_read_excerpt(recording, windowing, onset)._replace(onset=offset + onset))
    name = Path(recordings[0].name).name if len(recordings) == 1 else f"{len(recordings)} recordings"
    night = Night(
        f"{name}: {format_count(len(events), 'detection')}"
        + f", the top {MAX_EXCERPTS} below" * (len(events) > MAX_EXCERPTS),
        placed[0][1].recording.start if clock else None,
        rule,
        np.concatenate([offset + result.times for offset, result in placed]),
        np.concatenate([result.scores for _, result in placed]),
        np.reshape([offset + event[:2] for event, offset, _ in events], (-1, 2)),
    )
    return plot_night(night, excerpts)


def _read_excerpt(recording: Recording, windowing: Windowing, onset: float) -> Excerpt:
    """Read those of the model's channels that the recording gives, without preprocessing."""
    (start, end), window_s = get_excerpt_span(onset), windowing.window_s
    channels = tuple(filter(recording.get_channel, windowing.channels))
    unfiltered = Windowing(channels, windowing.sfreq, window_s, window_s / 2)
    blocks = [(np.empty(0), np.empty((0, len(channels), windowing.n_times)))]
    blocks += unfiltered.read(recording, [(start, min(end + window_s, recording.duration))])
    onsets, windows = map(np.concatenate, zip(*blocks, strict=True))
    return Excerpt(onset, onset - start, join_windows(onsets, windows, windowing.sfreq, start), channels)
