"""AdamW with the learning rate and weight decay of each stage, in a form that a CUDA graph can capture."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from stsenet.stages import Stage
from stsenet.training.settings import TrainingSettings


class _ParameterState(NamedTuple):
    parameter: nn.Parameter
    first_moment: Tensor
    second_moment: Tensor
    step_count: Tensor


class StageAdamW:
    """Applies torch's fused AdamW to the parameters of `model` that require a gradient.

    Unlike ``torch.optim.AdamW``, it takes complex parameters, reads the schedule from a tensor, and does not
    import torch's compiler, which takes longer than a short run.

    Parameters
    ----------
    model : torch.nn.Module
        A parameter follows `lr_scale` and `weight_decay` of the innermost `Stage` that contains it.
    settings : TrainingSettings
        Gives ``lr`` and ``weight_decay``.
    """

    def __init__(self, model: nn.Module, settings: TrainingSettings) -> None:
        hyperparameters = dict.fromkeys(model.parameters(), (settings.lr, settings.weight_decay))
        for stage in model.modules():  # an outer stage comes before those that it contains
            if isinstance(stage, Stage):
                values = settings.lr * stage.lr_scale, settings.weight_decay * stage.weight_decay
                hyperparameters.update(dict.fromkeys(stage.parameters(), values))
        self._groups: dict[tuple[float, float], list[_ParameterState]] = defaultdict(list)
        for parameter, values in hyperparameters.items():
            if parameter.requires_grad:
                if torch.empty_like(parameter).stride() != parameter.stride():
                    # The fused kernel ignores strides, so it would update the wrong elements of a slice.
                    parameter.data = parameter.data.clone()
                zeros = torch.zeros_like(_view_as_real(parameter))
                step_count = torch.zeros((), dtype=torch.float32, device=parameter.device)
                self._groups[values].append(_ParameterState(parameter, zeros, zeros.clone(), step_count))
        self._states = [state for group in self._groups.values() for state in group]

    def list_first_moments(self) -> list[Tensor]:
        """Return the running mean of each parameter's gradient."""
        return [state.first_moment for state in self._states]

    def list_tensors(self) -> list[Tensor]:
        """Return every tensor that `update_parameters` writes, the parameters included."""
        return [tensor for state in self._states for tensor in state]

    def clear_gradients(self) -> None:
        """Release the gradients."""
        for state in self._states:
            state.parameter.grad = None

    @torch.no_grad()
    def update_parameters(self, lr_factor: Tensor) -> None:
        """Take one step, with every learning rate multiplied by the float32 scalar `lr_factor`."""
        for (lr, weight_decay), group in self._groups.items():
            states = [state for state in group if state.parameter.grad is not None]
            adamw(
                [_view_as_real(state.parameter) for state in states],
                [_view_as_real(state.parameter.grad) for state in states],  # type: ignore[arg-type]
                [state.first_moment for state in states],
                [state.second_moment for state in states],
                [],
                [state.step_count for state in states],
                fused=True,
                lr=lr * (lr_factor.item() if lr_factor.is_mps else lr_factor),
                weight_decay=weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )


def _view_as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
