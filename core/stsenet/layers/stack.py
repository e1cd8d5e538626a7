"""Layers of convolution, batch norm, an optional gate and ELU."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers.blocks import ConvBlock, get_gate_weights, is_plain_block
from stsenet.layers.fused import ConvOutput, activate, apply_elu_in_place, convolve
from stsenet.layers.guards import is_eager_cpu
from stsenet.layers.norm import pool_moments
from stsenet.layers.tiles import Grid, channels_last, compute_tile_sizes, join

SPLIT_GROUPS_VALUES = 300_000  # from this size on, each group of a convolution is a tensor of its own
SMALL_BATCH = 64  # up to here, and within one tile, memory is cheaper than computing an activation again


class ConvStack(nn.Module):
    """Apply each `ConvBlock` in turn.

    While no block is hooked or modified, a fast path does so in far fewer passes over memory.
    """

    def __init__(self, *blocks: ConvBlock) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)

    def forward(self, x: Tensor | Sequence[Tensor]) -> Tensor:
        """Take (batch, features, channels, time), or the parts that `join` would make it from."""
        parts = [x] if isinstance(x, Tensor) else [part for part in x if part.shape[1]]
        blocks: list[Any] = list(self.blocks)
        # In 16 bits, the sums over a window would overflow or lose their precision.
        if is_eager_cpu(parts[0]) and all(
            is_plain_block(block) and block.conv.weight.element_size() >= 4 for block in blocks
        ):
            is_one_window = len(parts[0]) == 1 and not torch.is_grad_enabled()
            if is_one_window and not any(block.norm.training for block in blocks):
                return _run_window(blocks, parts)
            return _run_tiles(blocks, parts)
        output = channels_last(join(*parts))
        for block in blocks:
            output = block(output)
        return output


def _run_window(blocks: list[ConvBlock], parts: list[Tensor]) -> Tensor:
    """Inference on one window, with each norm folded into its convolution."""
    x = channels_last(join(*parts))
    for block in blocks:
        layer, (scale, mean) = block.conv, block.norm.fold(None, 0)
        weight, bias = channels_last(layer.weight * scale.view(-1, 1, 1, 1)), block.norm.bias - mean * scale
        x = torch.conv2d(x, weight, bias, 1, layer.padding, layer.dilation, layer.groups)
        if (matrices := get_gate_weights(block.gate)) is not None:
            hidden = F.elu_(x.mean((2, 3)).mm(matrices[0].T))
            x.mul_(hidden.mm(matrices[1].T).sigmoid_().view(1, -1, 1, 1))
        elif block.gate is not None:
            x.mul_(block.gate(x.mean((2, 3))).reshape(1, -1, 1, 1))
        x = apply_elu_in_place(x)
    return x


def _run_tiles(blocks: list[ConvBlock], parts: list[Tensor]) -> Tensor:
    grid, pieces = _split_input([block.conv for block in blocks], parts)
    scales: Sequence[Tensor | None] = [None] * len(pieces)
    shifts, save_activation = scales, len(grid.rows) == 1 and grid.rows[0] <= SMALL_BATCH
    for block in blocks:
        weights = block.conv.weight.chunk(len(grid.columns)) if grid.columns else [block.conv.weight]
        steps = zip(pieces, scales, shifts, cycle(weights))
        outputs = [convolve(*step, block.conv, block.norm.training, save_activation) for step in steps]
        pieces, (scale, shift) = [output.y for output in outputs], _compute_factors(block, grid, outputs)
        scales, shifts = grid.split(scale), grid.split(shift)
    return activate(grid, pieces, scale, shift)


def _compute_factors(block: ConvBlock, grid: Grid, outputs: Sequence[ConvOutput]) -> tuple[Tensor, Tensor]:
    """Reduce the norm and the gate to one (batch, features) scale and shift on the convolution's outputs."""
    norm, count = block.norm, outputs[0].y.shape[2] * outputs[0].y.shape[3]
    means = grid.merge([output.sums for output in outputs]) / count
    squares = [output.squares for output in outputs if output.squares is not None]
    stored_means = means - means.detach() if squares else means  # the means of `y`, which may be centered
    moments = pool_moments(means, grid.merge(squares) / count - stored_means.square()) if squares else None
    scale, mean = norm.fold(moments, means.shape[0] * count)
    normalized_means = torch.addcmul(norm.bias, means - mean, scale)
    shift = torch.addcmul(normalized_means, stored_means, scale, value=-1)
    if block.gate is None:
        return scale.expand_as(means), shift.expand_as(means)
    gate = block.gate(normalized_means)
    return gate * scale, gate * shift


def _split_input(convs: list[nn.Conv2d], parts: list[Tensor]) -> tuple[Grid, Sequence[Tensor]]:
    """Split into tiles and, if there is enough work, into the convolutions' groups.

    Threads divide a grouped convolution by group and every other operation by window, so that its data would
    move between the cores at every step.
    """
    x, widths = parts[0], [part.shape[1] for part in parts]
    groups, width = convs[0].groups, convs[0].out_channels
    growth = max(max(layer.in_channels, layer.out_channels) for layer in convs) / x.shape[1]
    is_uniform = all((layer.groups, layer.out_channels) == (groups, width) for layer in convs)
    if groups == 1 or not is_uniform or width < 16 * groups or x.numel() * growth < SPLIT_GROUPS_VALUES:
        grid = Grid(compute_tile_sizes(x, growth))
        return grid, grid.split(channels_last(join(*parts)))
    rows, columns = compute_tile_sizes(x, growth / groups), [sum(widths) // groups] * groups
    if widths == columns:  # each part is one group already
        pieces = [piece for tile in zip(*map(Grid(rows).split, parts), strict=True) for piece in tile]
    else:
        pieces = list(Grid(rows, columns).split(join(*parts)))
    return Grid(rows, [width // groups] * groups), list(map(channels_last, pieces))
