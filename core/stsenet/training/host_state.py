"""Detect state that a model changes on the host, which a CUDA graph or cached features would not change."""

import io
import pickle
import random
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_TORCH_ATTRIBUTES = vars(nn.Module()).keys() - {"_parameters", "_buffers"}


def record_host_state(model: nn.Module, device: torch.device) -> dict[str, Any]:
    """Return a comparable value for each global random generator and each attribute of `model`'s modules.

    A tensor on `device` is recorded by its address, so writing into it is no change, and replacing it is one.
    """
    serialize = partial(_serialize_value, device_type=device.type)
    state: dict[str, Any] = {
        "Python's random state": random.getstate(),
        "NumPy's random state": serialize(np.random.get_state()),
    }
    if device.type != "cpu":
        state["torch's random state on the CPU"] = serialize(torch.default_generator)
    for module_name, module in model.named_modules():
        for name, value in vars(module).items():
            if name not in _TORCH_ATTRIBUTES:
                is_scalar = isinstance(value, int | str | None)
                state[f"{module_name}.{name}".lstrip(".")] = value if is_scalar else serialize(value)
    return state


def _serialize_value(value: Any, device_type: str) -> bytes:
    pickler = _StatePickler(buffer := io.BytesIO())
    pickler.device_type = device_type
    with suppress(Exception):  # a value that cannot be pickled is left to the comparison of replays
        pickler.dump(value)
    return buffer.getvalue()


class _StatePickler(pickle.Pickler):
    device_type: str

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.data_ptr(), value._version if value.device.type != self.device_type else None
        if isinstance(value, torch.Generator):
            return value.get_state().numpy().tobytes()
        return id(value) if callable(value) else None
