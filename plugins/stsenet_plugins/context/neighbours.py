"""The features of the windows before and after, as a sleep scorer reads the adjacent epochs."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from stsenet.stages import ONSET_TOLERANCE_S, Context, Spec


class Neighbours(Context):
    """The features of the window and of `count` more on each side, never across a gap.

    They are a window's length apart.

    Where a gap or the recording's edge intervenes, the last window on this side of it is repeated.
    """

    def __init__(self, spec: Spec, *, count: Annotated[int, Field(ge=1, le=16)] = 1) -> None:
        super().__init__(spec)
        self.count, self.max_spacing_s = (
            count,
            spec.window_s + 1 / spec.sfreq,
        )  # onsets are rounded to samples
        self.past_s = self.future_s = count * self.max_spacing_s
        self.out_features = (2 * count + 1) * spec.n_features

    @property
    def branches(self) -> tuple[int, ...]:
        return (*(self.spec.branches or [self.spec.n_features]), *[self.count * self.spec.n_features] * 2)

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        earlier = onsets.searchsorted(onsets - self.max_spacing_s - ONSET_TOLERANCE_S)
        later = onsets.searchsorted(onsets + self.max_spacing_s + ONSET_TOLERANCE_S) - 1
        indices = [rows]
        for links in (earlier, later):
            for distance in range(self.count):
                indices.append(links[indices[-1] if distance else rows])
        bands = x.unflatten(1, (len(self.spec.bands), -1))
        return torch.cat([bands[index] for index in indices], 2).flatten(1, 2)
