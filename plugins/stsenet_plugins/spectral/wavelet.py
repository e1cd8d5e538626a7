"""The discrete wavelet transform with fixed filters (Mallat 1989)."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import pywt
import torch
from pydantic import Field
from torch import Tensor, nn

from stsenet.errors import suggest_choice
from stsenet.layers import Boundary, channels_last, extend, filter_features, map_tiles
from stsenet.stages import Spec, Spectral

Taps = Annotated[
    tuple[Annotated[float, Field(allow_inf_nan=False)], ...], Field(min_length=2, max_length=1024)
]
Wavelet = str | tuple[Taps, Taps]
"""A PyWavelets name, or the low-pass and high-pass decomposition filters."""


def load_wavelet_taps(wavelet: Wavelet) -> Tensor:
    """Return the (2, length) low-pass and high-pass in float64, reversed as correlation needs them."""
    if isinstance(wavelet, str):
        names = pywt.wavelist(kind="discrete")
        if wavelet.lower().rstrip("0123456789.-") in {
            n.rstrip("12345678") for n in pywt.wavelist(kind="continuous")
        }:
            raise ValueError(
                f"{wavelet!r} is a continuous wavelet, which has no pair of filters to halve a band with. "
                "Use a discrete one, such as db4, sym5 or coif2."
            )
        if wavelet.lower() not in names:
            raise ValueError(f"there is no discrete wavelet {wavelet!r}. {suggest_choice(wavelet, names)}")
    low, high = pywt.Wavelet(wavelet).filter_bank[:2] if isinstance(wavelet, str) else wavelet
    if len(low) != len(high):
        raise ValueError(
            f"the two filters have {len(low)} and {len(high)} taps. Pad the shorter one with zeros."
        )
    even = [[*taps, 0.0] if len(taps) % 2 else taps for taps in (low, high)]
    return torch.tensor(even, dtype=torch.float64).flip(1)


class WaveletTree(Spectral):
    """Halve the spectrum again and again. A band is one level's detail, and delta is what remains."""

    def __init__(self, spec: Spec, boundary: Boundary = "wrap") -> None:
        super().__init__(spec)
        self.boundary = boundary
        self.levels = self.bands[-1].stride.bit_length() - 1

    def compute_filters(self) -> list[Tensor]:
        """Return each level's low-pass and high-pass: (2, length), or (2, features, length)."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> list[Tensor]:
        return map_tiles(partial(self._decompose_tile, filters=self.compute_filters()), x)

    def _decompose_tile(self, x: Tensor, filters: list[Tensor]) -> list[Tensor]:
        x, details = channels_last(x), []
        for level, taps in enumerate(filters, 1):
            # What lies above gamma is dropped.
            x, *detail = self._split_band(x, taps, needs_detail=2**level >= self.bands[0].stride)
            details += detail
        return [*details, x]

    def _split_band(self, x: Tensor, taps: Tensor, needs_detail: bool) -> Sequence[Tensor]:
        """Return one level's approximation and, if it is needed, its detail."""
        margin = taps.shape[-1] // 2 - 1
        padded = extend(x.permute(0, 2, 3, 1), margin, margin, self.boundary, dim=2).permute(0, 3, 1, 2)
        return [filter_features(padded, taps[i], 2) for i in range(1 + needs_detail)]


class PyWavelets(WaveletTree):
    """A discrete wavelet transform (Mallat 1989) with the wavelet `wavelet`.

    That is a name in PyWavelets, or `[low-pass, high-pass]` taps.
    """

    taps: Tensor

    def __init__(self, spec: Spec, *, wavelet: Wavelet = "db4", boundary: Boundary = "wrap") -> None:
        super().__init__(spec, boundary)
        self.register_buffer("taps", load_wavelet_taps(wavelet).to(torch.get_default_dtype()))

    def compute_filters(self) -> list[Tensor]:
        return [self.taps] * self.levels


class Db4Conv(PyWavelets):
    """A fixed db4 wavelet transform with wrap-around, as in ST-SENet (Li et al. 2021)."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)


class RandomConv(Db4Conv):
    """A bank of frozen random filters, which the authors' released network has in place of db4."""

    separates_bands = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        weight = nn.init.xavier_uniform_(torch.empty(2 * spec.n_features, 1, 8))
        self.taps = weight.view(2, spec.n_features, 8)
