"""The interface of the plugin kind `preprocess`: continuous signal to continuous signal."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from stsenet.errors import suggest_choice

_CHAINS = ("FP1 F7 T7 P7 O1", "FP1 F3 C3 P3 O1", "FP2 F4 C4 P4 O2", "FP2 F8 T8 P8 O2", "FZ CZ PZ")
BIPOLAR_CHANNELS = tuple("-".join(pair) for chain in _CHAINS for pair in pairwise(chain.split()))
"""The 18 derivations of the longitudinal bipolar montage, or "double banana"."""


@dataclass(frozen=True)
class SignalSpec:
    """The signal that a preprocessing step receives.

    Attributes
    ----------
    channels : tuple of str
        The names of the input rows, in order.
    sfreq : float
        The recording's own sampling rate, in Hz. Steps run before resampling, so one step may be
        constructed for several rates. It is also constructed at the model's rate, to check its options.
    causal : bool
        Whether an output sample must not depend on later input, as in seizure prediction.
    normalize_name : callable
        Maps a channel name as a user types it to the spelling in `channels`.
    revision : int
        It is 1 for a model of format 1 or 2. That must get the signal that it was trained on, so its
        filters neither narrow their transitions nor adapt to epochs.
    auxiliary_channels : tuple of str
        The names of EOG, EMG and ECG channels. A step that combines channels should pass these on unchanged.
    """

    channels: tuple[str, ...]
    sfreq: float
    causal: bool = False
    normalize_name: Callable[[str], str] = field(default=str.upper, repr=False)
    revision: int = 2
    auxiliary_channels: tuple[str, ...] = ()

    @property
    def eeg_rows(self) -> np.ndarray:
        """The indices of the channels that are not auxiliary."""
        return np.flatnonzero([name not in self.auxiliary_channels for name in self.channels])

    def find_channel(self, name: str) -> int:
        """Return the row of the channel that a user calls `name`, or raise ``ValueError``."""
        for spelling in (name, name.upper(), self.normalize_name(name)):
            if spelling in self.channels:
                return self.channels.index(spelling)
        raise ValueError(f"there is no channel {name!r}. {suggest_choice(name, self.channels)}")


class Transform:
    """A preprocessing step. Its keyword-only constructor arguments are its options in YAML.

    A step keeps the rate and has no state: an output sample is a function of the input from `past_samples`
    before it to `future_samples` after it. So any block of a recording can be processed on its own, and
    files and streams give the same result.

    Parameters
    ----------
    spec : SignalSpec
        The input. The constructor raises ``ValueError`` if the options do not fit it.

    Attributes
    ----------
    channels : tuple of str
        The names of the output rows. By default, those of the input.
    past_samples, future_samples : int
        The context of an output sample. Both are 0 by default, and `future_samples` must be 0 if
        ``spec.causal`` is set.
    """

    example_options: ClassVar[dict[str, Any]] = {}
    """The options that the conformance checks use unless they are given others."""
    skipped_checks: tuple[str, ...] = ()
    """The names of the conformance checks that do not apply to this component."""

    def __init__(self, spec: SignalSpec) -> None:
        self.spec = spec
        self.channels = spec.channels
        self.past_samples = 0
        self.future_samples = 0

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """Process a block, without modifying `samples`.

        Parameters
        ----------
        samples : numpy.ndarray of shape (input channels, past_samples + n + future_samples)
            Float64, in µV, with any electrode offsets.

        Returns
        -------
        numpy.ndarray of shape (output channels, n)
        """
        raise NotImplementedError

    def extrapolate(self, samples: np.ndarray, count: int) -> np.ndarray:
        """Continue the signal beyond the edge of a gapless segment, where `apply` lacks context.

        Parameters
        ----------
        samples : numpy.ndarray of shape (input channels, time)
            The samples next to the edge, which is at their end. At a segment's start they are reversed.
        count : int
            The number of samples to return.

        Returns
        -------
        numpy.ndarray of shape (input channels, count)
            By default, the last value repeated.
        """
        return np.repeat(samples[:, -1:], count, axis=1)

    def adapt_to_epoch(self, sample_count: int, *, strict: bool) -> Self:
        """Return the step to use on a segment that is too short to give any window its context.

        By default that is this step. With `strict`, raise ``ValueError`` if `sample_count` is too small
        for a correct result. A causal step is never adapted, as a stream cannot know a segment's length.
        """
        return self


def pad_edges(
    step: Transform, samples: np.ndarray, *, at_start: bool = True, at_end: bool = True, causal_count: int = 1
) -> np.ndarray:
    """Add the context that `step` needs before (`at_start`) and after (`at_end`) (channels, time) `samples`.

    It is extrapolated only from samples that every block at that edge contains, so that all blocks agree.
    For a causal step, those are at most the first `causal_count`.
    """
    pieces = [samples]
    if at_start and step.past_samples:
        known_count = min(step.past_samples, causal_count) if step.spec.causal else step.future_samples + 1
        pieces.insert(0, step.extrapolate(samples[:, :known_count][:, ::-1], step.past_samples)[:, ::-1])
    if at_end and step.future_samples:
        pieces.append(step.extrapolate(samples[:, -step.past_samples - 1 :], step.future_samples))
    return np.concatenate(pieces, axis=1) if len(pieces) > 1 else samples
