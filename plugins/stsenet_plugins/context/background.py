"""Each channel's features in relation to its recent past, from which events are left out."""

import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from stsenet.stages import ONSET_TOLERANCE_S, Context, Spec, TrainingBatches

BLOCK_S = 10.0
QUIET_BLOCK_COUNT = 3
"""The floor is the highest level among this many quietest blocks, so that a dropout does not set it."""
PRIOR_BLOCK_COUNT = 6
"""The prior takes part until a recording has this many blocks."""
PRIOR_WEIGHT = 0.3
MIN_VARIANCE = 1e-6


class Background(Context):
    """Each feature's difference from its channel's background, in units of its spread there. It is causal.

    The background is the mean over the complete blocks of 10 s in the last `history_s`. It leaves out those
    whose level exceeds that of the quietest 30 s by `margin`, so that a long event does not become the
    background. The level is the log of the mean exponential of the features, which should be logarithms of
    powers. In a recording's first minute, the mean of the training windows' largest class takes part too.
    """

    takes_any_channels = True
    prior_mean: Tensor
    prior_variance: Tensor

    def __init__(
        self,
        spec: Spec,
        *,
        history_s: Annotated[float, Field(ge=60, le=7200)] = 900.0,
        margin: Annotated[float, Field(gt=0)] = 2.0,
    ) -> None:
        super().__init__(spec)
        self.block_count, self.margin = int(history_s // BLOCK_S), margin
        self.past_s = (self.block_count + 1) * BLOCK_S
        self.register_buffer("prior_mean", torch.zeros(len(spec.bands) * spec.n_features))
        self.register_buffer("prior_variance", torch.ones(len(spec.bands) * spec.n_features))

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Fit the prior. Its variance is that between successive windows, and not between recordings."""
        means, variances, targets = [], [], []
        for x, batch_targets in batches:
            means.append(x.mean((2, 3)))
            variances.append(x.diff(dim=0, prepend=x[-1:]).square().mean((2, 3)) / 2)
            targets.append(batch_targets * (not batch_targets.is_floating_point()))
        is_usual = (classes := torch.cat(targets)) == classes.cpu().mode().values.item()
        self.prior_mean.copy_(torch.cat(means)[is_usual].mean(0))
        self.prior_variance.copy_(torch.cat(variances)[is_usual].mean(0))

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        x = x[:, :, 0].permute(2, 0, 1) - self.prior_mean  # (channels, windows, features)
        window_blocks = (onsets + ONSET_TOLERANCE_S) // BLOCK_S
        blocks, indices, sizes = np.unique(window_blocks, return_inverse=True, return_counts=True)

        def average_blocks(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(values), len(blocks), values.shape[2])
            return (
                sums.index_add_(1, torch.as_tensor(indices, device=x.device), values)
                / x.new_tensor(sizes)[:, None]
            )

        means = average_blocks(x)
        variances = average_blocks((x - means[:, indices]).square())
        current_blocks, row_blocks = np.unique(window_blocks[rows], return_inverse=True)
        weights, prior_weights = self._weigh_blocks(means, current_blocks[:, None] - blocks)
        variance = (weights @ variances + prior_weights * self.prior_variance).mean(0)
        scores = (x[:, rows] - (weights @ means)[:, row_blocks]) * (variance + MIN_VARIANCE).rsqrt()[
            row_blocks
        ]
        return scores.asinh().permute(1, 2, 0)[:, :, None]

    def _weigh_blocks(self, means: Tensor, ages: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the weights of the blocks and of the prior, as (channels, backgrounds, blocks or 1).

        `ages` has the shape (backgrounds, blocks). A weight falls to 0 over the margin's second half.
        """
        is_past = (ages > 0) & (ages <= self.block_count)
        has_prior = (is_past.sum(1, keepdims=True) < PRIOR_BLOCK_COUNT).repeat(QUIET_BLOCK_COUNT, 1)
        levels = means.logsumexp(2) - math.log(means.shape[2])
        levels = torch.cat((levels, levels.new_zeros(len(levels), QUIET_BLOCK_COUNT)), 1)[:, None]
        levels = levels + means.new_tensor(np.where(np.hstack((is_past, has_prior)), 0, np.inf))
        floor = levels.topk(QUIET_BLOCK_COUNT, largest=False).values[..., -1:]
        weights, prior = (
            (2 - 2 * (levels - floor) / self.margin).clamp(0, 1).split([ages.shape[1], QUIET_BLOCK_COUNT], 2)
        )
        prior = PRIOR_WEIGHT * prior.sum(2, keepdim=True)
        total = weights.sum(2, keepdim=True) + prior
        return weights / total, prior / total
