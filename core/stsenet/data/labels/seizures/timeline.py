"""One patient's recordings and seizures on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from stsenet.data.checks.copies import find_copies
from stsenet.data.listing import ROUNDING_S
from stsenet.data.signals.montage import choose_montage, list_missing_channels
from stsenet.data.signals.padding import exclude_padding
from stsenet.data.signals.recording import Exclusion, Recording
from stsenet.errors import suggest_choice


class Seizure(NamedTuple):
    """Seconds on the patient's clock, or from the start of a file."""

    onset: float
    end: float


class Scan(NamedTuple):
    """A file as its source describes it, with seizures in seconds from its start."""

    recording: Recording
    start: datetime | None
    seizures: Sequence[Seizure]


class TextReading(NamedTuple):
    """An annotation's text, how often it occurs, and what it is taken to mean."""

    text: str
    occurrences: int
    reading: str


@dataclass(frozen=True)
class Timeline:
    """A patient. The clock counts seconds from the start of the first file.

    Attributes
    ----------
    name : str
    recordings : tuple of Recording
        Those that have every channel, in time order.
    offsets : numpy.ndarray of shape (recordings,)
        Where each starts on the clock.
    seizures : tuple of Seizure
        All of them, also from files that are left out.
    channels : tuple of str
    left_out : tuple of Exclusion
        The files that are not used.
    annotations : tuple of TextReading
    """

    name: str
    recordings: tuple[Recording, ...]
    offsets: np.ndarray
    seizures: tuple[Seizure, ...]
    channels: tuple[str, ...]
    left_out: tuple[Exclusion, ...]
    annotations: tuple[TextReading, ...] = ()


def build_timeline(name: str, scans: Sequence[Scan], channels: Sequence[str] | None = None) -> Timeline:
    """Put a patient's files in order, and keep those that have the channels (by default, the usual ones)."""
    scans = sorted(scans, key=_get_start) if len(scans) > 1 else scans
    recordings = [scan.recording for scan in scans]
    montage = tuple(choose_montage(recordings, channels or None, may_narrow=True))
    kept, left_out, seizures = [], [], []
    for offset, (recording, _, file_seizures) in zip(_compute_offsets(scans, montage), scans, strict=True):
        for onset, end in file_seizures:
            if not 0 <= onset <= min(end, recording.duration):
                raise ValueError(
                    f"{recording.name} lasts {recording.duration:g} s, but has a seizure from {onset:g} to "
                    f"{end:g} s. Correct the seizure's times, or restore the whole file."
                )
            seizures.append(Seizure(offset + onset, offset + end))
        if missing := list_missing_channels(recording, montage):
            left_out.append(Exclusion(recording.name, f"lacks the channels {', '.join(missing)}"))
        else:
            kept.append((offset, exclude_padding(recording)))
    if not kept:
        nearest = min(recordings, key=lambda recording: len(list_missing_channels(recording, montage)))
        absent = list_missing_channels(nearest, montage)[0]
        raise ValueError(
            f"No recording of {name} has all the chosen channels: {nearest.name} lacks {absent!r}. "
            + suggest_choice(absent, nearest.channels)
        )
    offsets, usable = zip(*kept, strict=True)
    return Timeline(name, usable, np.array(offsets), tuple(sorted(set(seizures))), montage, tuple(left_out))


def check_copies(timeline: Timeline) -> None:
    """Refuse two files that hold the same samples at different times. It reads one channel of each."""
    offsets = dict(zip(timeline.recordings, timeline.offsets, strict=True))
    for first, second, lag_s in find_copies(timeline.recordings):
        if abs(offsets[second] - offsets[first] - lag_s) > 2 * ROUNDING_S:
            raise ValueError(
                f"{second.name} holds the same samples as {first.name} under another start time, so a model "
                "would be tested on what it was trained on. Remove the copy."
            )


def _compute_offsets(scans: Sequence[Scan], channels: Sequence[str]) -> list[float]:
    """Return where each of the ordered scans starts on the clock. Refuse files that overlap."""
    offsets, previous, previous_end = [], scans[0], 0.0
    for scan in scans:
        offset = 0.0 if scan is scans[0] else (_get_start(scan) - _get_start(scans[0])).total_seconds()
        # A file with other electrodes may be simultaneous, as scalp EEG beside iEEG.
        if len(list_missing_channels(scan.recording, channels)) < len(channels):
            if offset < previous_end - ROUNDING_S:
                raise ValueError(
                    f"{scan.recording.name} starts {previous_end - offset:g} s before the end of "
                    f"{previous.recording.name}. Remove the copy, correct the start dates and times, or give "
                    "each patient a directory."
                )
            offset = max(offset, previous_end)
            previous, previous_end = scan, offset + scan.recording.duration
        offsets.append(offset)
    return offsets


def _get_start(scan: Scan) -> datetime:
    if scan.start is None:
        raise ValueError(
            f"{scan.recording.name} does not say when it starts, so it has no position among the patient's "
            "other files. Write its date into its header or, for BIDS, every file's acq_time into scans.tsv."
        )
    return scan.start if scan.start.tzinfo else scan.start.replace(tzinfo=UTC)
