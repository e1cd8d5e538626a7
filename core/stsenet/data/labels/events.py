"""Labelled spans from annotations: a span for each annotation, or a window for each event."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from stsenet.data.io.event_tables import TEXT_COLUMNS, select_event_texts
from stsenet.data.io.tabular import is_missing
from stsenet.data.io.triggers import read_triggers
from stsenet.data.listing import TIME_TOLERANCE_S, ExclusionLog, Listing
from stsenet.data.signals.creation import clean_annotation_text
from stsenet.data.signals.recording import Annotation, Recording, Span


class LabelledSpan(NamedTuple):
    """A span of one class. `is_event` marks the single window of an event, which may overlap others."""

    label: str
    span: Span
    is_event: bool = False


@dataclass(frozen=True)
class EventRule:
    """The settings `events`, `tmin_s`, `window_s` and `step_s`. The keys of `classes` are `fold_text`'s."""

    classes: Mapping[str, str]
    tmin_s: float
    window_s: float
    step_s: float | None


@lru_cache(maxsize=4096)
def fold_text(text: str) -> str:
    """Return the form in which event names are compared: "S  1" is "S 1", and 3.0 is "3"."""
    words = unicodedata.normalize("NFC", clean_annotation_text(text)).split()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(words))


def get_annotations(listing: Listing) -> Sequence[Annotation]:
    """Return the annotations that label a listing, each once."""
    return listing.recording.annotations if listing.annotations is None else sorted(set(listing.annotations))


def list_annotated_spans(listing: Listing, log: ExclusionLog) -> list[LabelledSpan]:
    """Return a span for each annotation with a duration, in the class that its text names."""
    spans = []
    for annotation in get_annotations(listing):
        item = f"annotation {annotation.text!r}"
        if is_missing(annotation.text):
            log.add(item, "a missing value is no class", listing.recording)
        elif annotation.duration * listing.recording.sfreq < 1.5:  # BrainVision's markers last one sample
            log.add(item, "it has no duration, and `events` is not set", listing.recording)
        elif span := _clip_span(listing, annotation.onset, annotation.onset + annotation.duration):
            spans.append(LabelledSpan(annotation.text, span))
        elif listing.span is None:
            log.add(item, "outside the recording", listing.recording)
    return _merge_overlaps(spans)


def find_events(listing: Listing, rule: EventRule, log: ExclusionLog) -> list[Annotation]:
    """Return a listing's events, under their folded texts.

    A name in `rule` is looked up in the annotations, then in the other name columns of ``events.tsv``, and
    then, if it is a code, on the stimulus channels.
    """
    recording = listing.recording
    events = _fold_events(get_annotations(listing))
    if listing.annotations is not None:
        return events
    for column in TEXT_COLUMNS:
        absent = rule.classes.keys() - {event.text for event in events}
        others = _fold_events(select_event_texts(recording.event_columns, [column]))
        if matches := [event for event in others if event.text in absent]:
            onsets = {event.onset for event in matches}  # the same rows, under another name
            events = [event for event in events if event.text in rule.classes or event.onset not in onsets]
            events += matches
    absent = rule.classes.keys() - {event.text for event in events}
    if any(re.fullmatch(r"(.+/)?\d+", text) for text in absent):
        rising, falling = read_triggers(recording)
        events += [step for step in rising if step.text in absent or step.text not in rule.classes]
        for code in (step.text for step in falling if step.text in absent):
            log.add(f"trigger {code}", "a step down from a higher code is no event, as in MNE", recording)
    return events


def _fold_events(events: Sequence[Annotation]) -> list[Annotation]:
    return [event._replace(text=fold_text(event.text)) for event in events]


def list_event_spans(
    listing: Listing, events: Sequence[Annotation], rule: EventRule, log: ExclusionLog
) -> list[LabelledSpan]:
    """Return the spans of the events that `rule` maps to a class.

    An event gives one window. Where its duration is a state, as in a hypnogram, the span is its duration:
    that is so if `step_s` is set, or if it comes from an annotation file and `tmin_s` is 0.
    """
    recording = listing.recording
    mapped = [event for event in events if event.text in rule.classes]
    for event in (event for event in events if event.text not in rule.classes):
        log.add(f"annotation {event.text!r}", "not in `events`", recording)
    is_state = rule.step_s is not None or (listing.has_annotation_file and not rule.tmin_s)
    min_duration_s = rule.tmin_s + rule.window_s - 1e-6
    is_state &= any(event.duration and event.duration >= min_duration_s for event in mapped)
    windows, states = set(), []
    for onset, duration, text in mapped:
        label, item = listing.label or rule.classes[text], f"annotation {text!r}"
        event_s = onset - (recording.contents.epoch_tmin_s or 0)
        if is_state and duration:
            if span := _clip_span(listing, event_s + rule.tmin_s, onset + duration):
                states.append(LabelledSpan(label, span))
            elif listing.span is None:
                log.add(item, "outside the recording", recording)
        elif listing.span and not listing.span[0] <= event_s < listing.span[1]:
            continue
        elif (span := _place_window(recording, onset, rule)) and _is_within(span, listing.span):
            windows.add(LabelledSpan(label, span, is_event=True))
            if duration - max(rule.tmin_s, 0) >= 2 * rule.window_s:
                reason = "an event gives one window, unless `step_s` is set"
                log.add(f"the rest of the {item}", reason, recording)
        else:
            log.add(item, "its window crosses a gap, a bad span, or the start or end", recording)
    return sorted([*windows, *_merge_overlaps(states)], key=lambda labelled: (labelled.span, labelled.label))


def _place_window(recording: Recording, onset: float, rule: EventRule) -> Span | None:
    """Return an event's window if it lies in one segment. The event and `tmin_s` are rounded as in MNE."""
    sfreq, epoch_tmin_s = recording.sfreq, recording.contents.epoch_tmin_s
    segment = recording.find_segment(onset + 0.5 / sfreq)
    offset = round((onset - segment.onset - (epoch_tmin_s or 0)) * sfreq) + round(rule.tmin_s * sfreq)
    start = segment.onset + offset / sfreq
    if epoch_tmin_s is None:  # an epoch's neighbours are not its context
        segment = recording.find_segment(start + 0.5 / sfreq)
    first = round((start - segment.onset) * sfreq)
    if first < 0 or first + round(rule.window_s * sfreq) > segment.stop - segment.start:
        return None
    start = segment.onset + first / sfreq
    return start, start + rule.window_s


def _is_within(span: Span, limits: Span | None) -> bool:
    return limits is None or (limits[0] - 1e-6 <= span[0] and span[1] <= limits[1] + 1e-6)


def _clip_span(listing: Listing, start: float, end: float) -> Span | None:
    limits = listing.span or (0.0, listing.recording.duration)
    start, end = max(start, limits[0]), min(end, limits[1])
    return (start, end) if start < end else None


def _merge_overlaps(spans: Sequence[LabelledSpan]) -> list[LabelledSpan]:
    """Join overlapping spans of one class, so that no sample is counted twice."""
    merged: list[LabelledSpan] = []
    for label, (start, end), _ in sorted(spans):
        if merged and merged[-1].label == label and start < merged[-1].span[1] - TIME_TOLERANCE_S:
            start, previous_end = merged.pop().span
            end = max(end, previous_end)
        merged.append(LabelledSpan(label, (start, end)))
    return sorted(merged, key=lambda labelled: labelled.span)
