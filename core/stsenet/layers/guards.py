"""The conditions under which a fast path gives the result of the plain modules that it replaces."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as module_globals

PLAIN_TENSOR_TYPES = frozenset((Tensor, nn.Parameter, type(None)))


def is_eager() -> bool:
    """Return whether operations run one at a time, outside any compiler, exporter or function transform."""
    return not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def is_eager_cpu(x: Tensor) -> bool:
    """Return whether operations on `x` run one at a time on a CPU."""
    return x.is_cpu and is_eager()


def has_hooks(module: nn.Module) -> bool:
    """Return whether a call of `module` runs more than its class's `forward`.

    Pruning, `spectral_norm` and `weight_norm` are hooks too. The hooks of submodules do not count.
    """
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
        or module_globals._global_forward_hooks
        or module_globals._global_forward_pre_hooks
        or module_globals._global_backward_hooks
        or module_globals._global_backward_pre_hooks
    )


def is_unmodified(module: Any, expected_type: type[nn.Module]) -> bool:
    """Return whether a fast path may read the parameters of `module` and skip calling it.

    Parameters
    ----------
    module : torch.nn.Module or None
        The module that the fast path replaces.
    expected_type : type
        Its exact class. A subclass, which is also what a parametrization creates, does not qualify.
    """
    if type(module) is not expected_type or has_hooks(module):
        return False
    return PLAIN_TENSOR_TYPES.issuperset(map(type, module._parameters.values()))


def is_plain_conv(layer: Any) -> bool:
    """Return whether `layer` is an unmodified convolution over time, of the kind that `conv` creates."""
    return (
        is_unmodified(layer, nn.Conv2d)
        and layer.bias is None
        and layer.padding_mode == "zeros"
        and layer.stride == (1, 1)
        and (shape := layer.weight.shape)[2] == shape[3] % 2 == 1
        and layer.padding == (0, layer.dilation[1] * (shape[3] // 2))
    )
