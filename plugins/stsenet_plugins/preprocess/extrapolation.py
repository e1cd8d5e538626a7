"""Continue a signal beyond an edge, so that a filter attenuates its stopbands up to the last sample.

Mirroring an oscillation at an edge breaks its phase, which spreads its power into the passband. The Wiener
predictor here assumes that nearly all power lies in the stopbands or at 0 Hz. So it continues any oscillation
in a stopband, and the filter then removes it. In exchange, the passband fades towards the edge, and
the more so the less power it is assumed to have.
"""

from functools import lru_cache

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import solve_toeplitz

from stsenet_plugins.preprocess.design import Stopband, sample_ideal_lowpass

MAX_KNOWN_SAMPLES = 8192  # the time of the design is quadratic in this number


def extrapolate_stopbands(
    samples: np.ndarray, count: int, stopbands: tuple[Stopband, ...], sfreq: float, passband_power: float
) -> np.ndarray:
    """Return (channels, count) samples that follow (channels, time) `samples` at `sfreq` Hz.

    `passband_power` is the assumed power density outside `stopbands`, relative to that inside them.
    """
    samples = samples[:, -MAX_KNOWN_SAMPLES:]
    known_count, offsets = samples.shape[1], samples.mean(axis=1, keepdims=True)
    n_fft, factors, spectrum = _design_predictor(stopbands, sfreq, passband_power, known_count, count)

    def convolve(signal: np.ndarray, kernel_spectrum: np.ndarray) -> np.ndarray:
        return irfft(rfft(signal, n_fft) * kernel_spectrum, n_fft)

    first, second = convolve(convolve(samples - offsets, factors.conj())[..., :known_count], factors)
    weights = (first - second)[:, :known_count]
    return offsets + convolve(weights, spectrum)[:, known_count : known_count + count]


@lru_cache(maxsize=32)
def _design_predictor(
    stopbands: tuple[Stopband, ...], sfreq: float, passband_power: float, known_count: int, count: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return an FFT size, and the spectra of two factors and of the autocorrelation.

    The known samples' covariance is a Toeplitz matrix. By the formula of Gohberg and Semencul its inverse is
    A A' - B B', where the factors A and B are triangular Toeplitz matrices, and thus convolutions.
    """
    lags = np.arange(known_count + count)
    autocorrelation = 1 + passband_power * (lags == 0)
    for lower, upper in stopbands:
        if lower.high_hz < upper.low_hz:
            autocorrelation += sample_ideal_lowpass(upper.low_hz, sfreq, lags)
            autocorrelation -= sample_ideal_lowpass(lower.high_hz, sfreq, lags)
    column = solve_toeplitz(autocorrelation[:known_count], lags[:known_count] == 0)
    factors = np.stack([column, np.concatenate([[0], column[:0:-1]])]) / np.sqrt(column[0])
    n_fft = next_fast_len(known_count + max(known_count, count), real=True)
    return n_fft, rfft(factors, n_fft)[:, None], rfft(autocorrelation, n_fft)
