"""How a package declares its components and variants. Importing this does not import torch.

A plugin is a module that an entry point in the group `stsenet` names. It implements any of the `Hooks`,
marked with `hookimpl`. Hooks only declare things, and none runs while a model does.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pluggy

STAGES = ("embedding", "spectral", "temporal", "gcse", "pooling", "head")
KINDS = (*STAGES, "context", "preprocess", "model", "reader", "splitter", "metric")

hookimpl = pluggy.HookimplMarker("stsenet")
hookspec = pluggy.HookspecMarker("stsenet")


@dataclass(frozen=True)
class Component:
    """The declaration of one component.

    Attributes
    ----------
    stage : str
        Its kind: one of the six stages, ``"context"``, ``"preprocess"``, ``"model"``, ``"reader"``,
        ``"splitter"`` or ``"metric"``.
    name : str
        Its name in YAML.
    target : str or type
        Its class. As ``"module:Class"`` it is imported only when it is first used.
    summary : str
        A one-line description, for ``stsenet list``.
    """

    stage: str
    name: str
    target: str | type
    summary: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]*", self.name):
            raise ValueError(f"{self.name!r} is not a valid component name. Use letters, digits and dashes.")
        if self.stage not in KINDS:
            raise ValueError(f"{self.name!r} has the kind {self.stage!r}. The kinds are: {', '.join(KINDS)}.")


class Hooks:
    """The functions that a plugin module may define."""

    @hookspec
    def stsenet_components(self) -> Iterable[Component] | None:
        """Return the plugin's components."""

    @hookspec
    def stsenet_variant_files(self) -> Iterable[Path] | None:
        """Return YAML files that hold named variants under the key `variants`."""

    @hookspec
    def stsenet_checkpoint_converters(self) -> Iterable[str] | None:
        """Return "module:function" names, for `load_original`.

        Each function takes a model and a foreign state dict. It returns the tensors under the model's own
        keys, or None if the checkpoint is not of its kind.
        """
