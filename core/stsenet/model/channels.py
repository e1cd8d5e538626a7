"""Adapt a trained model to a subset of its channels, if its stages do not depend on them."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import torch

from stsenet.data.signals.montage import MIN_BIPOLAR_CHANNELS
from stsenet.model.probe import list_stage_modules
from stsenet.model.trained import TrainedModel, TrainedNetwork, create_trained_model


def takes_any_channels(model: TrainedModel) -> bool:
    """Return whether a context reduces the channels, and nothing before it is fitted to particular ones."""
    windowing, spatial = model.windowing, model.spatial
    if (
        not isinstance(model, TrainedNetwork)
        or not windowing
        or model.variant.align
        or not spatial.equal(spatial.diag().diag())
    ):
        return False
    for stage, _, module in list_stage_modules(model):
        if not module.takes_any_channels:
            break
        if stage == "context" and module.out_chans:
            return windowing.output_channels == windowing.channels
    return False


def select_channels(model: TrainedModel, available: Collection[str]) -> TrainedModel:
    """Return a copy of `model` for its `available` channels, or `model` itself if it has or needs all."""
    windowing = model.windowing
    assert windowing is not None
    mask = [name in available for name in windowing.channels]
    if all(mask) or not takes_any_channels(model):
        return model
    if sum(mask) < (min_count := min(MIN_BIPOLAR_CHANNELS, len(mask))):
        raise ValueError(
            f"The signal gives {sum(mask)} of the model's channels, and at least {min_count} are needed. "
            f"Record more of {', '.join(windowing.channels)}."
        )
    channels, references = (tuple(compress(row, mask)) for row in (windowing.channels, windowing.references))
    windowing = replace(windowing, channels=channels, output_channels=channels, references=references)
    spatial = model.spatial[mask][:, mask]
    options = {name: getattr(model, name) for name in ("n_times", "target_mean", "target_scale")}
    options["amplitude_uv"] = model.input.amplitude
    with torch.random.fork_rng(devices=[]):
        selected = create_trained_model(
            model.variant, spatial, model.sfreq, model.objective, windowing, **options
        )
    selected.to(spatial).load_state_dict(model.state_dict() | {"spatial": spatial})
    selected.postprocessor = model.postprocessor
    return selected.eval()
