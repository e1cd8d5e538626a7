"""Replays replace eager steps only where both give the same fit.

On a CPU, a recorder of torch's operators stands in for CUDA's capture. Like it, it fixes every Python value.
"""

import random
from functools import partial
from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from helpers import DISTINCT_VARIANTS, VARIANTS
from stsenet.model.trained import create_trained_model
from stsenet.objectives import Classes
from stsenet.registry.variants import resolve_variant
from stsenet.stages import Embedding
from stsenet.training import batches, cuda_graph
from stsenet.training.host_state import record_host_state
from training.fitting import DEVICES, fit_variant, predict_all, register_variant

STEP_COUNTER = count()


class OperatorTape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.calls.append((func, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, result in self.calls:
            new_result = func(*args, **kwargs)
            if not func._schema.is_mutable and not func.is_view:
                for old, new in zip(tree_leaves(result), tree_leaves(new_result), strict=True):
                    if isinstance(old, torch.Tensor):
                        old.copy_(new)


class RefuseReads(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing operation")
        return func(*args, **(kwargs or {}))


def warm_up_on_cpu(function):
    with RefuseReads():
        function()


def capture_on_cpu(function):
    with OperatorTape() as tape:
        function()
    return tape.replay


@pytest.fixture(params=DEVICES)
def fit_both_ways(request, monkeypatch):
    """Return the predictions of a fit with graphs and of an eager fit, and the number of replays."""
    device, replays = request.param, []
    capture_graph = cuda_graph.capture_graph if device == "cuda" else capture_on_cpu

    def capture_counted_graph(function):
        replay = capture_graph(function)
        return lambda: (replays.append(1), replay())

    monkeypatch.setattr(cuda_graph, "capture_graph", capture_counted_graph)
    if device == "cpu":
        is_capture_enabled = cuda_graph.is_capture_enabled
        monkeypatch.setattr(
            cuda_graph, "is_capture_enabled", lambda _: is_capture_enabled(torch.device("cuda"))
        )
        monkeypatch.setattr(cuda_graph, "warm_up_function", warm_up_on_cpu)

    def fit_both_ways(variant):
        outputs = predict_all(fit_variant(variant, epochs=5, device=device))
        monkeypatch.setenv("STSENET_CUDA_GRAPHS", "0")
        return outputs, predict_all(fit_variant(variant, epochs=5, device=device)), len(replays)

    fit_both_ways.device = device
    return fit_both_ways


class Plain(Embedding):
    def __init__(self, spec):
        super().__init__(spec)
        self.gain, self.norm = torch.nn.Parameter(torch.ones(3, 1)), torch.nn.BatchNorm2d(1)
        self.step_count = 0

    def forward(self, x):
        return self.transform(self.norm(x * self.gain).tanh())

    def transform(self, x):
        return x


class LateSwitch(Plain):
    def transform(self, x):
        self.step_count += self.training
        return x if self.step_count < 12 else x.relu()


class RareBranch(Plain):
    def transform(self, x):
        return x.relu() if self.training and random.random() < 0.1 else x


class ValueBranch(Plain):
    def transform(self, x):
        return x if x.mean().item() > 0 else 2 * x


class ReplacedBuffer(Plain):
    def __init__(self, spec):
        super().__init__(spec)
        self.register_buffer("level", torch.ones(()))

    def transform(self, x):
        if self.training:
            self.level = 0.9 * self.level + x.detach().std()
        return x * self.level


class GlobalCounter(Plain):
    def transform(self, x):
        return x * (1 + next(STEP_COUNTER) % 3) if self.training else x


class DeviceWait(Plain):
    """Aborts a CUDA capture in a way that torch does not foresee."""

    def transform(self, x):
        torch.cuda.synchronize()
        return x


def test_replays_give_the_eager_fit_for_both_batch_sizes(fit_both_ways, caplog):
    outputs, expected, replay_count = fit_both_ways(register_variant(Plain, "embedding"))
    assert not caplog.messages
    assert replay_count == 5 * 3 - 2
    assert np.array_equal(outputs, expected)


@pytest.mark.parametrize(
    ("factory", "reason"),
    [
        (LateSwitch, "changes frontend.embedding.step_count"),
        (RareBranch, "changes Python's random state"),
        (ValueBranch, "waits for the GPU"),
        (ReplacedBuffer, "changes frontend.embedding._buffers"),
    ],
)
def test_a_step_that_depends_on_the_host_stays_eager(fit_both_ways, caplog, factory, reason):
    outputs, expected, replay_count = fit_both_ways(register_variant(factory, "embedding"))
    [message] = caplog.messages
    assert message.startswith("small trains without a CUDA graph")
    assert reason in message
    assert replay_count == 0
    assert np.array_equal(outputs, expected)


def test_a_replay_that_differs_is_discarded(fit_both_ways, caplog):
    *_, replay_count = fit_both_ways(register_variant(GlobalCounter, "embedding"))
    assert "a replay and an eager step give different" in caplog.text
    assert replay_count == 1


def test_a_failed_capture_leaves_the_eager_fit(fit_both_ways, caplog, monkeypatch):
    variant = register_variant(DeviceWait if fit_both_ways.device == "cuda" else Plain, "embedding")
    monkeypatch.setattr(OperatorTape, "__exit__", _exit_with_error)
    outputs, expected, replay_count = fit_both_ways(variant)
    assert "the capture failed" in caplog.text
    assert replay_count == 0
    assert np.array_equal(outputs, expected)


@pytest.mark.parametrize("successful_replay_count", [0, 5])
def test_a_failed_replay_leaves_the_eager_fit(fit_both_ways, caplog, monkeypatch, successful_replay_count):
    capture_graph, replay_numbers = cuda_graph.capture_graph, count()

    def replay_or_raise(replay):
        if next(replay_numbers) == successful_replay_count:
            raise RuntimeError("launch failure")
        replay()

    monkeypatch.setattr(
        cuda_graph, "capture_graph", lambda step: partial(replay_or_raise, capture_graph(step))
    )
    outputs, expected, replay_count = fit_both_ways(register_variant(Plain, "embedding"))
    assert "launch failure" in caplog.text
    assert replay_count == successful_replay_count
    assert np.array_equal(outputs, expected)


def test_a_failure_of_the_first_cuda_call_leaves_the_eager_fit(fit_both_ways, caplog, monkeypatch):
    monkeypatch.setattr(cuda_graph, "warm_up_function", Mock(side_effect=AttributeError("no such API")))
    outputs, expected, replay_count = fit_both_ways(register_variant(Plain, "embedding"))
    assert "no such API" in caplog.text
    assert replay_count == 0
    assert np.array_equal(outputs, expected)


def _exit_with_error(tape, *exception):
    TorchDispatchMode.__exit__(tape, *exception)
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize("variant", [*DISTINCT_VARIANTS, "eegnet", "shallow-fbcsp-net"])
def test_no_built_in_variant_changes_host_state_after_its_first_step(variant):
    options = {"n_times": 128, "amplitude_uv": None}
    model = create_trained_model(
        resolve_variant(variant), np.eye(3), 64, Classes(("a", "b")), None, **options
    ).to("meta")
    states = []
    for _ in range(2):
        model(torch.empty(2, 3, 128, device="meta"))
        states.append(record_host_state(model, torch.device("meta")))
    assert states[0] == states[1]


@pytest.mark.gpu
def test_streamed_windows_give_the_fit_of_resident_ones(monkeypatch, caplog):
    expected = predict_all(fit_variant(epochs=6, device="cuda"))
    monkeypatch.setattr(batches, "RESIDENT_FRACTION", 0)
    assert np.array_equal(predict_all(fit_variant(epochs=6, device="cuda")), expected)
    assert not caplog.messages


@pytest.mark.gpu
@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "detector"])  # it has no epochs
def test_every_built_in_variant_is_captured(variant, caplog, monkeypatch):
    curve = fit_variant(variant, epochs=4, device="cuda").history["train_loss"]
    assert not caplog.messages
    monkeypatch.setenv("STSENET_CUDA_GRAPHS", "0")
    assert fit_variant(variant, epochs=4, device="cuda").history["train_loss"] == pytest.approx(
        curve, rel=1e-2
    )
