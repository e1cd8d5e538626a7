"""Start a fit from a trained model, with some of its stages frozen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import torch
from torch import nn

from stsenet.data.windows.windowing import Windowing
from stsenet.errors import suggest_choice
from stsenet.model.trained import TrainedModel, TrainedModule
from stsenet.objectives import Classes, Objective


@dataclass(frozen=True, eq=False)
class FineTuning:
    """The starting point of a fit.

    Attributes
    ----------
    initial_model : TrainedModel
        Its weights, spatial matrix and the front-end's fitted statistics are kept. It is not changed.
    frozen_stages : tuple of str
        The stages that keep their weights and batch-norm statistics. In an outside torch model, the stages
        are its direct submodules.
    """

    initial_model: TrainedModel
    frozen_stages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        stages = get_stages(self.initial_model)
        for name in self.frozen_stages:
            if name not in stages:
                raise ValueError(f"There is no stage {name!r} to freeze. {suggest_choice(name, stages)}")
        if stages and set(stages) == set(self.frozen_stages):
            raise ValueError("Every stage is frozen, so nothing is left to train. Freeze fewer stages.")

    def list_fitted_stages(self) -> list[str]:
        """Return the stages that keep their fitted statistics. A head that is not frozen fits again."""
        return [
            name for name in get_stages(self.initial_model) if name != "head" or name in self.frozen_stages
        ]

    def compute_fingerprint(self) -> Any:
        """Return JSON data that identifies the weights, the labels and the frozen stages."""
        model = self.initial_model
        targets = [list(map(str, model.labels)), model.target_mean, model.target_scale]
        return [hash_tensors(model.state_dict().values()), targets, sorted(set(self.frozen_stages))]

    def check_input(self, channel_count: int, sfreq: float, windowing: Windowing | None) -> None:
        """Raise ``ValueError`` unless the windows have the initial model's rate and channels."""
        model = self.initial_model
        expected: Any = model.spatial.shape[1]
        actual: Any = channel_count
        if windowing and model.windowing:
            expected, actual = list(model.windowing.output_channels), list(windowing.output_channels)
        if (actual, sfreq) != (expected, model.sfreq):
            raise ValueError(
                f"The initial model takes the channels {expected} at {model.sfreq:g} Hz, and the data has "
                f"{actual} at {sfreq:g} Hz. Set data.channels and data.sfreq to those of the model."
            )

    def create_model(
        self, create_untrained: Callable[[Objective], TrainedModel], objective: Objective
    ) -> TrainedModel:
        """Copy the initial model. If `objective` differs from its own, the last layer is new.

        Parameters
        ----------
        create_untrained : callable
            Constructs an untrained model for the given objective.
        objective : Objective
        """
        model, initial_state = create_untrained(objective), self.initial_model.state_dict()
        state, new_keys = model.state_dict(), set()
        if objective != self.initial_model.objective:  # the last layer is what grows with the classes
            wider_state = create_untrained(
                Classes(tuple(range(len(objective.output_names) + 1)))
            ).state_dict()
            new_keys = {key for key, tensor in state.items() if tensor.shape != wider_state[key].shape}
        for key in state.keys() - new_keys:
            if key not in initial_state or initial_state[key].shape != state[key].shape:
                raise ValueError(
                    f"The initial model does not fit {model.variant.name}: it has no tensor {key} of the "
                    f"shape {tuple(state[key].shape)}. Use the model's own variant and window length."
                )
        model.load_state_dict({key: (state if key in new_keys else initial_state)[key] for key in state})

        paths = {module: f"{path}." for path, module in model.named_modules()}
        for name in self.frozen_stages:
            if any(key.startswith(paths[get_stages(model)[name]]) for key in new_keys):
                raise ValueError(
                    f"The stage {name} cannot be frozen: it needs a new last layer, because the labels "
                    f"{model.labels} differ from the initial model's, {self.initial_model.labels}."
                )
        if "head" in self.frozen_stages:
            model.target_mean = self.initial_model.target_mean
            model.target_scale = self.initial_model.target_scale
        return model


def hash_tensors(tensors: Iterable[torch.Tensor]) -> str:
    """Return the SHA-256 digest of the tensors' values, in hexadecimal."""
    digest = sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


def get_stages(model: TrainedModel) -> dict[str, nn.Module]:
    """Return the parts of `model` that can be frozen, by name."""
    if isinstance(model, TrainedModule):
        return dict(model.module.named_children())
    return dict(model.get_submodule("frontend").named_children()) | {"head": model.get_submodule("head")}


@contextmanager
def freeze_stages(model: TrainedModel, names: Sequence[str]) -> Iterator[None]:
    """Put the named stages in eval mode, and take their parameters out of training until the context ends."""
    stages = [get_stages(model)[name].eval() for name in names]
    parameters = [
        parameter for stage in stages for parameter in stage.parameters() if parameter.requires_grad
    ]
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
