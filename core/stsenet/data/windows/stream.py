"""Cut windows from a signal that arrives in chunks."""

import math

import numpy as np

from stsenet.data.signals.quality import contains_any, measure_deviations
from stsenet.data.windows.span_reader import Block
from stsenet.data.windows.windowing import Windowing


class WindowStream:
    """Gives the windows of ``windowing.read(recording, mask_bad=True)``, whatever the chunk sizes.

    A NaN or infinite sample keeps its position in time, and each window that depends on it is all NaN.
    """

    def __init__(self, windowing: Windowing, input_sfreq: float) -> None:
        if not 0 < input_sfreq < math.inf:
            raise ValueError(f"sfreq must be a positive number of Hz, and is {input_sfreq}.")
        self._windowing, self._input_sfreq = windowing, input_sfreq
        self._grid = windowing.create_grid(input_sfreq)
        self._pipeline = windowing.create_pipeline(input_sfreq)
        self._reset_buffer()

    def push(self, samples: np.ndarray) -> Block:
        """Take (channels, n) samples in µV, in the windowing's order, and return the completed windows."""
        self._chunks.append(np.array(samples, dtype=np.float64))  # a copy: the caller may reuse its buffer
        self.sample_count += samples.shape[1]
        return self._emit_windows(ended=False)

    def flush(self) -> Block:
        """End the signal, and return the windows that waited for later samples. Onsets restart from 0."""
        block = self._emit_windows(ended=True)
        self._reset_buffer()
        return block

    def _reset_buffer(self) -> None:
        self._chunks: list[np.ndarray] = []  # the latest samples, as far back as the next window needs
        self.sample_count = 0
        self._window_count = 0

    def _emit_windows(self, *, ended: bool) -> Block:
        grid, pipeline = self._grid, self._pipeline
        filtered_count = self.sample_count - (0 if ended else pipeline.future_samples)
        starts = grid.compute_starts(self._window_count, grid.count_windows(filtered_count, ended=ended))
        if not len(starts):
            return np.empty(0), np.empty((0, len(pipeline.channels), grid.n_times), np.float32)

        raw = np.concatenate(self._chunks, axis=1)
        origin = self.sample_count - raw.shape[1]
        is_finite = np.isfinite(raw)
        samples = np.where(is_finite, raw, 0)
        signal = pipeline.apply(samples, at_start=not origin, at_end=ended)
        windows = grid.cut_windows(signal, origin + pipeline.past_samples if origin else 0, starts)

        firsts, stops = np.transpose([grid.get_input_range(start) for start in starts[:, None]])
        missing = origin + np.flatnonzero(~is_finite.all(axis=0))
        has_missing = contains_any(missing, firsts - pipeline.past_samples, stops + pipeline.future_samples)
        inputs, length = grid.locate_inputs(starts) - origin, grid.window_input_count
        rows = self._windowing.find_checked_rows(self._windowing.channels)
        deviations = measure_deviations(samples, self._input_sfreq, inputs, length, pipeline.context, rows)
        windows[has_missing | self._windowing.find_bad_windows(deviations)] = np.nan

        self._window_count += len(starts)
        self._chunks = [raw[:, max(0, firsts[-1] - pipeline.past_samples - origin) :]]
        return starts / grid.sfreq, windows
