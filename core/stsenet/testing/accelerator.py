"""Simulate a second device, so that device errors show on a machine without a GPU.

The values stay in the CPU's memory. A tensor is on the simulated device if its storage has a mark, which its
views therefore share. Torch's meta device cannot do this job: it has no values, so it also rejects correct
code that reads one, and it accepts a convolution with weights on the CPU.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

DEVICE = torch.device("xpu", 0)  # not "cuda", for which a component may call functions of torch.cuda
MARK = "_is_on_simulated_accelerator"
# These accept tensors on several devices, and their result is on the device of their first argument.
MIXING_FUNCTIONS = {"__getitem__", "__setitem__", "copy_", "expand_as", "view_as", "reshape_as", "new_tensor"}


def is_on_accelerator(tensor: Tensor) -> bool:
    """Return whether `tensor` is on the simulated device."""
    return getattr(_get_storage(tensor), MARK, False)


def move_to_accelerator(tensor: Tensor) -> Tensor:
    """Return a copy of `tensor` on the simulated device."""
    copy = tensor.clone()
    setattr(_get_storage(copy), MARK, True)
    return copy


class SimulatedAccelerator(TorchFunctionMode):
    """A context in which torch treats marked tensors as it treats those on a GPU."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        if name == "__get__":  # a property
            name = func.__self__.__name__  # type: ignore[attr-defined]
        tensors = list(_iterate_tensors((args, tuple(kwargs.values()))))
        has_device_input = any(map(is_on_accelerator, tensors))
        if has_device_input and name in ("device", "is_cpu"):
            return DEVICE if name == "device" else False
        if has_device_input and name in ("numpy", "__array__"):
            raise AssertionError("it converts a tensor to NumPy, which fails on any device but the CPU")

        destination = _find_destination(name, args, kwargs)
        if destination is None and name not in MIXING_FUNCTIONS and has_device_input:
            _require_one_device(name, tensors)
        result = func(*map(_replace_device, args), **{k: _replace_device(v) for k, v in kwargs.items()})
        if destination is not None and isinstance(result, Tensor):
            if destination == is_on_accelerator(result):
                return result
            return move_to_accelerator(result) if destination else result.clone()
        if is_on_accelerator(args[0]) if name in MIXING_FUNCTIONS else has_device_input:
            for tensor in _iterate_tensors(result):
                setattr(_get_storage(tensor), MARK, True)
        return result


def _find_destination(name: str, args: Any, kwargs: Any) -> bool | None:
    """Return True if the call asks for the simulated device, False for the CPU, and None for neither."""
    if name == "cpu":
        return False
    for value in (kwargs.get("device"), *(args[1:] if name in ("to", "type_as") else ())):
        if isinstance(value, Tensor):
            return is_on_accelerator(value)
        if isinstance(value, torch.device | str):
            return torch.device(value).type == DEVICE.type
    return None


def _require_one_device(name: str, tensors: list[Tensor]) -> None:
    for tensor in tensors:
        if tensor.ndim and tensor.numel() and not is_on_accelerator(tensor):  # a scalar may be on the CPU
            raise AssertionError(
                f"{name} receives a tensor of shape {tuple(tensor.shape)} that stays on the CPU when the "
                "module moves: create it with device=x.device, or register it as a buffer"
            )


def _replace_device(value: Any) -> Any:
    is_simulated = isinstance(value, torch.device | str) and str(value).startswith(DEVICE.type)
    return torch.device("cpu") if is_simulated else value


def _get_storage(tensor: Tensor) -> Any:
    return tensor.untyped_storage() if tensor.layout is torch.strided else tensor


def _iterate_tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_tensors(item)
