"""Instantiate the components of a variant, with a size limit and with errors that name the component."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from stsenet.errors import ComponentError
from stsenet.interfaces.model import ModelSpec
from stsenet.plugin import STAGES
from stsenet.registry.discovery import get_short_name
from stsenet.registry.parts import Part
from stsenet.registry.variants import Variant
from stsenet.stages import ContextList, Spec

MAX_STAGE_VALUES = 100_000_000
MAX_MODEL_VALUES = len(STAGES) * MAX_STAGE_VALUES
MAX_CHANNELS = 4096
ALLOCATING_FUNCTIONS = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)


def build_stage(variant: Variant, stage: str, spec: Spec) -> Any:
    """Instantiate the component that `variant` has for `stage`, for the input that `spec` describes."""
    if variant.model:
        raise ValueError(
            f"{variant.name} is a whole model ({get_short_name(variant.model.use)}), so it has no {stage} "
            "stage. Use it in a study, or choose a variant of six stages, such as paper."
        )
    part = variant.parts[stage]
    with _AllocationLimit(MAX_STAGE_VALUES):
        modules = [instantiate_part(variant, stage, member, spec) for member in part.list_components()]
    return part.factory(spec, modules) if part.members else modules[0]


def build_context(variant: Variant, spec: Spec) -> tuple[ContextList, Spec]:
    """Instantiate any contexts of `variant` for the features in `spec`. Also return the head's spec."""
    members, head_spec = [], spec
    for part in variant.parts["context"].list_components() if "context" in variant.parts else ():
        with _AllocationLimit(MAX_STAGE_VALUES):
            members.append(member := instantiate_part(variant, "context", part, head_spec))
        n_chans = member.out_chans or head_spec.n_chans
        head_spec = replace(
            head_spec, n_features=member.out_features, n_chans=n_chans, branches=member.branches
        )
    return ContextList(spec, members), head_spec


def build_model(variant: Variant, spec: ModelSpec) -> Any:
    """Create the untrained torch module or scikit-learn estimator of a variant that sets ``model``.

    Raises
    ------
    ValueError
        If the model does not fit `spec`, or if a library that it needs is missing.
    """
    assert variant.model, f"{variant.name} sets no model"
    factory = instantiate_part(variant, "model", variant.model, spec)
    with _label_errors(variant, "model", variant.model), _AllocationLimit(MAX_MODEL_VALUES):
        model = factory.build()
        if not isinstance(model, nn.Module) and not hasattr(model, "fit"):
            raise TypeError(f"build() returned {model!r:.60}, not a torch module or an estimator")
    return model


def instantiate_part(variant: Variant, kind: str, part: Part, spec: Any) -> Any:
    """Call the constructor of one component of `variant` with `spec` and its options."""
    with _label_errors(variant, kind, part):
        instance = part.factory(spec, **part.options)
        if not hasattr(instance, "spec"):
            raise TypeError("its constructor must call super().__init__(spec)")
    return instance


def wrap_component_error(variant: Variant, kind: str, part: Part, error: Exception) -> ComponentError:
    """Return the error to raise when the code of `part` has raised `error`."""
    name, cause = get_short_name(part.use), f"{type(error).__name__}: {error}"
    return ComponentError(f"{variant.name}, {kind} {name} failed ({cause}). Try `stsenet check {name}`.")


def require_integer(name: str, value: Any, maximum: int = MAX_CHANNELS) -> int:
    """Return the argument `name` as an int, or raise ValueError unless it lies from 1 to `maximum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value <= maximum:
        raise ValueError(f"{name} must be a whole number from 1 to {maximum}, and is {value!r}.")
    return int(value)


@contextmanager
def _label_errors(variant: Variant, kind: str, part: Part) -> Iterator[None]:
    """A component's ValueError rejects its settings. Any other exception is a bug in it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"{part.location}{variant.name}, {kind} {get_short_name(part.use)}: {error}"
        ) from error
    except Exception as error:
        raise wrap_component_error(variant, kind, part, error) from error


class _AllocationLimit(TorchFunctionMode):
    """A context in which torch raises ValueError before it allocates more than `max_values` in total.

    Counting parameters after construction would be too late: a mistyped width can exhaust the memory first.
    """

    def __init__(self, max_values: int) -> None:
        super().__init__()
        self.max_values, self.value_count = max_values, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in ALLOCATING_FUNCTIONS and args:
            shape = args[0] if isinstance(args[0], Sequence) else args
            self.value_count += math.prod(shape)
            if self.value_count > self.max_values:
                raise ValueError(
                    f"it would hold more than the limit of {self.max_values:,} values. "
                    "Lower its width or depth, or use fewer channels."
                )
        return func(*args, **(kwargs or {}))
