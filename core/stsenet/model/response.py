"""Each band's frequency response, measured by passing tones through the decomposer."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import safetensors.torch
import torch

from stsenet.model.assembly import build_stage
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import use_eval_mode
from stsenet.model.probe import create_probe_input
from stsenet.registry.options import validate_options
from stsenet.stages import Spec, Spectral

TONE_S = 8
LOWEST_HZ = 0.25
FREQUENCY_COUNT = 240
BATCH_VALUES = 4_000_000
DECIMALS = 4


def measure_tone_gains(spectral: Spectral, hz: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return (bands, tones): the root mean square of each band's response over that of a tone at each `hz`.

    A response is the difference from the output for silence. It therefore grows with a tone's strength also
    where the output has an offset or is negative, as a logarithm of power is.
    """
    spec = spectral.spec
    n_times = max(round(TONE_S * spec.sfreq), 8 * max(band.stride for band in spectral.bands))
    angles = 2 * np.pi * np.outer(hz, np.arange(n_times) / spec.sfreq)
    tones = torch.from_numpy(np.stack((np.cos(angles), np.sin(angles)), 1)).flatten(0, 1)
    tones, powers = tones.to(create_probe_input(spectral)), []
    signs = (-1) ** torch.arange(spec.n_chans).to(tones)[:, None]  # so that an average reference keeps a tone
    with use_eval_mode(spectral):
        silence = tones.new_zeros(1, spec.n_features, spec.n_chans, n_times)
        baselines = [band.nan_to_num(0, 0, 0) for band in spectral(silence)]
        for x in tones.split(max(1, BATCH_VALUES // (spec.n_features * spec.n_chans * n_times))):
            bands = spectral((signs * x[:, None, None]).repeat(1, spec.n_features, 1, 1))
            responses = (band - baseline for band, baseline in zip(bands, baselines, strict=True))
            centers = (y[..., y.shape[3] // 4 : -(y.shape[3] // 4)] for y in responses)
            powers.append(torch.stack([center.square().mean((1, 2, 3)) for center in centers]))
    return torch.cat(powers, 1).unflatten(1, (-1, 2)).sum(2).sqrt().cpu().double().numpy()


def measure_response(frontend: FrontEnd) -> dict[str, Any] | None:
    """Measure the decomposer of `frontend`, before training and as it is now.

    Returns
    -------
    dict or None
        JSON data, or None without a spectral branch. ``before`` and ``after`` hold a row of gains for each of
        ``bands`` at ``frequencies_hz``. ``after`` is None for a decomposer without parameters.
    """
    spectral = frontend.spectral
    if not spectral.out_features:
        return None
    highest_hz = min(0.499 * frontend.sfreq, 2 * frontend.bands[0].high_hz)
    frequencies = tuple(np.geomspace(LOWEST_HZ, highest_hz, FREQUENCY_COUNT).round(DECIMALS).tolist())
    reduced, part = _reduce_to_one_channel(frontend), frontend.variant.parts["spectral"]
    has_parameters = next(spectral.parameters(), None) is not None
    state = (
        {}
        if has_parameters
        else {key: t.cpu().contiguous().clone() for key, t in reduced.state_dict().items()}
    )
    before = _measure_new_instance(
        part.factory, json.dumps(part.settings), reduced.spec, safetensors.torch.save(state), frequencies
    )
    return {
        "frequencies_hz": list(frequencies),
        "bands": [{"name": b.name, "low_hz": b.low_hz, "high_hz": b.high_hz} for b in frontend.bands],
        "before": before.round(DECIMALS).tolist(),
        "after": measure_tone_gains(reduced, frequencies).round(DECIMALS).tolist()
        if has_parameters
        else None,
    }


def _reduce_to_one_channel(frontend: FrontEnd) -> Spectral:
    """Return a copy of the decomposer for one channel, or the original if it has weights for each channel."""
    with torch.random.fork_rng(devices=[]):
        try:
            spectral = build_stage(frontend.variant, "spectral", replace(frontend.spectral.spec, n_chans=1))
            spectral.load_state_dict(frontend.spectral.state_dict())
        except (RuntimeError, ValueError):
            return frontend.spectral
    return spectral


@lru_cache(maxsize=64)  # the runs of a variant usually have the same arguments
def _measure_new_instance(
    factory: Any, settings: str, spec: Spec, state: bytes, hz: tuple[float, ...]
) -> np.ndarray:
    """Measure a decomposer with seeded initial values, except for the serialised tensors in `state`."""
    options, _ = validate_options(factory, json.loads(settings), "spectral.")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        spectral = factory(spec, **options)
    spectral.load_state_dict(safetensors.torch.load(state), strict=False)
    return measure_tone_gains(spectral, hz)
