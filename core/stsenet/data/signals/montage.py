"""The channels that a set of recordings is read with."""

import re
from collections import Counter
from collections.abc import Sequence

from stsenet.data.signals.channels import normalize_channel_name, strip_channel_label
from stsenet.data.signals.recording import Recording

MAX_LISTED_RECORDINGS = 5
MIN_MONTAGE_SHARE = 2 / 3


def choose_montage(
    recordings: Sequence[Recording], labels: Sequence[str] | None, *, may_narrow: bool = False
) -> list[str]:
    """Return the names of the channels that a user lists, or else of those that the recordings share.

    Parameters
    ----------
    recordings : sequence of Recording
    labels : sequence of str or None
        As a user types them: "T3" is a contact if there is one, and else T7.
    may_narrow : bool
        What happens if a few recordings lack a channel that most have. By default they are refused. A
        patient's files cannot be removed from the timeline, so they narrow the montage, down to
        `MIN_MONTAGE_SHARE` of the usual one. The caller leaves out those that still lack a channel.
    """
    if labels is not None:
        known = {name for recording in recordings for name in recording.kept}
        spellings = [(label, strip_channel_label(label)) for label in labels]
        return [next(filter(known.__contains__, pair), normalize_channel_name(pair[0])) for pair in spellings]
    return _narrow_usual_montage(recordings) if may_narrow else _require_shared_montage(recordings)


def list_missing_channels(recording: Recording, channels: Sequence[str]) -> list[str]:
    """Return those of `channels` that the recording lacks."""
    return [name for name in channels if recording.get_channel(name) is None]


def join_recording_names(recordings: Sequence[Recording]) -> str:
    """Name the first few recordings, and count the rest."""
    names = ", ".join(recording.name for recording in recordings[:MAX_LISTED_RECORDINGS])
    remainder = len(recordings) - MAX_LISTED_RECORDINGS
    return names + (f" and {remainder} more" if remainder > 0 else "")


def _narrow_usual_montage(recordings: Sequence[Recording]) -> list[str]:
    seconds: Counter[frozenset[str]] = Counter()
    for recording in recordings:
        seconds[frozenset(recording.channels)] += round(recording.duration)
    usual = shared = seconds.most_common(1)[0][0]
    for montage, _ in seconds.most_common():
        if len(shared & montage) >= MIN_MONTAGE_SHARE * len(usual):
            shared &= montage
    order = next(recording.channels for recording in recordings if frozenset(recording.channels) == usual)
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
