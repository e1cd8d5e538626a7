"""The design of FIR filters from their stopbands."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.signal import kaiserord, minimum_phase, unit_impulse
from scipy.signal.windows import kaiser

from stsenet.interfaces.transform import SignalSpec

ATTENUATION_DB = 80  # 20 dB above what is promised, as neighbouring edges and the cepstral method cost some
MIN_RELATIVE_TRANSITION = 1e-5  # of the rate; such a filter has half a million taps
NYQUIST_TOLERANCE = 1e-3  # of the rate, which is inexact if it comes from timestamps
CEPSTRUM_OVERSAMPLING = 16


class Edge(NamedTuple):
    """A transition between passband and stopband: its centre, where the gain is 1/2, and its width."""

    cutoff_hz: float
    transition_hz: float

    @property
    def low_hz(self) -> float:
        """Where the transition starts."""
        return self.cutoff_hz - self.transition_hz / 2

    @property
    def high_hz(self) -> float:
        """Where the transition ends."""
        return self.cutoff_hz + self.transition_hz / 2


Stopband = tuple[Edge, Edge]
"""The lower and the upper edge. A cut-off of -inf or inf leaves that side open."""


def create_lower_edge(low_hz: float, transition_hz: float, spec: SignalSpec, *, is_passband: bool) -> Edge:
    """Return the transition below a band that starts at `low_hz`. That of a passband starts at 0 Hz or above.

    That of a stopband may cross 0 Hz, as an offset and a slow oscillation are alike at a segment's edge.
    """
    width_hz = min(transition_hz, low_hz) if is_passband and low_hz else transition_hz
    return Edge(low_hz - width_hz / 2 if low_hz < spec.sfreq / 2 else low_hz, width_hz)


def create_upper_edge(high_hz: float, transition_hz: float, spec: SignalSpec) -> Edge:
    """Return the transition above a band that ends at `high_hz`. It ends by the Nyquist frequency."""
    margin_hz = spec.sfreq / 2 - high_hz
    is_narrowed = spec.revision > 1 and margin_hz > NYQUIST_TOLERANCE * spec.sfreq
    width_hz = min(transition_hz, margin_hz) if is_narrowed else transition_hz
    return Edge(high_hz + width_hz / 2, width_hz)


@lru_cache(maxsize=32)
def design_filter(stopbands: tuple[Stopband, ...], sfreq: float, causal: bool) -> np.ndarray:
    """Design a filter by the window method, with a Kaiser window of its own length for each edge.

    The cut-off intervals of `stopbands` are disjoint, and any part above the Nyquist frequency has no effect.
    The filter has linear phase or, if `causal`, minimum phase and the same gain. Its number of taps is odd,
    and inversely proportional to the narrowest transition.
    """
    narrowest_hz = min(edge.transition_hz for stopband in stopbands for edge in stopband)
    if narrowest_hz < MIN_RELATIVE_TRANSITION * sfreq:
        raise ValueError(
            f"a transition is {narrowest_hz:g} Hz wide, and the limit at {sfreq:g} Hz is "
            f"{MIN_RELATIVE_TRANSITION * sfreq:g} Hz. Raise transition_hz or low_hz."
        )
    length, _ = _design_window(narrowest_hz, sfreq)
    taps = unit_impulse(length, "mid")
    for lower, upper in stopbands:
        taps -= _design_lowpass(upper, sfreq, length) - _design_lowpass(lower, sfreq, length)
    if causal:
        n_fft = max(2**16, 2 ** math.ceil(math.log2(CEPSTRUM_OVERSAMPLING * length)))
        return minimum_phase(taps, n_fft=n_fft, half=False)
    return taps


def _design_window(transition_hz: float, sfreq: float) -> tuple[int, float]:
    length, beta = kaiserord(ATTENUATION_DB, min(1, 2 * transition_hz / sfreq))
    return length | 1, beta


def _design_lowpass(edge: Edge, sfreq: float, padded_length: int) -> np.ndarray:
    length, beta = _design_window(edge.transition_hz, sfreq)
    taps = sample_ideal_lowpass(edge.cutoff_hz, sfreq, np.arange(length) - length // 2)
    return np.pad(taps * kaiser(length, beta), (padded_length - length) // 2)


def sample_ideal_lowpass(cutoff_hz: float, sfreq: float, lags: np.ndarray) -> np.ndarray:
    """Return its impulse response at `lags`, which is also the autocorrelation of noise in its passband."""
    bandwidth = np.clip(2 * cutoff_hz / sfreq, 0, 1)
    return bandwidth * np.sinc(bandwidth * lags)
