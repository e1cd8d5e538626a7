"""A non-linear embedding."""

from torch import Tensor

from stsenet.layers import ConvBlock, ConvStack, conv, join
from stsenet.stages import Count, Depth, Embedding, Spec


class Nonlinear(Embedding):
    """A stack of `depth` convolutions with batch norm and ELU (Clevert et al. 2016), and the input."""

    def __init__(self, spec: Spec, *, width: Count = 8, depth: Depth = 1, kernel: Count = 7) -> None:
        super().__init__(spec)
        self.stack = ConvStack(*(ConvBlock(conv(width if i else 1, width, kernel)) for i in range(depth)))
        self.out_features = width + 1

    def forward(self, x: Tensor) -> Tensor:
        return join(self.stack(x), x)
