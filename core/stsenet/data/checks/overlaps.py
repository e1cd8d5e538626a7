"""Refuse entries that use the same samples twice, which could put them on both sides of a fold."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stsenet.data.checks.copies import find_copies
from stsenet.data.checks.processed_copies import find_processed_copies
from stsenet.data.labels.listing import TIME_TOLERANCE_S, Listing
from stsenet.data.signals.recording import Recording, Span

MAX_FILTER_DELAY_S = 0.1  # spans of a processed copy and of its original that overlap by less are adjacent


class Claim(NamedTuple):
    """A span that a listing gives a label. `is_event` marks an event's window, which may overlap others."""

    listing: Listing
    label: str
    span: Span
    is_event: bool


class _Interval(NamedTuple):
    start: float
    stop: float
    claim: Claim


def check_overlaps(source: object, claims: Sequence[Claim]) -> None:
    """Raise if the same samples have two subjects or two labels, or are listed twice, even in a copy.

    A processed copy may have another label within its subject, since the processing may be the class.
    """
    by_recording = defaultdict(list)
    for claim in claims:
        by_recording[claim.listing.recording].append(claim)
    for own in by_recording.values():
        _check_intervals(source, _to_intervals(own, 0))
    for find, is_exact in ((find_copies, True), (find_processed_copies, False)):
        for first, second, lag_s in find(list(by_recording)):
            intervals = _to_intervals(by_recording[first], 0) + _to_intervals(by_recording[second], lag_s)
            _check_intervals(source, intervals, is_exact=is_exact)


def _to_intervals(claims: Sequence[Claim], lag_s: float) -> list[_Interval]:
    intervals = []
    for claim in claims:
        start, stop = (lag_s + _to_stored_time(claim.listing.recording, time_s) for time_s in claim.span)
        intervals.append(_Interval(start, stop, claim))
    return intervals


def _to_stored_time(recording: Recording, time_s: float) -> float:
    """Return the seconds of stored samples before `time_s`. A time in a gap is the gap's start."""
    index = bisect_right(recording.segments, time_s + 1e-9, key=lambda segment: segment.onset)
    onset, start, stop = recording.segments[max(index - 1, 0)]
    return min(start / recording.sfreq + max(time_s - onset, 0), stop / recording.sfreq)


def _check_intervals(source: object, intervals: Sequence[_Interval], *, is_exact: bool = True) -> None:
    first = intervals[0].claim
    for _, _, claim in intervals:
        if claim.listing.subject != first.listing.subject:
            problem = (
                f"is under two subjects, {first.listing.subject!r} and {claim.listing.subject!r}, so a model "
                "would be tested on what it was trained on. Give it one."
            )
            raise _create_error(source, first, claim, problem, is_exact)
    tolerance_s = TIME_TOLERANCE_S if is_exact else MAX_FILTER_DELAY_S
    active: list[_Interval] = []
    for interval in sorted(intervals, key=lambda each: each[:2]):
        active = [other for other in active if other.stop - tolerance_s > interval.start]
        for other in (other for other in active if is_exact or other.claim.label == interval.claim.label):
            if problem := _describe_overlap(other.claim, interval.claim):
                raise _create_error(source, other.claim, interval.claim, problem, is_exact)
        active.append(interval)


def _describe_overlap(first: Claim, second: Claim) -> str:
    is_one_listing = first.listing is second.listing
    if is_one_listing and (first.is_event or second.is_event) and first.span != second.span:
        return ""
    if first.label == second.label:
        return (
            f"is listed twice at {second.span[0]:g} s. Keep one row, or give them spans that do not overlap."
        )
    remedy = (
        "Choose the annotations to use with `data.events`."
        if is_one_listing
        else "Give each span one label, with the columns label, onset and duration."
    )
    return f"is both {first.label!r} and {second.label!r} at {second.span[0]:g} s. {remedy}"


def _create_error(source: object, first: Claim, second: Claim, problem: str, is_exact: bool) -> ValueError:
    name, other_name = second.listing.recording.name, first.listing.recording.name
    relation = "the same samples as" if is_exact else "the same recording, processed differently, as"
    copy = "" if name == other_name else f" ({relation} {other_name})"
    locations = sorted({first.listing.location, second.listing.location}, key=lambda each: (len(each), each))
    return ValueError(f"{source}, {' and '.join(locations)}: {name}{copy} {problem}")
