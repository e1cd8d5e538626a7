"""The checks of a `model` component, which builds a torch module or a scikit-learn estimator."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.interfaces.model import ModelSpec
from stsenet.model.estimator_state import EstimatorCodec
from stsenet.testing import modules
from stsenet.testing.subject import require

CHANNELS = ("F3", "F4", "C3", "CZ", "C4")
WINDOW_SIZES = ((256, 128), (1024, 256), (3840, 128))  # (n_times, sfreq), in the order of preference
TRAINING_WINDOW_COUNT = 36
AMPLITUDE_UV = 20


class ModelSubject(modules.ModuleSubject):
    """A `model` component. A fitted estimator is wrapped in a module, so that both get the same checks."""

    def iterate_factories(self, n_outputs: int = 3, *, required: bool = True) -> Iterator[Any]:
        """Yield an instance of the component for each window size that it accepts."""
        specs = (ModelSpec(CHANNELS, n_times, sfreq, n_outputs) for n_times, sfreq in WINDOW_SIZES)
        return self.iterate_instances(specs, required=required)

    def builds_estimator(self) -> bool:
        """Return whether the model is not a torch module. A failure is left for the checks to report."""
        try:
            with torch.random.fork_rng(devices=[]):
                return not isinstance(next(self.iterate_factories()).build(), nn.Module)
        except Exception:
            return False

    def create_module(self) -> Any:
        return _wrap_model(next(self.iterate_factories()))

    def create_inputs(self, module: Any, batch_size: int = 3) -> list[Tensor]:
        return [torch.randn(batch_size, module.spec.n_chans, module.spec.n_times)]


class _TorchModel(nn.Module):
    def __init__(self, spec: ModelSpec, module: nn.Module) -> None:
        super().__init__()
        self.spec, self.module = spec, module

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x)


class _FittedEstimator(nn.Module):
    def __init__(self, spec: ModelSpec, estimator: Any) -> None:
        super().__init__()
        require(hasattr(estimator, "fit"), f"build() returns {estimator!r:.60}, not a module or an estimator")
        targets = np.arange(TRAINING_WINDOW_COUNT) % max(2, spec.n_outputs)
        windows = AMPLITUDE_UV * torch.randn(len(targets), spec.n_chans, spec.n_times).numpy()
        estimator.fit(windows, targets if spec.n_outputs > 1 else targets.astype(float))
        self.spec, self.estimator = spec, estimator

    def forward(self, x: Tensor) -> Tensor:
        windows = AMPLITUDE_UV * x.detach().numpy()
        if self.spec.n_outputs == 1:
            return torch.tensor(self.estimator.predict(windows)).reshape(len(x), -1)
        return torch.tensor(self.estimator.predict_proba(windows))


def _wrap_model(factory: Any) -> nn.Module:
    model = factory.build()
    return (_TorchModel if isinstance(model, nn.Module) else _FittedEstimator)(factory.spec, model)


@torch.no_grad()
def check_shapes(subject: ModelSubject) -> None:
    """The output is (batch, n_outputs), for classes and for regression unless the constructor refuses it."""
    factories = [next(subject.iterate_factories(n, required=False), None) for n in (2, 3, 1)]
    for factory in [factory for factory in factories if factory] or subject.iterate_factories():
        module = _wrap_model(factory).eval()
        for batch_size in (4, 1):
            actual = tuple(module(*subject.create_inputs(module, batch_size)).shape)
            expected = (batch_size, factory.spec.n_outputs)
            require(actual == expected, f"the output has the shape {actual}, not {expected}")


def check_independent_builds(subject: ModelSubject) -> None:
    """Each call of `build` gives a model that shares no weights with an earlier one, as folds require."""
    factory = next(subject.iterate_factories())
    models = factory.build(), factory.build(), next(subject.iterate_factories()).build()
    parts = [part for model in models for part in _list_trained_parts(model)]
    require(
        len(set(map(id, parts))) == len(parts),
        "two builds share a model or weights, so one fold would start from another's training",
    )


@torch.no_grad()
def check_channels(subject: ModelSubject) -> None:
    """Every channel affects the output."""
    module = subject.simulate_training(subject.create_module())
    [windows] = subject.create_inputs(module, 16)
    before = module(windows.clone())
    for index, name in enumerate(CHANNELS):
        changed = windows.clone()
        changed[:, index].normal_(std=2)
        require(not module(changed).equal(before), f"channel {name} has no effect on the output")


def check_save_and_load(subject: ModelSubject) -> None:
    """A new estimator with a fitted one's stored state gives the same results."""
    fitted, factory = subject.create_module(), next(subject.iterate_factories())
    inputs = subject.create_inputs(fitted)
    expected, tensors = fitted(*inputs), dict[str, Tensor]()
    state = EstimatorCodec(fitted.estimator, factory.fitted_types, tensors).encode(fitted.estimator)
    stored = json.loads(json.dumps(state))
    fitted.estimator = EstimatorCodec(factory.build(), factory.fitted_types, tensors).decode(stored)
    require(fitted(*inputs).allclose(expected), "a loaded copy gives other results: keep state in attributes")


def _list_trained_parts(model: Any) -> list[Any]:
    if isinstance(model, nn.Module):
        return [model, *(parameter for parameter in model.parameters() if parameter.requires_grad)]
    return [model, *(step for _, step in getattr(model, "steps", ()) if hasattr(step, "fit"))]


COMMON_CHECKS: tuple[Callable[[Any], None], ...] = (
    check_shapes,
    modules.check_finite,
    modules.check_batch_independence,
    check_channels,
    check_independent_builds,
)
ESTIMATOR_CHECKS = (*COMMON_CHECKS, check_save_and_load)
MODULE_CHECKS = (*COMMON_CHECKS, modules.check_gradients, modules.check_save_and_load, modules.check_device)
