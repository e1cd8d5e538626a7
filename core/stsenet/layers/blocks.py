"""The plain modules of one layer. They define what the fast paths compute."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers.guards import is_plain_conv, is_unmodified
from stsenet.layers.norm import Norm, is_plain_norm


def conv(n_in: int, n_out: int, kernel: int = 1, *, groups: int = 1, dilation: int = 1) -> nn.Conv2d:
    """Create a convolution over time that keeps the length. As in the paper: Xavier-uniform, and no bias.

    Parameters
    ----------
    n_in, n_out : int
        The number of features in and out.
    kernel : int
        The odd number of taps.
    groups, dilation : int
        As in `torch.nn.Conv2d`.
    """
    if kernel % 2 == 0:
        raise ValueError(f"a kernel must be odd to keep the length, and {kernel} is not. Use {kernel + 1}.")
    if n_in % groups or n_out % groups:
        raise ValueError(
            f"{groups} groups cannot share {n_in} features in and {n_out} out. Change groups or the width."
        )
    padding = (0, dilation * (kernel // 2))
    layer = nn.Conv2d(n_in, n_out, (1, kernel), 1, padding, (1, dilation), groups, bias=False)
    nn.init.xavier_uniform_(layer.weight)
    return layer


class Projection(nn.Sequential):
    """A convolution of size 1, batch norm and ELU, from (batch, n_in, channels, 1) to `n_out` features."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__(conv(n_in, n_out), Norm(n_out), nn.ELU())


class ExcitationGate(nn.Module):
    """The gate of squeeze-excitation (Hu et al. 2018), from `width` features through `hidden` units."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.squeeze, self.excite = nn.Linear(width, hidden, bias=False), nn.Linear(hidden, width, bias=False)
        for layer in (self.squeeze, self.excite):
            nn.init.xavier_uniform_(layer.weight)

    def forward(self, means: Tensor) -> Tensor:
        """Map (batch, width) means to (batch, width) factors between 0 and 1."""
        return self.excite(F.elu(self.squeeze(means))).sigmoid()


def get_gate_weights(gate: Any) -> tuple[Tensor, Tensor] | None:
    """Return the squeeze and the excitation matrix, if `gate` is an unmodified `ExcitationGate`."""
    if is_unmodified(gate, ExcitationGate):
        squeeze, excite = gate.squeeze, gate.excite
        if (
            is_unmodified(squeeze, nn.Linear)
            and is_unmodified(excite, nn.Linear)
            and squeeze.bias is excite.bias is None
        ):
            return squeeze.weight, excite.weight
    return None


class ConvBlock(nn.Module):
    """Convolution, batch norm, an optional gate, and ELU.

    Parameters
    ----------
    conv : torch.nn.Conv2d
        The convolution.
    gate : torch.nn.Module, optional
        Maps each window's (batch, features) means to a factor on each feature.
    """

    def __init__(self, conv: nn.Conv2d, gate: nn.Module | None = None) -> None:
        super().__init__()
        self.conv, self.norm, self.gate = conv, Norm(conv.out_channels), gate

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, features, channels, time) to (batch, conv.out_channels, channels, time)."""
        x = self.norm(self.conv(x))
        return F.elu(x if self.gate is None else x * self.gate(x.mean((2, 3)))[:, :, None, None])


def is_plain_block(block: Any) -> bool:
    """Return whether a fast path may replace `block`. It must still call the gate."""
    return is_unmodified(block, ConvBlock) and is_plain_conv(block.conv) and is_plain_norm(block.norm)
