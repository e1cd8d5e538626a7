"""The architectures of braindecode, with random initial weights."""

import inspect
import logging
import warnings
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import JsonValue
from torch import nn

from stsenet.errors import suggest_choice
from stsenet.interfaces.model import Model, ModelSpec
from stsenet_plugins.models.extras import import_extra

DATA_ARGUMENTS = ("n_chans", "n_times", "sfreq", "n_outputs", "chs_info", "input_window_seconds")
DOWNLOADING_ARCHITECTURES = ("REVE",)  # their constructors fetch a file
ACTIVATIONS = [*nn.modules.activation.__all__, "Identity"]


class _Architecture(Model):
    """A class of `braindecode.models` by name, with the options of its constructor."""

    libraries = ("braindecode",)

    def __init__(self, spec: ModelSpec, architecture: str, options: dict[str, Any]) -> None:
        super().__init__(spec)
        classes = import_extra("braindecode.models.util", "braindecode").models_dict
        if architecture not in classes:
            raise ValueError(
                f"braindecode has no architecture {architecture!r}. {suggest_choice(architecture, classes)}"
            )
        if architecture in DOWNLOADING_ARCHITECTURES:
            raise ValueError(
                f"{architecture} downloads a file when it is constructed, which a variant may not do. "
                "To use it, declare it as a `model` in a plugin."
            )
        self.architecture = classes[architecture]
        self.options = {name: self._convert_option(name, value) for name, value in options.items()}

    def build(self) -> nn.Module:
        spec, name = self.spec, self.architecture.__name__
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                module = self._instantiate_architecture()
                with torch.no_grad():  # also creates the weights of lazy layers
                    output = module.eval()(torch.zeros(2, spec.n_chans, spec.n_times))
        except Exception as error:
            raise ValueError(
                f"{name} does not take windows of {spec.n_chans} channels × {spec.n_times} samples at "
                f"{spec.sfreq:g} Hz with these options. Change its options, window_s or sfreq. "
                f"braindecode raised {type(error).__name__}: {error}"
            ) from error
        for warning in caught:  # such as that the architecture has shortened its kernels to fit the windows
            if warning.category is UserWarning and "braindecode" in Path(warning.filename).parts:
                _log_once(f"{name}: {warning.message}")
        shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if shape != (2, spec.n_outputs):
            raise ValueError(
                f"{name} returns {shape} for two windows, and not logits of shape {(2, spec.n_outputs)}. "
                "Choose an architecture and options that give one prediction for each window."
            )
        return module.train()

    def _instantiate_architecture(self) -> nn.Module:
        spec = self.spec
        arguments = {name: getattr(spec, name) for name in DATA_ARGUMENTS[:4]} | self.options
        try:
            return self.architecture(**arguments)
        except ValueError as error:
            # chs_info is passed only on demand: some architectures then require their pretraining montage.
            if "chs_info" not in str(error):
                raise
        return self.architecture(chs_info=_create_channel_info(spec), **arguments)

    def _convert_option(self, name: str, value: Any) -> Any:
        """Check an option against the type of its default, as the architectures check little themselves."""
        parameters = inspect.signature(self.architecture.__init__).parameters.values()
        defaults = {
            p.name: p.default for p in parameters if p.default is not p.empty and p.name not in DATA_ARGUMENTS
        }
        if name in DATA_ARGUMENTS:
            raise ValueError(f"{name} follows from the data. Remove the option.")
        if name not in defaults:
            hint = suggest_choice(name, defaults)
            raise ValueError(f"{self.architecture.__name__} has no option {name!r}. {hint}")
        default = defaults[name]
        if callable(default):
            if value not in ACTIVATIONS:
                hint = suggest_choice(value, ACTIVATIONS)
                raise ValueError(f"{name} takes the name of an activation in torch.nn, not {value!r}. {hint}")
            return getattr(nn, value)
        if isinstance(default, bool) and not isinstance(value, bool):
            raise ValueError(f"{name} takes true or false, not {value!r}.")
        if type(default) in (int, float) and isinstance(value, bool | str):
            raise ValueError(f"{name} takes a number, not {value!r}.")
        return value


@cache
def _log_once(message: str) -> None:
    """A study builds a model for each of its runs."""
    logging.getLogger(f"stsenet.{__name__}").warning(message)


def _create_channel_info(spec: ModelSpec) -> list[Any]:
    """Return MNE's description of the channels, with the standard positions of their 10-05 names."""
    import mne

    info = mne.create_info(list(spec.channels), spec.sfreq, "eeg")
    montage = mne.channels.make_standard_montage("standard_1005")
    spellings = {name.upper(): name for name in montage.ch_names}
    if unknown := [name for name in spec.channels if name.upper() not in spellings]:
        raise ValueError(f"it needs electrode positions, and {unknown[0]!r} is not a 10-05 name.")
    mne.rename_channels(info, lambda name: spellings[name.upper()])
    return list(info.set_montage(montage)["chs"])


class Braindecode(_Architecture):
    """The architecture `architecture` of braindecode (Schirrmeister et al. 2017).

    The other options go to its constructor.

    An option that takes a class, such as `activation`, takes the name of one of torch's activations.
    """

    example_options: ClassVar = {"architecture": "EEGNet"}

    def __init__(self, spec: ModelSpec, *, architecture: str, **options: JsonValue) -> None:
        super().__init__(spec, architecture, options)


class EEGNet(_Architecture):
    """EEGNet (Lawhern et al. 2018), from braindecode (Schirrmeister et al. 2017).

    It takes that class's options, such as `F1`.
    """

    def __init__(self, spec: ModelSpec, **options: JsonValue) -> None:
        super().__init__(spec, "EEGNet", options)


class ShallowFBCSPNet(_Architecture):
    """A shallow convolutional network, braindecode's ShallowFBCSPNet (Schirrmeister et al. 2017).

    It takes that class's options.
    """

    def __init__(self, spec: ModelSpec, **options: JsonValue) -> None:
        super().__init__(spec, "ShallowFBCSPNet", options)
