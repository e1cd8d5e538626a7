"""The stack of `ridge`, with Gaussian-kernel regressions among its views."""

import torch
from torch import Tensor, nn

from stsenet.stages import Count, Spec
from stsenet_plugins.head.kernel import Positive, choose_landmarks, whiten_kernel
from stsenet_plugins.head.ridge import MIN_VARIANCE, Ridge
from stsenet_plugins.head.stacking import RidgeStack

KERNEL_PENALTY_RATIO = 0.25


class KernelStack(Ridge):
    """A stack (Breiman 1996) of ridge regressions with the penalty `penalty`, on all standardised features
    and on each pooling's, both linear and with a Gaussian kernel of coefficient `gamma` on `landmarks`
    landmarks (Williams and Seeger 2001), weighted and calibrated by cross-validation within the training
    data.

    A kernel is `exp(-gamma * squared distance / total variance)`, to each of the `landmarks`. A landmark is
    the mean of eight neighbouring training windows' features, so the model holds no window.
    """

    needs_epochs = False
    landmarks: Tensor
    squared_norms: Tensor
    total_variances: Tensor

    def __init__(
        self, spec: Spec, *, penalty: Positive = 10.0, gamma: Positive = 0.5, landmarks: Count = 256
    ) -> None:
        super().__init__(spec, penalty=penalty)
        self.gamma, self.widths = gamma, spec.branches or (spec.n_features,)
        self.linear = nn.Linear(len(self.mean) + (len(self.widths) + 1) * landmarks, spec.n_outputs)
        self.register_buffer("landmarks", torch.zeros(landmarks, len(self.mean)))
        self.register_buffer("squared_norms", torch.zeros(len(self.widths), landmarks))
        self.register_buffer("total_variances", torch.ones(len(self.widths), 1))

    def expand_features(self, features: Tensor) -> Tensor:
        return torch.cat((features, self._compute_kernels(features).flatten(1)), 1)

    def fit_expansion(self, features: Tensor, sample_weights: Tensor) -> None:
        self.landmarks.copy_(choose_landmarks(features, sample_weights, len(self.landmarks)))
        self.squared_norms.copy_(
            torch.stack([y.square().sum(1) for y in self._split_branches(self.landmarks)])
        )
        variances = [x.var(0, correction=0).sum() for x in self._split_branches(features)]
        self.total_variances.copy_(torch.stack(variances)[:, None] + MIN_VARIANCE)

    def add_views(self, stack: RidgeStack) -> None:
        super().add_views(stack)
        for index, gram in enumerate(self._compute_kernels(self.landmarks).unbind(1)):
            start = len(self.mean) + index * len(gram)
            columns = slice(start, start + len(gram))
            stack.add_view(columns, KERNEL_PENALTY_RATIO * self.penalty, torch.ones(1), whiten_kernel(gram))

    def _compute_kernels(self, features: Tensor) -> Tensor:
        """Return (windows, 1 + branches, landmarks)."""
        pairs = zip(self._split_branches(features), self._split_branches(self.landmarks), strict=True)
        distances = torch.stack([x.square().sum(1, keepdim=True) - 2 * (x @ y.T) for x, y in pairs], 1)
        exponents = -self.gamma * (distances + self.squared_norms).clamp_min(0) / self.total_variances
        return torch.cat((exponents.mean(1, keepdim=True), exponents), 1).exp()

    def _split_branches(self, features: Tensor) -> list[Tensor]:
        bands = features.unflatten(1, (len(self.spec.bands), -1))
        return [x.flatten(1) for x in bands.split([width * self.spec.n_chans for width in self.widths], 2)]
