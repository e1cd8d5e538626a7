"""The networks on a GPU, against their plain modules and the oracle, both in float64."""

import pytest
import torch

import stsenet
from helpers import DISTINCT_VARIANTS
from layers.comparison import assert_same_step, measure_error
from reference import plain

pytestmark = pytest.mark.gpu
DEVICE = "cuda"


@pytest.fixture(autouse=True)
def _disable_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_variant_equals_its_plain_modules(variant):
    front = stsenet.FrontEnd(variant, 3, 128).to(DEVICE)
    assert_same_step(front, torch.randn(9, 3, 256, device=DEVICE), 2e-3)


def trace_step(model, x):
    """The eval output, the train output, the input's gradient, and the eval output after one step."""
    with torch.no_grad():
        before = model.eval()(x)
    x = x.clone().requires_grad_()
    output = model.train()(x)
    (output * torch.arange(output.numel(), device=x.device).view_as(output).sin()).mean().backward()
    torch.optim.SGD(model.parameters(), 0.05).step()
    with torch.no_grad():
        return before, output, x.grad, model.eval()(x)


@pytest.mark.parametrize(("allow_tf32", "tolerance"), [(False, 1e-4), (True, 1e-2)])
@pytest.mark.parametrize(("batch", "sfreq", "n_times"), [(32, 128, 512), (128, 256, 1280)])
def test_paper_equals_the_oracle(batch, sfreq, n_times, allow_tf32, tolerance, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", allow_tf32)
    weights, x = plain.random_weights(sfreq, 19), torch.randn(batch, 1, 19, n_times, device=DEVICE)
    network = stsenet.Network("paper", 19, sfreq)
    stsenet.load_original(network, weights)
    expected = trace_step(plain.Plain(weights).to(DEVICE, torch.float64), x.double())
    errors = list(map(measure_error, trace_step(network.to(DEVICE), x), expected))
    assert max(errors) < tolerance, errors
