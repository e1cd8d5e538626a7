"""A saved model is a directory: `model.json` describes it, and `weights.safetensors` holds its tensors."""

import hashlib
import json
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from stsenet.files import PathLike, check_output_path, write_atomically
from stsenet.model.checkpoints import load_exact_state
from stsenet.model.description import FORMAT, AnyModel, create_model, describe_model
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import Network
from stsenet.model.trained import TrainedModel
from stsenet.registry.variants import Variant

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def save(model: Any, output_directory: PathLike, *, overwrite: bool = False) -> None:
    """Save a model as a directory, which `load` opens.

    Parameters
    ----------
    model : FrontEnd, Network, trained model or fitted Classifier
    output_directory : path
        It is created if necessary.
    overwrite : bool
        Whether to replace a model in a directory that is not empty. Other files in it stay.
    """
    model, directory = get_module(model), Path(output_directory)
    check_output_path(directory, overwrite)
    state = {
        key: torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)
        for key, tensor in model.state_dict().items()
    }
    fields = describe_model(model, state)
    weights = safetensors.torch.save(state)
    description = {
        "format": FORMAT,
        "stsenet": version("stsenet"),
        **fields,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    # Both files are complete before either replaces an older one.
    with (
        write_atomically(directory / DESCRIPTION) as description_path,
        write_atomically(directory / WEIGHTS) as weights_path,
    ):
        description_path.write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
        weights_path.write_bytes(weights)


def load(directory: PathLike) -> Any:
    """Load a saved model. No code in the directory is run.

    Parameters
    ----------
    directory : path
        A directory that `save` or `train` wrote, with this release or an earlier one.

    Returns
    -------
    torch.nn.Module
        The kind of model that was saved, in eval mode and on the CPU. For a `Classifier`, its `network_`.
    """
    directory = Path(directory)
    if not (directory / DESCRIPTION).is_file():
        raise ValueError(
            f"{directory} is no saved model: it has no {DESCRIPTION}. Give a directory that `train` wrote."
        )

    def report_damage(cause: object) -> ValueError:
        return ValueError(f"The model in {directory} is damaged ({cause}). Restore it from a copy.")

    try:
        description = json.loads((directory / DESCRIPTION).read_text(encoding="utf-8-sig"))
        is_newer = description["format"] > FORMAT
        weights = b"" if is_newer else (directory / WEIGHTS).read_bytes()
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise report_damage(f"{type(error).__name__}: {error}") from error
    if is_newer:
        raise ValueError(
            f"The model in {directory} has format {description['format']}, which is newer than this release "
            f"reads ({FORMAT}). Upgrade stsenet."
        )
    if hashlib.sha256(weights).hexdigest() != description.get("weights_sha256"):
        raise report_damage(f"{WEIGHTS} is not the file that was saved")
    try:
        state = safetensors.torch.load(weights)
        with torch.random.fork_rng(devices=[]):
            model = create_model(description, state)
        dtypes = {tensor.dtype for tensor in state.values() if tensor.is_floating_point()}
        load_exact_state(model.to(dtypes.pop()) if len(dtypes) == 1 else model, state)
    except ValueError as error:
        raise ValueError(f"The model in {directory} cannot be built: {error}") from error
    except (LookupError, TypeError, AttributeError, RecursionError, safetensors.SafetensorError) as error:
        raise report_damage(f"{type(error).__name__}: {error}") from error
    return model.eval()


def get_module(model: Any) -> AnyModel:
    """Return a model itself, or the trained model of a fitted `Classifier`."""
    module = getattr(model, "network_", model)
    if not isinstance(module, FrontEnd | Network | TrainedModel):
        raise ValueError(
            f"Expected a FrontEnd, a Network or a fitted Classifier or Regressor, not {model!r:.80}."
        )
    return module


def open_model(source: Any) -> AnyModel:
    """Return a model as it is, or load a saved one."""
    return load(source) if isinstance(source, str | os.PathLike) else get_module(source)


def is_variant(source: Any) -> bool:
    """Return whether `source` gives a variant, and neither a model nor the directory of a saved one."""
    if isinstance(source, str | os.PathLike):
        return not (Path(source) / DESCRIPTION).is_file()
    return isinstance(source, Mapping | Variant | None)
