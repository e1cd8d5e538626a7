"""Pass one window through a model, and name the component whose output is not what it declares."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.model.assembly import wrap_component_error
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import Network, get_frontend, use_eval_mode
from stsenet.registry.parts import Part

Shapes = list[tuple[int, ...]]


def get_declared_shapes(stage: str, module: Any, n_times: int) -> Shapes:
    """Return the shapes of a stage's outputs for a window of `n_times` samples, without the batch axis."""
    if stage == "head":
        return [(module.spec.n_outputs,)]
    if stage == "context":
        return [(len(module.spec.bands) * module.out_features, 1, module.out_chans or module.spec.n_chans)]
    lengths = [n_times // band.stride for band in getattr(module, "bands", module.spec.bands)]
    lengths = {"embedding": [n_times], "pooling": [1] * len(lengths)}.get(stage, lengths)
    return [(module.out_features, module.spec.n_chans, length) for length in lengths]


def list_stage_modules(model: FrontEnd | Network) -> list[tuple[str, Part, Any]]:
    """Return (stage, part, module) for each component in order, and for each member of a pooling list."""
    frontend, components = get_frontend(model), []
    for stage, part in frontend.variant.parts.items():
        module = getattr(model if stage in ("context", "head") else frontend, stage, None)
        if module is not None:
            modules = module.members if part.members or stage == "context" else [module]
            components += [(stage, *pair) for pair in zip(part.list_components(), modules, strict=True)]
    return components


def create_probe_input(model: nn.Module, *shape: int) -> Tensor:
    """Return a tensor of ones with the dtype and the device of the model's weights."""
    tensors = (tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point())
    return next(tensors, torch.empty(0)).new_ones(shape)


def run_lone_window(network: Network, features: Tensor) -> Tensor:
    """Return the logits for the features of a recording's only window."""
    return network.head(network.context(features, np.zeros(1), np.arange(1)))


def check_stage_shapes(model: FrontEnd | Network, n_times: int) -> None:
    """Raise `ComponentError` if a component fails on `n_times` samples, or returns other shapes."""
    frontend, components = get_frontend(model), list_stage_modules(model)
    frontend.require_length(n_times)
    entered = [components[0][:2]]

    def record_entry(stage: str, part: Part, *_: Any) -> None:
        entered.append((stage, part))

    def check_output(stage: str, module: Any, inputs: Any, output: Any) -> None:
        actual = [tuple(y.shape[1:]) for y in ([output] if isinstance(output, Tensor) else output)]
        if actual != (declared := get_declared_shapes(stage, module, n_times)):
            raise ValueError(f"it gives the shapes {actual}, but declares {declared}")

    with use_eval_mode(model), ExitStack() as hooks:
        for stage, part, module in components:
            hooks.enter_context(module.register_forward_pre_hook(partial(record_entry, stage, part)))
            hooks.enter_context(module.register_forward_hook(partial(check_output, stage)))
        try:
            features = frontend(create_probe_input(model, 1, frontend.n_chans, n_times))
            if isinstance(model, Network):
                run_lone_window(model, features)
                sizes = {"bands": len(frontend.bands), "channels": frontend.n_chans}
                for title, (matrix, axis) in model.head.matrices().items():
                    if matrix.shape != (sizes.get(axis),) * 2:
                        raise ValueError(f"its matrix {title!r} is not square over 'bands' or 'channels'")
        except Exception as error:
            raise wrap_component_error(frontend.variant, *entered[-1], error) from error
