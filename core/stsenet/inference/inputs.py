"""Open a trained model, check that a cohort's recordings fit it, and run it on them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import compress, groupby
from typing import Any

import numpy as np

from stsenet.data.checks.setup import check_setup
from stsenet.data.ingestion import Cohort, separate_joins, tabulate_windows
from stsenet.data.listing import log_exclusions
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
    means = _measure_subject_means(model, cohort) if is_prediction and model.variant.align else {}
    with (
        show_log(progress),
        show_progress("Running the model", len(tabulate_windows(cohort)), progress) as update,
    ):
        log_exclusions(cohort.log.list_exclusions())
        for recording, entries in groupby(cohort.entries, key=lambda entry: entry.recording):
            spans, windowing = [entry.span for entry in entries], _get_windowing(models[recording], cohort)
            score_recording = partial(
                _score_recording,
                recording,
                spans,
                cohort,
                None if is_prediction else function,
                means.get(recording, 0),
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


def _measure_subject_means(model: Any, cohort: Cohort) -> dict[Recording, np.ndarray]:
    """Return the mean features of each recording's subject."""
    subjects, labels = {}, defaultdict(set)
    for entry in cohort.entries:
        subjects[entry.recording] = entry.listing.subject
        labels[entry.listing.subject].add(entry.label)
    if any(not subject or (len(found) == 1 and "" not in found) for subject, found in labels.items()):
        raise ValueError(
            "The model has `align: subject`, so it needs all of a subject's recordings, with several classes "
            "among them. Give a table with the columns path and subject."
        )
    sums, counts = defaultdict[str, Any](float), Counter[str]()
    for recording, _, features in score_cohort(model.predict_features, model, cohort, progress=False):
        sums[subjects[recording]] += np.nansum(features, axis=0)
        counts[subjects[recording]] += np.isfinite(features[:, 0, 0, 0]).sum()
    return {recording: sums[subject] / max(1, counts[subject]) for recording, subject in subjects.items()}


def _score_recording(
    recording: Recording,
    spans: list[Span | None],
    cohort: Cohort,
    function: Callable[[np.ndarray], np.ndarray] | None,
    mean_features: Any,
    model: TrainedModel,
    report_windows: Callable[[int], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the onsets and the result of `function` or, without one, the outputs after the context."""
    blocks, scorer = [], RecordingScorer(model, mean_features)
    for onsets, windows in _get_windowing(model, cohort).read(recording, spans, mask_bad=True):
        if function:
            blocks.append((onsets, *score_valid_windows(function, model, windows)))
        else:
            blocks.append((onsets, *scorer.push(separate_joins(recording, onsets), windows)[1:]))
        report_windows(len(windows))
    if not function:
        blocks.append((np.empty(0), scorer.flush()[1], np.empty(0)))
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
