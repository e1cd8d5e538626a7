"""The labelled spans of a study, from a recordings table, a BIDS root or a window set."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stsenet.data.checks.overlaps import check_overlaps
from stsenet.data.io.readers import text
from stsenet.data.io.tabular import WORKBOOK_SUFFIXES, is_missing, parse_number
from stsenet.data.labels.bids import read_bids_root
from stsenet.data.labels.events import (
    EventRule,
    LabelledSpan,
    find_events,
    fold_text,
    get_annotations,
    list_annotated_spans,
    list_event_spans,
)
from stsenet.data.labels.spelling import check_group_spellings, check_spellings
from stsenet.data.labels.table import read_table
from stsenet.data.labels.window_sets import is_window_set, read_window_set
from stsenet.data.listing import Entry, ExclusionLog, Listing
from stsenet.data.signals.creation import is_exclusion_marker
from stsenet.data.signals.units import check_unit
from stsenet.errors import suggest_choice

_MARKER_HINT = "As in MNE, a text that begins so marks a bad span or a join. Rename it in the recordings."


def is_recordings_table(path: Path) -> bool:
    """Return whether a file is a table of recordings. A CSV file may also hold a signal."""
    suffix = Path(path).suffix.lower()
    return suffix in (*WORKBOOK_SUFFIXES, ".xls", ".ods") or (
        suffix in text.SUFFIXES and not text.holds_samples(path)
    )


def read_listings(
    path: Path,
    log: ExclusionLog,
    unit: str | None,
    label_column: str | None,
    channels: Sequence[str],
    *,
    has_events: bool,
    needs_labels: bool = True,
) -> list[Listing]:
    """Open the recordings of a table, a BIDS root or a window set.

    A row whose label is a missing value goes to `log` or, unless it `needs_labels`, gets an empty label.
    """
    check_unit(unit)
    if path.is_dir():
        return read_bids_root(path, log, unit, label_column, needs_labels)
    if is_window_set(path):
        return read_window_set(path, log, unit, label_column, needs_labels)
    return read_table(path, log, unit, label_column, has_events, channels, needs_labels)


def read_entries(
    path: Path,
    log: ExclusionLog,
    *,
    window_s: float,
    step_s: float | None = None,
    events: Mapping[Any, Any] | None = None,
    tmin_s: float = 0,
    unit: str | None = None,
    label_column: str | None = None,
    channels: Sequence[str] | None = None,
    numeric_labels: bool = False,
) -> list[Entry]:
    """Open the recordings of a study, and give each span its label.

    The keyword arguments are the keys of the study's `data`. `log` receives the rows, annotations, events
    and time that are left out.
    """
    path, rule = Path(path), create_event_rule(events, tmin_s, window_s, step_s)
    listings = read_listings(path, log, unit, label_column, channels or (), has_events=rule is not None)
    entries, event_counts = [], Counter[str]()
    for listing in listings:
        try:
            spans = list_spans(listing, rule, event_counts, log)
            _report_uncovered_time(listing, spans, window_s, log)
            for label, span, is_event in spans:
                label = repr(parse_number(label, label_column or "label")) if numeric_labels else label
                is_row = listing.label and rule is None
                entries.append(Entry(listing, label, listing.span if is_row else span, is_event))
        except ValueError as error:
            raise ValueError(f"{path}, {listing.location}: {error}") from error
    if rule and listings:
        _check_event_names(path, rule, event_counts, log)
        if not any(listing.label for listing in listings):
            _check_event_classes(rule, entries, numeric_labels)
    if not entries:
        reasons = "; ".join(map(": ".join, log.list_exclusions()[:5]))
        raise ValueError(
            f"Nothing in {path} has a label. Set `data.label_column` or `data.events`. Left out: {reasons}."
        )
    check_group_spellings(path, listings)
    if not numeric_labels:
        check_spellings(path, "label", ((entry.listing.location, entry.label) for entry in entries))
    check_overlaps(path, entries)
    return entries


def create_event_rule(
    events: Mapping[Any, Any] | None, tmin_s: float, window_s: float, step_s: float | None
) -> EventRule | None:
    """Return None without `events`."""
    classes: dict[str, str] = {}
    for name, label in (events or {}).items():
        if label is None or is_missing(str(label).strip()):
            raise ValueError(
                f"events maps {name!r} to {label!r}, which is no class. Leave the event out instead."
            )
        if classes.setdefault(fold_text(str(name)), str(label)) != str(label):
            raise ValueError(f"events maps {name!r} to two classes. Keep one.")
    return EventRule(classes, tmin_s, window_s, step_s) if classes else None


def list_spans(
    listing: Listing, rule: EventRule | None, event_counts: Counter[str], log: ExclusionLog
) -> list[LabelledSpan]:
    """Return the labelled spans of a listing, and add its events' texts to `event_counts`."""
    recording = listing.recording
    undated_count = sum(math.isnan(event.onset) for event in recording.event_columns.get("onset", ()))
    if undated_count and (rule or not listing.label):
        log.add("an event", "its onset is n/a", recording, undated_count)
    if rule:
        events = find_events(listing, rule, log)
        texts = Counter(event.text for event in events)
        event_counts.update(texts)
        spans = list_event_spans(listing, events, rule, log)
        if not spans and (texts.keys() & rule.classes or not listing.is_required):
            log.add(Path(recording.name).name, "none of `events` has a window in it")
        elif not spans:
            hint = suggest_choice(next(iter(rule.classes)), texts)
            raise ValueError(f"{recording.name} has none of the events {', '.join(rule.classes)}. {hint}")
        return spans
    if listing.label and listing.has_annotation_file:
        raise ValueError("both the label and the annotation file give classes. Leave one of the cells empty.")
    if listing.label:
        return [LabelledSpan(listing.label, listing.span or (0.0, recording.duration))]
    spans = list_annotated_spans(listing, log)
    if not spans and listing.is_required:
        markers = ", ".join(list(dict.fromkeys(event.text for event in get_annotations(listing)))[:10])
        raise ValueError(
            f"there is no label, and {recording.name} has no annotation with a duration to take one from. "
            "Fill in a column called 'label', or map markers or trigger codes to classes with `data.events`."
            + (f" Its markers are: {markers}." if markers else "")
        )
    if not spans:
        log.add(Path(recording.name).name, "it has no event with a duration")
    return spans


