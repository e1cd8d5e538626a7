"""Each channel's time course."""

import torch
from torch import Tensor

from stsenet.stages import Count, Spec
from stsenet_plugins.pooling.matrices import MIN_VARIANCE
from stsenet_plugins.pooling.whitened import ChannelPooling, Loading


class Segments(ChannelPooling):
    """Each channel's means in `count` equal segments, relative to its root mean square and through arcsinh,
    with partial spatial whitening `whiten`.

    A sample that straddles two segments is shared between them, so any window length gives `count` values.
    """

    def __init__(
        self, spec: Spec, *, count: Count = 32, loading: Loading = 0.3, whiten: bool = True, width: Count = 2
    ) -> None:
        super().__init__(spec, width, whiten, loading)
        self.count, self.out_features = count, self.width * count

    def summarize(self, x: Tensor, band: int) -> Tensor:
        sample_count = int(x.shape[3])
        samples = torch.arange(sample_count, dtype=x.dtype, device=x.device)[:, None]
        edges = torch.arange(self.count + 1, dtype=x.dtype, device=x.device) * (sample_count / self.count)
        share_before_edge = (edges - samples).clamp(0, 1)
        weights = (share_before_edge[:, 1:] - share_before_edge[:, :-1]) * (self.count / sample_count)
        return (x @ weights * (x.square().mean(3, keepdim=True) + MIN_VARIANCE).rsqrt()).asinh()
