"""A linear head that is solved on the training windows before gradient descent refines it."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from stsenet.stages import Head, Spec, TrainingBatches
from stsenet_plugins.head.stacking import RidgeStack, assign_folds, fit_logit_scale

MAX_SCORE = 4.0
"""Standardised features saturate at this value, which bounds the effect of an artefact or a flat channel."""
MIN_VARIANCE = 1e-6
BLOCK_SIZE = 32
SCREENED_FEATURE_COUNT = 512
FITTED_GAIN = 16.0
UNFITTED_GAIN = 16.0
MIN_MOMENTUM = 0.02


class Ridge(Head):
    """A linear layer on standardised features, which starts as a stack (Breiman 1996) of ridge regressions
    with the penalty `penalty`, weighted by cross-validation within the training data.

    `penalty` is the ridge penalty, as a multiple of the features' total variance. The layer's output is
    multiplied by `gain`, which sets how far the optimiser can move it. After `fit_statistics` it falls as 1 /
    features, so that training refines the regularised solution and does not overwrite it. If that was never
    called, it falls as 1 / sqrt(features), and the standardisation follows the training batches.
    """

    weight_decay = False
    mean: Tensor
    variance: Tensor
    batch_count: Tensor
    gain: Tensor
    is_fitted: Tensor

    def __init__(self, spec: Spec, *, penalty: Annotated[float, Field(ge=0.001, le=1e6)] = 2.0) -> None:
        super().__init__(spec)
        self.penalty, feature_count = penalty, len(spec.bands) * spec.n_features * spec.n_chans
        self.linear = nn.Linear(feature_count, spec.n_outputs)
        self.fitted_gain = min(1.0, FITTED_GAIN / feature_count)
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("variance", torch.ones(feature_count))
        self.register_buffer("batch_count", torch.zeros((), dtype=torch.long))
        # These have one value an output, so that fine-tuning on other classes resets them with the layer.
        gain = min(1.0, UNFITTED_GAIN / math.sqrt(feature_count))
        self.register_buffer("gain", torch.full((spec.n_outputs,), gain))
        self.register_buffer("is_fitted", torch.zeros(spec.n_outputs, dtype=torch.bool))

    def forward(self, x: Tensor) -> Tensor:
        features = x.flatten(1)
        if self.training:
            self._track_moments(features.detach().to(self.mean.dtype))
        return self.gain * self.linear(self.expand_features(_standardize(features, self.mean, self.variance)))

    def expand_features(self, features: Tensor) -> Tensor:
        """Return the input of the layer, which begins with the standardised `features`."""
        return features

    def fit_expansion(self, features: Tensor, sample_weights: Tensor) -> None:
        """Fit the buffers of `expand_features`."""

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Solve the layer. A fitted one keeps its standardisation, and its weight joins the new stack."""
        device, is_fitted = self.mean.device, bool(self.is_fitted.all())
        features, targets = collect_windows(batches)
        sample_weights = weigh_windows(targets)
        self.cpu()
        if not is_fitted:
            self.mean.copy_(features.mean(0))
            self.variance.copy_(_estimate_variances(features, self._index_branches()))
        for block in features.split(BLOCK_SIZE):
            block.copy_(_standardize(block, self.mean, self.variance))
        if not is_fitted:
            self.fit_expansion(features, sample_weights)
        features = self.expand_features(features.to(self.mean.dtype)).float()

        is_regression = targets.is_floating_point()
        responses = (targets[:, None] if is_regression else F.one_hot(targets, self.spec.n_outputs)).float()
        offset, mean = (sample_weights @ values / len(targets) for values in (responses, features))
        folds = assign_folds(targets, batches.groups)
        # Centred class indicators sum to zero, so one orthonormal contrast fewer holds them all.
        centring = torch.eye(len(offset)).float() - 1 / len(offset)
        contrasts = torch.linalg.eigh(centring).eigenvectors[:, 0 if is_regression else 1 :]
        stack = RidgeStack(features.sub_(mean), (responses - offset) @ contrasts, sample_weights, folds)
        self.add_views(stack)
        if is_fitted:
            stack.add_weight((self.gain[:, None] * self.linear.weight).T.float() @ contrasts)
        weight, predictions = (values @ contrasts.T for values in stack.combine_views())
        factor = 1.0 if is_regression else fit_logit_scale(predictions, targets, sample_weights)

        self.gain.fill_(self.fitted_gain)
        self.is_fitted.fill_(True)
        self.linear.weight.copy_(weight.T * (factor / self.fitted_gain))
        self.linear.bias.copy_((offset - mean @ weight) * (factor / self.fitted_gain))
        self.to(device)

    def add_views(self, stack: RidgeStack) -> None:
        """Add all features, those that correlate with the targets, and each branch. Each has unit variance.

        Weights by the fourth power of the correlation find an effect that is confined to a few features.
        """
        branches, columns = self._index_branches(), slice(len(self.mean))
        variances = (
            torch.linalg.vector_norm(stack.design[:, columns], dim=0).square() / len(stack.design) + 1e-8
        )
        scales = branches.bincount(variances).float().rsqrt()[branches]
        relevance = stack.measure_relevance(columns) / variances
        relevance /= relevance.amax(1, keepdim=True).clamp_min(1e-20)
        threshold = relevance.topk(min(SCREENED_FEATURE_COUNT, len(scales))).values[:, -1:]
        views = [scales[None], scales * (relevance + 1e-10) * (relevance >= threshold)]
        views += [scales[None] * (branches == index) for index in branches.unique() if branches.any()]
        for view in views:
            indices = view.any(0).nonzero()[:, 0]
            start, stop = int(indices[0]), int(indices[-1]) + 1
            used = slice(start, stop) if stop - start == len(indices) else indices  # a slice makes no copy
            stack.add_view(used, self.penalty, view[:, used] * (view.square() @ variances).rsqrt()[:, None])

    def _track_moments(self, features: Tensor) -> None:
        """Average the moments over the batches. The momentum is zero once they are fitted."""
        self.batch_count += 1
        momentum = ((1 / self.batch_count).clamp_min(MIN_MOMENTUM) * ~self.is_fitted[0]).to(features.dtype)
        self.mean.lerp_(features.mean(0), momentum)
        variances = (features - self.mean).square().mean(0)
        self.variance.lerp_((variances + variances.mean()) / 2, momentum)

    def _index_branches(self) -> Tensor:
        """Return the branch of each flattened feature."""
        widths = torch.tensor(self.spec.branches or (self.spec.n_features,))
        return torch.repeat_interleave(widths * self.spec.n_chans).repeat(len(self.spec.bands))


