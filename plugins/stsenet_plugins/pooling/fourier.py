"""The short-time Fourier coefficients behind Welch's estimates of spectra and cross-spectra."""

import math

import torch
from torch import Tensor, nn

from stsenet.layers import extend
from stsenet.stages import Band

MAX_BASIS_VALUES = 20_000_000


def list_frequencies(band: Band, resolution_hz: float, high_hz: float) -> list[float]:
    """Return the positive multiples of `resolution_hz` in `band`, up to `high_hz`.

    A band that begins at or above `high_hz` keeps all of its own, and a band between two multiples gets its
    centre, so that every band that a variant names contributes.
    """
    last_hz = min(high_hz, band.high_hz) if band.low_hz < high_hz else band.high_hz
    first, last = math.ceil(band.low_hz / resolution_hz - 1e-9), math.floor(last_hz / resolution_hz + 1e-9)
    multiples = [index * resolution_hz for index in range(max(1, first), last + 1)]
    return multiples or [(band.low_hz + band.high_hz) / 2]


class SegmentTransform(nn.Module):
    """Fourier coefficients of half-overlapping segments under a sine taper, after removing their means.

    The squared tapers sum to one, so all samples have the same weight. The signal is reflected at its ends.
    White noise of unit variance has coefficients of unit expected power.

    Parameters
    ----------
    frequencies_hz : list of float
        They may exceed the Nyquist frequency of `sfreq`, for a band that decimation has folded down.
    sfreq : float
        The sampling rate of the input, in Hz.
    segment_s : float
        The duration of a segment, in seconds.
    """

    basis: Tensor

    def __init__(self, frequencies_hz: list[float], sfreq: float, segment_s: float) -> None:
        super().__init__()
        self.hop = max(1, round(sfreq * segment_s / 2))
        if (value_count := 4 * self.hop * len(frequencies_hz)) > MAX_BASIS_VALUES:
            raise ValueError(
                f"{len(frequencies_hz)} frequencies in segments of {segment_s:g} s at {sfreq:g} Hz need "
                f"{value_count:,} values, and the limit is {MAX_BASIS_VALUES:,}. Ask for fewer frequencies."
            )
        samples = torch.arange(2 * self.hop, dtype=torch.float64)
        taper = torch.sin(math.pi * (samples + 0.5) / len(samples)) / math.sqrt(self.hop)
        angles = samples.outer(torch.tensor(frequencies_hz, dtype=torch.float64)) * (2 * math.pi / sfreq)
        basis = torch.stack((angles.cos(), angles.sin()), 2).flatten(1) * taper[:, None]
        basis = (basis - basis.mean(0)).to(torch.get_default_dtype())
        self.register_buffer("basis", basis, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """(..., time) -> (..., segments, frequencies, 2), with the real and imaginary parts last."""
        sample_count = int(x.shape[-1])
        block_count = math.ceil(sample_count / self.hop) + 1
        margin = block_count * self.hop - sample_count
        blocks = extend(x, margin // 2, margin - margin // 2, "reflect").unflatten(
            -1, (block_count, self.hop)
        )
        segments = torch.cat((blocks[..., :-1, :], blocks[..., 1:, :]), -1)
        return (segments @ self.basis).unflatten(-1, (-1, 2))
