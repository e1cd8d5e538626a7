"""Add the preprocessing steps of a variant to a windowing."""

import torch

from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import instantiate_part
from stsenet.model.frontend import FrontEnd
from stsenet.registry.variants import Variant, resolve_steps


def add_variant_steps(windowing: Windowing, variant: Variant, *, causal: bool) -> Windowing:
    """Append the variant's `preprocess`, and then the steps that its spectral stage or model asks for.

    `causal` and the errors are those of `Windowing.add_steps`.
    """
    windowing = windowing.add_steps(variant.preprocess, causal=causal)
    with torch.random.fork_rng(devices=[]):
        if variant.model:
            spec = ModelSpec(windowing.output_channels, windowing.n_times, windowing.sfreq, n_outputs=2)
            part, component = variant.model, instantiate_part(variant, "model", variant.model, spec)
        else:
            frontend = FrontEnd(variant, len(windowing.output_channels), windowing.sfreq)
            part, component = variant.parts["spectral"], frontend.spectral
    return windowing.add_steps(resolve_steps(component.preprocess, part.location), causal=causal)