def _standardize(features: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return MAX_SCORE * ((features - mean) * ((variance + MIN_VARIANCE).rsqrt() / MAX_SCORE)).tanh()


def _estimate_variances(features: Tensor, branches: Tensor) -> Tensor:
    """Average each feature's variance with its branch's, so that a nearly constant feature stays small."""
    variances = features.var(0, correction=0)
    varying_counts = branches.bincount((variances > 0).float()).clamp_min(1)
    return (variances + (branches.bincount(variances) / varying_counts)[branches]) / 2


def collect_windows(batches: TrainingBatches) -> tuple[Tensor, Tensor]:
    """Return the flattened float32 features and the targets of all training windows, on the CPU."""
    chunks = [(x.flatten(1).cpu().float(), targets.cpu()) for x, targets in batches]
    features, targets = map(torch.cat, zip(*chunks, strict=True))
    if not features.sum(1).isfinite().all():
        raise ValueError(
            "A training window has a feature that is NaN or infinite. Repair or drop the window."
        )
    return features, targets


def weigh_windows(targets: Tensor) -> Tensor:
    """Return weights with a mean of one, under which the classes are equal."""
    weights = torch.ones(len(targets)) if targets.is_floating_point() else 1 / targets.bincount()[targets]
    return (weights / weights.mean()).float()
