"""Spatial filters in place of the grouped convolutions."""

import torch
from torch import Tensor, nn

from stsenet.layers import map_tiles
from stsenet.stages import Count, GcSE, Spec


class SpatialFilters(GcSE):
    """A set of `sets` learned mixtures of the channels for each feature, as in FBCNet (Mane et al. 2021).

    Before log-variance pooling this is a trained form of filter-bank CSP. The first set starts as the
    channels themselves, and the others as random rotations of them.
    """

    def __init__(self, spec: Spec, *, sets: Count = 2) -> None:
        super().__init__(spec)
        self.out_features = sets * spec.n_features
        weight = torch.empty(len(spec.bands), spec.n_features, sets, spec.n_chans, spec.n_chans)
        weight.copy_(torch.linalg.qr(weight.normal_()).Q)
        weight[:, :, 0] = torch.eye(spec.n_chans)
        self.weight = nn.Parameter(weight.flatten(2, 3))

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        return [self._mix_channels(x, weight) for x, weight in zip(bands, self.weight, strict=True)]

    def _mix_channels(self, x: Tensor, weight: Tensor) -> Tensor:
        shape = (-1, self.out_features, *x.shape[2:])
        growth = self.out_features / self.spec.n_features
        return map_tiles(lambda tile: [(weight @ tile.contiguous()).view(shape)], x, growth)[0]
