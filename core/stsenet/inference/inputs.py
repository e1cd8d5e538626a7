"""Open a trained model and the recordings that it runs on, and check that they fit each other."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import compress, groupby
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.checks.setup import check_setup
from stsenet.data.ingestion import Cohort, tabulate_windows
from stsenet.data.io.readers import open_recording
from stsenet.data.labels.events import EventRule, find_events, list_event_spans
from stsenet.data.listing import Entry, ExclusionLog, Listing, log_exclusions
from stsenet.data.signals.amplitude import check_amplitudes
from stsenet.data.signals.montage import MIN_BIPOLAR_CHANNELS
from stsenet.data.signals.recording import Recording, Span
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.inference.scoring import RecordingScorer, score_valid_windows
from stsenet.model.channels import select_channels, takes_any_channels
from stsenet.model.saving import open_model
from stsenet.model.trained import TrainedModel
from stsenet.progress import show_log, show_progress

MAX_FAULT_S = 30  # a channel's flat, saturated or dead time in a recording, beyond which it is left out


def open_trained_model(source: Any, device: str) -> tuple[TrainedModel, Windowing]:
    """Return a model that can read recordings, and its windowing. Only a loaded one is moved to `device`."""
    model = open_model(source)
    if not isinstance(model, TrainedModel) or not model.windowing:
        raise ValueError(
            "This model does not know which channels and windows it takes, so it cannot read recordings. "
            "Make one with `stsenet train`, or fit a Classifier on Epochs."
        )
    if isinstance(source, str | os.PathLike):
        model.to(choose_device(device))
    return model, model.windowing


def open_cohort(
    sources: Any, windowing: Windowing, sfreq: float | None, unit: str | None, step_s: float | None
) -> Cohort:
    """Open one source or several, and place their windows as in training."""
    is_collection = isinstance(sources, list | tuple | Iterator | pd.Series)
    if not is_collection or hasattr(sources, "events"):  # Epochs are iterators
        sources = [sources]
    recordings = [
        open_recording(source, sfreq=sfreq, unit=unit, channels=windowing.channels) for source in sources
    ]
    if not recordings:
        raise ValueError("There are no recordings to run the model on.")
    windowing = windowing if step_s is None else replace(windowing, step_s=step_s, events=())
    entries, log = [], ExclusionLog()
    for recording in recordings:
        _check_channel_count(recording, windowing)
        if not len(windowing.compute_onsets(recording)):
            raise ValueError(
                f"{recording.name} is shorter than the model's window of {windowing.window_s:g} s."
            )
        entries += _place_windows(Listing(recording.name, recording, "", ""), windowing, log)
    return Cohort("", entries, windowing, log)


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
        return [Entry(listing)]
    rule = EventRule(dict.fromkeys(windowing.events, ""), windowing.tmin_s, windowing.window_s, None)
    events = [event for event in find_events(listing, rule, log) if event.text in rule.classes]
    if not (spans := list_event_spans(listing, events, rule, log)):
        raise ValueError(
            f"The model was trained on windows at the events {', '.join(windowing.events)}, and "
            f"{recording.name} has none with a whole window. Add them or, for sliding windows, give `step_s` "
            "(--step-s)."
        )
    return [Entry(listing, *span) for span in spans]


def _check_channel_count(recording: Recording, windowing: Windowing) -> None:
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


def _get_windowing(model: TrainedModel, cohort: Cohort) -> Windowing:
    """Return the model's channels and steps, with the cohort's spacing of the windows."""
    return replace(model.windowing or cohort.windowing, step_s=cohort.windowing.step_s)


def score_cohort(
    function: Callable[[np.ndarray], np.ndarray], model: TrainedModel, cohort: Cohort, progress: bool
) -> Iterator[tuple[Recording, np.ndarray, np.ndarray]]:
    """Yield each recording with its onsets and the result of `function` for each window.

    If `function` is ``model.predict_outputs``, the model's context is applied, and a model that takes any
    channels runs on those that each recording gives, and on the working ones where some are faulty.

    Raises
    ------
    ValueError
        If a recording has other channels, another set-up or a far other amplitude than the training windows.
    """
    is_prediction = function == model.predict_outputs
    select_model = cache(partial(select_channels, model))
    models = {}
    for recording in cohort.recordings:
        available = tuple(filter(recording.get_channel, cohort.windowing.channels))
        try:
            models[recording] = select_model(available) if is_prediction else model
        except ValueError as error:
            raise ValueError(f"{recording.name}: {error}") from None
        check_setup(recording, _get_windowing(models[recording], cohort))
    with (
        show_log(progress),
        show_progress("Running the model", len(tabulate_windows(cohort)), progress) as update,
    ):
        log_exclusions(cohort.log.list_exclusions())
        for recording, entries in groupby(cohort.entries, key=lambda entry: entry.recording):
            spans, windowing = [entry.span for entry in entries], _get_windowing(models[recording], cohort)
            score_recording = partial(
                _score_recording, recording, spans, cohort, None if is_prediction else function
            )
            onsets, outputs = score_recording(models[recording], lambda count: update(advance=count))
            if is_prediction and takes_any_channels(model):
                is_unscored = np.isnan(outputs[:, 0])
                has_long_fault = is_unscored.sum() * windowing.step_s > MAX_FAULT_S
                channels = _list_working_channels(windowing, recording, spans) if has_long_fault else ()
                if MIN_BIPOLAR_CHANNELS <= len(channels) < len(windowing.channels):
                    _, rescored = score_recording(select_model(channels), lambda count: None)
                    outputs[is_unscored] = rescored[is_unscored]
            yield recording, onsets, outputs


def _score_recording(
    recording: Recording,
    spans: list[Span | None],
    cohort: Cohort,
    function: Callable[[np.ndarray], np.ndarray] | None,
    model: TrainedModel,
    report_windows: Callable[[int], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the onsets and the result of `function` or, without one, the outputs after the context."""
    blocks, scorer = [], RecordingScorer(model)
    for onsets, windows in _get_windowing(model, cohort).read(recording, spans, mask_bad=True):
        if function:
            blocks.append((onsets, *score_valid_windows(function, model, windows)))
        else:
            blocks.append(scorer.push(onsets, windows))
        report_windows(len(windows))
    if not function:
        blocks.append((*scorer.flush(), np.empty(0)))
    onsets, outputs, amplitudes = map(np.concatenate, zip(*blocks, strict=True))
    if model.input.amplitude is not None:
        remedy = "Correct the unit in its header or, if it states none, give `unit` (--unit)."
        check_amplitudes(amplitudes, model.input.amplitude, recording.name, remedy)
    return onsets, outputs


def _list_working_channels(
    windowing: Windowing, recording: Recording, spans: list[Span | None]
) -> tuple[str, ...]:
    """Return the channels that are faulty for at most `MAX_FAULT_S` while most others work."""
    is_bad = windowing.find_bad_channels(windowing.measure_deviations(recording, spans))
    fault_s = is_bad[is_bad.mean(axis=1) <= 0.5].sum(axis=0) * windowing.step_s
    return tuple(compress(windowing.channels, fault_s <= MAX_FAULT_S))
