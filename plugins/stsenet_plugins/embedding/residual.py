"""The paper's embedding (Li et al. 2021)."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from stsenet.layers import Norm, conv, is_eager_cpu, is_plain_conv, is_plain_norm, is_unmodified
from stsenet.stages import Count, Embedding, Spec
from stsenet_plugins.embedding.folding import Normalize, call_norm, run_folded


class Block(nn.Module):
    """A residual block that doubles the width."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = conv(width, 2 * width, kernel), Norm(2 * width)
        self.conv2, self.norm2 = conv(2 * width, 2 * width, kernel), Norm(2 * width)
        self.expand = conv(width, 2 * width)

    def forward(self, x: Tensor, normalize: Normalize = call_norm) -> Tensor:
        branch = self.conv2(normalize(self.norm1, self.conv1(x)))
        return normalize(self.norm2, branch + self.expand(x))


class Residual(Embedding):
    """A convolution to `width` features and residual blocks, with the input appended (Li et al. 2021)."""

    def __init__(
        self,
        spec: Spec,
        *,
        width: Count = 4,
        blocks: Annotated[int, Field(ge=0, le=8)] = 1,
        kernel: Annotated[int, Field(ge=1, le=255)] = 3,
    ) -> None:
        super().__init__(spec)
        self.conv, self.norm = conv(1, width, kernel), Norm(width)
        self.blocks = nn.ModuleList(Block(width << i, kernel) for i in range(blocks))
        self.out_features = (width << blocks) + 1

    def _apply_layers(self, x: Tensor, normalize: Normalize = call_norm) -> Tensor:
        """The definition. `normalize(norm, h)` stands for `norm(h)`."""
        h = normalize(self.norm, self.conv(x))
        for block in self.blocks:
            h = block(h) if normalize is call_norm else block(h, normalize)
        return torch.cat((h, x), 1)

    def forward(self, x: Tensor) -> Tensor:
        if is_eager_cpu(x) and (convs := self._list_plain_convs()):
            return run_folded(self._apply_layers, x, max(1, sum(int(layer.padding[1]) for layer in convs)))
        return self._apply_layers(x)

    def _list_plain_convs(self) -> list[nn.Conv2d]:
        """Return all convolutions, or none if any submodule is hooked or modified."""
        blocks: list[Any] = list(self.blocks)
        if not all(is_unmodified(block, Block) for block in blocks):
            return []
        convs, norms = [self.conv], [self.norm]
        for block in blocks:
            convs += block.conv1, block.conv2, block.expand
            norms += block.norm1, block.norm2
        return convs if all(map(is_plain_conv, convs)) and all(map(is_plain_norm, norms)) else []
