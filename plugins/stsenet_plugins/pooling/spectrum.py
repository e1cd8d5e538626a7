"""Each channel's power spectrum."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from stsenet.stages import Count, Spec
from stsenet_plugins.pooling.fourier import SegmentTransform, list_frequencies
from stsenet_plugins.pooling.matrices import MIN_VARIANCE
from stsenet_plugins.pooling.whitened import ChannelPooling, Frequency, Loading


class Spectrum(ChannelPooling):
    """Each channel's log spectrum (Welch 1967) at steps of `resolution_hz` Hz up to `high_hz` Hz, as its mean
    level and the differences from that, with partial spatial whitening `whiten`.

    The frequencies are the multiples of `resolution_hz` in each band, up to `high_hz`, which by default
    leaves out the mains frequencies.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        resolution_hz: Annotated[float, Field(ge=0.1, le=64)] = 1.0,
        high_hz: Frequency = 45.0,
        loading: Loading = 0.3,
        whiten: bool = True,
        width: Count = 2,
    ) -> None:
        super().__init__(spec, width, whiten, loading)
        frequencies = [list_frequencies(band, resolution_hz, high_hz) for band in spec.bands]
        self.transforms = nn.ModuleList(
            SegmentTransform(frequencies_hz, spec.sfreq / band.stride, 1 / resolution_hz)
            for band, frequencies_hz in zip(spec.bands, frequencies, strict=True)
        )
        self.out_features = self.width * (1 + max(map(len, frequencies)))

    def summarize(self, x: Tensor, band: int) -> Tensor:
        log_power = (self.transforms[band](x).square().mean(3).sum(4) + MIN_VARIANCE).log()
        level = log_power.mean(3, keepdim=True)
        return torch.cat((level, log_power - level), 3)
