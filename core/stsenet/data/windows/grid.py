"""The positions of regularly spaced windows in a gapless signal, and how each is cut from it."""

import math

import numpy as np

from stsenet.data.windows.resample import Resampler

MIN_FLAT_S = 0.25
MIN_FLAT_SAMPLES = 8  # a shorter run of equal samples occurs by chance in coarsely quantised EEG


class WindowGrid:
    """Window positions, as indices into the resampled signal. Index 0 coincides with input sample 0.

    Parameters
    ----------
    input_sfreq, output_sfreq : float
        The rates of the signal and of the windows, in Hz.
    n_times : int
        Samples in a window.
    step_s : float
        The time between onsets, in seconds.
    """

    def __init__(self, input_sfreq: float, output_sfreq: float, n_times: int, step_s: float) -> None:
        self.resampler = Resampler.from_rates(input_sfreq, output_sfreq)
        self.sfreq = input_sfreq * self.resampler.up / self.resampler.down  # exact, so onsets do not drift
        self.step = step_s * self.sfreq
        self.n_times = n_times
        self.window_input_count = max(1, (n_times - 1) * self.resampler.down // self.resampler.up)
        flat_count = min(math.ceil(MIN_FLAT_S * input_sfreq), self.window_input_count)
        self._flat_count = max(MIN_FLAT_SAMPLES, flat_count)

    def compute_starts(self, first: int, stop: int) -> np.ndarray:
        """Return the starts of the windows numbered `first` to `stop`."""
        return np.rint(np.arange(first, stop) * self.step).astype(np.int64)

    def count_windows(self, input_count: int, *, ended: bool) -> int:
        """Count the windows that `input_count` samples determine."""
        last_start = self.resampler.count_outputs(input_count, ended=ended) - self.n_times
        if last_start < 0:
            return 0
        count = int(last_start / self.step) + 1
        return count + (round(count * self.step) <= last_start)  # one more may fit, once rounded to a sample

    def get_input_range(self, starts: np.ndarray) -> tuple[int, int]:
        """Return the range of input samples that the windows at `starts` need. It may exceed the signal."""
        return self.resampler.get_input_range(int(starts[0]), int(starts[-1]) + self.n_times)

    def cut_windows(self, samples: np.ndarray, origin: int, starts: np.ndarray) -> np.ndarray:
        """Resample (channels, time) `samples`, which begin at input index `origin`, and cut the windows.

        Returns
        -------
        numpy.ndarray of shape (len(starts), channels, n_times)
            Float32, with each channel's mean subtracted in each window.
        """
        signal = self.resampler.apply(samples, origin, int(starts[0]), int(starts[-1]) + self.n_times)
        windows = np.empty((len(starts), len(samples), self.n_times), np.float32)
        for output, start in zip(windows, starts - starts[0], strict=True):
            window = signal[:, start : start + self.n_times]
            np.subtract(window, window.mean(axis=1, keepdims=True), out=output)
        return windows

    def find_flat_windows(self, samples: np.ndarray, origin: int, starts: np.ndarray) -> np.ndarray:
        """Mark the windows in which all channels of the unfiltered `samples` are constant for MIN_FLAT_S."""
        change_counts = np.cumsum((samples[:, 1:] != samples[:, :-1]).any(axis=0))
        change_counts, lag = np.concatenate([[0], change_counts]), self._flat_count - 1
        flat_starts = origin + np.flatnonzero(change_counts[lag:] == change_counts[:-lag])
        firsts = -(-starts * self.resampler.down // self.resampler.up)
        return contains_any(flat_starts, firsts, firsts + self.window_input_count - lag + 1)


def contains_any(sorted_indices: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return, for each range from `firsts` to `stops`, whether one of `sorted_indices` lies in it."""
    return np.searchsorted(sorted_indices, stops) > np.searchsorted(sorted_indices, firsts)
