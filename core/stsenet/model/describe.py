"""Summarise a variant or a model: its steps, stages, shapes, bands, parameters and cost."""

import timeit
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from stsenet.data.signals.channels import normalize_channel_name
from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import build_model, require_integer
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import Network, count_parameters, get_frontend, use_eval_mode
from stsenet.model.preprocess import add_variant_steps
from stsenet.model.probe import (
    check_stage_shapes,
    create_probe_input,
    get_declared_shapes,
    list_stage_modules,
    run_lone_window,
)
from stsenet.model.provenance import describe_training
from stsenet.model.saving import is_variant, open_model
from stsenet.model.trained import TrainedEstimator, TrainedModel
from stsenet.registry.parts import Part
from stsenet.registry.variants import Variant, resolve_steps, resolve_variant
from stsenet.stages import DEFAULT_WINDOW_S

DEFAULT_CHANNELS = tuple("C3 C4 CZ F3 F4 FZ P3 P4 PZ FP1 FP2 O1 O2 F7 F8 T7 T8 P7 P8".split())  # noqa: SIM905


def describe(
    model: Any = None,
    *,
    n_chans: int = 19,
    sfreq: float = 256,
    window_s: float | None = None,
    channel_names: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Describe a variant or a model as JSON data.

    Parameters
    ----------
    model : variant, model or path, optional
        A variant, a model, or the directory of a saved one. By default, the default variant.
    n_chans : int
        The number of channels, for a variant.
    sfreq : float
        The sampling rate in Hz, for a variant.
    window_s : float, optional
        The length of a window, in seconds. By default that of a trained model, or else 5.
    channel_names : sequence of str, optional
        The channels, in place of `n_chans`, for a variant whose steps name some. By default, 10-20 names.

    Returns
    -------
    dict
        ``preprocess`` lists the steps, and ``stages`` has a row for each stage or for the whole model. Shapes
        and costs are for one window after the steps. ``parameters``, ``mflop`` and ``milliseconds`` are None
        for a scikit-learn estimator, and ``frontend_parameters`` is None without stages. A trained model has
        ``training``: its task, classes, channels, reference, amount of data and library versions.
    """
    if window_s is not None and not 0 < window_s <= 3600:
        raise ValueError(f"window_s is {window_s}, and must be above 0 and at most 3600.")
    if not is_variant(model):
        facts = _describe_instance(model := open_model(model), window_s)
        return facts | ({"training": describe_training(model)} if isinstance(model, TrainedModel) else {})

    variant, window_s = resolve_variant(model), window_s or DEFAULT_WINDOW_S
    channels = _list_channels(n_chans, channel_names)
    try:
        windowing = add_variant_steps(Windowing(channels, sfreq, window_s, window_s), variant, causal=False)
    except ValueError as error:
        if variant.preprocess and not channel_names and "channel" in str(error):
            raise ValueError(f"{error} These are example names: give yours with --channel-names.") from None
        raise
    spec = ModelSpec(windowing.output_channels, windowing.n_times, sfreq, 2)
    with torch.random.fork_rng(devices=[]):
        built = build_model(variant, spec) if variant.model else Network(variant, spec.n_chans, sfreq)
    return _collect_facts(variant, built, windowing, spec.n_chans, spec.n_times, sfreq)


def _list_channels(n_chans: int, names: Sequence[str] | None) -> tuple[str, ...]:
    if names:
        return tuple(map(normalize_channel_name, names))
    count = require_integer("n_chans", n_chans)
    return DEFAULT_CHANNELS[:count] + tuple(f"CH{i + 1}" for i in range(len(DEFAULT_CHANNELS), count))


def _describe_instance(model: Any, window_s: float | None) -> dict[str, Any]:
    windowing = getattr(model, "windowing", None)
    if not isinstance(model, FrontEnd | Network):  # a trained outside model takes one window length
        built = model.estimator if isinstance(model, TrainedEstimator) else model.module
        return _collect_facts(model.variant, built, windowing, len(model.spatial), model.n_times, model.sfreq)
    frontend = get_frontend(model)
    n_times = round((window_s or getattr(windowing, "window_s", DEFAULT_WINDOW_S)) * frontend.sfreq)
    return _collect_facts(frontend.variant, model, windowing, frontend.n_chans, n_times, frontend.sfreq)


def _collect_facts(
    variant: Variant, model: Any, windowing: Windowing | None, n_chans: int, n_times: int, sfreq: float
) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "variant": variant.name,
        "summary": variant.summary,
        "input": [n_chans, n_times],
        "sfreq": float(sfreq),
        "preprocess": [
            {"use": step.use, "options": step.settings}
            for step in resolve_steps(windowing.preprocess if windowing else ())
        ],
    }
    if variant.model:
        facts |= {"stages": [_create_row("model", variant.model, model, [])], "bands": []}
        facts |= {"frontend_parameters": None, "parameters": facts["stages"][0]["parameters"]}
    else:
        check_stage_shapes(model, n_times)
        frontend = get_frontend(model)
        facts["stages"] = [
            _create_row(stage, part, module, get_declared_shapes(stage, module, n_times))
            for stage, part, module in list_stage_modules(model)
        ]
        facts["bands"] = [asdict(band) for band in frontend.bands]
        facts |= {"frontend_parameters": count_parameters(frontend), "parameters": count_parameters(model)}
    if not isinstance(model, nn.Module):
        return facts | {"mflop": None, "milliseconds": None}
    return facts | _measure_cost(model, n_chans, n_times)


def _create_row(stage: str, part: Part, module: Any, shapes: Sequence[Sequence[int]]) -> dict[str, Any]:
    return {
        "stage": stage,
        "use": part.use,
        "options": part.settings,
        "outputs": [list(shape) for shape in shapes],
        "parameters": count_parameters(module) if isinstance(module, nn.Module) else None,
    }


def _measure_cost(model: nn.Module, n_chans: int, n_times: int) -> dict[str, float]:
    window = create_probe_input(model, 1, n_chans, n_times)

    def run_model() -> torch.Tensor:
        # A trained network's forward takes raw channels, which may outnumber those of its stages.
        return run_lone_window(model, model.frontend(window)) if isinstance(model, Network) else model(window)

    with use_eval_mode(model):
        with FlopCounterMode(display=False) as counter, torch.enable_grad():  # its module tracker needs that
            run_model()
        seconds = min(timeit.repeat(lambda: run_model().cpu(), number=1, repeat=5))
    return {"mflop": round(counter.get_total_flops() / 1e6, 1), "milliseconds": round(1e3 * seconds, 1)}