def _report_uncovered_time(
    listing: Listing, spans: Sequence[LabelledSpan], window_s: float, log: ExclusionLog
) -> None:
    """The time between the windows of events is meant to stay unused."""
    if spans and not any(span.is_event for span in spans):
        start, end = listing.span or (0.0, listing.recording.duration)
        uncovered_s = end - start - sum(span[1] - span[0] for _, span, _ in spans)
        if uncovered_s >= window_s:
            reason = "no annotation gives it a class (counted in seconds)"
            log.add("unlabelled time", reason, listing.recording, round(uncovered_s))


def _check_event_names(path: Path, rule: EventRule, event_counts: Counter[str], log: ExclusionLog) -> None:
    """Refuse a name that no recording has if its class has no other, or if it looks mistyped."""
    found_classes = {label for name, label in rule.classes.items() if name in event_counts}
    unmapped = {name.casefold() for name in event_counts if name not in rule.classes}
    for name, label in rule.classes.items():
        if name not in event_counts and (label not in found_classes or name.casefold() in unmapped):
            raise ValueError(
                f"No recording of {path} has the event {name!r}, which `events` maps to the class {label!r}. "
                + (_MARKER_HINT if is_exclusion_marker(name) else suggest_choice(name, event_counts))
            )
        if name not in event_counts:
            log.add(f"event {name!r}", "in no recording")


def _check_event_classes(rule: EventRule, entries: Sequence[Entry], numeric_labels: bool) -> None:
    labels = {entry.label for entry in entries}
    for name, label in rule.classes.items():
        if (repr(parse_number(label, "label")) if numeric_labels else label) not in labels:
            raise ValueError(
                f"The class {label!r} has no window: from {rule.tmin_s:g} to {rule.tmin_s + rule.window_s:g} "
                f"s after each event {name!r} there is a gap, a bad span, or the end of an epoch or "
                "recording. Change tmin_s or window_s, or remove the class from `events`."
            )
