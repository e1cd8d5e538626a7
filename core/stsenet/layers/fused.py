"""One step of a `ConvStack` on a CPU: finish the previous layer, convolve, and sum the result.

Batch norm and a gate reduce to one scale and shift per window and feature, so a layer ends with
`elu(y * scale + shift)`. The backward pass can recompute that, so a layer needs one tensor in place of four.
"""

import math
from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers.gradients import differentiate_definition
from stsenet.layers.memory import allocate_like
from stsenet.layers.tiles import Grid, channels_last

SMALL_VALUES = 40_000  # below this, the number of operations matters more than their speed
_ZERO, _ONE, _LOG2_E = (torch.tensor(v, dtype=torch.float64, device="cpu") for v in (0, 1, math.log2(math.e)))


class ConvOutput(NamedTuple):
    """A convolution's output, with each window's (batch, features) sums of it and of its squares.

    Where there are squares, `y` is first centered in each window, so that a large offset costs no precision.
    To autograd that offset is a constant, which saves a pass over the gradient.
    """

    y: Tensor
    sums: Tensor
    squares: Tensor | None


def convolve(
    x: Tensor, scale: Any, shift: Any, weight: Tensor, conv: nn.Conv2d, center: bool, save_activation: bool
) -> ConvOutput:
    """Convolve `elu(x * scale + shift)`, or `x` if the (batch, features) factors are None.

    `x` and `weight` may be one of `conv`'s groups. Without gradients, an `x` that is scaled is overwritten.
    `save_activation` makes the backward pass faster, and takes more memory.
    """
    geometry = (conv.stride, conv.padding, conv.dilation, conv.groups * weight.shape[0] // conv.out_channels)
    if torch.is_grad_enabled():
        return ConvOutput(*_Convolve.apply(x, scale, shift, weight, geometry, center, save_activation))
    return _convolve_and_sum(_apply_factors(x, scale, shift, overwrite=True), weight, geometry, center)


def activate(grid: Grid, pieces: Sequence[Tensor], scale: Tensor, shift: Tensor) -> Tensor:
    """Return `elu(x * scale + shift)` whole, from the pieces of `x`. Without gradients it overwrites them."""
    if torch.is_grad_enabled():
        return _Activate.apply(grid, scale, shift, *pieces)
    return _activate(grid, pieces, scale, shift, overwrite=True)


def _activate(grid: Grid, pieces: Sequence[Tensor], scale: Tensor, shift: Tensor, overwrite: bool) -> Tensor:
    if len(pieces) == 1:
        return _apply_factors(pieces[0], scale, shift, overwrite)
    merged = grid.allocate_merged(pieces[0])
    for x, view, *factors in zip(pieces, *map(grid.get_views, (merged, scale, shift)), strict=True):
        view.copy_(_apply_factors(x, factors[0], factors[1], overwrite))
    return merged


def _broadcast(factor: Tensor, x: Tensor) -> Tensor:
    """Broadcast (batch, features) to `x`. Few features are repeated, or the inner loop is too short."""
    factor = factor.view(-1, x.shape[1], 1, 1)
    if x.shape[1] % 16 and x.numel() > SMALL_VALUES:
        return channels_last(factor.expand(-1, -1, 1, x.shape[3]))
    return factor


def _apply_factors(x: Tensor, scale: Tensor | None, shift: Any, overwrite: bool = False) -> Tensor:
    """Return `elu(x * scale + shift)`, or `x` if there are no factors."""
    if scale is None:
        return x
    if torch.is_grad_enabled():
        return F.elu(torch.addcmul(_broadcast(shift, x), x, _broadcast(scale, x)))
    z = torch.addcmul(_broadcast(shift, x), x, _broadcast(scale, x), out=x if overwrite else allocate_like(x))
    return apply_elu_in_place(z)


def apply_elu_in_place(z: Tensor) -> Tensor:
    """As `elu_` without gradients, in half the time on a large tensor."""
    if z.numel() <= SMALL_VALUES or z.element_size() < 4:
        return F.elu_(z)
    # ELU is the median of z, 0 and exp(z) - 1.
    return z.clamp_(_ZERO.to(z.dtype), torch.mul(z, _LOG2_E, out=allocate_like(z)).exp2_().sub_(_ONE))


def _backpropagate_affine(
    grad: Tensor, x: Tensor, scale: Tensor, buffer: Tensor | None
) -> tuple[Tensor, ...]:
    """Turn the gradient of `x * scale + shift`, which is overwritten, into the gradients of those three."""
    grad_scale, grad_shift = torch.mul(grad, x, out=buffer).sum((2, 3)), grad.sum((2, 3))
    return grad.mul_(_broadcast(scale, x)), grad_scale, grad_shift


def _convolve_and_sum(x: Tensor, weight: Tensor, geometry: Any, center: bool) -> ConvOutput:
    y = F.conv2d(x, weight, None, *geometry).to(weight.dtype)
    sums = y.sum((2, 3))
    if not center:
        return ConvOutput(y, sums, None)
    y.sub_(_broadcast(sums.detach() / (y.shape[2] * y.shape[3]), y))
    return ConvOutput(y, sums, torch.mul(y, y, out=allocate_like(y)).sum((2, 3)))


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Any, shift: Any, weight: Tensor, geometry: Any, center: bool, save: bool
    ) -> Any:
        activation = _apply_factors(x, scale, shift)
        output = _convolve_and_sum(activation, weight, geometry, center)
        ctx.save_for_backward(
            x, scale, shift, weight, output.y if center else None, activation if save else None
        )
        ctx.geometry = geometry
        return tuple(output)

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_sums: Tensor, grad_squares: Tensor) -> Any:
        x, scale, shift, weight, centered, saved = ctx.saved_tensors
        option_grads = (None, None, None)
        if torch.is_grad_enabled():

            def definition(x: Tensor, scale: Any, shift: Any, weight: Tensor) -> ConvOutput:
                activation = _apply_factors(x, scale, shift)
                return _convolve_and_sum(activation, weight, ctx.geometry, centered is not None)

            grads = (grad, grad_sums, grad_squares)
            return *differentiate_definition(definition, (x, scale, shift, weight), grads), *option_grads
        # Only the next step reads `y`, so its gradient is that step's own tensor, and can be overwritten.
        if centered is not None:
            grad.addcmul_(centered, _broadcast(2 * grad_squares, grad))
        grad.add_(_broadcast(grad_sums, grad))
        activation = (_apply_factors(x, scale, shift) if saved is None else saved).to(grad.dtype)
        *spacing, groups = ctx.geometry
        output_mask = (any(ctx.needs_input_grad[:3]), ctx.needs_input_grad[3], False)
        grad, grad_weight, _ = torch.ops.aten.convolution_backward(
            grad, activation, weight, None, *spacing, False, (0, 0), groups, output_mask
        )
        if scale is None or grad is None:
            return grad, None, None, grad_weight, *option_grads
        torch.ops.aten.elu_backward.grad_input(grad, 1, 1, 1, True, activation, grad_input=grad)
        buffer = activation if saved is None else allocate_like(activation)
        return *_backpropagate_affine(grad, x, scale, buffer), grad_weight, *option_grads


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grid: Grid, scale: Tensor, shift: Tensor, *pieces: Tensor) -> Tensor:
        ctx.save_for_backward(scale, shift, *pieces)
        ctx.grid = grid
        return _activate(grid, pieces, scale, shift, overwrite=False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        grid, (scale, shift, *pieces) = ctx.grid, ctx.saved_tensors
        if torch.is_grad_enabled():

            def definition(scale: Tensor, shift: Tensor, *pieces: Tensor) -> list[Tensor]:
                steps = zip(pieces, grid.get_views(scale), grid.get_views(shift), strict=True)
                return list(starmap(_apply_factors, steps))

            return None, *differentiate_definition(definition, (scale, shift, *pieces), grid.get_views(grad))
        views = map(grid.get_views, (grad, scale, scale * _LOG2_E, shift * _LOG2_E))
        results = []
        for x, piece_grad, piece_scale, log2_scale, log2_shift in zip(pieces, *views, strict=True):
            exponent = torch.addcmul(
                _broadcast(log2_shift, x), x, _broadcast(log2_scale, x), out=allocate_like(x)
            )
            slope = exponent.clamp_max_(0).exp2_()
            results.append(_backpropagate_affine(slope.mul_(piece_grad), x, piece_scale, allocate_like(x)))
        grads, grad_scales, grad_shifts = zip(*results, strict=True)
        return None, grid.merge(grad_scales), grid.merge(grad_shifts), *grads
