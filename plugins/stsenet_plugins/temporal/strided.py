"""The paper's temporal analyzer (Li et al. 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers import Norm, channels_last, is_eager_cpu, is_plain_norm, map_tiles
from stsenet.stages import Count, Spec, Temporal


def get_default_width(spec: Spec) -> int:
    """The spectral branch's width, so that each branch fills one of gcSE's groups."""
    return spec.branches[0] if spec.branches else spec.n_features


class StridedConv(Temporal):
    """A convolution for each band, whose kernel equals its stride, with batch norm and ELU.

    `width` is by default that of the spectral branch.
    """

    def __init__(self, spec: Spec, *, width: Count | None = None) -> None:
        super().__init__(spec)
        self.out_features = width = width or get_default_width(spec)
        self.strides = [band.stride for band in spec.bands]
        self.weights = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(width, spec.n_features, 1, stride)) for stride in self.strides
        )
        self.norms = nn.ModuleList(Norm(width) for _ in self.strides)

        # Reading the input costs more than the arithmetic, so bands of similar stride share one pass over it.
        self.passes: dict[int, list[int]] = {}  # block length -> bands
        for band, stride in sorted(enumerate(self.strides), key=lambda pair: -pair[1]):
            self.passes.setdefault(2 * stride if 2 * stride in self.passes else stride, []).append(band)

    def forward(self, x: Tensor) -> list[Tensor]:
        x = channels_last(x)
        if not is_eager_cpu(x):
            bands = zip(self.norms, self.weights, self.strides, strict=True)
            return [F.elu(norm(F.conv2d(x, weight, stride=(1, stride)))) for norm, weight, stride in bands]
        matrices = {block: self._build_matrix(block) for block in self.passes}
        convolved = map_tiles(lambda tile: self._convolve_blocks(tile, matrices), x)
        # In place only where no hook can hold the norm's output.
        return [
            F.elu(norm(y), inplace=is_plain_norm(norm)) for norm, y in zip(self.norms, convolved, strict=True)
        ]

    def _build_matrix(self, block: int) -> Tensor:
        """Map a block's (samples, features) to the outputs of all bands that share it."""
        parts = []
        for band in self.passes[block]:
            flat = self.weights[band].permute(0, 2, 3, 1).flatten(1)
            n = flat.shape[1]
            parts += [flat] if self.strides[band] == block else [F.pad(flat, (0, n)), F.pad(flat, (n, 0))]
        return torch.cat(parts).view(sum(map(len, parts)), block * self.spec.n_features, 1, 1)

    def _convolve_blocks(self, x: Tensor, matrices: dict[int, Tensor]) -> list[Tensor]:
        _, n_features, n_chans, n_times = x.shape
        outputs = {}
        for block, bands in self.passes.items():
            n_blocks = (n_times + block - 1) // block
            whole = F.pad(x, (0, n_blocks * block - n_times)) if n_times % block else x
            blocks = whole.permute(0, 2, 3, 1).reshape(-1, n_chans, n_blocks, block * n_features)
            y = F.conv2d(blocks.permute(0, 3, 1, 2), matrices[block]).permute(0, 2, 3, 1)
            counts = [block // self.strides[band] for band in bands]
            for band, count, part in zip(
                bands, counts, y.split([n * self.out_features for n in counts], 3), strict=True
            ):
                part = part.reshape(-1, n_chans, n_blocks * count, self.out_features).permute(0, 3, 1, 2)
                outputs[band] = channels_last(
                    part[..., : n_times // self.strides[band]] if n_times % block else part
                )
        return [outputs[band] for band in sorted(outputs)]
