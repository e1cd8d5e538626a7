"""Open a trained model and the recordings that it runs on, and check that they fit each other."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.io.readers import open_recording
from stsenet.data.signals.amplitude import check_amplitudes
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.inference.scoring import score_valid_windows
from stsenet.model.saving import open_model
from stsenet.model.trained import TrainedModel
from stsenet.progress import show_progress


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


def open_recordings(
    sources: Any, windowing: Windowing, sfreq: float | None, unit: str | None
) -> list[Recording]:
    """Open one source or several, and check from their headers that each holds a window."""
    is_collection = isinstance(sources, list | tuple | Iterator | pd.Series)
    if not is_collection or hasattr(sources, "events"):  # Epochs are iterators
        sources = [sources]
    recordings = [open_recording(source, sfreq=sfreq, unit=unit) for source in sources]
    if not recordings:
        raise ValueError("There are no recordings to run the model on.")
    for recording in recordings:
        recording.require_channels(windowing.channels)
        _check_channel_count(recording, windowing)
        if not len(windowing.compute_onsets(recording)):
            raise ValueError(
                f"{recording.name} is shorter than the model's window of {windowing.window_s:g} s."
            )
    return recordings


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


def score_recordings(
    function: Callable[[np.ndarray], np.ndarray],
    model: TrainedModel,
    windowing: Windowing,
    recordings: list[Recording],
    progress: bool,
) -> Iterator[tuple[Recording, np.ndarray, np.ndarray]]:
    """Yield each recording with its onsets and the result of `function` for each window.

    Raises
    ------
    ValueError
        If a recording's amplitude is orders of magnitude from that of the training windows.
    """
    window_count = sum(len(windowing.compute_onsets(recording)) for recording in recordings)
    with show_progress("Running the model", window_count, progress) as update_progress:
        for recording in recordings:
            blocks = []
            for block_onsets, windows in windowing.read(recording, mask_flat=True):
                blocks.append((block_onsets, *score_valid_windows(function, model, windows)))
                update_progress(advance=len(windows))
            onsets, outputs, amplitudes = map(np.concatenate, zip(*blocks, strict=True))
            if model.input.amplitude is not None:
                remedy = "Correct the unit in its header or, if it states none, give `unit` (--unit)."
                check_amplitudes(amplitudes, model.input.amplitude, recording.name, remedy)
            yield recording, onsets, outputs
