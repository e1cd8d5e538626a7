from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from stsenet.layers import extend, filter_bank
from stsenet.stages import Spec, Spectral


class Morlet(Spectral):
    """Each band's envelope, from a complex Morlet wavelet of `cycles` cycles at the band's centre."""

    def __init__(self, spec: Spec, *, cycles: Annotated[float, Field(ge=3, le=20)] = 5.0) -> None:
        super().__init__(spec)
        for band in self.bands:
            hz = (band.low_hz + band.high_hz) / 2
            sigma = cycles * spec.sfreq / (2 * torch.pi * hz)  # in samples
            t = torch.arange(-int(3 * sigma), int(3 * sigma) + 1)
            gaussian = torch.softmax(-0.5 * (t / sigma) ** 2, 0)
            phase = 2 * torch.pi * hz * t / spec.sfreq
            self.register_buffer(band.name, gaussian * torch.stack((phase.cos(), phase.sin())))

    def forward(self, x: Tensor) -> list[Tensor]:
        envelopes = []
        for band in self.bands:
            taps = self.get_buffer(band.name)
            margin = taps.shape[1] - band.stride
            parts = filter_bank(extend(x, margin // 2, margin - margin // 2, "reflect"), taps, band.stride)
            envelopes.append((parts.square().sum(-1) + 1e-12).sqrt())
        return envelopes
