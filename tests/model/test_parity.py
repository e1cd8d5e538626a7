"""The paper's model against outputs of the authors' code, and against the plain definition."""

from pathlib import Path

import numpy as np
import pytest
import torch

import stsenet
from reference import plain
from stsenet.layers import tiles
from stsenet.model.network import count_parameters

CASES = sorted(Path(plain.__file__).parent.glob("*.npz"))
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def measure_error(actual, expected):
    expected = torch.as_tensor(expected).detach().to(actual.detach())
    return float((actual.detach() - expected).abs().max() / expected.abs().max())


def create_model_pair(sfreq=256, n_chans=5, head=False, dtype=torch.float32):
    weights = plain.random_weights(sfreq, n_chans if head else None)
    model = (stsenet.Network if head else stsenet.FrontEnd)("paper", n_chans, sfreq)
    stsenet.load_original(model, weights)
    return model.to(dtype), plain.Plain(weights).to(dtype)


def run_step(model, x, probe):
    """The train output, the input's gradient, and the eval output after one step."""
    x = x.clone().requires_grad_()
    out = model.train()(x)
    (out * probe).mean().backward()
    torch.optim.SGD(model.parameters(), 0.05).step()
    with torch.no_grad():
        return out, x.grad, model.eval()(x)


@pytest.fixture(params=["whole", "tiled"])
def tiling(request, monkeypatch):
    if request.param == "tiled":
        monkeypatch.setattr(tiles, "TILE_VALUES", 1)


def test_all_four_cases_are_here():
    assert len(CASES) == 4


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_outputs_of_the_authors_code(path, device, tiling, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    case = {key: torch.from_numpy(value) for key, value in np.load(path).items()}
    case = {key: value.float() if value.is_floating_point() else value for key, value in case.items()}
    weights = {key[2:]: value for key, value in case.items() if key.startswith("w:")}
    kind = stsenet.Network if "GATENet.fc.0.weight" in weights else stsenet.FrontEnd
    model = kind(
        "paper-as-released" if "released" in path.stem else "paper", case["x"].shape[2], case["sfreq"]
    )
    stsenet.load_original(model, weights)
    x, probe = case["x"].to(device), case["probe"].to(device)
    with torch.no_grad():
        assert measure_error(model.to(device).eval()(x), case["eval"]) < 1e-4
    for key, actual in zip(
        ("train", "input_grad", "eval_after_step"), run_step(model, x, probe), strict=True
    ):
        assert measure_error(actual, case[key]) < 1e-4, key


def test_the_published_parameter_counts():
    assert count_parameters(stsenet.FrontEnd("paper", n_chans=19, sfreq=256)) == 53_770
    assert count_parameters(stsenet.Network("paper", n_chans=18, sfreq=256)) == 340_645


@pytest.mark.parametrize(
    ("sfreq", "n_times", "head"), [(128, 211, False), (512, 640, True), (2048, 1024, False)]
)
def test_float64_agrees_to_rounding(sfreq, n_times, head, tiling):
    model, oracle = create_model_pair(sfreq, 12, head, torch.float64)
    x = torch.randn(3, 1, 12, n_times, dtype=torch.float64)
    probe = torch.randn_like(oracle.eval()(x))
    for actual, expected in zip(run_step(model, x, probe), run_step(oracle, x, probe), strict=True):
        assert measure_error(actual, expected) < 1e-9


@pytest.mark.parametrize("offset", [100, 10_000])
def test_a_large_offset_costs_no_more_digits_than_in_plain_torch(offset):
    x, probe = torch.randn(4, 1, 5, 512) + offset, torch.randn(4, 320, 1, 5)
    model, oracle = create_model_pair()
    truth = run_step(create_model_pair(dtype=torch.float64)[1], x.double(), probe.double())
    for actual, usual, exact in zip(
        run_step(model, x, probe), run_step(oracle, x, probe), truth, strict=True
    ):
        assert measure_error(actual, exact) < max(1e-4, 3 * measure_error(usual, exact))


def test_saliency_in_eval_mode(tiling):
    x = torch.randn(3, 1, 5, 256, requires_grad=True)
    actual, expected = (
        torch.autograd.grad(model.eval()(x).square().sum(), x)[0] for model in create_model_pair()
    )
    assert measure_error(actual, expected) < 1e-4
