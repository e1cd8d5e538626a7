"""Decide what is used of a source. Every format passes through `create_recording`."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stsenet.data.signals.channels import Channel
from stsenet.data.signals.recording import Recording, Segment
from stsenet.data.signals.selection import select_signals
from stsenet.data.signals.units import (
    AMPLITUDE_RANGES,
    get_microvolts_per_unit,
    infer_unit,
    measure_detrended_amplitude,
)
from stsenet.interfaces.reader import Annotation, Contents

_JOIN_TEXT = re.compile(r"(edge|boundary|new segment)(?![a-z])", re.IGNORECASE)
_BAD_TEXT = re.compile("bad", re.IGNORECASE)  # MNE's rule
_PADDING_TEXT = "BAD_ACQ_SKIP"
EXCERPT_COUNT = 8


def create_recording(
    name: str,
    path: Path | None,
    contents: Contents,
    *,
    unit: str | None = None,
    event_columns: Mapping[str, Sequence[Annotation]] | None = None,
) -> Recording:
    """Select the EEG channels and the usable samples of a source.

    `unit` applies to the channels that state none. The other parameters are as in `Recording`.
    """
    selection = select_signals(name, contents.signals)
    sfreq = selection.sfreq
    annotations = {event._replace(text=clean_annotation_text(event.text)) for event in contents.annotations}
    # The annotation of an epoch is its event's name, whatever that begins with.
    is_continuous = contents.epoch_tmin_s is None
    markers = sorted(event for event in annotations if is_continuous and is_exclusion_marker(event.text))
    if not (segments := tuple(_split_at_gaps(contents, sfreq))):
        raise ValueError(f"{name} holds no samples.")
    duration = segments[-1].onset + (segments[-1].stop - segments[-1].start) / sfreq
    for onset, length, text in markers:
        if text == _PADDING_TEXT and onset < duration <= onset + length + 0.5 / sfreq:
            duration = onset
    events = tuple(sorted(annotations - set(markers)))
    recording = Recording(name, path, contents, *selection, duration, segments, events, event_columns or {})
    return _assign_unit(exclude_marked_spans(recording, markers), unit)


def exclude_marked_spans(recording: Recording, markers: Sequence[Annotation]) -> Recording:
    """Return `recording` cut at the joins, and without the bad spans, that these annotations mark."""
    markers = sorted(set(markers))
    if not (segments := tuple(_remove_marked_samples(recording.segments, markers, recording.sfreq))):
        raise ValueError(f"{recording.name} holds no samples that are not marked as bad.")
    bad_spans = {marker for marker in markers if _BAD_TEXT.match(marker.text) and marker.duration > 0}
    return replace(recording, segments=segments, bad_spans=tuple(sorted({*recording.bad_spans, *bad_spans})))


def is_exclusion_marker(text: str) -> bool:
    """Return whether an annotation with this text marks a bad span or a join."""
    text = clean_annotation_text(text)
    return bool(_BAD_TEXT.match(text) or _JOIN_TEXT.match(text))


def clean_annotation_text(text: str) -> str:
    """Return an annotation's text without the marker type that BrainVision gives all free text."""
    return text.strip().removeprefix("Comment/")


def _split_at_gaps(contents: Contents, sfreq: float) -> list[Segment]:
    sample_count = round(contents.duration_s * sfreq)
    parts, start, skipped_s = [], 0, 0.0
    for position_s, gap_s in [*sorted(contents.gaps), (contents.duration_s, 0.0)]:
        stop = min(round(position_s * sfreq), sample_count)
        if start < stop:
            parts.append(Segment(round(start / sfreq + skipped_s, 9), start, stop))
        start, skipped_s = max(start, stop), skipped_s + gap_s
    return parts


def _remove_marked_samples(
    parts: Iterable[Segment], markers: Sequence[Annotation], sfreq: float
) -> Iterator[Segment]:
    """Cut at every join, and leave out every bad span. A join's duration is of samples already removed."""
    onsets = np.array([marker.onset for marker in markers])
    ends = onsets + [marker.duration if _BAD_TEXT.match(marker.text) else 0 for marker in markers]
    for onset, first, stop in parts:
        lefts, rights = first + np.rint((np.array([onsets, ends]) - onset) * sfreq).astype(np.int64)
        inside = (rights > first) & (lefts < stop)
        start = first
        for left, right in [*zip(lefts[inside].tolist(), rights[inside].tolist(), strict=True), (stop, stop)]:
            if start < left:
                yield Segment(onset + (start - first) / sfreq, start, left)
            start = max(start, right)


def _assign_unit(recording: Recording, unit: str | None) -> Recording:
    """Give the channels that state no unit the requested one or, in an array, the one that fits."""
    unstated = [channel for channel in recording.kept.values() if not channel.unit]
    if unit is None and unstated:
        amplitude = measure_detrended_amplitude(_read_excerpts(recording, unstated))
        if recording.contents.positional:
            unit = infer_unit(amplitude)
        elif amplitude is None or amplitude > AMPLITUDE_RANGES["mV"][1]:
            return recording
        if unit is None:
            raise ValueError(
                f"{recording.name} states no unit, and an amplitude of {amplitude:.2g} is not that of EEG in "
                f"{'V, mV or ' if recording.contents.positional else ''}µV. Give it as `unit` (V, mV, uV or "
                "nV): `data.unit` in a study."
            )
    if unit is None:
        return recording

    def convert(channel: Channel) -> Channel:
        channel = channel._replace(duplicates=tuple(map(convert, channel.duplicates)))
        return channel if channel.unit else channel._replace(unit=unit, to_uv=get_microvolts_per_unit(unit))

    return replace(
        recording,
        kept={name: convert(channel) for name, channel in recording.kept.items()},
        readable={row: convert(channel) for row, channel in recording.readable.items()},
    )


def _read_excerpts(recording: Recording, channels: Sequence[Channel]) -> Iterator[np.ndarray]:
    """Yield a second of samples from each of several evenly spaced positions."""
    length = max(32, math.ceil(recording.sfreq))
    ends = np.cumsum([segment.stop - segment.start for segment in recording.segments])
    for position in np.linspace(0, ends[-1], EXCERPT_COUNT, endpoint=False).astype(int):
        index = int(np.searchsorted(ends, position, side="right"))
        _, first, stop = recording.segments[index]
        start = max(first, stop - max(length, int(ends[index] - position)))
        yield recording.load(channels, start, min(start + length, stop))
