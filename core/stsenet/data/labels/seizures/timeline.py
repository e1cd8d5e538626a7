"""One patient's recordings and seizures on one clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, NamedTuple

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
    listing_fields: Mapping[str, Any] = MappingProxyType({})  # of its Listing, such as session and split


@dataclass(frozen=True)
class Timeline:
    """A patient. The clock counts seconds from the start of the first file."""

    name: str
    recordings: tuple[Recording, ...]  # those that have every channel, in time order
    offsets: np.ndarray  # where each starts on the clock
    seizures: tuple[Seizure, ...]  # all of them, also from files that are left out
    channels: tuple[str, ...]
    left_out: tuple[Exclusion, ...]  # the files that are not used
    annotations: Sequence[list[Any]] = ()  # as `Vocabulary.list_readings` returns them


def build_timeline(name: str, scans: Sequence[Scan], channels: Sequence[str] | None = None) -> Timeline:
    """Put a patient's files in order, and keep those that have the channels (by default, the usual ones)."""
    scans = sorted(scans, key=get_start) if len(scans) > 1 else scans
    recordings = [scan.recording for scan in scans]
    montage = tuple(choose_montage(recordings, channels or None, may_narrow=True))
    kept, left_out, seizures = [], [], []
    for offset, scan in zip(compute_offsets(scans, montage), scans, strict=True):
        check_seizure_times(scan)
        recording = scan.recording
        seizures += [Seizure(offset + onset, offset + end) for onset, end in scan.seizures]
        if missing := list_missing_channels(recording, montage):
            left_out.append(Exclusion(recording.name, f"lacks the channels {', '.join(missing)}"))
        else:
            kept.append((offset, exclude_padding(recording)))
    check_montage(name, recordings, montage)
    offsets, usable = zip(*kept, strict=True)
    return Timeline(name, usable, np.array(offsets), tuple(sorted(set(seizures))), montage, tuple(left_out))


def check_seizure_times(scan: Scan) -> None:
    """Refuse a seizure that starts outside its file, or after its end."""
    for onset, end in scan.seizures:
        if not 0 <= onset <= min(end, scan.recording.duration):
            raise ValueError(
                f"{scan.recording.name} lasts {scan.recording.duration:g} s, but has a seizure from "
                f"{onset:g} to {end:g} s. Correct the seizure's times, or restore the whole file."
            )


def check_montage(name: object, recordings: Sequence[Recording], montage: Sequence[str]) -> None:
    """Raise if none of the recordings of `name` has all channels of `montage`."""
    nearest = min(recordings, key=lambda recording: len(list_missing_channels(recording, montage)))
    if missing := list_missing_channels(nearest, montage):
        raise ValueError(
            f"No recording of {name} has all the chosen channels: {nearest.name} lacks {missing[0]!r}. "
            + suggest_choice(missing[0], nearest.channels)
        )


def check_copies(timeline: Timeline) -> None:
    """Refuse two files that hold the same samples at different times. It reads one channel of each."""
    offsets = dict(zip(timeline.recordings, timeline.offsets, strict=True))
    for first, second, lag_s in find_copies(timeline.recordings):
        if abs(offsets[second] - offsets[first] - lag_s) > 2 * ROUNDING_S:
            raise ValueError(
                f"{second.name} holds the same samples as {first.name} under another start time, so a model "
                "would be tested on what it was trained on. Remove the copy."
            )


def compute_offsets(scans: Sequence[Scan], channels: Sequence[str]) -> list[float]:
    """Return where each of the ordered scans starts on the clock. Refuse files that overlap."""
    offsets, previous, previous_end = [], scans[0], 0.0
    for scan in scans:
        offset = 0.0 if scan is scans[0] else (get_start(scan) - get_start(scans[0])).total_seconds()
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


def get_start(scan: Scan) -> datetime:
    """Return the start with a time zone, which is UTC unless one is stated. Raise if it is unknown."""
    if scan.start is None:
        raise ValueError(
            f"{scan.recording.name} does not say when it starts, so it has no position among the patient's "
            "other files. Write its date into its header or, for BIDS, every file's acq_time into scans.tsv."
        )
    return scan.start if scan.start.tzinfo else scan.start.replace(tzinfo=UTC)
