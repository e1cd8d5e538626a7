"""Second derivatives for a fast path whose hand-written backward pass cannot be differentiated."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def differentiate_definition(
    definition: Callable[..., Sequence[Tensor | None]], inputs: Sequence[Any], grads: Sequence[Any]
) -> list[Tensor | None]:
    """Evaluate `definition(*inputs)` again, and return differentiable gradients of its inputs.

    `grads` are those of the outputs. An input, an output or a gradient may be None.
    """
    # The inputs may depend on each other, and the gradient must stop at each of them.
    aliases = [x if x is None else x.view_as(x) for x in inputs]
    pairs = zip(definition(*aliases), grads, strict=True)
    used = [(y, grad) for y, grad in pairs if y is not None and grad is not None and y.requires_grad]
    variables = [x for x in aliases if x is not None and x.requires_grad]
    outputs, output_grads = zip(*used, strict=True)
    results = iter(
        torch.autograd.grad(outputs, variables, output_grads, create_graph=True, allow_unused=True)
    )
    return [next(results) if x is not None and x.requires_grad else None for x in aliases]
