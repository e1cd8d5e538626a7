"""The checks that a stage gives channels, bands, time and frequency their meaning.

Most of them replace one part of a noise input with other noise, and observe where the output changes.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stsenet.model.response import measure_tone_gains
from stsenet.testing.modules import are_close
from stsenet.testing.stages import RATES, StageSubject
from stsenet.testing.subject import require, require_equal_gains

PREFERRED_RATES = (128, *RATES)  # the lowest rate that has all five bands is the quickest
COMPARED_RATES = (128, 512)
BRANCHES = ("spectral", "temporal")
CHANNEL_COUNT = 5  # unlike the length of any other axis
LARGE_CHANNEL_COUNT = 35  # above the usual montages, whose size a component may assume
TIME_ORDER_WINDOW_S = 16
MAX_DISPLACEMENT_S = 2

Changes = list[tuple[str, Tensor]]  # each output's label, and its squared difference between two inputs


@torch.no_grad()
def check_channels(subject: StageSubject) -> None:
    """Every channel and feature of the input affects the output, and a channel affects its own row most."""
    for module in _create_trained_modules(subject, (CHANNEL_COUNT, LARGE_CHANNEL_COUNT)):
        spec, inputs = module.spec, subject.create_inputs(module, 1)
        keeps_channels = subject.kind in BRANCHES or _treats_channels_alike(subject)
        for channel in range(max(0, spec.n_chans - CHANNEL_COUNT), spec.n_chans):
            axis = 3 if subject.kind == "head" else 2
            changes = _require_effect(subject, module, inputs, axis, channel)
            for label, change in changes if keeps_channels else ():
                rows = change.sum((0, 1, 3))
                require(
                    not change.any() or (rows >= 0.7 * rows[channel]).sum() == 1,
                    f"a change in channel {channel} alone does not show most in that channel of {label}",
                )
        if subject.kind != "head" and module.out_features >= spec.n_features:
            for feature in range(spec.n_features):
                _require_effect(subject, module, inputs, 1, feature)


@torch.no_grad()
def check_axes(subject: StageSubject) -> None:
    """Permuting the channels permutes the output, and each band of the input reaches that band."""
    for module in _create_trained_modules(subject, [CHANNEL_COUNT]):
        inputs, order = subject.create_inputs(module, 2), [1, 3, 2, 4, 0]  # commutes with no flip or roll
        if _treats_channels_alike(subject):
            expected = [y[:, :, order] for y in subject.run_forward(module, inputs)]
            require(
                are_close(subject.run_forward(module, [x[:, :, order] for x in inputs]), expected),
                "reordering the input channels does not just reorder the output channels: "
                "look for a reshape or view that needs a permute",
            )
        for index, band in enumerate(module.spec.bands if subject.takes_bands else ()):
            changed = [torch.randn_like(x) if i == index else x for i, x in enumerate(inputs)]
            is_changed = [change.any() for _, change in _measure_changes(subject, module, inputs, changed)]
            require(
                is_changed[index] or not any(is_changed),
                f"a change in {band.name} shows only in other bands of the output",
            )


@torch.no_grad()
def check_time_order(subject: StageSubject) -> None:
    """A brief change in the input shows at that time in the output, and a later one shows later."""
    for module in _create_trained_modules(subject, [3]):
        sfreq, bands = module.spec.sfreq, getattr(module, "bands", module.spec.bands)
        stride = max(band.stride for band in bands)
        step = stride * max(1, round(0.25 * sfreq / stride))  # a shift that every band can follow
        step_count = max(64, round(TIME_ORDER_WINDOW_S * sfreq / step))
        step_s, start = step / sfreq, step_count // 5
        window_s = step_count * step_s
        inputs = subject.create_inputs(module, 1, step_count * step)
        changed = [x.clone() for x in inputs]
        for x in changed:
            x.unflatten(3, (step_count, -1))[..., start : start + 2, :].normal_()

        centers_s = []
        for shift in (0, 1, 2, 3, 4, step_count // 4, step_count // 2):
            shifted = ([x.roll(shift * x.shape[3] // step_count, 3) for x in xs] for xs in (inputs, changed))
            changes, time_s = _measure_changes(subject, module, *shifted), (start + 1 + shift) * step_s
            changes = [(label, change) for label, change in changes if change.any()]
            centers_s.append({label: _locate_change(label, c, time_s, window_s) for label, c in changes})
        for earlier, later in pairwise(centers_s):
            for label in earlier.keys() & later:
                require(
                    earlier[label] < later[label], f"a later change in the input shows earlier in {label}"
                )


@torch.no_grad()
def check_sampling_rate(subject: StageSubject) -> None:
    """A band has the same response in Hz at two rates. After the decomposer, the rate changes nothing."""
    if subject.kind == "spectral":
        for module in subject.iterate_modules():
            highest = max(module.bands, key=lambda band: band.high_hz)
            require(
                highest.high_hz <= 1.001 * module.spec.sfreq / 2,
                f"{highest.name} reaches {highest.high_hz:g} Hz, but sfreq is {module.spec.sfreq:g}",
            )
    modules = []
    for sfreq in COMPARED_RATES:
        torch.default_generator.manual_seed(0)  # the same initial weights
        modules += [module.eval() for module in subject.iterate_modules(3, [sfreq], required=False)]
    if len(modules) < 2:
        return
    if subject.kind == "spectral":
        _compare_band_responses(modules)
    elif _list_state_shapes(modules[0]) == _list_state_shapes(modules[1]):
        inputs = subject.create_inputs(modules[0])  # sfreq / stride, a band's own rate, is the same at both
        require(
            are_close(*(subject.run_forward(module, inputs) for module in modules)),
            f"the same bands give another result when sfreq is {COMPARED_RATES[1]} than when it is "
            f"{COMPARED_RATES[0]}: a band's own rate is spec.sfreq / band.stride",
        )


def check_tones(subject: StageSubject) -> None:
    """A tone in the middle of a band comes out strongest there, unless `separates_bands` is False."""
    for module in (module for module in subject.iterate_modules() if module.separates_bands):
        centers = [(band.low_hz + band.high_hz) / 2 for band in module.bands]
        for hz, strongest in zip(centers, measure_tone_gains(module, centers).argmax(0), strict=True):
            band = module.bands[strongest]
            require(
                band.low_hz <= hz <= band.high_hz,
                f"a tone of {hz:g} Hz is strongest in {band.name} when sfreq is {module.spec.sfreq:g}",
            )


def _create_trained_modules(subject: StageSubject, channel_counts: Sequence[int]) -> list[Any]:
    """Return a module for each channel count that the component accepts. An absent branch gives none."""
    modules = (
        next(subject.iterate_modules(n, PREFERRED_RATES, required=False), None) for n in channel_counts
    )
    return [subject.simulate_training(m) for m in modules if m is not None and m.out_features]


def _treats_channels_alike(subject: StageSubject) -> bool:
    """Whether the stage outputs channels, and has no weights or features for particular ones."""
    modules = [next(subject.iterate_modules(n, PREFERRED_RATES, required=False), None) for n in (3, 2)]
    if subject.kind == "head" or None in modules:
        return False
    return _list_state_shapes(modules[0]) == _list_state_shapes(modules[1])


def _list_state_shapes(module: Any) -> list[Any]:
    return [module.out_features, *(tensor.shape for tensor in (*module.parameters(), *module.buffers()))]


def _measure_changes(subject: StageSubject, module: Any, first: Any, second: Any) -> Changes:
    before, after = (subject.run_forward(module, [x.clone() for x in inputs]) for inputs in (first, second))
    bands = getattr(module, "bands", module.spec.bands)
    labels = [band.name for band in bands] if len(before) > 1 else ["the output"]
    return [(label, (a - b).double().square()) for label, a, b in zip(labels, before, after, strict=True)]


def _require_effect(subject: StageSubject, module: Any, inputs: Any, axis: int, index: int) -> Changes:
    """Redraw one channel or feature. In a branch each band must change, and in another stage any output."""
    redrawn = [x.clone() for x in inputs]
    for x in redrawn:
        x.select(axis, index).normal_()
    changes = _measure_changes(subject, module, inputs, redrawn)
    unchanged = [label for label, change in changes if not change.any()]
    problem = f"{'feature' if axis == 1 else 'channel'} {index} of {inputs[0].shape[axis]} has no effect on"
    require(len(unchanged) < len(changes), f"{problem} the output")
    require(not unchanged or subject.kind not in BRANCHES, f"{problem} {', '.join(unchanged)}")
    return changes


def _locate_change(label: str, change: Tensor, time_s: float, window_s: float) -> float:
    """Require that most of `change` lies near `time_s`, and return the center of that part in seconds."""
    energy = change.sum((0, 1, 2))
    times_s = (torch.arange(len(energy)) + 0.5) * window_s / len(energy)
    is_near = (times_s - time_s).abs() <= MAX_DISPLACEMENT_S * window_s / TIME_ORDER_WINDOW_S
    require(
        energy[is_near].sum() > 0.6 * energy.sum(),
        f"a change in the input at {time_s:.1f} s of {window_s:.0f} s shows at other times in {label}, "
        f"with its peak at {times_s[energy.argmax()]:.1f} s",
    )
    return float((energy * times_s)[is_near].sum() / energy[is_near].sum())


def _compare_band_responses(modules: Sequence[Any]) -> None:
    if not modules[0].separates_bands:
        return
    hz = np.geomspace(1, 0.4 * COMPARED_RATES[0], 24)
    gains = defaultdict[tuple[str, float, float], dict[float, np.ndarray]](dict)
    for module in modules:
        for band, row in zip(module.bands, measure_tone_gains(module, hz), strict=True):
            gains[band.name, band.low_hz, band.high_hz][module.spec.sfreq] = row
    for (name, low_hz, _), gains_by_rate in gains.items():
        if len(gains_by_rate) == 2 and low_hz < hz[-1]:
            require_equal_gains(name, hz, gains_by_rate)
