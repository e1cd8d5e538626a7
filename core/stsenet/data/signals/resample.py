"""Polyphase resampling that can start anywhere in a signal, so that blocks and streams agree."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

MAX_DENOMINATOR = 20_000  # 173.61 Hz needs 17,361


@dataclass(frozen=True)
class Resampler:
    """Output sample m lies at input sample m * down / up. The filter is that of SciPy's `resample_poly`."""

    up: int
    down: int

    @classmethod
    def from_rates(cls, input_sfreq: float, output_sfreq: float) -> "Resampler":
        """Create the resampler whose ratio is nearest to that of two rates in Hz."""
        ratio = Fraction(output_sfreq / input_sfreq).limit_denominator(MAX_DENOMINATOR)
        return cls(*ratio.as_integer_ratio())

    @property
    def half_length(self) -> int:
        """Half the filter's length, in samples at the upsampled rate."""
        return 0 if self.up == self.down else 10 * max(self.up, self.down)

    def count_outputs(self, input_count: int, *, ended: bool) -> int:
        """Count the outputs that `input_count` inputs determine. The last few need more input, or its end."""
        return max(0, -(((0 if ended else self.half_length) - input_count * self.up) // self.down))

    def get_input_range(self, start: int, stop: int) -> tuple[int, int]:
        """Return the range of inputs that outputs `start` to `stop` depend on. It may exceed the signal."""
        first = -((self.half_length - start * self.down) // self.up)
        return first, ((stop - 1) * self.down + self.half_length) // self.up + 1

    def apply(self, samples: np.ndarray, origin: int, start: int, stop: int) -> np.ndarray:
        """Return outputs `start` to `stop`, given (channels, time) inputs from index `origin` on.

        Beyond either end of `samples` the signal keeps its last value.
        """
        if self.up == self.down:
            return samples[:, start - origin : stop - origin]
        from scipy.signal import upfirdn

        first_input, stop_input = self.get_input_range(start, stop)
        inputs = samples.take(np.arange(first_input, stop_input) - origin, axis=1, mode="clip")
        lag = self.half_length - first_input * self.up
        delay = -lag % self.down  # aligns upfirdn's outputs with this signal's grid
        shift = (lag + delay) // self.down
        outputs = upfirdn(np.pad(_design_taps(self), (delay, 0)), inputs, self.up, self.down)
        return outputs[:, start + shift : stop + shift]


@lru_cache(maxsize=8)
def _design_taps(resampler: Resampler) -> np.ndarray:
    """Design the low-pass filter. Each of its phases sums to 1, or a DC offset would turn into a ripple."""
    from scipy.signal import firwin

    cutoff = 1 / max(resampler.up, resampler.down)
    taps = firwin(2 * resampler.half_length + 1, cutoff, window=("kaiser", 5.0))
    phase = np.arange(len(taps)) % resampler.up
    return taps / np.bincount(phase, weights=taps)[phase]
