"""Each check of a stage catches bugs of its kind, and accepts unusual but correct components."""

from functools import lru_cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from stsenet.stages import Embedding, GcSE, Head, Pooling, Spectral, Temporal, paper_bands
from stsenet.testing import check_component, component_checks


class Gabor(Spectral):
    """A correct decomposer. Each bug below overrides one of its methods."""

    def __init__(self, spec):
        super().__init__(spec)
        for band in self.bands:
            hz = (band.low_hz + band.high_hz) / 2
            sigma = 5 * self.get_width_rate() / (2 * torch.pi * hz)
            t = torch.arange(-int(3 * sigma), int(3 * sigma) + 1)
            taps = (-0.5 * (t / sigma) ** 2).softmax(0) * (
                2 * torch.pi * hz * t / self.get_phase_rate()
            ).cos()
            self.register_buffer(band.name, taps)

    def get_width_rate(self):
        return self.spec.sfreq

    def get_phase_rate(self):
        return self.spec.sfreq

    def get_taps(self, band, x):
        return self.get_buffer(band.name)

    def prepare(self, x):
        return x

    def finish(self, y, band):
        return y

    def forward(self, x):
        x, outputs = self.prepare(x), []
        for band in self.bands:
            taps = self.get_taps(band, x)
            y = F.conv1d(x.reshape(-1, 1, x.shape[3]), taps[None, None], None, band.stride, len(taps) // 2)
            outputs.append(self.finish(y[..., : x.shape[3] // band.stride].reshape(*x.shape[:3], -1), band))
        return outputs


def create_subclass(base=Gabor, **methods):
    return type("Planted", (base,), methods)


def wrap_input(function):
    return create_subclass(prepare=lambda self, x: function(x))


def wrap_output(function, only=None):
    return create_subclass(finish=lambda self, y, band: function(y) if only in (None, band.name) else y)


def create_stage(base, function):
    """A stage without weights, which applies `function` to its input or to each band."""
    if base is Temporal:
        return create_subclass(
            base, forward=lambda self, x: [function(F.avg_pool2d(x, (1, b.stride))) for b in self.spec.bands]
        )
    if base in (GcSE, Pooling):
        return create_subclass(base, forward=lambda self, bands: [function(x) for x in bands])
    return create_subclass(base, forward=lambda self, x: function(x))


def pool_power(x):
    return x.square().mean(3, keepdim=True)


class FixedBands(Gabor):
    separates_bands = False

    def __init__(self, spec):
        super().__init__(spec)
        self.bands = paper_bands(256)


class PowerAt3Hz(Pooling):
    def get_rate(self):
        return self.spec.sfreq

    def forward(self, bands):
        outputs = []
        for band, x in zip(self.spec.bands, bands, strict=True):
            times = torch.arange(x.shape[3], device=x.device) * band.stride / self.get_rate()
            outputs.append((x * (2 * torch.pi * 3 * times).cos().to(x.dtype)).mean(3, keepdim=True).square())
        return outputs


class CarriesState(Gabor):
    previous = 0

    def prepare(self, x):
        x, self.previous = x + 0.1 * self.previous, float(x.detach().std())
        return x


class PlainAttribute(Gabor):
    def __init__(self, spec):
        super().__init__(spec)
        self.taps = {band.name: self.get_buffer(band.name).clone() for band in self.bands}

    def get_taps(self, band, x):
        return self.taps[band.name].to(x.dtype)


class CachesByLength(Gabor):
    def __init__(self, spec):
        super().__init__(spec)
        self.windows = {}

    def prepare(self, x):
        return x * self.windows.setdefault(x.shape[3], x.new_ones(x.shape[3])).to(x.dtype)


class UnusedWeight(Embedding):
    def __init__(self, spec):
        super().__init__(spec)
        self.weight = nn.Parameter(torch.ones(1))

    def forward(self, x):
        return x.clone()


class HiddenState(Embedding):
    def __init__(self, spec):
        super().__init__(spec)
        self.gain = 1 + float(torch.rand(1))

    def forward(self, x):
        return x * self.gain


class UnsavedStatistic(Embedding):
    gain = 1.0

    def fit_statistics(self, batches):
        self.gain = 1 / float(next(iter(batches))[0].std())

    def forward(self, x):
        return x * self.gain


class DropsLastChannel(Head):
    def __init__(self, spec):
        super().__init__(spec)
        self.linear = nn.Linear(len(spec.bands) * spec.n_features, spec.n_outputs)

    def forward(self, x):
        return self.linear(x[:, :, 0, :-1].sum(2))


def reverse_blocks(x, length=128):
    return torch.cat([block.flip(3) for block in x.split(length, 3)], 3)


def filter_across_rows(x):
    return F.avg_pool1d(x.flatten(2), 5, 1, 2).view(x.shape)


BUGS = {
    "shapes": {"an odd sample is dropped": create_stage(Embedding, lambda x: x[..., : x.shape[3] // 2 * 2])},
    "finite": {"log of zero": create_stage(Embedding, lambda x: x.square().log())},
    "gradients": {"unused weight": UnusedWeight, "detached input": wrap_input(torch.Tensor.detach)},
    "save_and_load": {"random attribute": HiddenState, "fitted attribute": UnsavedStatistic},
    "float64": {"always float32": create_stage(Embedding, torch.Tensor.float)},
    "autocast": {
        "mixed dtypes": create_stage(Embedding, lambda x: torch.lerp(x, x @ torch.eye(x.shape[3]).to(x), 0.5))
    },
    "tones": {
        "bands in reverse": create_subclass(
            get_taps=lambda self, band, x: self.get_buffer(self.bands[0].name)
        ),
        "phase at 256 Hz": create_subclass(get_phase_rate=lambda self: 256),
    },
    "sampling_rate": {
        "phase at 256 Hz": create_subclass(get_phase_rate=lambda self: 256),
        "width at 256 Hz": create_subclass(get_width_rate=lambda self: 256),
        "width at 128 Hz": create_subclass(get_width_rate=lambda self: 128),
        "bands of 256 Hz": FixedBands,
        "pooling at 256 Hz": create_subclass(PowerAt3Hz, get_rate=lambda self: 256),
    },
    "batch_independence": {
        "batch mean": wrap_input(lambda x: x - x.mean(0)),
        "batch deviation": wrap_output(lambda y: y / (y.std() + 1e-6)),
        "batch maximum": wrap_input(lambda x: x / (x.abs().max() + 1e-6)),
        "reversed batch": wrap_input(lambda x: x.flip(0)),
        "small leak": wrap_input(lambda x: x + 1e-3 * x.roll(1, 0)),
        "batch size": wrap_output(lambda y: y / len(y), "theta"),
        "previous batch": CarriesState,
        "batch and features swapped": wrap_output(lambda y: y.transpose(0, 1).reshape(y.shape)),
        "pooling": create_stage(Pooling, lambda x: pool_power(x - x.mean((0, 3), keepdim=True))),
    },
    "axes": {
        "features and channels swapped": wrap_output(lambda y: y.transpose(1, 2).reshape(y.shape)),
        "channels and time swapped": wrap_input(lambda x: x.transpose(2, 3).reshape(x.shape)),
        "channels reversed in one band": wrap_output(lambda y: y.flip(2), "alpha"),
        "channels rolled": wrap_input(lambda x: x.roll(1, 2)),
        "filter runs into the next channel": wrap_input(filter_across_rows),
        "temporal": create_stage(Temporal, lambda y: y.transpose(1, 2).reshape(y.shape)),
        "pooling": create_stage(Pooling, lambda x: pool_power(x).transpose(1, 2).reshape(*x.shape[:3], 1)),
        "pooled bands in reverse": create_subclass(
            Pooling, forward=lambda self, bands: list(map(pool_power, bands[::-1]))
        ),
    },
    "channels": {
        "first channel for all": wrap_input(lambda x: x[:, :, :1].expand_as(x)),
        "mean for all": wrap_input(lambda x: x.mean(2, keepdim=True).expand_as(x)),
        "last channel zeroed": wrap_input(lambda x: F.pad(x[:, :, :-1], (0, 0, 0, 1))),
        "first channel zeroed in one band": wrap_output(lambda y: F.pad(y[:, :, 1:], (0, 0, 1, 0)), "delta"),
        "at most 19 channels": wrap_input(lambda x: F.pad(x[:, :, :19], (0, 0, 0, max(0, x.shape[2] - 19)))),
        "first feature for all": wrap_input(lambda x: x[:, :1].expand_as(x)),
        "embedding": create_stage(Embedding, lambda x: x[:, :, -1:].expand_as(x)),
        "head": DropsLastChannel,
    },
    "time_order": {
        "input reversed": wrap_input(lambda x: x.flip(3)),
        "one band reversed": wrap_output(lambda y: y.flip(3), "delta"),
        "each second reversed": wrap_input(reverse_blocks),
        "halves swapped": wrap_output(lambda y: torch.fft.fftshift(y, 3)),
        "features and time swapped": wrap_output(
            lambda y: y.transpose(1, 3).reshape(y.shape[0], y.shape[1], y.shape[2], -1)
        ),
        "embedding": create_stage(Embedding, lambda x: x.flip(3)),
        "temporal": create_stage(Temporal, lambda y: y.flip(3)),
        "gcse": create_stage(GcSE, lambda x: x.flip(3)),
    },
    "device": {
        "factory without device": wrap_input(lambda x: x * torch.ones(x.shape[3], dtype=x.dtype)),
        "explicit cpu": wrap_input(lambda x: x + torch.zeros_like(x, device="cpu")),
        "from numpy": wrap_input(lambda x: x * torch.from_numpy(np.ones(x.shape[3])).to(x.dtype)),
        "plain attribute": PlainAttribute,
        "stale cache": CachesByLength,
        "padding": wrap_input(lambda x: torch.cat((x[..., 1:], torch.zeros(*x.shape[:3], 1)), 3)),
        "output buffer": wrap_output(lambda y: torch.empty(y.shape, dtype=y.dtype).copy_(y)),
        "through numpy": wrap_input(lambda x: x + 0 * x.detach().numpy().mean()),
        "pooling": create_stage(Pooling, lambda x: pool_power(x * torch.hamming_window(x.shape[3]))),
    },
}


@pytest.mark.parametrize(("name", "bug"), [(name, bug) for name, bugs in BUGS.items() for bug in bugs])
def test_a_planted_bug_fails_its_check(name, bug):
    [check] = (check for check in component_checks(BUGS[name][bug]) if check.name == name)
    with pytest.raises(AssertionError) as failure:
        check()
    assert failure.value.__cause__ is None or name == "autocast"  # the check's own finding, not a crash


class FourierBank(Spectral):
    """Brick-wall filters, whose impulse responses span the whole window, and Hilbert envelopes."""

    def forward(self, x):
        spectrum = torch.fft.fft(x.to(torch.promote_types(x.dtype, torch.float32)))
        hz, outputs = torch.fft.fftfreq(x.shape[3], 1 / self.spec.sfreq, device=x.device), []
        for band in self.bands:
            analytic = torch.fft.ifft(spectrum * ((hz >= band.low_hz) & (hz < band.high_hz)))
            envelope = (analytic.real.square() + analytic.imag.square() + 1e-12).sqrt()
            outputs.append(F.avg_pool2d(envelope, (1, band.stride)))
        return outputs


class ChannelGains(Gabor):
    def __init__(self, spec):
        super().__init__(spec)
        self.gains = nn.Parameter(1 + torch.rand(spec.n_chans, 1))

    def prepare(self, x):
        return x * self.gains


@lru_cache
def create_taper(length, device):
    return torch.hamming_window(length, device=device)


def use_cpu_correctly(x):
    index, taper = torch.arange(x.shape[3]), create_taper(x.shape[3], x.device)
    scale = (
        torch.as_tensor(np.ones(1), device=x.device).to(x.dtype)
        * torch.ones(1).type_as(x)
        * torch.tensor(2.0)
    )
    return x[..., index] * scale * taper * torch.ones(1).to(x).cpu().item()


CORRECT = {
    "gabor": Gabor,
    "fourier": FourierBank,
    "weights for each channel": ChannelGains,
    "average reference": wrap_input(lambda x: x - x.mean(2, keepdim=True)),
    "window normalisation": wrap_input(lambda x: F.group_norm(x, 1)),
    "delay": wrap_input(lambda x: F.pad(x, (x.shape[3] // 32, -(x.shape[3] // 32)))),
    "cpu tensors that are moved": wrap_input(use_cpu_correctly),
    "spectral pooling": PowerAt3Hz,
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_component_passes(name):
    check_component(CORRECT[name])


def test_all_failures_are_listed():
    with pytest.raises(AssertionError) as failure:
        check_component(create_stage(Embedding, lambda x: x.flip(3) - x.mean()))
    assert [line.split(":")[0] for line in str(failure.value).splitlines()] == [
        "Planted-batch_independence",
        "Planted-time_order",
    ]


def test_a_component_can_skip_a_check():
    reverses_time = create_stage(Embedding, lambda x: x.flip(3))
    check_component(create_subclass(reverses_time, skipped_checks=("time_order",)))
    with pytest.raises(ValueError, match="Did you mean 'time_order'"):
        check_component(create_subclass(reverses_time, skipped_checks=("time",)))
