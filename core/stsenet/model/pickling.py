"""Pickle torch modules that have parametrizations, such as EEGNet's constraint on a weight's norm.

torch gives each such module a class of its own, which pickle cannot import. It is pickled as the original
class and the names of its parametrized tensors, from which loading creates the class again.
"""

from collections import OrderedDict
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize

LEGACY_KEY_HOOK = "_weight_norm_compat_hook"  # a local function, which only renames keys of older checkpoints


def enable_pickling(model: nn.Module) -> None:
    """Make every parametrized module in `model` picklable. Its state dict is unchanged."""
    for module in filter(parametrize.is_parametrized, model.modules()):
        type(module).__reduce_ex__ = _reduce_module  # type: ignore[method-assign, assignment]


def _reduce_module(module: Any, protocol: int) -> tuple[Any, ...]:
    original_class: Any = parametrize.type_before_parametrizations(module)
    state = dict(original_class.__getstate__(module))
    state["_load_state_dict_pre_hooks"] = OrderedDict(
        (key, hook)
        for key, hook in state["_load_state_dict_pre_hooks"].items()
        if getattr(hook, "__name__", None) != LEGACY_KEY_HOOK
    )
    return _create_module, (original_class, list(module.parametrizations)), state


def _create_module(original_class: type[nn.Module], tensor_names: list[str]) -> nn.Module:
    """Return a module with placeholder parametrizations, which the pickled state then replaces."""
    module = original_class.__new__(original_class)
    nn.Module.__init__(module)
    for name in tensor_names:
        module.register_buffer(name, torch.empty(0))
        parametrize.register_parametrization(module, name, nn.Identity())
    enable_pickling(module)
    return module
