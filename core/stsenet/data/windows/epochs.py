"""Turn the windows that a caller has already cut, as an array or as MNE Epochs, into a model's input."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from stsenet.data.io.readers import open_recording
from stsenet.data.signals.quality import measure_deviations
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing


def open_epochs(source: Any) -> list[Recording]:
    """Open MNE Epochs, or the list of single ones that cross-validation makes. An array gives no items."""
    items = source if isinstance(source, list | tuple) else [source]
    return [open_recording(item) for item in items if hasattr(item, "events")]


def validate_array(source: Any) -> np.ndarray:
    """Return `source` as a finite array of shape (windows, channels, time), or raise ``ValueError``."""
    if hasattr(source, "annotations"):
        raise ValueError(
            "X is a continuous recording. Cut it into MNE Epochs, or pass it to stsenet.predict."
        )
    windows = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
    windows = windows.astype(np.float64) if windows.dtype == object or not windows.dtype.isnative else windows
    windows = windows[:, 0] if windows.ndim == 4 and windows.shape[1] == 1 else windows
    if windows.ndim != 3 or windows.dtype.kind not in "fiu" or not windows.size:
        raise ValueError(
            "X must be MNE Epochs, or real numbers of the shape (windows, channels, time), "
            f"but is a {type(source).__name__} of {windows.dtype} with the shape {windows.shape}."
        )
    if not np.isfinite(windows).all():
        window, channel, sample = np.argwhere(~np.isfinite(windows))[0]
        raise ValueError(f"X is NaN or infinite in window {window}, channel {channel}, sample {sample}.")
    return windows


def read_epochs(recordings: list[Recording], windowing: Windowing) -> tuple[np.ndarray, np.ndarray]:
    """Return a preprocessed float32 window in µV for each epoch, and `Windowing.measure_deviations`."""
    for recording in recordings:
        _, start, stop = recording.segments[0]
        duration_s = (stop - start) / recording.sfreq
        # Epochs include the sample at tmax, so they may be one sample longer than a window.
        is_too_long = duration_s > windowing.window_s + 1.5 / min(recording.sfreq, windowing.sfreq)
        if is_too_long or not windowing.create_grid(recording.sfreq).count_windows(stop - start, ended=True):
            raise ValueError(
                f"The epochs last {duration_s:g} s, but the model's windows last {windowing.window_s:g} s. "
                "Cut them to that length, or pass them to stsenet.predict, which cuts windows from them."
            )
    windowing = replace(windowing, step_s=2 * windowing.window_s)
    blocks = [windows for recording in recordings for _, windows in windowing.read(recording)]
    return np.concatenate(blocks), np.concatenate(list(map(windowing.measure_deviations, recordings)))


def read_array(windows: np.ndarray, windowing: Windowing) -> tuple[np.ndarray, np.ndarray]:
    """As `read_epochs`, for (n, channels, time) `windows` of any length. Each is a segment of its own."""
    sfreq, length = windowing.array_sfreq or windowing.sfreq, windows.shape[2]
    windowing = replace(windowing, window_s=length / sfreq)
    grid, pipeline, origin = windowing.create_grid(sfreq), windowing.create_pipeline(sfreq), np.zeros(1, int)
    outputs = np.empty((len(windows), len(pipeline.channels), grid.n_times), np.float32)
    deviations = np.empty(windows.shape[:2])
    for index, window in enumerate(windows):
        samples = window.astype(np.float64)
        deviations[index] = measure_deviations(samples, sfreq, origin, length)[0]
        outputs[index] = grid.cut_windows(pipeline.apply(samples, at_start=True, at_end=True), 0, origin)[0]
    return outputs, deviations


def refuse_bad_windows(deviations: np.ndarray, windowing: Windowing) -> None:
    """Raise if a channel is flat, saturated or dead in a window. The caller expects a result for each."""
    is_bad = windowing.find_bad_channels(deviations)
    if windowing.find_small_windows(deviations).mean() > 0.5:  # the unit check then rejects their median
        is_bad &= deviations == 0
    if len(indices := np.flatnonzero(is_bad.any(axis=1))):
        names = compress(windowing.channels, is_bad.sum(axis=0))
        raise ValueError(
            f"In {len(indices)} of {len(deviations)} windows (at the indices {indices[:20].tolist()}"
            f"{' and on' * (len(indices) > 20)}), these channels are flat, saturated or dead: "
            f"{', '.join(names)}. A model would take that for a class. Drop the windows, or the channels."
        )
