"""The checks of models, preprocessing steps and readers catch bugs of their kind."""

import numpy as np
import pytest
import torch
from scipy import signal
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from torch import nn

from stsenet.interfaces.model import Model
from stsenet.interfaces.reader import Contents, Reader, Signal
from stsenet.interfaces.transform import Transform
from stsenet.testing import check_component, component_checks


def create_subclass(base, **methods):
    return type("Planted", (base,), methods)


class PowerNet(nn.Module):
    def __init__(self, spec, prepare):
        super().__init__()
        self.prepare, self.linear = prepare, nn.Linear(spec.n_chans, spec.n_outputs)

    def forward(self, x):
        return self.linear(self.prepare(x).square().mean(2))


def create_module_model(prepare=lambda x: x):
    return create_subclass(Model, build=lambda self: PowerNet(self.spec, prepare))


def compute_log_power(windows):
    return np.log(windows.var(2) + 1e-6)


class PowerClassifier(Model):
    compute_features = staticmethod(compute_log_power)

    def __init__(self, spec):
        super().__init__(spec)
        if spec.n_outputs == 1:
            raise ValueError("it does not do regression.")

    def build(self):
        return make_pipeline(FunctionTransformer(self.compute_features), LogisticRegression())


def create_estimator_model(compute_features):
    return create_subclass(PowerClassifier, compute_features=staticmethod(compute_features))


class ReusesModule(Model):
    def __init__(self, spec):
        super().__init__(spec)
        self.module = PowerNet(spec, torch.clone)

    def build(self):
        return self.module


class LowPass(Transform):
    """A correct step. Each bug below overrides one of its methods."""

    def __init__(self, spec):
        super().__init__(spec)
        self.taps = signal.firwin(round(spec.sfreq / 4) | 1, 20, fs=self.get_rate())
        self.future_samples = 0 if self.is_causal() else len(self.taps) // 2
        self.past_samples = len(self.taps) - 1 - self.future_samples

    def get_rate(self):
        return self.spec.sfreq

    def is_causal(self):
        return self.spec.causal

    def prepare(self, samples):
        return samples

    def apply(self, samples):
        return signal.convolve(self.prepare(samples), self.taps[None], "valid")


def wrap_input(function):
    return create_subclass(LowPass, prepare=lambda self, samples: function(samples))


class NpyReader(Reader):
    suffixes = (".eegnpy",)

    def load(self, samples, rows, start, stop):
        return samples[rows, start:stop]

    def parse(self, path):
        with path.open("rb") as file:
            return np.lib.format.read_array(file)

    def read(self, path):
        samples = self.parse(path)
        signals = [Signal(name, "uV", 128) for name in ("C3", "C4")]
        return Contents(signals, self.get_duration(samples), lambda *part: self.load(samples, *part))

    def get_duration(self, samples):
        return samples.shape[1] / 128


BUGS = [
    (
        "shapes",
        create_subclass(Model, build=lambda self: nn.Conv1d(self.spec.n_chans, self.spec.n_outputs, 1)),
    ),
    (
        "shapes",
        create_subclass(
            PowerClassifier,
            build=lambda self: make_pipeline(FunctionTransformer(compute_log_power), RidgeClassifier()),
        ),
    ),
    ("finite", create_module_model(lambda x: x / x.std(2, keepdim=True))),
    ("batch_independence", create_module_model(lambda x: x / x.std())),
    ("batch_independence", create_estimator_model(lambda x: scale(compute_log_power(x)))),
    ("channels", create_module_model(lambda x: x[:, :1].expand_as(x))),
    ("channels", create_estimator_model(lambda x: compute_log_power(x[:, 1:]))),
    ("independent_builds", ReusesModule),
    ("device", create_module_model(lambda x: x * torch.hann_window(x.shape[2]))),
    (
        "shapes",
        create_subclass(
            LowPass, apply=lambda self, samples: signal.convolve(samples, self.taps[None], "same")
        ),
    ),
    ("shapes", wrap_input(lambda samples: np.negative(samples, out=samples))),
    ("finite", wrap_input(lambda samples: samples / samples.std(0))),
    ("block_independence", wrap_input(lambda samples: samples - samples.mean(1, keepdims=True))),
    ("block_independence", wrap_input(lambda samples: signal.lfilter([0.1], [1, -0.9], samples))),
    ("block_independence", wrap_input(lambda samples: samples[:, ::-1])),
    ("causality", create_subclass(LowPass, is_causal=lambda self: False)),
    ("causality", wrap_input(lambda samples: signal.filtfilt([0.5], [1, -0.5], samples))),
    ("channels", wrap_input(lambda samples: samples[::-1])),
    ("sampling_rate", create_subclass(LowPass, get_rate=lambda self: 256)),
    ("suffixes", create_subclass(NpyReader, suffixes=(".other",))),
    ("suffixes", create_subclass(NpyReader, can_read=lambda self, path: True)),
    ("contents", create_subclass(NpyReader, get_duration=lambda self, samples: samples.shape[1])),
    (
        "block_independence",
        create_subclass(NpyReader, load=lambda self, x, rows, start, stop: x[rows, : stop - start]),
    ),
    (
        "block_independence",
        create_subclass(NpyReader, load=lambda self, x, rows, start, stop: x[sorted(rows), start:stop]),
    ),
    ("invalid_files", create_subclass(NpyReader, parse=lambda self, path: np.load(path))),
]


@pytest.fixture
def get_options(tmp_path):
    with (tmp_path / "a.eegnpy").open("wb") as file:
        np.save(file, np.random.default_rng(0).normal(0, 20, (2, 256)))
    return lambda factory: {"path": tmp_path / "a.eegnpy"} if issubclass(factory, Reader) else {}


@pytest.mark.parametrize(("name", "factory"), BUGS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_planted_bug_fails_its_check(name, factory, get_options):
    [check] = (check for check in component_checks(factory, **get_options(factory)) if check.name == name)
    with pytest.raises(AssertionError):
        check()


@pytest.mark.parametrize("factory", [create_module_model(), PowerClassifier, LowPass, NpyReader])
def test_a_correct_component_passes(factory, get_options):
    check_component(factory, **get_options(factory))


def test_a_reader_needs_an_example_file():
    with pytest.raises(ValueError, match="`path`, an existing file"):
        component_checks(NpyReader)
