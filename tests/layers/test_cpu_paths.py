"""Each fast path on a CPU, and its hand-written gradient, against the plain modules."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from layers.comparison import assert_same_second_derivatives, assert_same_step, randomize
from stsenet.layers import (
    ConvBlock,
    ConvStack,
    ExcitationGate,
    Norm,
    channels_last,
    conv,
    fused,
    join,
    map_tiles,
    stack,
    tiles,
)
from stsenet.stages import Spec, paper_bands
from stsenet_plugins.embedding.residual import Residual
from stsenet_plugins.temporal.strided import StridedConv


def create_stack(n_in, width, kernel, groups=1, dilation=1, has_gate=False):
    layers = (conv(n, width, kernel, groups=groups, dilation=dilation) for n in (n_in, width))
    return ConvStack(*(ConvBlock(layer, ExcitationGate(width, 4) if has_gate else None) for layer in layers))


def create_spec(n_features):
    return Spec(n_features, 3, 32, paper_bands(32))


# name -> (create the module, input shape)
CASES = {
    "gcse": (lambda: create_stack(18, 32, 7, groups=2, has_gate=True), (3, 18, 2, 21)),
    "dilated": (lambda: create_stack(3, 5, 3, dilation=2), (3, 3, 2, 9)),
    "one-window": (lambda: create_stack(18, 32, 3, groups=2, has_gate=True), (1, 18, 2, 9)),
    "other-gate": (lambda: ConvStack(ConvBlock(conv(2, 4, 3), nn.Linear(4, 4))), (1, 2, 2, 9)),
    "one-value": (lambda: create_stack(2, 4, 3, has_gate=True), (1, 2, 1, 1)),
    "embedding": (lambda: Residual(create_spec(1)), (3, 1, 3, 41)),
    "deep-embedding": (lambda: Residual(create_spec(1), width=2, blocks=2, kernel=5), (2, 1, 3, 90)),
    "short-embedding": (lambda: Residual(create_spec(1)), (3, 1, 3, 5)),
    "temporal": (lambda: StridedConv(create_spec(9)), (3, 9, 3, 23)),
    "norm": (lambda: Norm(9), (3, 9, 2, 7)),
}


@pytest.fixture(params=["small", "large"])
def _input_size(request, monkeypatch):
    """With the thresholds at zero, a small input takes the paths of a large one."""
    if request.param == "large":
        monkeypatch.setattr(tiles, "TILE_VALUES", 1)
        monkeypatch.setattr(tiles, "SMALL_JOIN_VALUES", 0)
        monkeypatch.setattr(stack, "SPLIT_GROUPS_VALUES", 0)
        monkeypatch.setattr(fused, "SMALL_VALUES", 0)


@pytest.mark.usefixtures("_input_size")
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("check", [assert_same_step, assert_same_second_derivatives])
def test_fast_path_equals_the_plain_modules(check, case, training):
    create_module, shape = CASES[case]
    check(
        randomize(create_module()).double().train(training), channels_last(torch.randn(shape).double()), 1e-9
    )


@pytest.mark.usefixtures("_input_size")
@pytest.mark.parametrize("case", ["gcse", "embedding"])
def test_any_one_frozen_module_equals_the_plain_modules(case):
    create_module, shape = CASES[case]
    for name, layer in create_module().named_modules():
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
            module = randomize(create_module()).double()
            module.get_submodule(name).requires_grad_(False).eval()
            assert_same_step(module, torch.randn(shape).double(), 1e-9)


def test_stack_takes_its_fast_path(monkeypatch):
    monkeypatch.delattr(ConvBlock, "forward")
    assert create_stack(2, 4, 3)(torch.randn(2, 2, 3, 8)).shape == (2, 4, 3, 8)


def test_plain_block_is_convolution_norm_gate_and_elu():
    block, x = ConvBlock(conv(2, 4, 3), nn.Sigmoid()), torch.randn(3, 2, 2, 9)
    y = F.batch_norm(F.conv2d(x, block.conv.weight, padding=(0, 1)), None, None, training=True)
    torch.testing.assert_close(block(x), F.elu(y * y.mean((2, 3), keepdim=True).sigmoid()))


@pytest.mark.usefixtures("_input_size")
def test_tiles_and_join_equal_one_operation():
    def compute(x):
        return [join(x.sin(), x[:, :0], x * x), x.sum(1)]

    x = torch.randn(3, 2, 2, 5, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(map_tiles(compute, x), [torch.cat((x.sin(), x * x), 1), x.sum(1)])
    assert torch.autograd.gradcheck(lambda x: tuple(map_tiles(compute, x)), x, fast_mode=True)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("uses_autocast", [False, True])
@torch.no_grad()
def test_float16_does_not_overflow_in_a_long_window(uses_autocast, batch):
    module, x = create_stack(4, 8, 3, has_gate=True).eval(), 50 + torch.randn(batch, 4, 19, 1280)
    expected = module(x)
    with torch.autocast("cpu", torch.half, enabled=uses_autocast):
        actual = module(x) if uses_autocast else module.half()(x.half())
    assert (actual - expected).norm() < 1e-2 * expected.norm()
