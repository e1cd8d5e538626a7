"""The description of a model's windows: channels, preprocessing, rate, length and spacing."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np

from stsenet.data.signals.channels import normalize_channel_name
from stsenet.data.signals.quality import MAX_DEAD_UV, choose_min_deviation
from stsenet.data.signals.recording import Recording, Span
from stsenet.data.signals.selection import AUXILIARY_TYPES
from stsenet.data.windows.grid import WindowGrid
from stsenet.data.windows.preprocessing import Pipeline, prefix_errors
from stsenet.data.windows.span_reader import Block, SpanReader, find_sections
from stsenet.interfaces.transform import SignalSpec
from stsenet.registry.parts import Part
from stsenet.registry.variants import resolve_steps

UNIT_CHECK_FACTOR = 4  # min_deviation is under 1/14 of the median, and the unit check rejects 1/50 of it


@dataclass(frozen=True)
class Windowing:
    """How a recording becomes a model's input. It is saved with the model.

    The steps run in order at the recording's own rate, and their output is resampled and cut. They never
    change which windows exist, their onsets or their rate.
    """

    channels: tuple[str, ...]  # the canonical names of those that are read
    sfreq: float  # of the windows, in Hz
    window_s: float
    step_s: float  # between onsets
    preprocess: tuple[dict[str, Any], ...] = field(default=(), hash=False)  # {"use": full name, **options}
    causal: bool = False  # whether the steps use only past samples
    output_channels: tuple[str, ...] = ()  # the names of a window's rows, after the steps
    array_channel_count: int | None = None  # of the arrays that `channels` are positions in, if they are
    array_sfreq: float | None = None  # of the arrays that a Classifier was fitted on. None stands for `sfreq`
    references: tuple[str, ...] = ()  # what the training recordings state for each channel, or ""
    is_epoched: bool | None = None  # whether training filtered epochs. None if unknown, or without filters
    min_deviation: float = 0.0  # a channel whose detrended standard deviation is at most this is dead
    constant_channels: tuple[str, ...] = ()  # flat throughout training, as a stored reference is: not checked
    events: tuple[str, ...] = ()  # at which the training windows were cut, if they were
    tmin_s: float = 0.0  # from such an event to its window
    revision: int = 2  # this and the next are as in SignalSpec
    auxiliary_channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, seconds in (("window_s", self.window_s), ("step_s", self.step_s)):
            if not 1 <= seconds * self.sfreq < math.inf:
                raise ValueError(
                    f"{name} is {seconds}, but must be at least one sample at {self.sfreq:g} Hz."
                )
        for name, value in list(vars(self).items()):
            if isinstance(value, list):  # as JSON gives them
                object.__setattr__(self, name, tuple(value))
        if not self.preprocess:
            object.__setattr__(self, "output_channels", self.channels)
        elif not self.output_channels:
            object.__setattr__(self, "output_channels", self.create_pipeline(self.sfreq).channels)

    @property
    def n_times(self) -> int:
        """Samples in a window."""
        return round(self.window_s * self.sfreq)

    @cached_property
    def reach_s(self) -> float:
        """The seconds that the filters read beyond a window, on the side where they read more."""
        return max(self.create_pipeline(self.sfreq).context) / self.sfreq

    @cached_property
    def context_s(self) -> float:
        """The seconds that the filters read beyond a window, on both sides together."""
        return sum(self.create_pipeline(self.sfreq).context) / self.sfreq

    def find_checked_rows(self, channels: Sequence[str]) -> np.ndarray:
        """Mark the `channels` whose quality and amplitude are checked: the EEG or, without any, all."""
        is_eeg = ~np.isin(channels, self.auxiliary_channels)
        return is_eeg if is_eeg.any() else ~is_eeg

    @property
    def checked_outputs(self) -> np.ndarray | slice:
        """An index of a window's rows, as in `find_checked_rows`."""
        return self.find_checked_rows(self.output_channels) if self.auxiliary_channels else slice(None)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON data, which the constructor takes as keyword arguments."""
        return {key: list(value) if type(value) is tuple else value for key, value in asdict(self).items()}

    def add_steps(self, parts: Sequence[Part], *, causal: bool) -> "Windowing":
        """Append preprocessing steps, or raise ``ValueError`` if one does not fit the channels or the rate.

        With `causal`, all steps must use only past samples.
        """
        if not parts:
            return self
        windowing, parts = replace(self, causal=causal), (*resolve_steps(self.preprocess), *parts)
        channels = windowing.create_pipeline(self.sfreq, parts).channels
        steps = tuple(part.to_dict() for part in parts)
        return replace(windowing, preprocess=steps, output_channels=channels)

    def create_grid(self, input_sfreq: float) -> WindowGrid:
        """Return the window positions for a signal at `input_sfreq` Hz."""
        return _create_grid(input_sfreq, self.sfreq, self.window_s, self.step_s)

    def create_pipeline(self, input_sfreq: float, parts: Sequence[Part] | None = None) -> Pipeline:
        """Construct `parts`, by default this windowing's steps, for a signal at `input_sfreq` Hz."""
        spec = SignalSpec(self.channels, input_sfreq, self.causal, normalize_channel_name, self.revision)
        spec = replace(spec, auxiliary_channels=self.auxiliary_channels)
        parts = resolve_steps(self.preprocess) if parts is None else parts
        return Pipeline(parts, spec, self.create_grid(input_sfreq).window_input_count)

    def compute_onsets(self, recording: Recording, span: Span | None = None) -> np.ndarray:
        """Return the onsets that `read` will give, in seconds, without reading samples."""
        grid = self.create_grid(recording.sfreq)
        onsets = [
            section.onset + grid.compute_starts(0, section.window_count) / grid.sfreq
            for section in find_sections(recording, span, grid)
        ]
        return np.concatenate([np.empty(0), *onsets])

    def read(
        self, recording: Recording, spans: Iterable[Span | None] = (None,), *, mask_bad: bool = False
    ) -> Iterator[Block]:
        """Yield the windows of `spans` in blocks of bounded size. No window or filter crosses a gap.

        A span of None is the whole recording, and nearby spans are filtered once. With `mask_bad`, the
        windows that `find_bad_windows` marks are NaN.
        """
        return self._create_reader(recording).read_spans(spans, self.find_bad_windows if mask_bad else None)

    def measure_deviations(self, recording: Recording, spans: Iterable[Span | None] = (None,)) -> np.ndarray:
        """Return (windows, channels) unfiltered, detrended deviations, 0 where flat or saturated."""
        blocks = self._create_reader(recording).measure_spans(spans)
        return np.concatenate([np.empty((0, len(self.channels))), *blocks])

    def fit_quality(self, deviations: np.ndarray, max_deviation: float = MAX_DEAD_UV) -> "Windowing":
        """Set `min_deviation` and `constant_channels` from the result of `measure_deviations`."""
        is_checked = self.find_checked_rows(self.channels)
        min_deviation = choose_min_deviation(deviations[:, is_checked], max_deviation)
        is_constant = deviations.max(axis=0, initial=0) <= min_deviation
        constant_channels = (
            () if is_constant[is_checked].all() else tuple(compress(self.channels, is_constant))
        )
        return replace(self, min_deviation=min_deviation, constant_channels=constant_channels)

    def find_bad_channels(self, deviations: np.ndarray) -> np.ndarray:
        """Mark the flat, saturated and dead ones of (windows, channels) `deviations`."""
        is_checked = self.find_checked_rows(self.channels) & ~np.isin(self.channels, self.constant_channels)
        return (deviations <= self.min_deviation) & is_checked

    def find_small_windows(self, deviations: np.ndarray) -> np.ndarray:
        """Mark the windows that are dead in all channels, and so small that the unit check rejects them."""
        deviations = deviations[:, self.find_checked_rows(self.channels)]
        is_small = np.median(deviations, axis=1) <= self.min_deviation / UNIT_CHECK_FACTOR
        return is_small & (deviations <= self.min_deviation).all(axis=1)

    def find_bad_windows(self, deviations: np.ndarray) -> np.ndarray:
        """Mark the windows with a bad channel. Those of `find_small_windows` are left to the unit check."""
        is_small = self.find_small_windows(deviations)[:, None]
        return (self.find_bad_channels(deviations) & ((deviations == 0) | ~is_small)).any(axis=1)

    def _create_reader(self, recording: Recording) -> SpanReader:
        for name, channel in zip(self.channels, recording.require_channels(self.channels), strict=True):
            channel_type = recording.contents.signals[channel.row].channel_type
            if channel_type in AUXILIARY_TYPES and name not in self.auxiliary_channels:
                raise ValueError(
                    f"{recording.name} gives {name} the type {channel_type}, but it is EEG in the model or "
                    "in other recordings. Give it one type in all, or leave it out."
                )
        with prefix_errors(recording.name):
            pipeline = self.create_pipeline(recording.sfreq)
        grid, checked_rows = self.create_grid(recording.sfreq), self.find_checked_rows(self.channels)
        return SpanReader(recording, self.channels, grid, pipeline, checked_rows)


_create_grid = lru_cache(maxsize=32)(WindowGrid)
