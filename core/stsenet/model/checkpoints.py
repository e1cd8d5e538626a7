"""Load a state dict into a model: its own, or a foreign one through a plugin's converter."""

import pkgutil
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from stsenet.model.frontend import FrontEnd
from stsenet.model.network import Network
from stsenet.registry.discovery import get_registry

MAX_LISTED_ERRORS = 3


def load_original(model: FrontEnd | Network, state_dict: Mapping[str, Tensor]) -> None:
    """Load a checkpoint of the authors' code, or any other kind that a plugin has a converter for.

    Parameters
    ----------
    model : FrontEnd or Network
        It is changed in place, and only if the whole checkpoint fits.
    state_dict : mapping of str to torch.Tensor
        The checkpoint, as ``torch.load`` returns it.
    """
    if not isinstance(state_dict, Mapping):
        raise ValueError("load_original takes a state dict. Read a file with torch.load(path) first.")
    if nested := [key for key, value in state_dict.items() if not hasattr(value, "shape")]:
        raise ValueError(
            f"A state dict holds tensors, and {nested[0]!r} is none. Give the part that has them."
        )
    checkpoint = {key: torch.as_tensor(value) for key, value in state_dict.items()}
    for converter in (name for plugin in get_registry().plugins for name in plugin.converters):
        if (state := pkgutil.resolve_name(converter)(model, checkpoint)) is not None:
            counters = {key: t for key, t in model.state_dict().items() if key.endswith("batches_tracked")}
            return load_exact_state(model, counters | state)
    raise ValueError(f"No plugin knows this kind of checkpoint. Its first keys are {list(checkpoint)[:3]}.")


def load_exact_state(model: nn.Module, state: dict[str, Tensor]) -> None:
    """Load all of `state`, or raise ``ValueError`` and change nothing."""
    expected = model.state_dict()
    errors = [f"{key} is missing" for key in expected if key not in state]
    errors += [f"the model has no tensor {key}" for key in state if key not in expected]
    errors += [
        f"{key} is {tuple(state[key].shape)} and not {tuple(tensor.shape)}"
        for key, tensor in expected.items()
        if key in state and state[key].shape != tensor.shape
    ]
    if errors:
        omitted_count = len(errors) - MAX_LISTED_ERRORS
        suffix = f", and {omitted_count} more" if omitted_count > 0 else ""
        raise ValueError(
            f"The weights do not fit the model: {'; '.join(errors[:MAX_LISTED_ERRORS])}{suffix}. "
            "Check the variant, n_chans, sfreq and n_outputs."
        )
    model.load_state_dict(state)
