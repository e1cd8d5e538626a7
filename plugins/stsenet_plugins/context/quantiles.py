"""A reduction over the channels that ignores their order and number."""

from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor

from stsenet.stages import Context, Spec

Quantiles = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=1, max_length=64)]


class ChannelQuantiles(Context):
    """Each feature's quantiles `quantiles` over the channels.

    They replace the channels, and read no other window.
    """

    def __init__(self, spec: Spec, *, quantiles: Quantiles = (0.2, 0.5, 0.8)) -> None:
        super().__init__(spec)
        self.quantiles, self.out_chans = quantiles, len(quantiles)

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        distances = np.arange(x.shape[3])[:, None] - np.array(self.quantiles) * (x.shape[3] - 1)
        return x[rows].sort(3).values @ x.new_tensor((1 - abs(distances)).clip(0))
