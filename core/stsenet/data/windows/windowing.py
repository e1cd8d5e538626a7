"""The description of a model's windows: channels, preprocessing, rate, length and spacing."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from stsenet.data.signals.channels import normalize_channel_name
from stsenet.data.signals.recording import Recording, Span
from stsenet.data.windows.grid import WindowGrid
from stsenet.data.windows.preprocessing import Pipeline
from stsenet.data.windows.span_reader import Block, SpanReader, find_sections
from stsenet.interfaces.transform import SignalSpec
from stsenet.registry.parts import Part
from stsenet.registry.variants import resolve_steps


@dataclass(frozen=True)
class Windowing:
    """How a recording becomes a model's input. It is saved with the model.

    The steps run at the recording's own rate, and their output is resampled and cut. They never change
    which windows exist, their onsets or their rate.

    Attributes
    ----------
    channels : tuple of str
        The canonical names of the channels that are read.
    sfreq : float
        The rate of the windows, in Hz.
    window_s, step_s : float
        A window's length, and the time between onsets, in seconds.
    preprocess : tuple of dict
        The steps in order, each as ``{"use": full name, **options}``.
    causal : bool
        Whether the steps use only past samples.
    output_channels : tuple of str
        The names of a window's rows. Without steps they are `channels`.
    array_channel_count : int or None
        The number of channels in the arrays that `channels` are positions in. None if the files name theirs.
    """

    channels: tuple[str, ...]
    sfreq: float
    window_s: float
    step_s: float
    preprocess: tuple[dict[str, Any], ...] = field(default=(), hash=False)
    causal: bool = False
    output_channels: tuple[str, ...] = ()
    array_channel_count: int | None = None

    def __post_init__(self) -> None:
        for name, seconds in (("window_s", self.window_s), ("step_s", self.step_s)):
            if not 1 <= seconds * self.sfreq < math.inf:
                raise ValueError(
                    f"{name} is {seconds}, but must be at least one sample at {self.sfreq:g} Hz."
                )
        for name in ("channels", "preprocess", "output_channels"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not self.preprocess:
            object.__setattr__(self, "output_channels", self.channels)
        elif not self.output_channels:
            object.__setattr__(self, "output_channels", self.create_pipeline(self.sfreq).channels)

    @property
    def n_times(self) -> int:
        """Samples in a window."""
        return round(self.window_s * self.sfreq)

    @property
    def reach_s(self) -> float:
        """The seconds that the filters read beyond a window, on the side where they read more."""
        pipeline = self.create_pipeline(self.sfreq)
        return max(pipeline.past_samples, pipeline.future_samples) / self.sfreq

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON data, which the constructor takes as keyword arguments."""
        return {key: list(value) if type(value) is tuple else value for key, value in asdict(self).items()}

    def create_grid(self, input_sfreq: float) -> WindowGrid:
        """Return the window positions for a signal at `input_sfreq` Hz."""
        return _create_grid(input_sfreq, self.sfreq, self.n_times, self.step_s)

    def create_pipeline(self, input_sfreq: float, parts: Sequence[Part] | None = None) -> Pipeline:
        """Construct `parts`, by default this windowing's steps, for a signal at `input_sfreq` Hz."""
        spec = SignalSpec(self.channels, input_sfreq, self.causal, normalize_channel_name)
        parts = resolve_steps(self.preprocess) if parts is None else parts
        return Pipeline(parts, spec, self.create_grid(input_sfreq).window_input_count)

    def compute_onsets(self, recording: Recording, span: Span | None = None) -> np.ndarray:
        """Return the onsets that `read` will give, in seconds, without reading samples."""
        grid = self.create_grid(recording.sfreq)
        onsets = [
            section.onset + grid.compute_starts(0, section.window_count) / grid.sfreq
            for section in find_sections(recording, span, grid, self.window_s)
        ]
        return np.concatenate([np.empty(0), *onsets])

    def read(
        self, recording: Recording, span: Span | None = None, *, mask_flat: bool = False
    ) -> Iterator[Block]:
        """Read the windows of a recording. No window or filter crosses a gap.

        Parameters
        ----------
        recording : Recording
        span : (float, float), optional
            The start and end in seconds. By default, the whole recording.
        mask_flat : bool
            Whether to fill with NaN each window in which all channels are constant for a quarter second.

        Yields
        ------
        onsets : numpy.ndarray of shape (n,)
            In seconds from the recording's start.
        windows : numpy.ndarray of shape (n, output channels, n_times)
            Float32 in µV, with each channel's mean subtracted. A block has a bounded size.
        """
        return self._read_blocks(recording, [span], mask_flat)

    def read_spans(self, recording: Recording, spans: Iterable[Span | None]) -> Iterator[np.ndarray]:
        """Yield the windows of several spans in order, as `read` does. Nearby spans are filtered once."""
        return (windows for _, windows in self._read_blocks(recording, spans, mask_flat=False))

    def _read_blocks(
        self, recording: Recording, spans: Iterable[Span | None], mask_flat: bool
    ) -> Iterator[Block]:
        grid = self.create_grid(recording.sfreq)
        try:
            pipeline = self.create_pipeline(recording.sfreq)
        except ValueError as error:
            raise ValueError(f"{recording.name}: {error}") from error
        sections = (part for span in spans for part in find_sections(recording, span, grid, self.window_s))
        reader = SpanReader(recording, self.channels, grid, pipeline)
        return reader.read_sections(sections, mask_flat=mask_flat)


_create_grid = lru_cache(maxsize=32)(WindowGrid)
