"""Pooling by statistics over time. Each is followed by the paper's projection to `width` features."""

import torch
from torch import Tensor, nn

from stsenet.layers import Projection, conv, map_tiles
from stsenet.stages import Count, Pooling, Spec

EPSILON = 1e-6


def compute_time_mean(x: Tensor) -> Tensor:
    # Unlike that of `mean`, the gradient of `sum` takes no memory. It is ten times as fast in memory's order.
    if x.stride(1) == 1:
        return x.permute(0, 2, 3, 1).sum(2, keepdim=True).permute(0, 3, 1, 2) / x.shape[3]
    return x.sum(3, keepdim=True) / x.shape[3]


def compute_time_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance. `var_mean` is many times slower in channels-last."""
    mean = compute_time_mean(x)
    centered = x - mean
    return mean, compute_time_mean(centered * centered)


class Mean(Pooling):
    """The mean over time, projected to `width` features by a convolution with batch norm and ELU."""

    n_statistics = 1

    def __init__(self, spec: Spec, *, width: Count = 64) -> None:
        super().__init__(spec)
        self.out_features = width
        self.projections = nn.ModuleList(
            Projection(self.n_statistics * spec.n_features, width) for _ in spec.bands
        )

    def summarize(self, x: Tensor, band: int) -> Tensor:
        """(batch, features, channels, time) -> (batch, n_statistics * features, channels, 1)"""
        return compute_time_mean(x)

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        return [self.projections[i](self.summarize(x, i)) for i, x in enumerate(bands)]


class LogVariance(Mean):
    """The log of the variance, as in filter-bank CSP (Ang et al. 2008) and FBCNet (Mane et al. 2021)."""

    def summarize(self, x: Tensor, band: int) -> Tensor:
        _, variance = map_tiles(lambda tile: list(compute_time_moments(tile)), x)
        return (variance + EPSILON).log()


class MeanStd(Mean):
    """The mean and the standard deviation: statistics pooling (Snyder et al. 2018)."""

    n_statistics = 2

    def summarize(self, x: Tensor, band: int) -> Tensor:
        mean, variance = map_tiles(lambda tile: list(compute_time_moments(tile)), x)
        return torch.cat((mean, (variance + EPSILON).sqrt()), 1)


class Attention(Mean):
    """A mean whose weights are a softmax over learned scores of the moments in time (Ilse et al. 2018)."""

    def __init__(self, spec: Spec, *, width: Count = 64) -> None:
        super().__init__(spec, width=width)
        self.scores = nn.ModuleList(conv(spec.n_features, 1) for _ in spec.bands)

    def summarize(self, x: Tensor, band: int) -> Tensor:
        def attend(tile: Tensor) -> list[Tensor]:
            weights = self.scores[band](tile).softmax(3)
            return [compute_time_mean(tile * weights) * tile.shape[3]]

        return map_tiles(attend, x, module=self)[0]
