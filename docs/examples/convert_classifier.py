"""Convert a `Classifier` that stsenet 0.2.0 stored with pickle or joblib to a saved model.

    python convert_classifier.py classifier.pickle model

`stsenet.load("model")` then has the classifier's `predict` and `predict_proba`.
Unpickling runs code from the file, so convert only a file that you trust.
"""

import argparse
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import numpy as np
import torch
from joblib.numpy_pickle import NumpyUnpickler

import stsenet
from stsenet.model.description import create_model
from stsenet.model.estimator_state import EstimatorCodec
from stsenet.registry.variants import resolve_variant
from stsenet_plugins.models.riemann import FilterBankTangentSpace


class StandIn(torch.nn.Module):
    """Holds the attributes of an object of 0.2.0. If that was a module, `state_dict` lists its tensors."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        vars(self).update(state)


def read_classifier(path: Path) -> Any:
    """Unpickle a file with a stand-in for each class of stsenet, as those have moved or changed."""
    find_installed_class = NumpyUnpickler.find_class

    def find_class(unpickler: Any, module: str, name: str) -> Any:
        if module.split(".")[0] not in ("stsenet", "stsenet_plugins"):
            return find_installed_class(unpickler, module, name)
        return FilterBankTangentSpace if name == "FilterBankTangentSpace" else StandIn

    with mock.patch.object(NumpyUnpickler, "find_class", find_class):
        classifier = joblib.load(path)
    if not isinstance(classifier, StandIn) or not hasattr(classifier, "_predictor"):
        raise ValueError(f"{path} holds no fitted Classifier of stsenet 0.2.0.")
    return classifier


def describe_part(part: Any) -> Any:
    """Return a component of 0.2.0 as it is written in YAML."""
    return [describe_part(member) for member in part.members] or {"use": part.use, **part.settings}


def describe_variant(variant: Any) -> dict[str, Any]:
    """Return a variant of 0.2.0, or the argument `variant` of a Classifier, as it is written in YAML."""
    if not isinstance(variant, StandIn):
        resolved = resolve_variant(variant)
        return {"name": resolved.name, **resolved.to_dict()}
    parts = {"model": variant.model} if variant.model else variant.parts
    steps = {"name": variant.name, "preprocess": list(map(describe_part, variant.preprocess))}
    return steps | {kind: describe_part(part) for kind, part in parts.items()}


def convert_classifier(classifier: Any) -> torch.nn.Module:
    """Return the trained model of a classifier from `read_classifier`."""
    windowing, network = classifier._windowing, classifier.network_
    keys = "channels", "sfreq", "window_s", "step_s", "preprocess", "causal", "output_channels"
    description = {
        "format": 2,
        "variant": describe_variant(classifier.variant if network is None else network.variant),
        "sfreq": windowing.sfreq,
        "n_times": round(windowing.window_s * windowing.sfreq),
        "labels": classifier.classes_.tolist(),
        "target_mean": 0,
        "target_scale": 1,
        "windowing": {key: getattr(windowing, key) for key in keys},
        "from_arrays": classifier._input.from_arrays,
        "amplitude": classifier._input.amplitude,
        "alarm": None,
    }
    if network is not None:
        model = create_model(description, network.state_dict())
        model.load_state_dict(network.state_dict())
        return model

    estimator, unmixing = classifier._predictor.estimator, classifier._predictor.unmixing
    for _, step in getattr(estimator, "steps", ()):
        if isinstance(step, FilterBankTangentSpace):
            step.references_ = [space.reference_ for space in vars(step).pop("spaces_")]
    spatial = np.eye(len(windowing.output_channels)) if unmixing is None else unmixing
    state = {"spatial": torch.tensor(classifier._scale * spatial)}
    fitted_types = resolve_variant(description["variant"]).model.factory.fitted_types
    description["estimator"] = EstimatorCodec(estimator, fitted_types, state).encode(estimator)
    return create_model(description, state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pickle_path", type=Path)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    stsenet.save(convert_classifier(read_classifier(arguments.pickle_path)), arguments.output_directory)
