"""A Gaussian-kernel head whose cost is bounded by a fixed number of landmarks (Williams and Seeger 2001)."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from stsenet.stages import Count, Head, Spec, TrainingBatches
from stsenet_plugins.head.ridge import MIN_VARIANCE, collect_windows, weigh_windows
from stsenet_plugins.head.stacking import assign_folds, fit_logit_scale, solve_ridge

NEIGHBOR_COUNT = 8
MIN_EIGENVALUE = 1e-4
Positive = Annotated[float, Field(ge=1e-4, le=1e6)]


class Kernel(Head):
    """A logistic or ridge regression with a Gaussian kernel on `landmarks` landmarks (Williams and Seeger
    2001).

    The features are standardised, and the classes have equal weight. Each of the `landmarks` is the mean of
    eight neighbouring windows' features. The kernel is `exp(-gamma * mean squared difference)`, and `penalty`
    weighs the function's squared norm against the sum of the windows' losses. The logits are scaled to be
    calibrated out of fold, for equally likely classes.
    """

    needs_epochs = False
    mean: Tensor
    scale: Tensor
    landmarks: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self, spec: Spec, *, landmarks: Count = 256, gamma: Positive = 0.5, penalty: Positive = 0.1
    ) -> None:
        super().__init__(spec)
        self.gamma, self.penalty = gamma, penalty
        feature_count = len(spec.bands) * spec.n_features * spec.n_chans
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(feature_count))
        self.register_buffer("landmarks", torch.randn(landmarks, feature_count))
        self.register_buffer("weight", torch.randn(landmarks, spec.n_outputs) / landmarks**0.5)
        self.register_buffer("bias", torch.zeros(spec.n_outputs))

    def forward(self, x: Tensor) -> Tensor:
        distances = _compute_distances((x.flatten(1) - self.mean) / self.scale, self.landmarks)
        return (-self.gamma * distances).exp() @ self.weight + self.bias

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Choose the landmarks, and solve for their weights."""
        features, targets = collect_windows(batches)
        shares = weigh_windows(targets) / len(targets)
        mean = shares @ features
        scale = (shares @ (features - mean).square() + MIN_VARIANCE).sqrt()
        features = (features - mean) / scale

        landmarks = choose_landmarks(features, shares, len(self.landmarks))
        gram = (-self.gamma * _compute_distances(landmarks.double(), landmarks.double())).exp()
        whitening = whiten_kernel(gram)
        design = (-self.gamma * _compute_distances(features, landmarks)).exp() @ whitening

        if targets.is_floating_point():
            centred, ones = design - design.mean(0), torch.ones(1, len(targets))
            weight = solve_ridge(centred, targets[:, None].float(), ones, self.penalty, torch.ones(1))[0].T
            bias = targets.mean() - design.mean(0) @ weight
        else:
            weight, bias = self._fit_classes(design, targets, shares * len(shares))
        state = {"mean": mean, "scale": scale, "landmarks": landmarks, "weight": whitening @ weight}
        self.load_state_dict(state | {"bias": bias})

    def _fit_classes(self, design: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Solve the regression, and scale it by the factor that calibrates its out-of-fold logits."""
        folds, logits = assign_folds(targets, None) % 2, torch.zeros(len(targets), len(self.bias))
        for is_held_out in (folds == 0, folds == 1) if folds.any() else ():
            weight, bias = self._solve_logistic(*(x[~is_held_out] for x in (design, targets, weights)))
            logits[is_held_out] = design[is_held_out] @ weight + bias
        classes, indices = targets.unique(return_inverse=True)
        unit = 10 * len(classes)  # `fit_logit_scale` then gives a factor from 1 / 40 to 2.5
        factor = fit_logit_scale(logits[:, classes] / unit, indices, weights) / unit
        weight, bias = self._solve_logistic(design, targets, weights)
        return factor * weight, factor * bias

    def _solve_logistic(self, design: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (landmarks, classes) weight and the bias. A class without windows gets a low logit."""
        from sklearn.linear_model import LogisticRegression

        weight, bias = torch.zeros(self.weight.shape), torch.full(self.bias.shape, -1e3)
        bias[classes := targets.unique()] = 0
        if len(classes) > 1:
            model = LogisticRegression(C=1 / self.penalty, solver="newton-cg")
            model.fit(design.double().numpy(), targets.numpy(), weights.double().numpy())
            fitted = classes[-len(model.coef_) :]  # of two classes, the first keeps the logit 0
            weight[:, fitted] = torch.as_tensor(model.coef_).float().T
            bias[fitted] = torch.as_tensor(model.intercept_).float()
        return weight, bias


def choose_landmarks(features: Tensor, weights: Tensor, count: int) -> Tensor:
    """Return `count` means of neighbouring rows of `features`, around rows that are drawn by `weights`."""
    seeds = torch.multinomial(weights, count, replacement=count > len(weights))
    distances = _compute_distances(features[seeds], features)
    neighbors = distances.topk(min(NEIGHBOR_COUNT, 1 + (len(features) + 2) // 4), largest=False).indices
    return F.embedding_bag(neighbors, features, mode="mean")


def whiten_kernel(gram: Tensor) -> Tensor:
    """Return the basis in which a ridge penalty on the landmarks' kernels is the function's squared norm."""
    identity = torch.eye(len(gram), dtype=torch.float64)
    factor = torch.linalg.cholesky(gram + MIN_EIGENVALUE * identity, upper=True)
    return torch.linalg.solve_triangular(factor, identity, upper=True).float()


def _compute_distances(x: Tensor, y: Tensor) -> Tensor:
    """Return the (len(x), len(y)) mean squared differences between rows."""
    return (x.square().sum(1, keepdim=True) + y.square().sum(1) - 2 * x @ y.T) / x.shape[1]
