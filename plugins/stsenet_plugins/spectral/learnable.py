"""Wavelets that are trained with the network."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers import Boundary
from stsenet.stages import Spec
from stsenet_plugins.spectral.lattice import (
    compute_lattice_angles,
    compute_lattice_taps,
    compute_lower_share,
    is_orthogonal,
)
from stsenet_plugins.spectral.wavelet import Wavelet, WaveletTree, load_wavelet_taps


class LearnableWavelet(WaveletTree):
    """A trained wavelet transform that starts at `wavelet` (Vaidyanathan and Hoang 1988).

    It has one pair of filters for all levels, or one `per_level`.

    While `orthogonal`, it trains the angles of a lattice of rotations (Vaidyanathan and Hoang 1988). It then
    conserves energy, its low-pass keeps the gains at 0 Hz and at the Nyquist frequency, and most of that
    filter's energy stays in the lower half of the spectrum. Otherwise it trains the taps freely.
    """

    weight_decay = False
    start: Tensor
    signs: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        wavelet: Wavelet = "db4",
        per_level: bool = False,
        orthogonal: bool = True,
        boundary: Boundary = "wrap",
    ) -> None:
        super().__init__(spec, boundary)
        self.orthogonal, self.per_level = orthogonal, per_level
        start = taps = load_wavelet_taps(wavelet)
        if orthogonal:
            if not is_orthogonal(taps):
                raise ValueError(
                    f"the wavelet {wavelet!r} is not orthogonal. Set `orthogonal: false` to train it."
                )
            if taps.shape[1] == 2:  # Haar has no free angle until it is given two more taps
                taps = F.pad(taps, (1, 1))
            start = compute_lattice_angles(taps[0])
            signs = (compute_lattice_taps(start) * taps).sum(1, keepdim=True).sign()
            if not (compute_lattice_taps(start) * signs).allclose(taps, atol=1e-6):
                raise ValueError(
                    "these taps are not a quadrature mirror pair. Set `orthogonal: false` to train them."
                )
            self.register_buffer("signs", signs.to(torch.get_default_dtype()))
            # The low-pass turns by no more than the angles do in total, so this much keeps it a low-pass.
            self.max_turn = max(0.01, math.pi / 4 - math.acos(math.sqrt(compute_lower_share(taps[0]))))
            self.lr_scale = 10.0
        self.register_buffer("start", start.to(torch.get_default_dtype()))
        change = torch.zeros(self.levels if per_level else 1, *start.shape)
        self.change = nn.Parameter(change, requires_grad=self.levels > 0)

    def compute_filters(self) -> list[Tensor]:
        if self.orthogonal:
            turn = self.change - self.change.mean(1, keepdim=True)
            turn = turn / (1 + turn.abs().sum(1, keepdim=True) / self.max_turn)
            pairs = compute_lattice_taps(self.start + turn) * self.signs
        else:
            pairs = self.start + self.change
        return [pairs[level if self.per_level else 0] for level in range(self.levels)]
