"""What changes a plain torch model changes this one in the same way."""

from collections import defaultdict

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrizations, prune

import stsenet
from helpers import DISTINCT_VARIANTS
from layers.comparison import assert_same_step, randomize, use_plain_definition
from stsenet.layers import tiles

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
CONV_NAMES = [
    "frontend.embedding.blocks.0.conv1",
    "frontend.gcse.stacks.0.blocks.1.conv",
    "frontend.pooling.projections.0.0",
    "head.gcns.0.conv1",
]
LINEAR_NAMES = ["frontend.gcse.stacks.0.blocks.0.gate.squeeze", "head.readout"]
SMALL_PAPER = {"extends": "paper", "gcse": {"depth": 2}, "pooling": {"width": 4}, "head": {"depth": 1}}


@pytest.fixture(autouse=True)
def _use_single_window_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VALUES", 1)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(params=DEVICES)
def x(request):
    return torch.randn(5, 3, 32, device=request.param)


@pytest.fixture
def network(x):
    return randomize(stsenet.Network(SMALL_PAPER, 3, 16)).to(x.device)


def list_layers(module):
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d | nn.Linear)]


@pytest.mark.parametrize("training", [True, False])
def test_each_hook_alone_gets_the_plain_output(network, x, training):
    for layer in list_layers(network.train(training)):
        outputs = []
        with layer.register_forward_hook(lambda _, __, output, outputs=outputs: outputs.append(output)):
            network(x)
            with use_plain_definition():
                network(x)
        actual, expected = outputs
        torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_global_hook_sees_each_layer_once(variant):
    front, call_counts = stsenet.FrontEnd(variant, 3, 16).eval(), defaultdict(int)

    def count_call(module, _):
        call_counts[module] += 1

    with nn.modules.module.register_module_forward_pre_hook(count_call):
        front(torch.randn(3, 3, 64))
    assert all(call_counts[layer] == 1 for layer in list_layers(front))


@pytest.mark.parametrize("register", ["register_full_backward_hook", "register_full_backward_pre_hook"])
@pytest.mark.parametrize("name", [*CONV_NAMES, "frontend.temporal.norms.0"])
def test_backward_hook_sees_the_batch(network, x, name, register):
    batch_sizes = []
    getattr(network.get_submodule(name), register)(
        lambda *arguments: batch_sizes.append(len(arguments[-1][0]))
    )
    network.eval()(x).sum().backward()
    assert batch_sizes == [len(x)]


@pytest.mark.parametrize(
    "reparameterize",
    [
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    ],
)
@pytest.mark.parametrize("name", CONV_NAMES + LINEAR_NAMES)
def test_reparameterized_layer_trains(network, x, name, reparameterize):
    layer = reparameterize(network.get_submodule(name))
    for _ in range(2):
        network.zero_grad()
        network(x).square().sum().backward()
    assert all(parameter.grad.any() for parameter in layer.parameters())


class DoubledConv(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x).tanh()


@pytest.mark.parametrize(
    ("conv_type", "options"),
    [
        (DoubledConv, {}),
        (nn.Conv2d, {"bias": True}),
        (nn.Conv2d, {"padding_mode": "circular"}),
        (nn.Conv2d, {"groups": 1}),
        (nn.Conv2d, {"kernel_size": (1, 5), "padding": (0, 2)}),
        (nn.Conv2d, {"kernel_size": (3, 3), "padding": (1, 1)}),
        (nn.Conv2d, {"dilation": (1, 2), "padding": (0, 2)}),
    ],
)
@pytest.mark.parametrize("name", [CONV_NAMES[0], CONV_NAMES[1], CONV_NAMES[3]])
def test_replaced_convolution_is_used(network, x, name, conv_type, options):
    old = network.get_submodule(name)
    options = {"kernel_size": (1, 3), "padding": (0, 1), "groups": old.groups, "bias": False} | options
    network.set_submodule(name, conv_type(old.in_channels, old.out_channels, **options, device=x.device))
    assert_same_step(network, x.repeat(1, 1, 2), 1e-3)


@pytest.mark.parametrize(
    "attributes",
    [
        {"track_running_stats": False},
        {"track_running_stats": False, "running_mean": None, "running_var": None},
        {"momentum": None},
        {"momentum": 0.0, "eps": 0.1},
        {"weight": None, "bias": None},
        {"forward": torch.tanh},
    ],
)
@pytest.mark.parametrize("training", [True, False])
def test_norm_options_are_followed(network, x, attributes, training):
    for norm in list_layers(network):
        for name, value in attributes.items() if isinstance(norm, nn.BatchNorm2d) else ():
            setattr(norm, name, value)
    assert_same_step(network.train(training), x, 1e-3)


def test_sync_batch_norm_gives_the_same_output(network, x):
    expected = network.eval()(x)
    actual = nn.SyncBatchNorm.convert_sync_batchnorm(network)(x)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_inserted_module_sees_the_batch(network, x):
    network.frontend.temporal.norms[0] = nn.Softmax(0)
    assert_same_step(network.eval(), x, 1e-3)


def test_function_transforms_equal_autograd(network, x):
    def compute_loss(parameters, window):
        return torch.func.functional_call(network, parameters, window[None]).square().sum()

    parameters = dict(network.eval().named_parameters())
    gradients = torch.func.vmap(torch.func.grad(compute_loss), (None, 0))(parameters, x)
    expected = torch.autograd.grad(network(x[2:3]).square().sum(), list(parameters.values()))
    torch.testing.assert_close(
        [gradient[2] for gradient in gradients.values()], list(expected), atol=1e-3, rtol=1e-3
    )


def test_forward_mode_equals_backward_mode(network, x):
    direction, leaf = torch.randn_like(x), x.clone().requires_grad_()
    network.eval()(leaf).sum().backward()
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(network(forward_ad.make_dual(x, direction))).tangent
    torch.testing.assert_close(tangent.sum(), (leaf.grad * direction).sum(), atol=1e-4, rtol=1e-3)
