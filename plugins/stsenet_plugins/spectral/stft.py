"""Band magnitudes from a short-time Fourier transform (Allen 1977)."""

import math
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from stsenet.layers import Boundary, extend, filter_bank, map_tiles
from stsenet.rates import get_nominal_rate
from stsenet.stages import Spec, Spectral
from stsenet_plugins.spectral.bands import Edges, list_band_steps, resolve_bands


class Stft(Spectral):
    """Each band's root mean square in Hann windows of `window_s`, about a quarter apart (Allen 1977)."""

    basis: Tensor
    members: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        bands: Edges | None = None,
        window_s: Annotated[float, Field(gt=0, le=8)] = 0.5,
        boundary: Boundary = "reflect",
    ) -> None:
        super().__init__(spec)
        length = max(4, round(window_s * get_nominal_rate(spec.sfreq)))
        self.hop, self.boundary = 2 ** int(math.log2(length / 4)), boundary
        self.bands = tuple(replace(band, stride=self.hop) for band in resolve_bands(bands, spec))
        self.preprocess, self.takes_any_rate = list_band_steps(bands, self.bands), bands is not None

        # A bin belongs to a band by the share of its width that lies in the band.
        spacing = spec.sfreq / length
        bins = torch.arange(min(length // 2, round(self.bands[0].high_hz / spacing)) + 1, dtype=torch.float64)
        low, high = torch.tensor([(band.low_hz, band.high_hz) for band in self.bands]).T / spacing
        members = (high.minimum(bins[:, None] + 0.5) - low.maximum(bins[:, None] - 0.5)).clamp_min(0)
        narrowest = min(self.bands, key=lambda band: band.high_hz - band.low_hz)
        if (width := narrowest.high_hz - narrowest.low_hz) < spacing * 0.999:
            raise ValueError(
                f"windows of {window_s:g} s resolve {spacing:g} Hz, and the band {narrowest.name!r} is only "
                f"{width:g} Hz wide. Raise window_s to {1 / width:.3g} or more."
            )
        window = torch.hann_window(length, dtype=torch.float64)
        angles = bins.outer(torch.arange(length)) * (2 * math.pi / length)
        basis = (
            torch.cat((angles.cos(), angles.sin())) * window * (2 / (length * window.square().sum())).sqrt()
        )
        self.register_buffer("basis", basis.to(torch.get_default_dtype()), persistent=False)
        self.register_buffer("members", members.repeat(2, 1).to(torch.get_default_dtype()), persistent=False)

    def forward(self, x: Tensor) -> list[Tensor]:
        return map_tiles(self._compute_magnitudes, x, growth=max(1, len(self.basis) / self.hop))

    def _compute_magnitudes(self, x: Tensor) -> list[Tensor]:
        margin = self.basis.shape[1] - self.hop
        padded = extend(x.contiguous(), margin // 2, margin - margin // 2, self.boundary)
        power = filter_bank(padded, self.basis, self.hop).square() @ self.members
        return list((power + 1e-12).sqrt().unbind(-1))
