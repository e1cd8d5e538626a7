"""Run bias-free convolutions and batch norms on a CPU as the one filter bank that they are equivalent to.

The layers themselves run only on a few short rows. Unit impulses give the taps, a row of zeros gives the
bias, and the two ends of each signal give the samples that zero padding touches. In training, each norm's
statistics follow from the taps so far and the input's autocorrelation.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stsenet.layers import Norm, filter_bank, merge, split

Normalize = Callable[[Norm, Tensor], Tensor]


def call_norm(norm: Norm, h: Tensor) -> Tensor:
    """Normalize as the plain definition does."""
    return norm(h)


def run_folded(layers: Callable[[Tensor, Normalize], Tensor], x: Tensor, reach: int) -> Tensor:
    """Return `layers(x)` for x (batch, 1, channels, time). An output sees `reach` samples to either side."""
    _, _, n_chans, n_times = x.shape
    if n_times <= 8 * reach:
        return layers(x, call_norm)
    length = 2 * reach + 1
    rows = x.reshape(-1, n_times)
    ends = torch.cat((rows[:, : 2 * reach], rows[:, -2 * reach :]), 1)
    probes = torch.cat((torch.eye(length + 1, 4 * reach, dtype=x.dtype, device=x.device), ends))
    probes[length].zero_()
    is_signal = (torch.arange(probes.shape[0], device=x.device) >= length)[:, None]
    compute_input_moments = cache(partial(_compute_patch_moments, rows, reach))

    def split_responses(h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the taps (features, length), bias (features,) and edges (features, rows, 2 * reach)."""
        edges = torch.cat((h[0, :, length + 1 :, :reach], h[0, :, length + 1 :, -reach:]), 2)
        return h[0, :, :length, reach], h[0, :, length, reach], edges

    def normalize(norm: Norm, h: Tensor) -> Tensor:
        moments = None
        if norm.training:
            moments = _compute_output_moments(*split_responses(h.double()), *compute_input_moments(), n_times)
        scale, mean = norm.fold(moments, rows.numel())
        # The impulses carry the linear part alone, so that a large bias does not round small taps away.
        return h * scale[:, None, None] + (norm.bias - mean * scale)[:, None, None] * is_signal

    with torch.autocast(x.device.type, enabled=False):
        taps, bias, edges = split_responses(layers(probes[None, None], normalize))
    tiles = split(x[:, 0], growth=len(taps))
    edges = edges.permute(1, 2, 0).reshape(-1, n_chans, 2 * reach, len(taps))
    edge_tiles = edges.split([len(tile) for tile in tiles]) if len(tiles) > 1 else [edges]
    at_edges = torch.arange(-reach, reach, device=x.device).roll(reach) % n_times
    outputs = []
    for tile, edge in zip(tiles, edge_tiles, strict=True):
        y = filter_bank(F.pad(tile, (reach, reach)), taps, 1, bias)
        outputs.append(y.index_copy_(2, at_edges, edge.to(y.dtype)).permute(0, 3, 1, 2))
    return merge(outputs)


def _compute_patch_moments(rows: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Return the mean and covariance of all patches of `2 * reach + 1` samples that lie within a row.

    The rows concatenated circularly give a Toeplitz matrix, less the few patches that span two rows.
    Float64 is needed, as a high-pass filter's variance is a small difference of these terms.
    """
    length, n = 2 * reach + 1, rows.numel()
    rows = rows.double()
    circular = torch.cat((rows.flatten(), rows[0, : 2 * reach]))
    lags = torch.stack([circular[:n] @ circular[lag : lag + n] for lag in range(length)])
    boundaries = torch.cat((rows[:, -2 * reach :], rows[:, : 2 * reach].roll(-1, 0)), 1)
    crossing = boundaries.unfold(1, length, 1).flatten(0, 1)
    count = n - crossing.shape[0]
    index = torch.arange(length, device=rows.device)
    mean = (rows.sum() - crossing.sum(0)) / count
    return mean, (lags[(index - index[:, None]).abs()] - crossing.T @ crossing) / count - mean.outer(mean)


def _compute_output_moments(
    taps: Tensor, bias: Tensor, edges: Tensor, mean: Tensor, covariance: Tensor, n_times: int
) -> tuple[Tensor, Tensor]:
    """Return each feature's mean and variance over the filtered interior and the edges together."""
    edge_fraction = edges.shape[2] / n_times
    inner_mean, inner_var = taps @ mean + bias, ((taps @ covariance) * taps).sum(1).clamp_min(0)
    total_mean = inner_mean.lerp(edges.mean((1, 2)), edge_fraction)
    edge_var = (edges - total_mean[:, None, None]).square().mean((1, 2))
    return total_mean, (inner_var + (inner_mean - total_mean).square()).lerp(edge_var, edge_fraction)
