"""A CUDA graph can capture every variant, and MPS can run it. The meta device takes their code path."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import stsenet
from helpers import DISTINCT_VARIANTS


class RejectHostTensors(TorchDispatchMode):
    """Reading a value needs no check: a meta tensor has none, and raises."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves((args, kwargs, result)):
            if isinstance(tensor, torch.Tensor):
                assert tensor.is_meta, f"{operation} uses a tensor on the host"
                assert tensor.dtype != torch.float64, f"{operation} uses float64"
        return result


class RejectHostData(TorchFunctionMode):
    """On the meta device these constructors skip the copy from the host that they make on a GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function not in (torch.tensor, torch.Tensor.new_tensor), f"{function} copies from the host"
        if function in (torch.as_tensor, torch.asarray):
            assert isinstance(args[0], torch.Tensor), f"{function} copies from the host"
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            assert not any(isinstance(index, list) for index in indices), (
                "a list index is copied from the host"
            )
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_step_uses_no_host_tensor_and_no_float64(variant):
    network, x = stsenet.Network(variant, 3, 16).to("meta"), torch.empty(5, 3, 70, device="meta")
    with RejectHostData(), RejectHostTensors():
        logits = network(x)
        logits.sum().backward()
        with torch.no_grad():
            assert network.eval()(x).shape == logits.shape == (5, 2)
    assert all(parameter.grad.is_meta for parameter in network.parameters() if parameter.requires_grad)


@pytest.mark.parametrize(
    "unsafe_operation",
    [
        lambda x: x + torch.tensor([1.0], device=x.device),
        lambda x: x + torch.arange(2).to(x),
        lambda x: x[[0, 1]],
        lambda x: x * float(x.sum()),
        lambda x: x.double(),
    ],
)
def test_unsafe_operation_is_detected(unsafe_operation):
    x = torch.empty(2, device="meta")
    with pytest.raises((AssertionError, RuntimeError)), RejectHostData(), RejectHostTensors():
        unsafe_operation(x)
