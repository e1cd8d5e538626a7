"""A short stretch of EEG around an event, joined from a model's windows."""

import numpy as np

EXCERPT_S, LEAD_S = 20, 5


def get_excerpt_span(onset: float) -> tuple[float, float]:
    """Return the start and the end of the excerpt for an event at `onset`, in seconds."""
    start = max(0, onset - LEAD_S)
    return start, start + EXCERPT_S


def join_windows(onsets: np.ndarray, windows: np.ndarray, sfreq: float, start: float) -> np.ndarray:
    """Return (channels, time) for `EXCERPT_S` from `start`, with NaN where there is no window.

    Each of the (n, channels, time) `windows` has its mean removed, so its overlap restores its offset.
    """
    signal = np.full((windows.shape[1], round(EXCERPT_S * sfreq)), np.nan, np.float32)
    for onset, window in zip(onsets, windows, strict=True):
        columns = round((onset - start) * sfreq) + np.arange(window.shape[1])
        is_inside = (columns >= 0) & (columns < signal.shape[1])
        differences = np.ma.masked_invalid(signal[:, columns[is_inside]] - window[:, is_inside])
        signal[:, columns[is_inside]] = window[:, is_inside] + differences.mean(1, keepdims=True).filled(0)
    return signal
