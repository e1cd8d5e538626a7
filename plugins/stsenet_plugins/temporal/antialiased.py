"""A temporal analyzer that low-passes before it subsamples (Zhang 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers import ConvBlock, ConvStack, channels_last, conv, filter_features, map_tiles
from stsenet.stages import Count, Spec, Temporal
from stsenet_plugins.temporal.strided import get_default_width


class AntiAliased(Temporal):
    """A blurred decimation (Zhang 2019) to each band's rate, and a convolution with batch norm and ELU.

    It follows Zhang (2019). `width` is by default that of the spectral branch.
    """

    blur: Tensor

    def __init__(
        self, spec: Spec, *, width: Count | None = None, kernel: Count = 3, dilation: Count = 1
    ) -> None:
        super().__init__(spec)
        self.out_features = width or get_default_width(spec)
        self.register_buffer("blur", torch.tensor([1.0, 5, 10, 10, 5, 1]) / 32, persistent=False)
        self.stacks = nn.ModuleList(
            ConvStack(ConvBlock(conv(spec.n_features, self.out_features, kernel, dilation=dilation)))
            for _ in spec.bands
        )
        if odd := [band for band in spec.bands if band.stride.bit_count() != 1]:
            raise ValueError(
                f"{odd[0].name} has a stride of {odd[0].stride}, which is no power of two. Use strided-conv."
            )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [
            stack(level) for stack, level in zip(self.stacks, map_tiles(self._build_pyramid, x), strict=True)
        ]

    def _build_pyramid(self, x: Tensor) -> list[Tensor]:
        levels = [channels_last(x)]
        for _ in range(max(band.stride for band in self.spec.bands).bit_length() - 1):
            levels.append(filter_features(F.pad(levels[-1], (2, 2)), self.blur, 2))
        return [levels[band.stride.bit_length() - 1] for band in self.spec.bands]
