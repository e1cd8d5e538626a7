"""Apply a sequence of preprocessing steps to any block of a gapless signal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from stsenet.interfaces.transform import SignalSpec, Transform, pad_edges
from stsenet.registry.discovery import get_short_name
from stsenet.registry.parts import Part

EPOCH_TOLERANCE = 1.05  # an epoch may exceed its window by the sample at tmax, and by resampling's rounding


class Pipeline:
    """The steps `parts`, constructed in order for the signal `spec`.

    `channels` names the output rows, and `context` is the steps' total `past_samples` and `future_samples`.
    `window_samples` is a window's length at ``spec.sfreq``. A causal pipeline extrapolates a segment's start
    from no more samples than this, so that no window depends on a sample after its end.
    """

    def __init__(self, parts: Sequence[Part], spec: SignalSpec, window_samples: int) -> None:
        self._steps: list[tuple[str, Transform]] = []
        self._epoch_steps: dict[int, list[tuple[str, Transform]]] = {}
        self._window_samples = window_samples
        for part in parts:
            name = f"{part.location}preprocess {get_short_name(part.use)}"
            step = _create_step(name, part, spec)
            self._steps.append((name, step))
            spec = replace(spec, channels=tuple(step.channels))
        self.channels = spec.channels
        self.past_samples = sum(step.past_samples for _, step in self._steps)
        self.future_samples = sum(step.future_samples for _, step in self._steps)
        self.context = self.past_samples, self.future_samples
        self._is_adaptive = self.future_samples and spec.revision > 1

    def apply(self, samples: np.ndarray, *, at_start: bool, at_end: bool) -> np.ndarray:
        """Process a block of a segment: float64 (channels, time) in µV.

        With `at_start` or `at_end`, that end of the block is an edge of the segment, beyond which each step
        extrapolates. At any other end, the result lacks the `past_samples` or the `future_samples`.
        """
        window_samples = self._window_samples
        # Such a segment is always one block, and a stream returns none of its windows before it has ended.
        is_short = at_start and at_end and samples.shape[1] <= window_samples + self.future_samples
        steps = self._adapt_steps(samples.shape[1]) if is_short and self._is_adaptive else self._steps
        for name, step in steps:
            samples = pad_edges(step, samples, at_start=at_start, at_end=at_end, causal_count=window_samples)
            expected = (len(step.channels), samples.shape[1] - step.past_samples - step.future_samples)
            samples = step.apply(samples)
            if samples.shape != expected:
                raise ValueError(f"{name} returned the shape {samples.shape}, but declares {expected}.")
            if not np.isfinite(samples).all():
                raise ValueError(f"{name} returned a NaN or infinite sample for finite input.")
        return samples

    def _adapt_steps(self, sample_count: int) -> list[tuple[str, Transform]]:
        """Return the steps for a short segment.

        Only a segment of one window, as an epoch is, can be refused: a fragment between two gaps must not
        stop a whole recording.
        """
        if sample_count not in self._epoch_steps:
            strict, steps = sample_count <= EPOCH_TOLERANCE * (self._window_samples + 2), []
            for name, step in self._steps:
                with prefix_errors(name):
                    steps.append((name, step.adapt_to_epoch(sample_count, strict=strict)))
            self._epoch_steps[sample_count] = steps
        return self._epoch_steps[sample_count]


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Put `name` before the message of any ``ValueError``."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _create_step(name: str, part: Part, spec: SignalSpec) -> Transform:
    with prefix_errors(name):
        step = part.factory(spec, **part.options)
    if spec.causal and step.future_samples:
        raise ValueError(
            f"{name} reads {step.future_samples} later samples, but this task needs causal steps. Remove it."
        )
    if not step.channels or len(set(step.channels)) < len(step.channels):
        raise ValueError(
            f"{name} must return one channel or more, each once, but returns [{', '.join(step.channels)}]."
        )
    return step
