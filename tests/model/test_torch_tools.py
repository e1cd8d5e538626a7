"""A model is an ordinary torch module, for all its fast paths."""

import copy
import pickle
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import stsenet
from helpers import DISTINCT_VARIANTS, run_program
from stsenet.layers import stack, tiles


@pytest.fixture
def network():
    return stsenet.Network("paper", 3, 128).eval()


X = torch.randn(5, 3, 256, generator=torch.Generator().manual_seed(0))


def test_copies_agree(network):
    for twin in (copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert twin(X).equal(network(X))


def test_results_follow_the_weights(network):
    with torch.inference_mode():
        before = network(X)
    other = stsenet.Network("paper", 3, 128).eval()
    network.load_state_dict(other.state_dict())
    assert network(X).equal(other(X))
    assert not network(X).allclose(before)


@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_operations_can_be_counted_without_gradients(variant):
    network, counts = stsenet.Network(variant, 3, 128).eval(), []
    for is_grad_enabled in (True, False):
        with torch.set_grad_enabled(is_grad_enabled), FlopCounterMode(display=False) as counter:
            network(X)
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0


def test_band_features_are_the_output_by_band(network):
    bands = network.frontend.band_features(X)
    assert bands["gamma"].shape == (5, 3, 64)
    assert torch.cat(list(bands.values()), 2).mT.equal(network.frontend(X)[:, :, 0])


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_tiles_and_groups_change_nothing(variant, training, monkeypatch):
    def outcome():
        model, x = copy.deepcopy(network), X.double().requires_grad_()
        logits = model(x)
        logits.square().sum().backward()
        with torch.no_grad():
            again = model.eval()(x)
        return [logits, again, x.grad, *(p.grad for p in model.parameters()), *model.buffers()]

    network = stsenet.Network(variant, 3, 128).double().train(training)
    torch.manual_seed(0)
    whole = outcome()
    monkeypatch.setattr(tiles, "TILE_VALUES", 12_000)
    monkeypatch.setattr(stack, "SPLIT_GROUPS_VALUES", 0)
    torch.manual_seed(0)
    torch.testing.assert_close(outcome(), whole)


@pytest.mark.parametrize("name", ["paper", "recommended"])
def test_autocast_trains(name):
    network, x = stsenet.Network(name, 19, 256), torch.randn(4, 19, 1280)
    exact = network.frontend(x)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = network.frontend(x)
        loss = network.head(rounded).square().sum()
    loss.backward()
    assert (rounded - exact).abs().mean() < 0.05 * exact.abs().mean()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_it_compiles_as_one_graph():
    network = stsenet.Network("paper", 3, 16)
    compiled = torch.compile(copy.deepcopy(network), backend="aot_eager", fullgraph=True)
    for model in (network, compiled):
        model(X).square().sum().backward()
    gradients = ([p.grad for p in model.parameters()] for model in (compiled, network))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_first_and_second_derivatives_equal_finite_differences(training, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VALUES", 1)
    monkeypatch.setattr(stack, "SPLIT_GROUPS_VALUES", 0)
    front = stsenet.FrontEnd(n_chans=3, sfreq=16).double().train(training)
    x = X[:2, :, :32].double().requires_grad_()
    assert torch.autograd.gradcheck(front, x, fast_mode=True)
    assert torch.autograd.gradgradcheck(front, x, fast_mode=True)
    first, again = (torch.autograd.grad(front(x).square().sum(), x, create_graph=c)[0] for c in (False, True))
    torch.testing.assert_close(first, again)


@pytest.mark.filterwarnings("ignore")
def test_the_older_onnx_exporter_works_too(network, tmp_path):
    axes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
    torch.onnx.export(network, (X[:2],), tmp_path / "model.onnx", dynamo=False, **axes)
    [logits] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": X.numpy()})
    np.testing.assert_allclose(logits, network(X).detach(), atol=1e-4)


def test_a_model_imports_little_and_changes_no_setting():
    script = """
import os, sys, torch
def settings():
    return torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled(), dict(os.environ)
before = settings()
import stsenet
stsenet.Network("paper", 4, 256)(torch.randn(8, 4, 1280)).sum().backward()
heavy = {"sklearn", "matplotlib", "pandas", "mne", "skorch", "rich", "edfio"}
print(before == settings(), heavy & set(sys.modules))
"""
    assert run_program(sys.executable, "-c", script).stdout.split() == ["True", "set()"]
