"""The losses. Each maps (batch, outputs) values and (batch,) targets to a scalar, on the device alone."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


class BalancedCrossEntropy(nn.Module):
    """The mean of each window's cross-entropy times its class's weight.

    torch's own weighted mean divides by the weights in the batch, which takes a rare class's weight away.
    """

    class_weights: Tensor

    def __init__(self, class_weights: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("class_weights", torch.tensor(class_weights.tolist()))

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(outputs, targets, self.class_weights, reduction="sum") / len(targets)


class RelativeSquaredError(nn.Module):
    """The mean squared error in units of `target_scale`, so that the targets' unit has no effect."""

    def __init__(self, target_scale: float) -> None:
        super().__init__()
        self.target_scale = target_scale

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return ((outputs[:, 0] - targets) / self.target_scale).square().mean()
