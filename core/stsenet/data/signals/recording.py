"""A recording, whatever its format: headers in memory, samples read on demand."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stsenet.data.signals.channels import (
    Channel,
    derive_channel,
    find_channel_index,
    normalize_channel_name,
    strip_channel_label,
)
from stsenet.data.signals.resample import Resampler
from stsenet.errors import suggest_choice
from stsenet.interfaces.reader import Annotation as Annotation
from stsenet.interfaces.reader import Contents

BLOCK_VALUES = 2**19  # how many samples, over all channels, are read at a time

Span = tuple[float, float]
"""Start and end, in seconds from the recording's start."""


class Exclusion(NamedTuple):
    """Something that a study does not use, and the reason."""

    item: str
    reason: str


class Segment(NamedTuple):
    """A gapless range of stored samples, and its onset in seconds from the recording's start."""

    onset: float
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Recording:
    """The usable EEG of one file or MNE object. It holds no open file between reads."""

    name: str  # the path as it was given, for messages
    path: Path | None  # absolute, or None for an object in memory
    contents: Contents = field(repr=False)  # what the source and its sidecar files state
    sfreq: float  # this and the next three are as in SignalSelection
    kept: Mapping[str, Channel] = field(repr=False)
    readable: Mapping[int, Channel] = field(repr=False)
    dropped: Mapping[str, str] = field(repr=False)
    duration: float  # seconds from the first sample to the end, with gaps and bad spans but without padding
    segments: tuple[Segment, ...] = field(repr=False)  # no window or filter crosses from one to the next
    annotations: tuple[Annotation, ...] = field(repr=False)  # all but joins and bad spans
    # The cells of each column of a BIDS events.tsv. An unknown onset is NaN.
    event_columns: Mapping[str, Sequence[Annotation]] = field(repr=False)
    bad_spans: tuple[Annotation, ...] = field(default=(), repr=False)

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the EEG channels."""
        return tuple(self.kept)

    @property
    def start(self) -> datetime | None:
        """The time of the first sample, if the source states it."""
        return self.contents.start

    @property
    def sample_count(self) -> int:
        """The number of stored samples of each channel, usable or not."""
        return round(self.contents.duration_s * self.sfreq)

    @property
    def is_unnamed(self) -> bool:
        """Whether it is an array whose channels are known only by their position."""
        labels = [signal.label for signal in self.contents.signals]
        return self.contents.positional and labels == [f"Ch{row + 1}" for row in range(len(labels))]

    def get_end_time(self, segment: Segment) -> float:
        """Return the seconds from the recording's start to the end of `segment`."""
        return segment.onset + (segment.stop - segment.start) / self.sfreq

    def find_segment(self, time_s: float) -> Segment:
        """Return the last segment that starts at or before `time_s`, or else the first."""
        index = bisect_right(self.segments, time_s, key=lambda segment: segment.onset)
        return self.segments[max(index - 1, 0)]

    def get_channel(self, name: str) -> Channel | None:
        """Return the channel that a model or a study calls `name`, or None if it is absent or unusable.

        A bipolar channel that the source does not store is derived as in `derive_channel`.
        """
        if name in self.kept:
            return self.kept[name]
        signals = self.contents.signals
        row = find_channel_index([signal.label for signal in signals], name)
        if row is not None:
            return self.readable.get(row)
        positions = [f"CH{index + 1}" for index in range(len(signals))] if self.contents.positional else []
        if name not in positions:
            return None if self.is_unnamed else derive_channel(self.kept.values(), name)
        # A position selects a row whatever the array calls it. An array's rows share their unit.
        row, template = positions.index(name), next(iter(self.kept.values()))
        return self.readable.get(row, template._replace(row=row, label=signals[row].label, duplicates=()))

    def require_channels(self, channels: Sequence[str]) -> list[Channel]:
        """Return the channels with these names. Raise if one is missing."""
        found = {name: channel for name in channels if (channel := self.get_channel(name))}
        # T3 stands in for T7 on the scalp. Where both are requested, they are two contacts.
        for name, channel in list(found.items()):
            stored_name = strip_channel_label(channel.label)
            if name not in self.kept and stored_name != name and stored_name in channels:
                del found[name]
        if missing := [name for name in channels if name not in found]:
            reasons = {normalize_channel_name(label): reason for label, reason in self.dropped.items()}
            reason = reasons.get(normalize_channel_name(missing[0]))
            choices = [*self.kept, *(item.label for item in self.readable.values() if item.auxiliary)]
            hint = f"{missing[0]} was dropped: {reason}." if reason else suggest_choice(missing[0], choices)
            raise ValueError(f"{self.name} has no EEG channel {', '.join(missing)}. {hint}")
        return [found[name] for name in channels]

    def list_unused_channels(self, channels: Sequence[str]) -> dict[str, str]:
        """Return the reason that each signal is not among `channels`, by its label."""
        selected = self.require_channels(channels)
        subtrahends = [channel.subtrahend for channel in selected if channel.subtrahend]
        used = {channel.row: channel.label for channel in selected + subtrahends}
        unused = [channel.label for channel in self.kept.values() if channel.row not in used]
        listed = {used[row] for row in used.keys() - {channel.row for channel in self.kept.values()}}
        reasons = {label: reason for label, reason in self.dropped.items() if label not in listed}
        return reasons | dict.fromkeys(
            unused, "not in every recording, in `data.channels` or in the task's montage"
        )

    def load(self, channels: Sequence[Channel], start: int, stop: int) -> np.ndarray:
        """Return stored samples `start` to `stop` as float64 (channels, time) in µV, without checks."""
        rows = [channel.row for channel in channels]
        if all(self.contents.signals[row].sfreq == self.sfreq for row in rows):
            samples = self.contents.load(rows, start, stop)
        else:
            samples = np.vstack([self._load_resampled(row, start, stop) for row in rows])
        samples = np.multiply(samples, [[channel.to_uv] for channel in channels], dtype=np.float64)
        subtrahends = {index: item.subtrahend for index, item in enumerate(channels) if item.subtrahend}
        if subtrahends:
            samples[list(subtrahends)] -= self.load(list(subtrahends.values()), start, stop)
        return samples

    def _load_resampled(self, row: int, start: int, stop: int) -> np.ndarray:
        """Return a signal at the EEG's rate, from its samples in the segment that `start` lies in."""
        resampler = Resampler.from_rates(self.contents.signals[row].sfreq, self.sfreq)
        segment = self.segments[bisect_right(self.segments, start, key=lambda segment: segment.start) - 1]
        first, last = (-(-index * resampler.down // resampler.up) for index in (segment.start, segment.stop))
        first, last = np.clip(resampler.get_input_range(start, stop), min(first, last - 1), last).tolist()
        return resampler.apply(self.contents.load([row], first, last), first, start, stop)

    def read(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        """As `load`, by name. Raise if a sample is not finite, or if two different signals share a name."""
        selected = self.require_channels(channels)
        samples = self.load(selected, start, stop)
        if not np.isfinite(samples).all():
            index, row = np.argwhere(~np.isfinite(samples.T))[0]
            time_s = self.contents.get_elapsed_time((start + index) / self.sfreq)
            raise ValueError(
                f"{self.name}: channel {channels[row]} is {samples[row, index]} at {time_s:.3f} s. "
                "Repair it, or leave out that channel or span."
            )
        for name, channel, signal in zip(channels, selected, samples, strict=True):
            for duplicate in channel.duplicates:
                if not np.allclose(self.load([duplicate], start, stop), signal):
                    raise ValueError(
                        f"{self.name} has two different signals under the name {name} ({channel.label!r} and "
                        f"{duplicate.label!r}). Rename one, or list the channels to use without {name}."
                    )
        return samples
