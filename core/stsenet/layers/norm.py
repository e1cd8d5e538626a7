"""Batch normalisation that can be folded into the layers around it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers.guards import is_eager_cpu, is_unmodified


class Norm(nn.BatchNorm2d):
    """`BatchNorm2d`, except that a batch with one value a feature trains on the running statistics."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, x: Tensor) -> Tensor:
        """Normalise (batch, features, channels, time)."""
        if self.training and x.numel() == self.num_features and self.running_mean is not None:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        if self.training and is_eager_cpu(x) and _has_short_rows(x) and self.has_default_options():
            return self._normalize_rows(x)
        return super().forward(x)

    def has_default_options(self) -> bool:
        """Return whether the layer is affine and tracks its running statistics with a momentum."""
        state = (*self._parameters.values(), *self._buffers.values(), self.momentum)
        return self.track_running_stats and type(None) not in map(type, state)

    def fold(self, moments: tuple[Tensor, Tensor] | None, count: int) -> tuple[Tensor, Tensor]:
        """Express the layer as `(x - mean) * scale + self.bias`. It requires `has_default_options()`.

        Parameters
        ----------
        moments : tuple of Tensor, or None
            In training, the batch's (features,) mean and biased variance. They update the running statistics.
        count : int
            The number of values a feature in the batch.

        Returns
        -------
        scale, mean : Tensor
            Each (features,).
        """
        mean, variance = self.running_mean, self.running_var
        if moments is not None and count > 1:
            assert self.momentum is not None
            mean, variance = (moment.to(mean.dtype) for moment in moments)
            with torch.no_grad():
                self.num_batches_tracked += 1
                self.running_mean.lerp_(mean, self.momentum)
                self.running_var.lerp_(variance * (count / (count - 1)), self.momentum)
        return self.weight * (variance + self.eps).rsqrt(), mean

    def _normalize_rows(self, x: Tensor) -> Tensor:
        batch, n_features, n_chans, n_times = x.shape
        count = batch * n_chans * n_times
        rows = x.permute(0, 2, 3, 1).reshape(batch * n_chans, -1).to(self.weight.dtype)
        mean = rows.sum(0).view(n_times, -1).sum(0) / count
        centered = rows - mean.repeat(n_times)
        scale, _ = self.fold((mean, (centered * centered).sum(0).view(n_times, -1).sum(0) / count), count)
        bias, scale = (vector.repeat(n_times, 1).T[:, None] for vector in (self.bias, scale))
        centered = centered.view(batch, n_chans, n_times, n_features).permute(0, 3, 1, 2)
        return torch.addcmul(bias, centered, scale)


def _has_short_rows(x: Tensor) -> bool:
    """Torch's CPU kernel is slow in channels-last when the features do not fill its vectors."""
    return x.ndim == 4 and x.stride(1) == 1 and x.shape[1] % 16 > 0 and x.shape[3] > 1


def is_plain_norm(layer: Any) -> bool:
    """Return whether `layer` is an unmodified `Norm` with the default options, in either mode."""
    return is_unmodified(layer, Norm) and layer.has_default_options()


def pool_moments(means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """Combine the (groups, features) moments of equally large groups into the (features,) moments of all."""
    mean = means.mean(0)
    return mean, (variances + (means - mean).square()).mean(0)
