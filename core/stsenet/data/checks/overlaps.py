"""Refuse entries that use the same samples twice, which could put them on both sides of a fold."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stsenet.data.checks.copies import find_copies
from stsenet.data.checks.processed_copies import find_processed_copies
from stsenet.data.listing import TIME_TOLERANCE_S, Entry
from stsenet.data.signals.recording import Recording

MAX_FILTER_DELAY_S = 0.1  # spans of a processed copy and of its original that overlap by less are adjacent


class _Interval(NamedTuple):
    start: float
    stop: float
    entry: Entry


def check_overlaps(source: object, entries: Sequence[Entry]) -> None:
    """Raise if the same samples have two subjects or two labels, or are listed twice, even in a copy.

    A processed copy may have another label within its subject, since the processing may be the class.
    """
    by_recording = defaultdict(list)
    for entry in entries:
        by_recording[entry.recording].append(entry)
    for recording_entries in by_recording.values():
        _check_intervals(source, _to_intervals(recording_entries, 0))
    for find, is_exact in ((find_copies, True), (find_processed_copies, False)):
        for first, second, lag_s in find(list(by_recording)):
            intervals = _to_intervals(by_recording[first], 0) + _to_intervals(by_recording[second], lag_s)
            _check_intervals(source, intervals, is_exact=is_exact)


def _to_intervals(entries: Sequence[Entry], lag_s: float) -> list[_Interval]:
    bounds = [[lag_s + _to_stored_time(entry.recording, time) for time in entry.bounds] for entry in entries]
    return [_Interval(start, stop, entry) for (start, stop), entry in zip(bounds, entries, strict=True)]


def _to_stored_time(recording: Recording, time_s: float) -> float:
    """Return the seconds of stored samples before `time_s`. A time in a gap is the gap's start."""
    onset, start, stop = recording.find_segment(time_s + 1e-9)
    return min(start / recording.sfreq + max(time_s - onset, 0), stop / recording.sfreq)


def _check_intervals(source: object, intervals: Sequence[_Interval], *, is_exact: bool = True) -> None:
    first = intervals[0].entry
    for _, _, entry in intervals:
        if entry.listing.subject != first.listing.subject:
            problem = (
                f"is under two subjects, {first.listing.subject!r} and {entry.listing.subject!r}, so a model "
                "would be tested on what it was trained on. Give it one."
            )
            raise _create_error(source, first, entry, problem, is_exact)
    tolerance_s = TIME_TOLERANCE_S if is_exact else MAX_FILTER_DELAY_S
    active: list[_Interval] = []
    for interval in sorted(intervals, key=lambda interval: interval[:2]):
        active = [other for other in active if other.stop - tolerance_s > interval.start]
        for other in (other for other in active if is_exact or other.entry.label == interval.entry.label):
            if problem := _describe_overlap(other.entry, interval.entry):
                raise _create_error(source, other.entry, interval.entry, problem, is_exact)
        active.append(interval)


def _describe_overlap(first: Entry, second: Entry) -> str:
    is_one_listing = first.listing is second.listing
    if is_one_listing and (first.is_event or second.is_event) and first.bounds != second.bounds:
        return ""
    if first.label == second.label:
        remedy = "Keep one row, or give them spans that do not overlap."
        return f"is listed twice at {second.bounds[0]:g} s. {remedy}"
    remedy = (
        "Choose the annotations to use with `data.events`."
        if is_one_listing
        else "Give each span one label, with the columns label, onset and duration."
    )
    return f"is both {first.label!r} and {second.label!r} at {second.bounds[0]:g} s. {remedy}"


def _create_error(source: object, first: Entry, second: Entry, problem: str, is_exact: bool) -> ValueError:
    name, other_name = second.recording.name, first.recording.name
    relation = "the same samples as" if is_exact else "the same recording, processed differently, as"
    copy = "" if name == other_name else f" ({relation} {other_name})"
    locations = sorted({first.listing.location, second.listing.location}, key=lambda text: (len(text), text))
    return ValueError(f"{source}, {' and '.join(locations)}: {name}{copy} {problem}")
