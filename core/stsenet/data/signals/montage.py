"""The channels that a set of recordings is read with."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from stsenet.data.signals.channels import (
    Channel,
    derive_channel,
    find_channel_index,
    normalize_channel_name,
    parse_reference,
    strip_channel_label,
)
from stsenet.data.signals.recording import Recording
from stsenet.errors import suggest_choice
from stsenet.interfaces.transform import BIPOLAR_CHANNELS

MAX_LISTED_RECORDINGS = 5
MIN_MONTAGE_SHARE = 2 / 3
MIN_BIPOLAR_CHANNELS = 4


def choose_montage(
    recordings: Sequence[Recording], labels: Sequence[str] | None, *, may_narrow: bool = False
) -> list[str]:
    """Return the names of the channels that a user lists, or else of those that the recordings share.

    In `labels`, "T3" is a contact if there is one, and else T7. A few recordings that lack a channel that
    most have are refused, unless `may_narrow` is set: a patient's files cannot be removed from the timeline,
    so they narrow the montage, down to `MIN_MONTAGE_SHARE` of the usual one. The caller leaves out those that
    still lack a channel.
    """
    if labels is not None:
        known = {name for recording in recordings for name in recording.kept}
        stripped = list(map(strip_channel_label, labels))
        known.update([name for name in stripped if known.issuperset(name.split("-"))])  # a pair of contacts
        return [
            next(filter(known.__contains__, pair), normalize_channel_name(pair[0]))
            for pair in zip(labels, stripped, strict=True)
        ]
    if may_narrow:
        return _narrow_usual_montage({recording: recording.channels for recording in recordings})
    return _require_shared_montage(recordings)


def choose_detection_montage(recordings: Sequence[Recording], labels: Sequence[str] | None) -> list[str]:
    """Return `labels`, or else the usual `BIPOLAR_CHANNELS`, or with too few of those the usual channels."""
    names = _narrow_usual_montage({recording: list_bipolar_channels(recording) for recording in recordings})
    if labels is None and len(names) >= MIN_BIPOLAR_CHANNELS:
        return names
    return choose_montage(recordings, labels, may_narrow=True)


def list_bipolar_channels(recording: Recording) -> list[str]:
    """Return those of `BIPOLAR_CHANNELS` that the recording's scalp channels hold or can give."""
    channels = {name: recording.get_channel(name) for name in BIPOLAR_CHANNELS}
    return [name for name, channel in channels.items() if channel and not channel.intracranial]


def create_montage_matrix(labels: Sequence[str], channels: Sequence[str]) -> np.ndarray:
    """Return the (channels, labels) matrix that selects or derives `channels` from rows named `labels`."""
    rows = [Channel(row, label, "uV", 1.0, (), parse_reference(label)) for row, label in enumerate(labels)]
    matrix = np.zeros((len(channels), len(labels)))
    for weights, name in zip(matrix, channels, strict=True):
        index = find_channel_index(labels, name)
        if not (channel := derive_channel(rows, name) if index is None else rows[index]):
            raise ValueError(f"The channels neither include nor give {name}. {suggest_choice(name, labels)}")
        weights[channel.row] = channel.to_uv
        if channel.subtrahend:
            weights[channel.subtrahend.row] = -1
    return matrix


def list_missing_channels(recording: Recording, channels: Sequence[str]) -> list[str]:
    """Return those of `channels` that the recording lacks."""
    return [name for name in channels if recording.get_channel(name) is None]


def join_recording_names(recordings: Sequence[Recording]) -> str:
    """Name the first few recordings, and count the rest."""
    names = ", ".join(recording.name for recording in recordings[:MAX_LISTED_RECORDINGS])
    remainder = len(recordings) - MAX_LISTED_RECORDINGS
    return names + (f" and {remainder} more" if remainder > 0 else "")


def _narrow_usual_montage(montages: Mapping[Recording, Sequence[str]]) -> list[str]:
    seconds: Counter[frozenset[str]] = Counter()
    for recording, channels in montages.items():
        seconds[frozenset(channels)] += round(recording.duration)
    usual = shared = seconds.most_common(1)[0][0]
    for montage, _ in seconds.most_common():
        if len(shared & montage) >= MIN_MONTAGE_SHARE * len(usual):
            shared &= montage
    order = next(channels for channels in montages.values() if frozenset(channels) == usual)
    return [channel for channel in order if channel in shared]


def _require_shared_montage(recordings: Sequence[Recording]) -> list[str]:
    counts = Counter(name for recording in recordings for name in recording.channels)
    ordered = sorted(counts, key=lambda name: (re.sub(r"\d+", lambda number: number[0].zfill(6), name), name))
    shared = [name for name in ordered if counts[name] == len(recordings)]
    lost = [name for name in ordered if len(recordings) / 2 < counts[name] < len(recordings)]
    if lost:
        odd = [recording for recording in recordings if not set(lost) <= set(recording.channels)]
        remedy = f", or accept it with `data.channels: [{', '.join(shared)}]`" if shared else ""
        raise ValueError(
            f"Most recordings have the channels {', '.join(lost)}, but some of these are absent or bad in "
            f"{join_recording_names(odd)}, so the whole study would lose them. Leave such files out, repair "
            f"them{remedy}."
        )
    if not shared:
        remaining = set(recordings[0].channels)
        for recording in recordings:
            if remaining.isdisjoint(recording.channels):
                raise ValueError(
                    f"{recording.name} has none of the channels that the recordings before it share "
                    f"({', '.join(sorted(remaining))}). It has {', '.join(recording.channels)}. "
                    "Leave it out, or rename them."
                )
            remaining &= set(recording.channels)
    return shared
