"""Each channel's features in relation to its recent past, from which events are left out."""

import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from stsenet.stages import ONSET_TOLERANCE_S, Context, Spec, TrainingBatches

BLOCK_S = 10.0
FIRST_MINUTE_S = 60.0
MAX_LOG_POWER = 20.0
TIME_CONSTANT_COUNT = 3
"""Of the weights' exponential decay, within `history_s`."""
MIN_VARIANCE_SHARE = 0.01
"""Of a feature's variance in training. It is added to the background's, which is 0 for one window a block."""


class Background(Context):
    """Each feature's difference from its channel's background in the last `history_s` s, in units of the
    background's spread.

    The background is a mean over the complete blocks of 10 s in the last `history_s`, in which recent ones
    weigh more. It leaves out those that exceed the second quietest by `margin`, so that a long event does not
    become the background. The features should be logarithms of powers: the excess is the log of their ratios'
    root mean square. A recording's first minute takes its background from the first `lead_in_s`. All later
    outputs are causal.
    """

    takes_any_channels = True
    mean: Tensor
    variance: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        history_s: Annotated[float, Field(ge=60, le=7200)] = 900.0,
        margin: Annotated[float, Field(gt=0)] = 2.5,
        lead_in_s: Annotated[float, Field(ge=0, le=3600)] = 180.0,
    ) -> None:
        super().__init__(spec)
        self.history_s, self.margin, self.lead_in_s = history_s, margin, lead_in_s
        self.past_s = history_s + BLOCK_S
        self.register_buffer("mean", torch.zeros(len(spec.bands) * spec.n_features))
        self.register_buffer("variance", torch.ones(len(spec.bands) * spec.n_features))

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Measure each feature's mean and variance over all windows and channels."""
        moments = torch.cat([torch.stack((x, x.square()), 1).mean((3, 4)) for x, _ in batches]).mean(0)
        self.mean.copy_(moments[0])
        self.variance.copy_((moments[1] - moments[0].square()).clamp_min(1e-6))

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        x = x[:, :, 0].permute(2, 0, 1) - self.mean  # (channels, windows, features)
        window_starts = (onsets + ONSET_TOLERANCE_S) // BLOCK_S * BLOCK_S
        starts, blocks, sizes = np.unique(window_starts, return_inverse=True, return_counts=True)

        def average_blocks(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(values), len(starts), values.shape[2])
            return (
                sums.index_add_(1, torch.as_tensor(blocks, device=x.device), values)
                / x.new_tensor(sizes)[:, None]
            )

        means = average_blocks(x)
        variances = average_blocks((x - means[:, blocks]).square())
        requested_starts, backgrounds = np.unique(window_starts[rows], return_inverse=True)
        weights = self._weigh_blocks(means, starts, requested_starts[:, None])
        variance = (weights @ variances).mean(0) + MIN_VARIANCE_SHARE * self.variance
        scales = variance.rsqrt() * weights[0].any(1, keepdim=True)  # 0 where there is no background yet
        scores = (x[:, rows] - (weights @ means)[:, backgrounds]) * scales[backgrounds]
        return scores.asinh().permute(1, 2, 0)[:, :, None]

    def _weigh_blocks(self, means: Tensor, starts: np.ndarray, requested_starts: np.ndarray) -> Tensor:
        """Return (channels, backgrounds, blocks) weights. They fall to 0 over the margin's second half."""
        ages_s = requested_starts - starts
        is_usable = (ages_s > 0) & (ages_s <= self.history_s)
        is_usable |= (requested_starts < FIRST_MINUTE_S) & (starts + BLOCK_S <= self.lead_in_s)
        levels = means.mean(2)[:, None] + means.new_tensor(np.where(is_usable, 0, math.inf))
        lowest, indices = levels.topk(min(2, len(starts)), largest=False)
        reference = indices[..., -1:].where(lowest[..., -1:].isfinite(), indices[..., :1])
        squares = (2 * means.clamp(-MAX_LOG_POWER, MAX_LOG_POWER)).exp()
        excess = (squares.take_along_dim(reference, 1).reciprocal() @ squares.mT / means.shape[2]).log() / 2
        decay = means.new_tensor(is_usable * np.exp(-TIME_CONSTANT_COUNT * ages_s.clip(0) / self.history_s))
        weights = (2 - 2 * excess / self.margin).clamp(0, 1) * decay
        return weights / weights.sum(2, keepdim=True).clamp_min(1e-6)
