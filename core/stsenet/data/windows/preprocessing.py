"""Apply a sequence of preprocessing steps to any block of a gapless signal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stsenet.interfaces.transform import SignalSpec, Transform
from stsenet.registry.discovery import get_short_name
from stsenet.registry.parts import Part


class Pipeline:
    """Preprocessing steps, constructed for one signal.

    Parameters
    ----------
    parts : sequence of Part
        The steps, in order.
    spec : SignalSpec
        The input of the first step.
    window_samples : int
        The length of a window at ``spec.sfreq``. A causal pipeline extrapolates a segment's start from no
        more samples than this, so that no window depends on a sample after its end.

    Attributes
    ----------
    channels : tuple of str
        The names of the output rows.
    past_samples, future_samples : int
        The context of an output sample, summed over the steps.
    """

    def __init__(self, parts: Sequence[Part], spec: SignalSpec, window_samples: int) -> None:
        self._steps: list[tuple[str, Transform]] = []
        self._window_samples = window_samples
        for part in parts:
            name = f"{part.location}preprocess {get_short_name(part.use)}"
            step = _create_step(name, part, spec)
            self._steps.append((name, step))
            spec = replace(spec, channels=tuple(step.channels))
        self.channels = spec.channels
        self.past_samples = sum(step.past_samples for _, step in self._steps)
        self.future_samples = sum(step.future_samples for _, step in self._steps)

    def apply(self, samples: np.ndarray, *, at_start: bool, at_end: bool) -> np.ndarray:
        """Process a block of a segment.

        Parameters
        ----------
        samples : numpy.ndarray of shape (input channels, time)
            Float64, in µV.
        at_start, at_end : bool
            Whether that end of the block is an edge of the segment, beyond which each step extrapolates.

        Returns
        -------
        numpy.ndarray of shape (output channels, time)
            Without the first `past_samples` unless `at_start`, and the last `future_samples` unless `at_end`.
        """
        for name, step in self._steps:
            samples = self._pad_edges(step, samples, at_start, at_end)
            expected = (len(step.channels), samples.shape[1] - step.past_samples - step.future_samples)
            samples = step.apply(samples)
            if samples.shape != expected:
                raise ValueError(f"{name} returned the shape {samples.shape}, but declares {expected}.")
            if not np.isfinite(samples).all():
                raise ValueError(f"{name} returned a NaN or infinite sample for finite input.")
        return samples

    def _pad_edges(self, step: Transform, samples: np.ndarray, at_start: bool, at_end: bool) -> np.ndarray:
        """Extrapolate only from samples that every block at that edge contains, so that all blocks agree."""
        pieces = [samples]
        if at_start and step.past_samples:
            causal_count = min(step.past_samples, self._window_samples)
            known = samples[:, : causal_count if step.spec.causal else step.future_samples + 1]
            pieces.insert(0, step.extrapolate(known[:, ::-1], step.past_samples)[:, ::-1])
        if at_end and step.future_samples:
            pieces.append(step.extrapolate(samples[:, -step.past_samples - 1 :], step.future_samples))
        return np.concatenate(pieces, axis=1) if len(pieces) > 1 else samples


def _create_step(name: str, part: Part, spec: SignalSpec) -> Transform:
    try:
        step = part.factory(spec, **part.options)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    if spec.causal and step.future_samples:
        raise ValueError(
            f"{name} reads {step.future_samples} later samples, but this task needs causal steps. Remove it."
        )
    if not step.channels or len(set(step.channels)) < len(step.channels):
        raise ValueError(
            f"{name} must return one channel or more, each once, but returns [{', '.join(step.channels)}]."
        )
    return step
