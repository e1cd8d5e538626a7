"""What the poolings by fixed statistics share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from stsenet.layers import conv
from stsenet.stages import Pooling, Spec, TrainingBatches
from stsenet_plugins.pooling.matrices import (
    MIN_VARIANCE,
    compute_logarithm,
    compute_mean_variance,
    compute_whitening,
    load_diagonal,
)

Loading = Annotated[float, Field(ge=0.001, le=1000)]
"""A multiple of the mean variance, which is added to the diagonal of a covariance matrix."""
Frequency = Annotated[float, Field(gt=0, le=32_768)]


class WhitenedPooling(Pooling):
    """A fixed statistic of each feature, relative to a whitening of the channels on the training windows.

    More than `width` features are first mixed down to `width` by a learned convolution of size 1. The
    statistic is computed in the precision of the buffers, also under autocast.
    """

    whitening: Tensor

    def __init__(self, spec: Spec, width: int, whiten: bool) -> None:
        super().__init__(spec)
        self.width, self.whiten = min(width, spec.n_features), whiten
        self.projections = nn.ModuleList(
            conv(spec.n_features, width) if spec.n_features > width else nn.Identity() for _ in spec.bands
        )

    def register_whitening(self, count: int) -> None:
        """Create the buffer `whitening`: (width, count, channels, channels) identity matrices."""
        whitening = torch.zeros(self.width, count, self.spec.n_chans, self.spec.n_chans)
        self.register_buffer("whitening", whitening + torch.eye(self.spec.n_chans))

    def compute_statistics(self, bands: list[Tensor]) -> list[Tensor]:
        """Per band (batch, width, channels, samples) -> (batch, width, channels, values)"""
        raise NotImplementedError

    def estimate_log_covariance(self, batches: TrainingBatches) -> Tensor:
        """Return the logarithm of the covariances to whiten by, in the shape of `whitening`."""
        raise NotImplementedError

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        projected = self.project_bands(bands)
        with _disable_autocast(self.whitening.device.type):
            return self.pad_statistics(self.compute_statistics(projected))

    def pad_statistics(self, statistics: list[Tensor]) -> list[Tensor]:
        """Give each result of `compute_statistics` the shape (batch, out_features, channels, 1)."""
        outputs = [values.permute(0, 3, 1, 2).flatten(1, 2) for values in statistics]
        return [F.pad(y, (0, 0, 0, self.out_features - int(y.shape[1])))[..., None] for y in outputs]

    def fit_statistics(self, batches: TrainingBatches) -> None:
        if self.whiten:
            self.whitening.copy_(compute_whitening(self.estimate_log_covariance(batches)))

    def average_windows(self, batches: TrainingBatches, method: Callable[[list[Tensor]], Tensor]) -> Tensor:
        """Return the mean over the training windows of ``method(bands)``, in float64 on the CPU."""
        total, window_count = torch.zeros((), dtype=torch.float64), 0
        for values in batches.map_fixed(method):
            total = total + values.sum(0).cpu().double()
            window_count += len(values)
        return total / window_count

    def correlate_bands(self, bands: list[Tensor]) -> Tensor:
        """Return (batch, width, bands, channels, channels) covariances with a mean variance of one."""
        return torch.stack([_correlate(x) for x in self.project_bands(bands)], 2)

    def project_bands(self, bands: list[Tensor]) -> list[Tensor]:
        """Mix each band down to `width` features."""
        pairs = zip(self.projections, bands, strict=True)
        return [projection(x).to(self.whitening.dtype).contiguous() for projection, x in pairs]


class ChannelPooling(WhitenedPooling):
    """A statistic of each channel, after a partial symmetric whitening that suppresses what channels share.

    The whitening is the inverse square root of the mean covariance, with `loading` on its diagonal. Each
    window's covariance is scaled to a mean variance of one first, so that artefacts do not dominate.
    """

    def __init__(self, spec: Spec, width: int, whiten: bool, loading: float) -> None:
        super().__init__(spec, width, whiten)
        self.loading = loading
        self.register_whitening(len(spec.bands))

    @property
    def has_fixed_part(self) -> bool:
        return not self.whiten

    def summarize(self, x: Tensor, band: int) -> Tensor:
        """(batch, width, channels, samples) -> (batch, width, channels, values)"""
        raise NotImplementedError

    def compute_statistics(self, bands: list[Tensor]) -> list[Tensor]:
        return [
            self.summarize(self.whitening[:, i] @ x if self.whiten else x, i) for i, x in enumerate(bands)
        ]

    def estimate_log_covariance(self, batches: TrainingBatches) -> Tensor:
        mean = self.average_windows(batches, self.correlate_bands)
        return compute_logarithm(load_diagonal(mean, self.loading))


def _correlate(x: Tensor) -> Tensor:
    """Return the covariances of (..., channels, samples), scaled to a mean variance of one."""
    centered = x - x.mean(-1, keepdim=True)
    covariances = load_diagonal(centered @ centered.mT / x.shape[-1], 0, MIN_VARIANCE)
    return covariances / compute_mean_variance(covariances)


def _disable_autocast(device_type: str) -> AbstractContextManager[Any]:
    return nullcontext() if device_type == "meta" else torch.autocast(device_type, enabled=False)
