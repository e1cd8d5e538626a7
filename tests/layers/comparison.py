"""Compare a module's fast paths with its plain definition in float64."""

import copy
from contextlib import contextmanager
from unittest import mock

import torch
from torch import nn


@contextmanager
def use_plain_definition():
    """Take the path of a compiler or an exporter, which has no fast path."""
    with mock.patch.object(torch.compiler, "is_compiling", lambda: True):
        yield


def randomize(module):
    """Move the norms off their initial values, which hide mistakes."""
    with torch.no_grad():
        for norm in module.modules():
            if isinstance(norm, nn.BatchNorm2d):
                for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                    tensor += torch.rand_like(tensor) - 0.5
    return module


def measure_error(actual, expected):
    """The largest difference, relative to the largest expected value."""
    assert actual.shape == expected.shape
    return float((actual - expected).detach().abs().max() / expected.detach().abs().max().clamp_min(1e-30))


def compute_loss(module, x):
    outputs = module(x)
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
    probes = [torch.arange(y.numel(), device=y.device).view(y.shape).sin() for y in outputs]
    return outputs, sum((y * probe).sum() for y, probe in zip(outputs, probes, strict=True))


def list_gradients(module, x):
    """All parameters' gradients are one tensor: some of them are zero, but for rounding."""
    gradients = [parameter.grad.flatten() for parameter in module.parameters() if parameter.grad is not None]
    return [x.grad, *([torch.cat(gradients)] if gradients else [])]


def trace_step(module, x):
    outputs, loss = compute_loss(module, x)
    loss.backward()
    with torch.no_grad():
        outputs_without_gradients, _ = compute_loss(module, x)
    return [*outputs, *outputs_without_gradients, *list_gradients(module, x), *module.buffers()]


def trace_second_derivatives(module, x):
    gradients = torch.autograd.grad(
        compute_loss(module, x)[1].square(), [x, *module.parameters()], create_graph=True
    )
    sum(gradient.square().sum() for gradient in gradients).backward()
    return [gradients[0], *list_gradients(module, x)]


def assert_same_step(module, x, tolerance, trace=trace_step):
    """Check the outputs, the gradients and the running statistics. `module` is left unchanged."""
    actual = trace(copy.deepcopy(module), x.clone().requires_grad_())
    with use_plain_definition():
        expected = trace(copy.deepcopy(module).double(), x.double().clone().requires_grad_())
    errors = [measure_error(a.double(), b.double()) for a, b in zip(actual, expected, strict=True)]
    assert all(error < tolerance for error in errors), errors


def assert_same_second_derivatives(module, x, tolerance):
    assert_same_step(module, x, tolerance, trace_second_derivatives)
