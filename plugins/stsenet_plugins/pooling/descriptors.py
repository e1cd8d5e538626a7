"""A few descriptors of each channel's spectrum and waveform."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from stsenet.stages import Pooling, Spec

EDGES_HZ = (1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45)
RHYTHM_HZ = (2, 25)
SEGMENT_COUNT = 8
SHAPE_FEATURE_COUNT = 6
MIN_POWER = 1e-8


class Descriptors(Pooling):
    """Sixteen logarithmic features of each channel, computed from that channel alone.

    They are the power in ten bands from 1 to 45 Hz; the line length, and the ratio of the slope's root mean
    square to it; the negative entropy and the peak share of the spectrum from 2 to 25 Hz, weighted by
    frequency; and the standard deviation and the minimum of the log power in eight segments.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.out_features = spec.n_features * (len(EDGES_HZ) - 1 + SHAPE_FEATURE_COUNT)

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        return [
            _compute_descriptors(x, self.spec.sfreq / band.stride).transpose(2, 3).flatten(1, 2)[..., None]
            for x, band in zip(bands, self.spec.bands, strict=True)
        ]


def _compute_descriptors(x: Tensor, sfreq: float) -> Tensor:
    """(..., time) -> (..., 16). A band that holds no frequency of the transform has the power `MIN_POWER`."""
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    x, length = x - x.mean(-1, keepdim=True), x.shape[-1]
    indices = torch.arange(length, dtype=x.dtype, device=x.device)
    taper = torch.sin(math.pi * (indices + 0.5) / length) * (2 / length)
    spectrum = torch.fft.rfft(x * taper)
    power = spectrum.real.square() + spectrum.imag.square()
    edges = [math.ceil(edge_hz * length / sfreq) for edge_hz in EDGES_HZ]
    powers = [power[..., low:high].sum(-1) for low, high in pairwise(edges)]

    low, high = (min(math.ceil(edge_hz * length / sfreq), length // 2) for edge_hz in RHYTHM_HZ)
    rhythm = slice(low, max(high, low + 1))
    weighted = power[..., rhythm] * indices[rhythm] + MIN_POWER
    shares = weighted / weighted.sum(-1, keepdim=True)

    slope = x[..., 1:] - x[..., :-1] if length > 1 else x
    line_length = (slope.abs().mean(-1) + MIN_POWER**0.5).log()
    segments = (F.adaptive_avg_pool1d(x.square().flatten(0, -3), SEGMENT_COUNT) + MIN_POWER).log()
    segments = segments.unflatten(0, x.shape[:-2])
    shape = [
        line_length,
        (slope.square().mean(-1) + MIN_POWER).log() / 2 - line_length,
        (shares * shares.log()).sum(-1),
        shares.amax(-1).log(),
        (segments.var(-1, correction=0) + MIN_POWER).sqrt(),
        segments.amin(-1),
    ]
    return torch.cat(((torch.stack(powers, -1) + MIN_POWER).log(), torch.stack(shape, -1)), -1)
