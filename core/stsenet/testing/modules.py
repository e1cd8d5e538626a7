"""The checks that apply to any torch module: a stage or a whole model."""

from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from stsenet.testing.accelerator import SimulatedAccelerator, is_on_accelerator, move_to_accelerator
from stsenet.testing.subject import Subject, require


class ModuleSubject(Subject):
    """A component that gives a torch module, with typical inputs for it."""

    def create_module(self) -> Any:
        """Return a new, untrained module."""
        raise NotImplementedError

    def create_inputs(self, module: Any, batch_size: int = 3) -> list[Tensor]:
        """Return standard normal input tensors, whose first axis is the batch."""
        raise NotImplementedError

    def run_forward(self, module: Any, inputs: list[Tensor]) -> list[Tensor]:
        """Return the output tensors."""
        return [module(*inputs)]

    def fit_statistics(self, module: Any) -> None:
        """Fit what the module fits before training, if anything."""

    def needs_input_gradient(self, module: Any) -> bool:
        """Return whether something before the module is trained through it."""
        return False

    def run_backward(self, module: Any, inputs: list[Tensor]) -> list[Tensor]:
        """Return the outputs, followed by every gradient of a random linear loss."""
        outputs = self.run_forward(module, [x.requires_grad_() for x in inputs])
        if (loss := torch.stack([(y * torch.randn_like(y)).sum() for y in outputs]).sum()).requires_grad:
            loss.backward()
        return outputs + [x.grad for x in (*inputs, *module.parameters()) if x.grad is not None]

    @torch.no_grad()
    def simulate_training(self, module: Any) -> Any:
        """Change the module's statistics and parameters as training would, and return it in eval mode."""
        self.fit_statistics(module.eval())
        self.run_forward(module.train(), self.create_inputs(module))
        for parameter in (parameter for parameter in module.parameters() if parameter.requires_grad):
            parameter += 0.01 * torch.randn_like(parameter)
        return module.eval()


def check_finite(subject: ModuleSubject) -> None:
    """Outputs and gradients are finite, on flat input too, and also after `fit_statistics`."""
    modules = [subject.create_module(), subject.create_module().eval()]
    modules.append(subject.simulate_training(subject.create_module()))
    for label, scale, offset in (("noise", 1, 0), ("zeros", 0, 0), ("a constant", 0, 3)):
        for module in modules:
            module.zero_grad()
            values = subject.run_backward(module, [x * scale + offset for x in subject.create_inputs(module)])
            require(
                all(v.isfinite().all() for v in values), f"an output or gradient is not finite on {label}"
            )


def check_gradients(subject: ModuleSubject) -> None:
    """Every trainable parameter gets a gradient, and so does the input of a stage."""
    reached: set[str] = set()
    for training in (True, False, True, False):
        module = subject.simulate_training(subject.create_module()).train(training)
        inputs = subject.create_inputs(module)
        subject.run_backward(module, inputs)
        tensors = {name: p for name, p in module.named_parameters() if p.requires_grad}
        tensors |= {"the input": inputs[0]} if subject.needs_input_gradient(module) else {}
        reached |= {name for name, tensor in tensors.items() if tensor.grad is not None and tensor.grad.any()}
        if reached == set(tensors):
            return
    raise AssertionError(f"no gradient reaches {', '.join(sorted(set(tensors) - reached))}")


@torch.no_grad()
def check_batch_independence(subject: ModuleSubject) -> None:
    """In eval mode a window's result does not depend on the rest of its batch, or on earlier batches."""
    module = subject.simulate_training(subject.create_module())
    scales = torch.tensor([1.0, 30, 0.3, 3])  # a small leak from a large window shows in a small one
    inputs = [
        (x.movedim(0, -1) * scales).movedim(-1, 0).contiguous() for x in subject.create_inputs(module, 4)
    ]
    together = subject.run_forward(module, [x.clone() for x in inputs])
    for index in range(len(scales)):
        alone = subject.run_forward(module, [x[index : index + 1].clone() for x in inputs])
        require(
            are_close([y[index : index + 1] for y in together], alone),
            f"window {index} of a batch of {len(scales)} gives another result when it is alone",
        )


@torch.no_grad()
def check_save_and_load(subject: ModuleSubject) -> None:
    """A new instance with a trained one's state gives the same results."""
    module, loaded = subject.simulate_training(subject.create_module()), subject.create_module().eval()
    state = {key: tensor.contiguous().clone() for key, tensor in module.state_dict().items()}
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(state)))
    inputs = subject.create_inputs(module)
    require(
        are_close(subject.run_forward(module, inputs), subject.run_forward(loaded, inputs)),
        "a loaded copy gives other results: keep all state in parameters and buffers",
    )


def check_device(subject: ModuleSubject) -> None:
    """After a move to another device, it computes there. The device is simulated, so no GPU is needed."""
    module = subject.simulate_training(subject.create_module())  # which also fills any cache on the CPU
    module._apply(move_to_accelerator)
    for training in (True, False):
        inputs = [move_to_accelerator(x) for x in subject.create_inputs(module)]
        with SimulatedAccelerator():
            outputs = subject.run_forward(module.train(training), inputs)
        require(
            all(is_on_accelerator(y) for y in outputs if y.numel()),
            "it returns a tensor on the CPU for input on another device",
        )


def are_close(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    """Return whether each tensor differs from its counterpart by at most 0.1% of that one's largest value."""
    pairs = ((a.detach(), b.detach()) for a, b in zip(actual, expected, strict=True) if b.numel())
    return all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in pairs)
