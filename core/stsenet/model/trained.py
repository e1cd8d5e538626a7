"""A trained model with all that it needs to score new data: its input format, scaling and labels."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import build_model
from stsenet.model.model_input import ModelInput
from stsenet.model.network import Network, has_readable_values, use_eval_mode
from stsenet.model.pickling import enable_pickling
from stsenet.objectives import Objective
from stsenet.registry.variants import Variant

BATCH_VALUES = 2_000_000  # samples that are read and scored at a time


class TrainedModel(nn.Module):
    """Maps preprocessed windows (batch, channels, time) to logits, or for regression to (batch, 1) values.

    `create_trained_model` constructs one. It subtracts each channel's mean, and multiplies by `spatial`.

    Attributes
    ----------
    variant : Variant
    spatial : torch.Tensor of shape (components, channels)
        Scales the channels, or unmixes them.
    sfreq : float
        The rate of the windows, in Hz.
    n_times : int or None
        Samples in a training window. None if a model in format 1 did not store it.
    objective : Objective
        What it predicts. `labels` lists its class names.
    target_mean, target_scale : float
        The output is ``target_mean + target_scale * network output``. For classes they are 0 and 1.
    input : ModelInput
        The windowing, and the amplitude of the training windows.
    postprocessor : dict
        The fitted rule that turns outputs into events, under the name of its kind. Empty without one.
    provenance : dict
        The amount of training data, the libraries' versions, how labels were read, and hashes of the
        recordings. Empty in a model of format 1 or 2.
    checks_unit : bool
        Whether calling the module in eval mode checks the amplitude, as `predict` always does. It is False
        during training, and True in a loaded model.
    """

    variant: Variant
    spatial: Tensor
    sfreq: float
    n_times: int | None
    objective: Objective
    target_mean: float
    target_scale: float
    input: ModelInput
    postprocessor: dict[str, Any]
    provenance: Mapping[str, Any] = MappingProxyType({})
    checks_unit = False

    def __getstate__(self) -> dict[str, Any]:
        enable_pickling(self)
        return super().__getstate__()

    @property
    def labels(self) -> list[Any]:
        """The class names. Empty for regression."""
        return list(self.objective.labels)

    @property
    def windowing(self) -> Windowing | None:
        """How recordings are cut and preprocessed for the model. None if it was fitted on arrays."""
        return None if self.input.from_arrays else self.input.windowing

    def forward(self, x: Tensor) -> Tensor:
        x = x if isinstance(x, Tensor) else torch.tensor(x)
        outputs = self.compute_outputs(x)
        if self.checks_unit and not self.training and has_readable_values(x):
            self.input.check_unit(x.detach().cpu().double().flatten(1, -2).numpy())
        return outputs

    def compute_outputs(self, x: Tensor) -> Tensor:
        """Do what `forward` does, without a check of the unit."""
        return self.rescale_outputs(self.run_network(self.scale_windows(x)))

    def scale_windows(self, x: Tensor) -> Tensor:
        """Map (batch, channels, time) to the network's input: (batch, components, time) of unit variance."""
        channel_count = self.spatial.shape[1]
        if not torch.jit.is_tracing() and (x.ndim < 3 or x.shape[-2] != channel_count):
            raise ValueError(f"Expected (batch, {channel_count} channels, time), not {tuple(x.shape)}.")
        # The mean is subtracted in the input's precision and on its device, as MPS has no float64.
        x = x if x.is_floating_point() else x.cpu().double()
        return self.spatial @ (x - x.mean(-1, keepdim=True)).to(self.spatial.dtype).to(self.spatial.device)

    def run_network(self, x: Tensor) -> Tensor:
        """Map the result of `scale_windows` to logits, or to standardised regression targets."""
        raise NotImplementedError

    def rescale_outputs(self, outputs: Tensor) -> Tensor:
        """Map the result of `run_network` to the model's outputs."""
        return self.target_mean + self.target_scale * outputs

    def standardize_targets(self, targets: Tensor) -> Tensor:
        """Invert `rescale_outputs`. Class indices stay as they are."""
        return ((targets - self.target_mean) / self.target_scale).to(targets.dtype)

    def get_component_names(self) -> list[str]:
        """Name the rows of the network's input: the channels, or the independent components."""
        return _name_components(self.spatial, self.input.windowing)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities.

        Parameters
        ----------
        X : array of shape (n, channels, time), or MNE Epochs
            Windows without preprocessing: the model applies its steps to each. An array must have the
            model's channels and rate, and be in µV or in the unit of the arrays that it was fitted on.

        Returns
        -------
        numpy.ndarray of shape (n, len(labels))
        """
        if self.objective.predict_method != "predict_proba":
            raise ValueError("A regression model has no class probabilities. Call predict.")
        return self.predict_outputs(self.input.prepare_windows(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each window's most probable label, or its predicted value. `X` is as in `predict_proba`."""
        return self.objective.decide(self.predict_outputs(self.input.prepare_windows(X)))

    def predict_outputs(self, windows: np.ndarray, indices: np.ndarray | None = None) -> np.ndarray:
        """Score preprocessed (n, channels, time) windows, or those at `indices`, with no check of the unit.

        Returns
        -------
        numpy.ndarray of shape (n, len(labels)), or (n, 1) for regression
            Float64 probabilities, or values in the target's unit.
        """
        outputs = self.map_batches(self.compute_outputs, windows, indices).double()
        return self.objective.convert_outputs(outputs).numpy()

    def map_batches(
        self, function: Callable[[Tensor], Tensor], windows: np.ndarray, indices: np.ndarray | None = None
    ) -> Tensor:
        """Apply `function` to `windows[indices]` in batches, in eval mode. The result is on the CPU."""
        indices = np.arange(len(windows)) if indices is None else indices
        batch_size = max(1, BATCH_VALUES // max(1, windows[:1].size))
        with use_eval_mode(self):
            batches = (windows[indices[i : i + batch_size]] for i in range(0, len(indices), batch_size))
            result = torch.cat([function(torch.from_numpy(batch)).cpu() for batch in batches])
        if not (is_finite := result.isfinite().flatten(1).all(1).numpy()).all():
            if np.isfinite(windows[index := indices[is_finite.argmin()]]).all():
                raise ValueError("The model's output is not finite: it has diverged. Lower train.lr.")
            raise ValueError(f"Window {index} holds a NaN or infinite sample. Repair or drop it.")
        return result


class TrainedNetwork(TrainedModel, Network):
    """A trained model that consists of the six stages."""

    def run_network(self, x: Tensor) -> Tensor:
        return self.head(self.apply_context(self.frontend(x)))

    def compute_features(self, x: Tensor) -> Tensor:
        """Map (batch, channels, time) to the front-end's (batch, bands * features, 1, components)."""
        return self.frontend(self.scale_windows(x))

    def predict_features(self, windows: np.ndarray) -> np.ndarray:
        """Apply `compute_features` to preprocessed (n, channels, time) windows, in batches."""
        return self.map_batches(self.compute_features, windows).numpy()

    def predict_from_head_inputs(self, inputs: Tensor) -> np.ndarray:
        """Return what `predict_outputs` does, for a batch of the context's outputs."""
        outputs = self.map_batches(
            lambda x: self.rescale_outputs(self.head(x.to(self.spatial.device))), inputs.cpu().numpy()
        )
        return self.objective.convert_outputs(outputs.double()).numpy()


class TrainedModule(TrainedModel):
    """A trained model around the torch module of a `model` component, which is its attribute `module`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def run_network(self, x: Tensor) -> Tensor:
        if not torch.jit.is_tracing() and x.shape[-1] != self.n_times:
            raise ValueError(
                f"{self.variant.name} takes windows of {self.n_times} samples, not {x.shape[-1]}."
            )
        return self.module(x)


class TrainedEstimator(TrainedModel):
    """A trained model around the scikit-learn `estimator` of a `model` component. It has no gradients.

    `spatial` converts the windows to µV, or unmixes them.
    """

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator = estimator

    def convert_windows(self, x: Tensor) -> np.ndarray:
        """Map (batch, channels, time) to the estimator's input."""
        return self.scale_windows(x).detach().cpu().float().numpy()

    def compute_outputs(self, x: Tensor) -> Tensor:
        outputs = self._run_estimator(x)
        return outputs.log() if self.objective.module_output == "logits" else outputs

    def predict_outputs(self, windows: np.ndarray, indices: np.ndarray | None = None) -> np.ndarray:
        return self.map_batches(self._run_estimator, windows, indices).numpy()

    def get_submodule(self, target: str) -> nn.Module:
        raise ValueError(
            f"{self.variant.name} is a scikit-learn estimator, which has no stages or weights to fine-tune. "
            "Train it anew, without --from (initial_model)."
        )

    def _run_estimator(self, x: Tensor) -> Tensor:
        outputs = self.objective.predict_with(self.estimator, self.convert_windows(x))
        if not np.isfinite(outputs).all() and x.isfinite().all():
            raise ValueError(f"{type(self.estimator).__name__} predicts values that are not finite.")
        return torch.from_numpy(outputs)


def create_trained_model(
    variant: Variant,
    spatial: np.ndarray | Tensor,
    sfreq: float,
    objective: Objective,
    windowing: Windowing | None,
    *,
    n_times: int | None,
    amplitude_uv: float | None,
    target_mean: float = 0,
    target_scale: float = 1,
) -> TrainedModel:
    """Construct a model with untrained weights, for a variant of stages or with a whole model.

    Parameters
    ----------
    variant : Variant
    spatial : array of shape (components, channels)
        From `stsenet.data.signals.scaling.fit_spatial`.
    sfreq : float
        The rate of the windows, in Hz.
    objective : Objective
    windowing : Windowing or None
        How the windows were cut and preprocessed. None for arrays.
    n_times : int or None
        Samples in a window. Only a variant of stages accepts None.
    amplitude_uv : float or None
        From `stsenet.data.signals.scaling.measure_amplitude`.
    target_mean, target_scale : float
        The mean and standard deviation of the regression targets.
    """
    spatial = torch.as_tensor(spatial, dtype=torch.get_default_dtype())
    output_count = len(objective.output_names)
    model: TrainedModel
    if variant.model:
        spec = ModelSpec(tuple(_name_components(spatial, windowing)), n_times or 0, sfreq, output_count)
        built = build_model(variant, spec)
        model = TrainedModule(built) if isinstance(built, nn.Module) else TrainedEstimator(built)
    else:
        model = TrainedNetwork(variant, len(spatial), sfreq, output_count, n_times=n_times)
    model.register_buffer("spatial", spatial)
    model.variant, model.sfreq, model.n_times, model.objective = variant, float(sfreq), n_times, objective
    model.postprocessor = {}
    model.target_mean, model.target_scale = float(target_mean), float(target_scale)
    model.input = ModelInput(windowing, amplitude_uv, from_arrays=windowing is None)
    return model


def _name_components(spatial: Tensor, windowing: Windowing | None) -> list[str]:
    numbers = range(1, len(spatial) + 1)
    if not spatial.equal(spatial.diag().diag()):
        return [f"IC{number}" for number in numbers]
    return list(windowing.output_channels) if windowing else [f"CH{number}" for number in numbers]
