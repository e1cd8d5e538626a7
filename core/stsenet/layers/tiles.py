"""Run a batch as tiles of a few windows.

On a CPU a tile stays in the cache, and its memory is reused. A whole batch's tensor is mapped anew by the
operating system every time, and those page faults cost more than most layers do.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stsenet.layers.guards import has_hooks, is_eager, is_eager_cpu
from stsenet.layers.memory import allocate

TILE_VALUES = 4_800_000
SMALL_JOIN_VALUES = 60_000  # below this, one call to `cat` is faster than a copy for each branch


def channels_last(x: Tensor) -> Tensor:
    """Return (batch, features, channels, time) with adjacent features, where convolutions are fastest."""
    return x.contiguous(memory_format=torch.channels_last) if is_eager() else x


def compute_tile_sizes(x: Tensor, growth: float = 1) -> list[int]:
    """Divide a batch evenly, for a function whose largest tensor is `growth` times the size of its input."""
    if not is_eager_cpu(x):
        return [x.shape[0]]
    count = math.ceil(len(x) / max(1, int(TILE_VALUES / max(1, growth * x.shape[1:].numel()))))
    return [(len(x) + i) // count for i in reversed(range(count))]


class Grid(NamedTuple):
    """A partition of (batch, features, ...): by `rows` of windows, and each row by `columns` of features.

    Without columns, the features stay whole.
    """

    rows: Sequence[int]
    columns: Sequence[int] = ()

    def get_views(self, x: Tensor) -> Sequence[Tensor]:
        """Return the pieces of `x`, row by row."""
        tiles = [x] if len(self.rows) == 1 else x.split(list(self.rows))
        return (
            [part for tile in tiles for part in tile.split(list(self.columns), 1)] if self.columns else tiles
        )

    def split(self, x: Tensor) -> Sequence[Tensor]:
        """As `get_views`, with a cheaper backward pass."""
        if x.requires_grad and (self.columns or len(self.rows) > 1):
            return _Split.apply(self, x)
        return self.get_views(x)

    def merge(self, pieces: Sequence[Tensor]) -> Tensor:
        """Undo `split`."""
        return pieces[0] if len(pieces) == 1 else _Merge.apply(self, *pieces)

    def allocate_merged(self, piece: Tensor) -> Tensor:
        """Return an empty tensor for all pieces, in channels-last unless `piece` is not."""
        shape = [sum(self.rows), sum(self.columns) or piece.shape[1], *piece.shape[2:]]
        flat = allocate(piece, math.prod(shape))
        if piece.ndim == 4 and (self.columns or piece.stride(1) == 1):
            return flat.view(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2).detach()
        return flat.view(shape).detach()


class _Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grid: Grid, x: Tensor) -> Any:
        ctx.grid = grid
        return tuple(grid.get_views(x.detach()))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, ctx.grid.merge(grads)


class _Merge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grid: Grid, *pieces: Tensor) -> Tensor:
        ctx.grid, merged = grid, grid.allocate_merged(pieces[0])
        for view, piece in zip(grid.get_views(merged), pieces, strict=True):
            view.copy_(piece)
        return merged

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        grads = ctx.grid.split(grad)
        return None, *(map(channels_last, grads) if grad.ndim == 4 and ctx.grid.columns else grads)


def split(x: Tensor, growth: float = 1) -> Sequence[Tensor]:
    """Split (batch, ...) into the tiles that `map_tiles` would use."""
    return Grid(compute_tile_sizes(x, growth)).split(x)


def merge(tiles: Sequence[Tensor]) -> Tensor:
    """Undo `split`."""
    return Grid([tile.shape[0] for tile in tiles]).merge(tiles)


def map_tiles(
    work: Callable[[Tensor], list[Tensor]], x: Tensor, growth: float = 1, *, module: nn.Module | None = None
) -> list[Tensor]:
    """Return `work(x)`, computed a few windows at a time on a CPU.

    Parameters
    ----------
    work : callable
        Maps (batch, ...) to a list of (batch, ...) tensors. It must treat each window on its own.
    x : Tensor
        The (batch, ...) input.
    growth : float
        The size of the largest tensor in `work`, relative to its input.
    module : torch.nn.Module, optional
        The module whose submodules `work` calls. If one of them has a hook, the batch stays whole.
    """
    tiles = split(x, growth)
    if len(tiles) == 1 or (
        module is not None and any(has_hooks(m) for m in module.modules() if m is not module)
    ):
        return work(x)
    return [merge(parts) for parts in zip(*map(work, tiles), strict=True)]


def join(*branches: Tensor) -> Tensor:
    """Concatenate (batch, features, channels, time) tensors along the features, skipping empty ones."""
    present = [branch for branch in branches if branch.shape[1]]
    if len(present) > 1 and (not is_eager_cpu(present[0]) or present[0].numel() < SMALL_JOIN_VALUES):
        return torch.cat(present, 1)
    return Grid([present[0].shape[0]], [branch.shape[1] for branch in present]).merge(present)
