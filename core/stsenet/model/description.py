"""The content of `model.json`: from a model to JSON data, and from each format's data to a model."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from stsenet.data.windows.windowing import Windowing
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import Network, get_frontend
from stsenet.model.trained import TrainedEstimator, TrainedModel, create_trained_model
from stsenet.objectives import restore_objective
from stsenet.registry.variants import resolve_variant

FORMAT = 3

AnyModel = FrontEnd | Network | TrainedModel


def describe_model(model: AnyModel, state: dict[str, Tensor]) -> dict[str, Any]:
    """Return all that `create_model` needs beside `state`, as JSON data. An estimator adds to `state`."""
    owner = model if isinstance(model, TrainedModel) else get_frontend(model)
    description = {"variant": {"name": owner.variant.name, **owner.variant.to_dict()}, "sfreq": owner.sfreq}
    if not isinstance(model, TrainedModel):
        return description | {"n_chans": owner.n_chans, "n_outputs": getattr(model, "n_outputs", None)}
    if isinstance(model, TrainedEstimator):
        try:
            description["estimator"] = _create_codec(model, state).encode(model.estimator)
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{model.variant.name} cannot be saved: {error}. Its plugin must keep the fitted state in "
                "arrays, numbers, strings, lists, dicts and objects of the classes in `fitted_types`."
            ) from error
    return description | {
        "n_chans": len(model.spatial),
        "n_outputs": len(model.objective.output_names),
        "n_times": model.n_times,
        "labels": model.labels,
        "target_mean": model.target_mean,
        "target_scale": model.target_scale,
        "windowing": model.input.windowing and model.input.windowing.to_dict(),
        "from_arrays": model.input.from_arrays,
        "amplitude": model.input.amplitude,
        "postprocessor": model.postprocessor,
        "provenance": dict(model.provenance),
    }


def create_model(description: dict[str, Any], state: dict[str, Tensor]) -> AnyModel:
    """Construct the model that `state` fits. An estimator's arrays are taken out of `state`.

    Raises
    ------
    LookupError or TypeError
        If `description` is incomplete or contradicts itself.
    ValueError
        If a component is missing, or rejects its options.
    """
    variant, sfreq = resolve_variant(dict(description["variant"])), description["sfreq"]
    if "spatial" not in state:
        if description["n_outputs"] is None:
            return FrontEnd(variant, description["n_chans"], sfreq)
        return Network(variant, description["n_chans"], sfreq, description["n_outputs"])

    spatial, objective = state["spatial"], restore_objective(description["labels"])
    windowing = Windowing(**description["windowing"]) if description["windowing"] else None
    if description["format"] == 1:
        description = description | _derive_format_2_keys(spatial, windowing)
    if description["format"] <= 2:
        windowing = windowing and replace(windowing, revision=1)
        description["postprocessor"] = {"alarm": description["alarm"]} if description["alarm"] else {}
    _check_consistency(description, windowing, spatial.shape[1])
    options = {key: description[key] for key in ("n_times", "target_mean", "target_scale")}
    model = create_trained_model(
        variant, spatial, sfreq, objective, windowing, amplitude_uv=description["amplitude"], **options
    )
    model.input = replace(model.input, from_arrays=description["from_arrays"])
    model.postprocessor, model.checks_unit = dict(description["postprocessor"]), True
    model.provenance = dict(description.get("provenance", {}))
    if isinstance(model, TrainedEstimator):
        estimator = _create_codec(model, state).decode(description["estimator"])
        if type(estimator) is not type(model.estimator):
            raise ValueError(f"{variant.name} builds another kind of estimator than the one that was saved.")
        model.estimator = estimator
    return model


def _create_codec(model: TrainedEstimator, state: dict[str, Tensor]) -> Any:
    from stsenet.model.estimator_state import EstimatorCodec  # imports scikit-learn

    assert model.variant.model
    return EstimatorCodec(model.estimator, model.variant.model.factory.fitted_types, state)


def _derive_format_2_keys(spatial: Tensor, windowing: Windowing | None) -> dict[str, Any]:
    """Format 1 has no amplitude, but `spatial` gives unit variance, so its inverse holds each channel's."""
    return {
        "n_times": windowing and windowing.n_times,
        "target_mean": 0,
        "target_scale": 1,
        "from_arrays": windowing is None,
        "amplitude": float(torch.linalg.pinv(spatial.double()).norm(dim=1).median()),
    }


def _check_consistency(description: dict[str, Any], windowing: Windowing | None, channel_count: int) -> None:
    labels, amplitude = description["labels"], description["amplitude"]
    if len(set(labels)) < len(labels):
        raise LookupError("a label occurs twice")
    if not (amplitude is None or 0 < amplitude < math.inf):
        raise LookupError(f"its amplitude is {amplitude}")
    if not math.isfinite(description["target_mean"] + description["target_scale"]):
        raise LookupError("target_mean or target_scale is not finite")
    if windowing:
        output_channels = windowing.create_pipeline(windowing.sfreq).channels
        if (
            windowing.sfreq != description["sfreq"]
            or windowing.output_channels != output_channels
            or len(set(output_channels)) != channel_count
        ):
            raise LookupError("its rates or channels contradict each other")
