"""Read the windows of a recording's spans, with the context that preprocessing needs around each."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stsenet.data.signals.quality import measure_deviations
from stsenet.data.signals.recording import BLOCK_VALUES, Recording, Segment, Span
from stsenet.data.windows.grid import WindowGrid
from stsenet.data.windows.preprocessing import Pipeline

TOLERANCE_SAMPLES = 1e-6
CONTEXT_FACTOR = 4  # a block may be this many times the filters' context, so that little is filtered twice

Block = tuple[np.ndarray, np.ndarray]
"""Onsets in seconds, and float32 windows (n, channels, time) in µV, each less its channels' means."""
Judge = Callable[[np.ndarray], np.ndarray]
"""Maps (windows, channels) standard deviations to a mask of the bad windows."""


class Section(NamedTuple):
    """The part of a segment that lies in a span: its onset in seconds, its samples and its window count."""

    segment: Segment
    onset: float
    start: int
    stop: int
    window_count: int


class _Request(NamedTuple):
    """Consecutive windows of a section, and the range of the recording's samples that they are cut from."""

    section: Section
    starts: np.ndarray
    first: int
    stop: int


def find_sections(
    recording: Recording, span: Span | None, grid: WindowGrid, window_s: float
) -> Iterator[Section]:
    """Yield the recording's segments, cut to `span`. A span of exactly `window_s` holds one window."""
    segments, sfreq = recording.segments, recording.sfreq
    if span is None:
        for segment in segments:
            yield Section(segment, *segment, grid.count_windows(segment.stop - segment.start, ended=True))
        return
    first, last = (bisect_right(segments, time, key=lambda segment: segment.onset) for time in span)
    for segment in segments[max(first - 1, 0) : last]:
        sample_count = segment.stop - segment.start
        begin_s, end_s = max(span[0], segment.onset), min(span[1], segment.onset + sample_count / sfreq)
        skip = round((begin_s - segment.onset) * sfreq)
        length = math.ceil((end_s - begin_s) * sfreq - TOLERANCE_SAMPLES)
        if abs(end_s - begin_s - window_s) * sfreq <= TOLERANCE_SAMPLES:
            skip, window_count = min(skip, sample_count - length), 1
        else:
            length = min(length, sample_count - skip)
            window_count = grid.count_windows(length, ended=True)
        start = segment.start + skip
        yield Section(segment, segment.onset + skip / sfreq, start, start + length, window_count)


class SpanReader:
    """Reads, preprocesses and cuts the sections of one recording, in blocks of bounded size.

    Parameters
    ----------
    recording : Recording
    channels : sequence of str
        The rows that `pipeline` takes.
    grid : WindowGrid
    pipeline : Pipeline
    """

    def __init__(
        self,
        recording: Recording,
        channels: Sequence[str],
        grid: WindowGrid,
        pipeline: Pipeline,
        checked_rows: np.ndarray,
    ) -> None:
        self._recording, self._channels, self._grid, self._pipeline = recording, channels, grid, pipeline
        self._checked_rows = checked_rows
        self._context = pipeline.past_samples + pipeline.future_samples
        self._block_samples = BLOCK_VALUES // max(len(channels), len(pipeline.channels))

    def read_sections(self, sections: Iterable[Section], find_bad: Judge | None) -> Iterator[Block]:
        """Yield the windows of `sections` in order. Those that `find_bad` marks are NaN."""
        grid = self._grid
        for requests, raw, raw_first, raw_stop in self._read_groups(sections):
            segment = requests[0].section.segment
            at_start = raw_first == segment.start
            signal = self._pipeline.apply(raw, at_start=at_start, at_end=raw_stop == segment.stop)
            signal_first = raw_first + (0 if at_start else self._pipeline.past_samples)
            for request in requests:
                section, starts = request.section, request.starts
                samples = signal[:, request.first - signal_first : request.stop - signal_first]
                windows = grid.cut_windows(samples, request.first - section.start, starts)
                if find_bad:
                    windows[find_bad(self._measure_requests([request], raw, raw_first))] = np.nan
                yield section.onset + starts / grid.sfreq, windows

    def measure_sections(self, sections: Iterable[Section]) -> Iterator[np.ndarray]:
        """Yield `measure_deviations` of the windows of `sections`, in order."""
        for requests, raw, raw_first, _ in self._read_groups(sections):
            yield self._measure_requests(requests, raw, raw_first)

    def _measure_requests(self, requests: list[_Request], raw: np.ndarray, raw_first: int) -> np.ndarray:
        grid, context = self._grid, (self._pipeline.past_samples, self._pipeline.future_samples)
        firsts = np.concatenate([item.section.start + grid.locate_inputs(item.starts) for item in requests])
        sfreq = self._recording.sfreq
        return measure_deviations(
            raw, sfreq, firsts - raw_first, grid.window_input_count, context, self._checked_rows
        )

    def _read_groups(
        self, sections: Iterable[Section]
    ) -> Iterator[tuple[list[_Request], np.ndarray, int, int]]:
        """Yield each group of requests with its unfiltered samples, and their range."""
        for requests, first, stop in self._group_requests(self._split_sections(sections)):
            segment = requests[0].section.segment
            first = max(segment.start, first - self._pipeline.past_samples)
            stop = min(segment.stop, stop + self._pipeline.future_samples)
            yield requests, self._recording.read(self._channels, first, stop), first, stop

    def _split_sections(self, sections: Iterable[Section]) -> Iterator[_Request]:
        grid = self._grid
        samples_per_window = max(grid.n_times, grid.step, grid.step * self._recording.sfreq / grid.sfreq)
        batch_size = math.ceil(self._block_samples / samples_per_window)
        for section in sections:
            # Without filters no sample outside a span is read, so it equals the same span cut as an epoch.
            bounds = section.segment if self._context else section
            for index in range(0, section.window_count, batch_size):
                starts = grid.compute_starts(index, min(index + batch_size, section.window_count))
                first, stop = (section.start + offset for offset in grid.get_input_range(starts))
                yield _Request(section, starts, max(first, bounds.start), min(stop, bounds.stop))

    def _group_requests(self, requests: Iterable[_Request]) -> Iterator[tuple[list[_Request], int, int]]:
        """Merge consecutive requests whose contexts overlap, so that their samples are filtered once."""
        max_samples = max(self._block_samples, CONTEXT_FACTOR * self._context)
        group: list[_Request] = []
        first = stop = 0
        for request in requests:
            if group and (
                request.section.segment != group[0].section.segment
                or max(request.first - stop, first - request.stop) > self._context
                or max(stop, request.stop) - min(first, request.first) > max_samples
            ):
                yield group, first, stop
                group = []
            first = min(first, request.first) if group else request.first
            stop = max(stop, request.stop) if group else request.stop
            group.append(request)
        if group:
            yield group, first, stop
