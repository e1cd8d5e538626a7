"""A bank of long filters, each with its own stride.

On a CPU, one matrix product gives each block of samples' contribution to every output that it reaches, in all
bands at once. The margins reach only the outputs near the ends, and have two smaller products of their own.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stsenet.layers.filtering import Boundary, compute_margins, extend, filter_bank
from stsenet.layers.guards import is_eager_cpu
from stsenet.layers.tiles import map_tiles

MAX_CONTRIBUTIONS = 2  # for each sample. With more, summing them costs more than one product saves


def filter_bands(
    x: Tensor, filters: Sequence[Tensor], strides: Sequence[int], boundary: Boundary
) -> list[Tensor]:
    """Apply one filter a band to each feature, and keep the middle sample of every `stride`.

    Parameters
    ----------
    x : Tensor
        (batch, features, channels, time).
    filters : sequence of Tensor
        Each band's (length,) taps, of odd length.
    strides : sequence of int
        Each band's stride.
    boundary : {"wrap", "zero", "reflect", "symmetric"}
        How `x` is extended.

    Returns
    -------
    list of Tensor
        For each band, (batch, features, channels, time // stride).
    """
    if is_eager_cpu(x) and boundary != "zero":
        block = math.lcm(*strides)
        # The blocks to either side of its own that an output reads.
        reaches = [math.ceil((len(taps) // 2 + 1) / block) for taps in filters]
        contributions = sum((2 * reach + 1) / stride for reach, stride in zip(reaches, strides, strict=True))
        if contributions <= MAX_CONTRIBUTIONS and (max(reaches) + 1) * block <= x.shape[-1]:
            return map_tiles(_BlockFilter(filters, strides, reaches, boundary, x.shape[-1]), x)
    return map_tiles(partial(_filter_each_band, filters, strides, boundary), x)


def _filter_each_band(
    filters: Sequence[Tensor], strides: Sequence[int], boundary: Boundary, x: Tensor
) -> list[Tensor]:
    margin, outputs = max(int(taps.shape[0]) for taps in filters) // 2, []
    padded = extend(x.contiguous(), margin, margin, boundary)
    for taps, stride in zip(filters, strides, strict=True):
        start = margin - len(taps) // 2 + stride // 2
        span = padded[..., start : start + x.shape[-1] + len(taps) - stride]
        outputs.append(filter_bank(span, taps[None], stride)[..., 0])
    return outputs


class _BlockFilter:
    """The outputs of a block are its *columns*, band after band, with the longest filter first."""

    def __init__(
        self,
        filters: Sequence[Tensor],
        strides: Sequence[int],
        reaches: list[int],
        boundary: Boundary,
        n_times: int,
    ) -> None:
        self.strides, self.boundary = strides, boundary
        self.block, self.reach = block, reach = math.lcm(*strides), max(reaches)
        self.order = sorted(range(len(filters)), key=lambda band: -reaches[band])
        # The columns that read a block at each distance.
        self.widths = widths = [
            sum(block // strides[band] for band in self.order if reaches[band] >= distance)
            for distance in range(reach + 1)
        ]
        size, rows = (2 * reach + 1) * block, []
        for band in self.order:
            taps, stride = filters[band], strides[band]
            starts = (reach * block + centre - len(taps) // 2 for centre in range(stride // 2, block, stride))
            rows += [F.pad(taps, (start, size - start - len(taps))) for start in starts]
        toeplitz = torch.stack(rows)
        inner = torch.cat([part[: widths[abs(i - reach)]] for i, part in enumerate(toeplitz.split(block, 1))])
        edges = [(toeplitz[: widths[i + 1]], i * block, (reach - i) * block) for i in range(reach)]
        before = torch.cat([F.pad(part[:, :length], (gap, 0)) for part, gap, length in edges])
        after = torch.cat([F.pad(part[:, -length:], (0, gap)) for part, gap, length in edges])

        # A margin is a span of the signal, perhaps reversed. Reversing its matrix instead saves a copy.
        index, length = torch.arange(n_times, device="cpu"), reach * block
        margins = compute_margins(index, index, length, length + -n_times % block, boundary, 0)
        self.spans, self.matrices = [], [inner]
        for margin, matrix in zip(margins, (before, after), strict=True):
            first, last = int(margin[-length]), int(margin[-1])
            self.spans.append(slice(min(first, last), max(first, last) + 1))
            self.matrices.append(matrix if first <= last else matrix.flip(1))

    def __call__(self, x: Tensor) -> list[Tensor]:
        n_times = x.shape[-1]
        rows = x.contiguous()
        if remainder := -n_times % self.block:
            rows = extend(rows, 0, remainder, self.boundary)
        output = _FilterBlocks.apply(self, rows, *(matrix.to(x.dtype) for matrix in self.matrices))
        parts = output.split([self.block // self.strides[band] for band in self.order], 2)
        bands = dict(zip(self.order, parts, strict=True))
        return [
            bands[band].reshape(*x.shape[:3], -1)[..., : n_times // stride]
            for band, stride in enumerate(self.strides)
        ]

    def list_destinations(self, output: Tensor) -> list[list[Tensor]]:
        """Return, for each matrix, the views of `output` that its successive rows contribute to.

        `output` is (signals, blocks, columns), with `reach` more blocks at each end.
        """
        reach, widths, n_blocks = self.reach, self.widths, output.shape[1] - 2 * self.reach
        return [
            [output.narrow(1, reach - d, n_blocks)[..., : widths[abs(d)]] for d in range(-reach, reach + 1)],
            [output[:, reach + i, : widths[i + 1]] for i in range(reach)],
            [output[:, -1 - reach - i, : widths[i + 1]] for i in range(reach)],
        ]


class _FilterBlocks(torch.autograd.Function):
    """Autograd would give each margin's gradient the size of the whole signal, and add the three."""

    @staticmethod
    def forward(ctx: Any, bank: _BlockFilter, x: Tensor, inner: Tensor, *edges: Tensor) -> Tensor:
        ctx.bank, rows = bank, x.flatten(0, 2)
        ctx.save_for_backward(x if any(ctx.needs_input_grad[2:]) else None, inner, *edges)
        ctx.input_shape = x.shape
        products = [_multiply(rows.unflatten(1, (-1, bank.block)), inner)]
        products += [F.linear(rows[:, span], matrix) for span, matrix in zip(bank.spans, edges, strict=True)]
        output = x.new_zeros(len(rows), products[0].shape[1] + 2 * bank.reach, bank.widths[0])
        for product, views in zip(products, bank.list_destinations(output), strict=True):
            for view, part in zip(views, product.split([view.shape[-1] for view in views], -1), strict=True):
                view.add_(part)
        return output[:, bank.reach : -bank.reach]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        bank, (x, inner, *edges) = ctx.bank, ctx.saved_tensors
        padded = F.pad(grad, (0, 0, bank.reach, bank.reach))
        grad_inner, *grad_edges = (torch.cat(views, -1) for views in bank.list_destinations(padded))
        grad_x, grad_matrices = None, [None] * 3
        if ctx.needs_input_grad[1]:
            grad_x = _multiply(grad_inner, inner.T).flatten(1)
            for span, grad_edge, matrix in zip(bank.spans, grad_edges, edges, strict=True):
                grad_x[:, span].addmm_(grad_edge, matrix)
            grad_x = grad_x.view(ctx.input_shape)
        if x is not None:
            inputs = [x.reshape(-1, bank.block), *(x.flatten(0, 2)[:, span] for span in bank.spans)]
            grads = [grad_inner.flatten(0, 1), *grad_edges]
            grad_matrices = [g.T @ rows for g, rows in zip(grads, inputs, strict=True)]
        return None, grad_x, *grad_matrices


def _multiply(blocks: Tensor, matrix: Tensor) -> Tensor:
    """Return `blocks @ matrix.T` for (signals, blocks, length) and (columns, length).

    As a convolution it runs in oneDNN, which on some processors is twice as fast as the matrix product.
    """
    product = F.conv2d(blocks[None].permute(0, 3, 1, 2), matrix[:, :, None, None])
    return product[0].permute(1, 2, 0).to(blocks.dtype)
