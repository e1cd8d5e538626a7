"""Band magnitudes from a short-time Fourier transform, with one taper or several."""

import math
from dataclasses import replace
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from stsenet.layers import Boundary, extend, filter_bank, map_tiles
from stsenet.rates import get_model_rate, get_nominal_rate
from stsenet.stages import Spec, Spectral
from stsenet_plugins.spectral.bands import Edges, list_band_steps, resolve_bands

Seconds = Annotated[float, Field(gt=0, le=8)]


class Stft(Spectral):
    """Each band's root mean square in Hann windows of `window_s` s, about a quarter apart (Allen 1977)."""

    basis: Tensor
    members: Tensor
    resolution_bins = 1.0  # the least width of a band, in bins of the transform

    def __init__(
        self,
        spec: Spec,
        *,
        bands: Edges | None = None,
        window_s: Seconds = 0.5,
        boundary: Boundary = "reflect",
    ) -> None:
        super().__init__(spec)
        rate = get_nominal_rate(spec.sfreq) if get_model_rate(spec.sfreq) == spec.sfreq else spec.sfreq
        length = max(4, round(window_s * rate))
        self.hop, self.boundary = 2 ** int(math.log2(length / 4)), boundary
        self.bands = tuple(replace(band, stride=self.hop) for band in resolve_bands(bands, spec))
        self.preprocess, self.takes_any_rate = list_band_steps(bands, self.bands), bands is not None

        # A bin belongs to a band by the share of its width that lies in the band.
        spacing = spec.sfreq / length
        bins = torch.arange(min(length // 2, round(self.bands[0].high_hz / spacing)) + 1, dtype=torch.float64)
        low, high = torch.tensor([(band.low_hz, band.high_hz) for band in self.bands]).T / spacing
        members = (high.minimum(bins[:, None] + 0.5) - low.maximum(bins[:, None] - 0.5)).clamp_min(0)
        narrowest = min(self.bands, key=lambda band: band.high_hz - band.low_hz)
        if (width := narrowest.high_hz - narrowest.low_hz) < self.resolution_bins * spacing * 0.999:
            raise ValueError(
                f"windows of {window_s:g} s resolve {self.resolution_bins * spacing:g} Hz, and the band "
                f"{narrowest.name!r} is only {width:g} Hz wide. Raise window_s to "
                f"{self.resolution_bins / width:.3g} or more."
            )
        tapers = self._create_tapers(length)
        angles = bins.outer(torch.arange(length)) * (2 * math.pi / length)
        scale = (2 / (length * tapers.square().sum())).sqrt()
        basis = (torch.cat((angles.cos(), angles.sin())) * tapers[:, None] * scale).flatten(0, 1)
        members = members.repeat(2 * len(tapers), 1)
        self.register_buffer("basis", basis.to(torch.get_default_dtype()), persistent=False)
        self.register_buffer("members", members.to(torch.get_default_dtype()), persistent=False)

    def _create_tapers(self, length: int) -> Tensor:
        """Return (tapers, length) in float64. The power is averaged over the tapers."""
        return torch.hann_window(length, dtype=torch.float64)[None]

    def forward(self, x: Tensor) -> list[Tensor]:
        return map_tiles(self._compute_magnitudes, x, growth=max(1, len(self.basis) / self.hop))

    def _compute_magnitudes(self, x: Tensor) -> list[Tensor]:
        margin = self.basis.shape[1] - self.hop
        padded = extend(x.contiguous(), margin // 2, margin - margin // 2, self.boundary)
        power = filter_bank(padded, self.basis, self.hop).square() @ self.members
        return list((power + 1e-12).sqrt().unbind(-1))


class Multitaper(Stft):
    """Each band's root mean square in windows of `window_s` s under DPSS tapers (Thomson 1982).

    It is as `stft`, with the mean power over `2 * time_half_bandwidth - 1` tapers.

    The spectrum is smoothed by `time_half_bandwidth / window_s` Hz to either side. No band may be narrower.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        window_s: Seconds = 1.0,
        time_half_bandwidth: Annotated[float, Field(ge=1, le=8)] = 2.0,
        **options: Any,
    ) -> None:
        self.resolution_bins = time_half_bandwidth
        super().__init__(spec, window_s=window_s, **options)

    def _create_tapers(self, length: int) -> Tensor:
        from scipy.signal.windows import dpss

        return torch.tensor(dpss(length, self.resolution_bins, int(2 * self.resolution_bins) - 1).copy())
