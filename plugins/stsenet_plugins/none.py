"""Stages that do nothing, for ablations. An absent branch has no features."""

from torch import Tensor

from stsenet.stages import Embedding, GcSE, Spec, Spectral, Stage, Temporal


class NoEmbedding(Embedding):
    def forward(self, x: Tensor) -> Tensor:
        return x


class _NoBranch(Stage):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.out_features = 0

    def forward(self, x: Tensor) -> list[Tensor]:
        batch, _, n_chans, time = x.shape
        return [x.new_empty(batch, 0, n_chans, time // band.stride) for band in self.spec.bands]


class NoSpectral(_NoBranch, Spectral):
    separates_bands = False


class NoTemporal(_NoBranch, Temporal):
    pass


class NoGcSE(GcSE):
    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        return bands
