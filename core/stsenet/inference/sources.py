"""What `predict` is given, as a cohort: recordings, a directory, a table, a window set or a study file."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd
from natsort import natsorted

from stsenet.data.ingestion import Cohort
from stsenet.data.io.bids.layout import list_subjects
from stsenet.data.io.readers import is_recording, open_recording
from stsenet.data.io.tabular import parse_number
from stsenet.data.labels.entries import create_event_rule, is_recordings_table, list_spans, read_listings
from stsenet.data.labels.events import EventRule, find_events, list_event_spans
from stsenet.data.labels.window_sets import is_window_set
from stsenet.data.listing import Entry, ExclusionLog, Listing
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing
from stsenet.model.trained import TrainedModel
from stsenet.study.config import load_study
from stsenet.study.study_file import STUDY_SUFFIXES


def open_cohort(
    sources: Any, model: TrainedModel, sfreq: float | None, unit: str | None, step_s: float | None
) -> Cohort:
    """Open one source or several, and place their windows as in training.

    An entry has a label if its table gives one. A recording without a table has no subject. The attribute
    ``collections`` holds the path and the `data` keys of each source that is not a single recording.
    """
    windowing = model.windowing
    assert windowing is not None
    is_collection = isinstance(sources, list | tuple | Iterator | pd.Series)
    if not is_collection or hasattr(sources, "events"):  # Epochs are iterators
        sources = [sources]
    windowing = windowing if step_s is None else replace(windowing, step_s=step_s, events=())
    entries: list[Entry] = []
    log, collections = ExclusionLog(), []
    for source in sources:
        path, data = _find_collection(source, model, unit)
        collections += [(path, data)] if path else []
        if path and (path.is_file() or list_subjects(path)):
            listed = _read_entries(path, data, model, windowing, log)
            if shared := {x.listing.subject for x in entries} & {x.listing.subject for x in listed}:
                raise ValueError(
                    f"The subject {min(shared)} is in {path} and in an earlier source. If it is one person, "
                    "list all in one table. If not, predict each source separately."
                )
            entries += listed
            continue
        read = partial(open_recording, sfreq=sfreq, unit=data["unit"], channels=windowing.channels)
        files = map(str, filter(_is_single_recording, natsorted(path.rglob("[!.]*")))) if path else ()
        for recording in log.collect(files, read).values() if path else [read(source)]:
            entries += _place_windows(Listing(recording.name, recording, "", ""), windowing, log)
    for recording in dict.fromkeys(entry.recording for entry in entries):
        _check_recording(recording, windowing)
    counts = [len(windowing.compute_onsets(entry.recording, entry.span)) for entry in entries]
    for entry in compress(entries, [not count for count in counts]):
        log.add("a span", f"it has no {windowing.window_s:g} s without a gap", entry.recording)
    if not (entries := list(compress(entries, counts))):
        raise ValueError("There are no recordings to run the model on.")
    by_recording = {entry.recording: index for index, entry in reversed(list(enumerate(entries)))}
    entries.sort(key=lambda entry: (by_recording[entry.recording], entry.bounds))
    return Cohort("", entries, windowing, log, attributes={"collections": collections})


def _is_single_recording(path: Path) -> bool:
    return is_recording(path) and not is_recordings_table(path)


def _find_collection(
    source: Any, model: TrainedModel, unit: str | None
) -> tuple[Path | None, dict[str, Any]]:
    """Return the table or directory that `source` names, and how to read it: by default, as in training."""
    data = {**model.provenance.get("data", {}), "unit": unit}
    if (
        not isinstance(source, str | os.PathLike)
        or not (path := Path(source)).exists()
        or _is_single_recording(path)
    ):
        return None, data
    if path.suffix.lower() in STUDY_SUFFIXES:
        config = load_study(path, default_variants=False)
        data = config.settings.data.model_dump()
        return config.data_path, data | {"unit": unit or data["unit"]}
    path = path / "recordings.csv" if (path / "recordings.csv").is_file() else path
    return (path if path.is_dir() or is_window_set(path) or is_recordings_table(path) else None), data


def _read_entries(
    path: Path, data: Mapping[str, Any], model: TrainedModel, windowing: Windowing, log: ExclusionLog
) -> list[Entry]:
    """Cut the labelled spans as a study does. A listing without any is cut as a single recording is."""
    tmin_s, step_s = data.get("tmin_s", 0), None if windowing.events else data.get("step_s")
    is_sliding = model.windowing and model.windowing.events and not windowing.events  # `step_s` was given
    rule = create_event_rule(None if is_sliding else data.get("events"), tmin_s, windowing.window_s, step_s)
    options = {"has_events": bool(rule), "needs_labels": False}
    listings = read_listings(path, log, data["unit"], data.get("label_column"), windowing.channels, **options)
    if model.postprocessor:  # the rows are seizures, and a seizure model reads whole recordings
        whole = {
            item.recording: Listing(item.location, item.recording, item.subject, "") for item in listings
        }
        return list(map(Entry, whole.values()))
    entries, classes = [], set(map(str, model.labels))
    for listing in listings:
        if listing.label and classes and listing.label not in classes:
            raise ValueError(
                f"{path}, {listing.location}: the label {listing.label!r} is none of the model's classes "
                f"({', '.join(sorted(classes))}). Rename it, or leave the cell empty."
            )
        spans = list_spans(
            listing._replace(is_required=False),
            rule,
            Counter(),
            log if listing.label or rule else ExclusionLog(),
        )
        if is_sliding and not listing.label:
            spans = []
        for label in (span.label for span in spans if classes and span.label not in classes):
            if label.casefold() in map(str.casefold, classes):
                raise ValueError(f"{listing.recording.name}: spell {label!r} as the model's class is spelt.")
            log.add(f"the annotation {label!r}", "it is none of the model's classes", listing.recording)
        spans = [span for span in spans if span.label in classes or (not classes and (listing.label or rule))]
        entries += [
            Entry(listing, label if classes else repr(parse_number(label, "label")), span, is_event)
            for label, span, is_event in spans
        ] or _place_windows(listing, windowing, log)
    return entries


def _place_windows(listing: Listing, windowing: Windowing, log: ExclusionLog) -> list[Entry]:
    """Cut at the model's events, if it has any. Epochs of a window's length have been cut already."""
    recording = listing.recording
    is_cut = recording.contents.epoch_tmin_s is not None and (
        recording.get_end_time(recording.segments[0]) <= windowing.window_s + 1.5 / recording.sfreq
    )
    tmin_s = recording.contents.epoch_tmin_s or 0
    is_timed = tmin_s or not recording.contents.positional  # a bare array states no start
    if windowing.events and is_cut and is_timed and abs(tmin_s - windowing.tmin_s) > 1.5 / recording.sfreq:
        raise ValueError(
            f"The model was trained on windows from {windowing.tmin_s:g} s after an event, and the epochs of "
            f"{recording.name} start at {tmin_s:g} s. Cut them as in training or, to use them as they are, "
            "give `step_s` (--step-s)."
        )
    if not windowing.events or is_cut:
        return [Entry(listing, span=listing.span)]
    rule = EventRule(dict.fromkeys(windowing.events, ""), windowing.tmin_s, windowing.window_s, None)
    events = [event for event in find_events(listing, rule, log) if event.text in rule.classes]
    if not (spans := list_event_spans(listing, events, rule, log)):
        raise ValueError(
            f"The model was trained on windows at the events {', '.join(windowing.events)}, and "
            f"{recording.name} has none with a whole window. Add them or, for sliding windows, give `step_s` "
            "(--step-s)."
        )
    return [Entry(listing, *span) for span in spans]


def _check_recording(recording: Recording, windowing: Windowing) -> None:
    """An array's channels are matched by position, which is unknown if their number is not the usual one."""
    actual, expected = len(recording.contents.signals), windowing.array_channel_count
    if not expected and set(windowing.channels) == {f"CH{row + 1}" for row in range(len(windowing.channels))}:
        expected = len(windowing.channels)
    is_matched_by_name = not recording.is_unnamed and set(windowing.channels) <= set(recording.channels)
    if recording.contents.positional and not is_matched_by_name and expected not in (None, actual):
        raise ValueError(
            f"{recording.name} has {actual} channels without names, and the model takes {expected}. "
            f"Save only the model's {expected} channels, in the order of its training files."
        )
    if not len(windowing.compute_onsets(recording)):
        raise ValueError(f"{recording.name} is shorter than the model's window of {windowing.window_s:g} s.")
