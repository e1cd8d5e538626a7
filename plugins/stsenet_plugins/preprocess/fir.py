"""The base of the filter steps: a convolution, and the treatment of a segment's edges."""

from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np
from scipy.signal import freqz, oaconvolve

from stsenet.interfaces.transform import SignalSpec, Transform, pad_edges
from stsenet_plugins.preprocess.design import Stopband, design_filter
from stsenet_plugins.preprocess.extrapolation import extrapolate_stopbands

PASSBAND_POWERS = (1e-8, 1e-4, 1e-3)  # they attenuate an epoch's stopbands by about 75, 40 and 30 dB
MIN_PASSBAND_GAIN = 0.75  # on an epoch, relative to the gain on a continuous signal
MIN_EPOCH_CYCLES = 2  # an epoch of this many times 1 / transition_hz seconds reaches MIN_PASSBAND_GAIN


class FirFilter(Transform):
    """A filter that removes `stopbands`, also next to the edges of a segment."""

    def __init__(self, spec: SignalSpec, stopbands: Iterable[Stopband]) -> None:
        super().__init__(spec)
        self.stopbands = tuple(stopbands)
        nyquist_hz = spec.sfreq / 2
        if any(lower.cutoff_hz <= 0 and upper.cutoff_hz >= nyquist_hz for lower, upper in self.stopbands):
            raise ValueError(
                f"it removes every frequency up to {nyquist_hz:g} Hz, which is all that a rate of "
                f"{spec.sfreq:g} Hz holds. Change its frequencies, or raise the rate."
            )
        self.taps = design_filter(self.stopbands, spec.sfreq, spec.causal)
        self.future_samples = 0 if spec.causal else len(self.taps) // 2
        self.past_samples = len(self.taps) - 1 - self.future_samples
        self.passband_power = PASSBAND_POWERS[0]

    def apply(self, samples: np.ndarray) -> np.ndarray:
        return oaconvolve(samples, self.taps[None], mode="valid", axes=1)

    def extrapolate(self, samples: np.ndarray, count: int) -> np.ndarray:
        return extrapolate_stopbands(samples, count, self.stopbands, self.spec.sfreq, self.passband_power)

    def adapt_to_epoch(self, sample_count: int, *, strict: bool) -> Self:
        """Choose the deepest attenuation that keeps the passband. An epoch cannot have both in full."""
        step = copy(self)
        for power in PASSBAND_POWERS:
            step.passband_power = power
            gain, hz, transition_hz = min(step._measure_boundary_gains(sample_count), default=(1, 0, 0))
            if gain >= MIN_PASSBAND_GAIN:
                return step
        if strict:
            duration_s = sample_count / self.spec.sfreq
            raise ValueError(
                f"an epoch of {duration_s:.3g} s is too short for a transition of {transition_hz:g} Hz: "
                f"{hz:g} Hz, which is in the passband, would keep only {gain:.0%} of its amplitude. Use the "
                f"continuous recording, epochs of {MIN_EPOCH_CYCLES / transition_hz:.3g} s or more, or a "
                f"step with transition_hz: {MIN_EPOCH_CYCLES / duration_s:.3g} or more."
            )
        return step

    def _measure_boundary_gains(self, sample_count: int) -> list[tuple[float, float, float]]:
        """Return (relative gain on an epoch, frequency, transition width) at each passband boundary."""
        sfreq, gains = self.spec.sfreq, []
        for lower, upper in self.stopbands:
            if max(lower.high_hz, 0) >= min(upper.low_hz, sfreq / 2):  # nothing is extrapolated
                continue
            for edge, hz in ((lower, lower.low_hz), (upper, upper.high_hz)):
                if 0 < hz < sfreq / 2:
                    phases = 2 * np.pi * hz * np.arange(sample_count) / sfreq
                    output = self.apply(pad_edges(self, np.stack([np.cos(phases), np.sin(phases)])))
                    [continuous_gain] = np.abs(freqz(self.taps, worN=[hz], fs=sfreq)[1])
                    gain = np.sqrt(np.square(output).sum(0).mean()) / continuous_gain
                    gains.append((gain, hz, edge.transition_hz))
        return gains
