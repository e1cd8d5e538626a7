"""Banks of band-pass filters made by the window method: fixed, or with learnable cut-offs."""

from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from stsenet.layers import Boundary, filter_bands
from stsenet.stages import Band, Spec, Spectral
from stsenet_plugins.spectral.bands import Edges, choose_stride, list_band_steps, resolve_bands

Transition = Annotated[float, Field(ge=0.05, le=1)]
Octaves = Annotated[float, Field(ge=0, le=8)]


class BandPassBank(Spectral):
    """One linear-phase filter a band. Each edge falls off over `transition` times the band's width."""

    def __init__(self, spec: Spec, edges: Edges | None, transition: float, boundary: Boundary) -> None:
        super().__init__(spec)
        self.bands, self.boundary = resolve_bands(edges, spec), boundary
        self.preprocess, self.takes_any_rate = list_band_steps(edges, self.bands), edges is not None
        # A Hamming window of n taps has a transition of 3.3 * sfreq / n Hz.
        self.lengths = [int(3.3 * spec.sfreq / (transition * (b.high_hz - b.low_hz))) | 1 for b in self.bands]

    def compute_filters(self) -> list[Tensor]:
        """Return each band's (length,) taps."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> list[Tensor]:
        return filter_bands(x, self.compute_filters(), [band.stride for band in self.bands], self.boundary)


class Fir(BandPassBank):
    """A bank of fixed FIR band-pass filters.

    They are SciPy's `firwin`. `bands` is `clinical`, or names with `[low, high]`.
    """

    taps: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        bands: Edges | None = None,
        transition: Transition = 0.5,
        boundary: Boundary = "reflect",
    ) -> None:
        super().__init__(spec, bands, transition, boundary)
        self.register_buffer("taps", torch.cat(list(map(self._design_filter, self.bands, self.lengths))))

    def _design_filter(self, band: Band, length: int) -> Tensor:
        from scipy.signal import firwin, unit_impulse

        cutoffs = [hz for hz in (band.low_hz, band.high_hz) if 0 < hz < self.spec.sfreq / 2]
        if cutoffs:
            taps = firwin(length, cutoffs, pass_zero=not band.low_hz, fs=self.spec.sfreq)
        else:
            taps = unit_impulse(length, "mid")
        return torch.tensor(taps, dtype=torch.get_default_dtype())

    def compute_filters(self) -> list[Tensor]:
        return list(self.taps.split(self.lengths))


class Sinc(BandPassBank):
    """A bank of band-pass filters with trained cut-offs, after SincNet (Ravanelli and Bengio 2018).

    The cut-offs start at `bands`. They stay between `octaves_down` below a band's low edge and `octaves_up`
    above its high edge, and those bounds decide its stride: more room costs more time.
    """

    lr_scale = 10.0
    weight_decay = False
    lowest: Tensor
    room: Tensor
    narrowest: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        bands: Edges | None = None,
        octaves_down: Octaves = 1.0,
        octaves_up: Octaves = 0.0,
        transition: Transition = 0.5,
        boundary: Boundary = "reflect",
    ) -> None:
        super().__init__(spec, bands, transition, boundary)
        self.bounds = [
            (b.low_hz / 2**octaves_down, min(b.high_hz * 2**octaves_up, spec.sfreq / 2)) for b in self.bands
        ]
        self.bands = tuple(
            replace(band, stride=choose_stride(*bounds, spec))
            for band, bounds in zip(self.bands, self.bounds, strict=True)
        )
        low, high = torch.tensor([(band.low_hz, band.high_hz) for band in self.bands]).T
        lowest, highest = torch.tensor(self.bounds).T
        narrowest = (high - low) / 8
        self.register_buffer("lowest", lowest.clone())
        self.register_buffer("room", highest - narrowest - lowest)
        self.register_buffer("narrowest", narrowest)
        # Positions from 0 to 1 within the room, so that one learning rate suits a band of any width.
        self.positions = nn.Parameter((torch.stack((low, high - narrowest)) - lowest) / self.room)

    def compute_cutoffs(self) -> Tensor:
        """Return the (bands, 2) low and high cut-offs in Hz."""
        # A position is reflected at its bounds. A clamp there would zero its gradient permanently.
        phase = self.positions % 2
        a, b = self.lowest + self.room * torch.where(phase > 1, 2 - phase, phase)
        return torch.stack((torch.minimum(a, b), torch.maximum(a, b) + self.narrowest), 1)

    def compute_filters(self) -> list[Tensor]:
        filters = []
        for cutoffs, length in zip(self.compute_cutoffs() * (2 / self.spec.sfreq), self.lengths, strict=True):
            half = length // 2
            angle = torch.pi * torch.arange(1, half + 1, device=cutoffs.device).to(cutoffs.dtype)
            low, high = cutoffs
            side = ((high * angle).sin() - (low * angle).sin()) / angle * (0.54 + 0.46 * (angle / half).cos())
            filters.append(torch.cat((side.flip(0), (high - low)[None], side)))
        return filters
