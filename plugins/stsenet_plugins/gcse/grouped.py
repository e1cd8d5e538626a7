"""Grouped convolutions with attention over the features."""

from typing import Any

from torch import Tensor, nn

from stsenet.errors import suggest_choice
from stsenet.layers import ConvBlock, ConvStack, ExcitationGate, conv
from stsenet.rates import TOLERANCE
from stsenet.stages import Count, Depth, GcSE, Spec

Kernel = Count | dict[str, Count] | None


class GroupedConv(GcSE):
    """A stack of `depth` grouped convolutions with batch norm and ELU, and no attention.

    `groups` is by default one for each branch. `kernel` is one size, or sizes by band name; by default it is
    7 for a band that starts at 16 Hz or above, and 3 for the others.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        width: Count = 32,
        depth: Depth = 3,
        groups: Count | None = None,
        kernel: Kernel = None,
    ) -> None:
        super().__init__(spec)
        if groups is None and len(set(spec.branches)) > 1:
            raise ValueError(
                f"it gives each branch one group, but they have {spec.branches[0]} and {spec.branches[1]} "
                "features. Make them equally wide, or set `groups: 1`."
            )
        groups = groups or len(spec.branches)
        self.out_features = width
        widths = [spec.n_features] + [width] * (depth - 1)
        self.stacks = nn.ModuleList(
            ConvStack(*(ConvBlock(conv(n_in, width, size, groups=groups)) for n_in in widths))
            for size in _resolve_kernels(kernel, spec)
        )

    def list_blocks(self) -> list[ConvBlock]:
        return [module for module in self.modules() if isinstance(module, ConvBlock)]

    def join(self, temporal: Tensor, spectral: Tensor) -> tuple[Tensor, Tensor]:
        return temporal, spectral  # a stack takes each as a group

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        return [stack(x) for stack, x in zip(self.stacks, bands, strict=True)]


class SqueezeExcitation(GroupedConv):
    """A stack of `depth` grouped convolutions with batch norm, squeeze-excitation (Hu et al. 2018)
    and ELU.
    """

    def __init__(self, spec: Spec, *, reduction: Count = 8, **options: Any) -> None:
        super().__init__(spec, **options)
        for block in self.list_blocks():
            block.gate = ExcitationGate(self.out_features, max(1, self.out_features // reduction))


class Eca(GroupedConv):
    """A stack of `depth` grouped convolutions, with efficient channel attention (Wang et al. 2020) over
    `span` neighbouring features.
    """

    def __init__(self, spec: Spec, *, span: Count = 3, **options: Any) -> None:
        super().__init__(spec, **options)
        for block in self.list_blocks():
            block.gate = _NeighbourGate(span)


class _NeighbourGate(nn.Module):
    def __init__(self, span: int) -> None:
        super().__init__()
        self.conv = conv(1, 1, span)

    def forward(self, means: Tensor) -> Tensor:
        return self.conv(means[None, None])[0, 0].sigmoid()


def _resolve_kernels(kernel: Kernel, spec: Spec) -> list[int]:
    if isinstance(kernel, int):
        return [kernel] * len(spec.bands)
    sizes = {band.name: 7 if band.low_hz >= 16 * (1 - TOLERANCE) else 3 for band in spec.bands}
    for name in kernel or {}:
        if name not in sizes:
            raise ValueError(
                f"`kernel` names the band {name!r}, which this model lacks. {suggest_choice(name, sizes)}"
            )
    return list((sizes | (kernel or {})).values())
