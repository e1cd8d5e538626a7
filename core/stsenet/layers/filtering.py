"""Filtering along time. Taps are correlated with the signal, as in torch's convolutions."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from stsenet.layers.guards import is_eager_cpu
from stsenet.layers.tiles import channels_last

Boundary = Literal["wrap", "zero", "reflect", "symmetric"]
"""What lies beyond a window: its other end, zeros, or its mirror image without or with the end sample."""


def extend(x: Tensor, left: int, right: int, boundary: Boundary, dim: int = -1) -> Tensor:
    """Add samples at both ends of a dimension.

    Parameters
    ----------
    x : Tensor
        Any shape.
    left, right : int
        The number of samples to add. They may exceed the length of `dim`.
    boundary : {"wrap", "zero", "reflect", "symmetric"}
        What the samples are.
    dim : int
        The dimension of time.
    """
    dim %= x.ndim
    if boundary == "zero" or left == right == 0:
        return F.pad(x, (0, 0) * (x.ndim - 1 - dim) + (left, right))
    length = int(x.shape[dim])
    skipped = int(boundary == "reflect" and length > 1)  # the end sample, which a reflection does not repeat
    reach = max(left, right) + skipped
    if reach > length:
        # A whole image on each side gives a signal with the same extension.
        step = length - skipped
        tripled = extend(x, step, step, boundary, dim)
        extended = extend(tripled, max(0, left - step), max(0, right - step), boundary, dim)
        return extended.narrow(dim, max(0, step - left), left + length + right)
    # Slicing the two ends, and not `x`, keeps the backward pass to one copy of `x`.
    is_split = x.requires_grad and length > 2 * reach
    parts = x.split([reach, length - 2 * reach, reach], dim) if is_split else (x,)
    before, after = compute_margins(parts[0], parts[-1], left, right, boundary, dim)
    return torch.cat((before, *parts, after), dim)


def compute_margins(
    first: Tensor, last: Tensor, left: int, right: int, boundary: Boundary, dim: int
) -> tuple[Tensor, Tensor]:
    """Return what `extend` adds on each side, from a start and an end of the signal that are long enough."""
    end = int(last.shape[dim])
    if boundary == "wrap":
        return last.narrow(dim, end - left, left), first.narrow(dim, 0, right)
    skipped = int(boundary == "reflect" and end > 1)
    before, after = first.narrow(dim, skipped, left), last.narrow(dim, end - skipped - right, right)
    return before.flip(dim), after.flip(dim)


def filter_features(x: Tensor, taps: Tensor, stride: int) -> Tensor:
    """Filter each feature without padding. Best for short filters.

    Parameters
    ----------
    x : Tensor
        (batch, features, channels, time).
    taps : Tensor
        (length,) for all features alike, or (features, length).
    stride : int
        The samples between two outputs.
    """
    n_features = int(x.shape[1])
    weight = taps.expand(n_features, -1).clone(memory_format=torch.contiguous_format)
    weight = weight.view(n_features, 1, 1, int(taps.shape[-1]))
    return convolve_time(x, weight, stride, n_features)


def filter_bank(x: Tensor, taps: Tensor, stride: int, bias: Tensor | None = None) -> Tensor:
    """Apply several filters without padding. Best for long or many filters.

    Time is split into blocks and several outputs are computed from each at once, which turns a narrow
    convolution into a dense one.

    Parameters
    ----------
    x : Tensor
        (..., time).
    taps : Tensor
        (filters, length).
    stride : int
        The samples between two outputs.
    bias : Tensor, optional
        (filters,).

    Returns
    -------
    Tensor
        (..., (time - length) // stride + 1, filters).
    """
    n_filters, length = map(int, taps.shape)
    n_out = (x.shape[-1] - length) // stride + 1
    phases = 1 if n_filters >= 32 else 16 if n_filters == 1 and stride < 16 else 8
    block = phases * stride
    kernel = math.ceil((length + block - stride) / block)
    shifted = [F.pad(taps, (p * stride, kernel * block - length - p * stride)) for p in range(phases)]
    weight = torch.cat(shifted).view(phases * n_filters, 1, kernel, block).permute(0, 3, 1, 2).contiguous()
    n_blocks = math.ceil(n_out / phases) + kernel - 1
    # Threads share the weights' gradient by the first dimension, so the rows do not all go into the second.
    rows = x.shape[-2] if x.ndim > 1 else 1
    blocks = F.pad(x, (0, n_blocks * block - x.shape[-1])).reshape(-1, rows, n_blocks, block)
    if bias is None:
        y = convolve_time(blocks.permute(0, 3, 1, 2), weight, 1, 1)
    else:
        y = F.conv2d(blocks.permute(0, 3, 1, 2), weight, bias.repeat(phases))
    y = y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], y.shape[3] * phases, n_filters)
    return y if y.shape[-2] == n_out else y[..., :n_out, :]


def convolve_time(x: Tensor, weight: Tensor, stride: int, groups: int) -> Tensor:
    """`conv2d` without padding, which does not save its input if `weight` needs no gradient."""
    if x.requires_grad and not weight.requires_grad and is_eager_cpu(x):
        return _FixedFilter.apply(x, weight, stride, groups)
    return F.conv2d(x, weight, stride=(1, stride), groups=groups)


class _FixedFilter(torch.autograd.Function):
    """Torch keeps a convolution's input for the backward pass even if the filters need no gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, groups: int) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.geometry = ((1, stride), 0, (0, (x.shape[3] - weight.shape[3]) % stride), groups)
        return convolve_time(x.detach(), weight, stride, groups)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        weight = ctx.saved_tensors[0].to(grad.dtype)
        return F.conv_transpose2d(channels_last(grad), weight, None, *ctx.geometry), None, None, None
