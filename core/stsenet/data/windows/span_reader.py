"""Read the windows of a recording's spans, with the context that preprocessing needs around each."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stsenet.data.signals.quality import measure_deviations
from stsenet.data.signals.recording import BLOCK_VALUES, Recording, Segment, Span
from stsenet.data.windows.grid import WindowGrid
from stsenet.data.windows.preprocessing import Pipeline

TOLERANCE_SAMPLES = 1e-6
CONTEXT_FACTOR = 4  # a block may be this many times the filters' context, so that little is filtered twice

Block = tuple[np.ndarray, np.ndarray]
"""Onsets in seconds from the start, and float32 windows (n, channels, time) in µV, without means."""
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


def find_sections(recording: Recording, span: Span | None, grid: WindowGrid) -> Iterator[Section]:
    """Yield the recording's segments, cut to `span`. A span of exactly ``grid.window_s`` holds one window."""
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
        if abs(end_s - begin_s - grid.window_s) * sfreq <= TOLERANCE_SAMPLES:
            skip, window_count = min(skip, sample_count - length), 1
        else:
            length = min(length, sample_count - skip)
            window_count = grid.count_windows(length, ended=True)
        start = segment.start + skip
        yield Section(segment, segment.onset + skip / sfreq, start, start + length, window_count)


@dataclass(frozen=True, eq=False)
class SpanReader:
    """Reads, preprocesses and cuts the spans of one recording, in blocks of bounded size."""

    recording: Recording
    channels: Sequence[str]  # the rows that `pipeline` takes
    grid: WindowGrid
    pipeline: Pipeline
    checked_rows: np.ndarray  # as in `measure_deviations`

    def read_spans(self, spans: Iterable[Span | None], find_bad: Judge | None) -> Iterator[Block]:
        """Yield the windows of `spans` in order. Those that `find_bad` marks are NaN."""
        grid = self.grid
        for requests, raw, raw_first in self._read_groups(spans):
            segment = requests[0].section.segment
            at_start, at_end = raw_first == segment.start, raw_first + raw.shape[1] == segment.stop
            signal = self.pipeline.apply(raw, at_start=at_start, at_end=at_end)
            signal_first = raw_first + (0 if at_start else self.pipeline.past_samples)
            for request in requests:
                section, starts = request.section, request.starts
                samples = signal[:, request.first - signal_first : request.stop - signal_first]
                windows = grid.cut_windows(samples, request.first - section.start, starts)
                if find_bad:
                    windows[find_bad(self._measure_requests([request], raw, raw_first))] = np.nan
                yield section.onset + starts / grid.sfreq, windows

    def measure_spans(self, spans: Iterable[Span | None]) -> Iterator[np.ndarray]:
        """Yield `measure_deviations` of the windows of `spans`, in order."""
        for requests, raw, raw_first in self._read_groups(spans):
            yield self._measure_requests(requests, raw, raw_first)

    def _measure_requests(self, requests: list[_Request], raw: np.ndarray, raw_first: int) -> np.ndarray:
        grid, sfreq, context = self.grid, self.recording.sfreq, self.pipeline.context
        firsts = np.concatenate([item.section.start + grid.locate_inputs(item.starts) for item in requests])
        length = grid.window_input_count
        return measure_deviations(raw, sfreq, firsts - raw_first, length, context, self.checked_rows)

    def _read_groups(self, spans: Iterable[Span | None]) -> Iterator[tuple[list[_Request], np.ndarray, int]]:
        """Yield each group of requests with its unfiltered samples, and the index of the first."""
        block_samples = BLOCK_VALUES // max(len(self.channels), len(self.pipeline.channels))
        requests = self._split_spans(spans, block_samples)
        for group, first, stop in _group_requests(requests, sum(self.pipeline.context), block_samples):
            segment = group[0].section.segment
            first = max(segment.start, first - self.pipeline.past_samples)
            stop = min(segment.stop, stop + self.pipeline.future_samples)
            yield group, self.recording.read(self.channels, first, stop), first

    def _split_spans(self, spans: Iterable[Span | None], block_samples: int) -> Iterator[_Request]:
        grid = self.grid
        samples_per_window = max(grid.n_times, grid.step, grid.step * self.recording.sfreq / grid.sfreq)
        batch_size = math.ceil(block_samples / samples_per_window)
        for section in (section for span in spans for section in find_sections(self.recording, span, grid)):
            # Without filters no sample outside a span is read, so it equals the same span cut as an epoch.
            bounds = section.segment if any(self.pipeline.context) else section
            for index in range(0, section.window_count, batch_size):
                starts = grid.compute_starts(index, min(index + batch_size, section.window_count))
                first, stop = (section.start + offset for offset in grid.get_input_range(starts))
                yield _Request(section, starts, max(first, bounds.start), min(stop, bounds.stop))


def _group_requests(
    requests: Iterable[_Request], context: int, block_samples: int
) -> Iterator[tuple[list[_Request], int, int]]:
    """Merge consecutive requests whose contexts overlap, so that their samples are filtered once."""
    max_samples = max(block_samples, CONTEXT_FACTOR * context)
    group: list[_Request] = []
    first = stop = 0
    for request in requests:
        if group and (
            request.section.segment != group[0].section.segment
            or max(request.first - stop, first - request.stop) > context
            or max(stop, request.stop) - min(first, request.first) > max_samples
        ):
            yield group, first, stop
            group = []
        first = min(first, request.first) if group else request.first
        stop = max(stop, request.stop) if group else request.stop
        group.append(request)
    if group:
        yield group, first, stop
