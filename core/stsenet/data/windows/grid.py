"""The positions of regularly spaced windows in a gapless signal, and how each is cut from it."""

import numpy as np

from stsenet.data.signals.resample import Resampler


class WindowGrid:
    """Window positions, as indices into the resampled signal. Index 0 coincides with input sample 0."""

    def __init__(self, input_sfreq: float, output_sfreq: float, window_s: float, step_s: float) -> None:
        self.resampler = Resampler.from_rates(input_sfreq, output_sfreq)
        self.sfreq = input_sfreq * self.resampler.up / self.resampler.down  # exact, so onsets do not drift
        self.step = step_s * self.sfreq
        self.window_s, self.n_times = window_s, round(window_s * output_sfreq)
        self.window_input_count = max(1, (self.n_times - 1) * self.resampler.down // self.resampler.up)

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

        They are float32 (len(starts), channels, n_times), with each channel's mean subtracted in each.
        """
        signal = self.resampler.apply(samples, origin, int(starts[0]), int(starts[-1]) + self.n_times)
        windows = np.empty((len(starts), len(samples), self.n_times), np.float32)
        for output, start in zip(windows, starts - starts[0], strict=True):
            window = signal[:, start : start + self.n_times]
            np.subtract(window, window.mean(axis=1, keepdims=True), out=output)
        return windows

    def locate_inputs(self, starts: np.ndarray) -> np.ndarray:
        """Return the first input sample of each window at `starts`."""
        return -(-starts * self.resampler.down // self.resampler.up)
