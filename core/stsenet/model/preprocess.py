"""Add the preprocessing steps of a study or a variant to a windowing."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import instantiate_part
from stsenet.model.frontend import FrontEnd
from stsenet.registry.parts import Part
from stsenet.registry.variants import Variant, resolve_steps


def add_steps(windowing: Windowing, parts: Sequence[Part], *, causal: bool) -> Windowing:
    """Append preprocessing steps to those of `windowing`.

    Parameters
    ----------
    windowing : Windowing
    parts : sequence of Part
        The steps, in order. Without any, `windowing` is returned as it is.
    causal : bool
        Whether all steps must use only past samples.

    Raises
    ------
    ValueError
        If a step does not fit the channels or the rate.
    """
    if not parts:
        return windowing
    windowing, parts = replace(windowing, causal=causal), (*resolve_steps(windowing.preprocess), *parts)
    channels = windowing.create_pipeline(windowing.sfreq, parts).channels
    return replace(windowing, preprocess=tuple(part.to_dict() for part in parts), output_channels=channels)


def add_variant_steps(windowing: Windowing, variant: Variant, *, causal: bool) -> Windowing:
    """Append the variant's `preprocess`, and then the steps that its spectral stage or model asks for.

    The parameters and errors are those of `add_steps`.
    """
    windowing = add_steps(windowing, variant.preprocess, causal=causal)
    with torch.random.fork_rng(devices=[]):
        if variant.model:
            spec = ModelSpec(windowing.output_channels, windowing.n_times, windowing.sfreq, n_outputs=2)
            part, component = variant.model, instantiate_part(variant, "model", variant.model, spec)
        else:
            frontend = FrontEnd(variant, len(windowing.output_channels), windowing.sfreq)
            part, component = variant.parts["spectral"], frontend.spectral
    return add_steps(windowing, resolve_steps(component.preprocess, part.location), causal=causal)
