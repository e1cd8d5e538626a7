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
MAX_FIT_VALUES = 2**26
MAX_GRAM_SIZE = 4096
FITTED_GAIN = 16.0
UNFITTED_GAIN = 16.0
MIN_MOMENTUM = 0.02


class Ridge(Head):
    """A linear layer on standardised features, which starts as a stack of ridge regressions.

    `penalty` is the ridge penalty, as a multiple of the features' total variance. The layer's output is
    multiplied by `gain`, which sets how far the optimiser can move it. After `fit_statistics` it falls as
    1 / features, so that training refines the regularised solution and does not overwrite it. If that was
    never called, it falls as 1 / sqrt(features), and the standardisation follows the training batches.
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
        return self.gain * self.linear(_standardize(features, self.mean, self.variance))

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Solve the layer. A fitted one keeps its standardisation, and its weight joins the new stack."""
        features, targets, groups = collect_windows(batches, self.linear.in_features)
        branches, initial_weight = self._index_branches(), None
        if self.is_fitted.all():
            initial_weight = (self.gain[:, None] * self.linear.weight).T.cpu().float()
        else:
            self.mean.copy_(features.mean(0))
            self.variance.copy_(_estimate_variances(features, branches))
        features = _standardize(features, self.mean.cpu().float(), self.variance.cpu().float())

        if targets.is_floating_point():
            responses, sample_weights = targets[:, None].float(), torch.ones(len(targets))
        else:
            responses = F.one_hot(targets, self.spec.n_outputs).float()
            sample_weights = len(targets) / len(targets.unique()) / targets.bincount()[targets]
        sample_weights = sample_weights.float()
        offset = sample_weights @ responses / len(targets)
        stack = RidgeStack(features, responses - offset, sample_weights, branches, self.penalty)
        weight, predictions = stack.fit(assign_folds(targets, groups), initial_weight)
        bias = offset - sample_weights @ features @ weight / len(targets)
        factor = 1.0 if targets.is_floating_point() else fit_logit_scale(predictions, targets, sample_weights)

        self.gain.fill_(self.fitted_gain)
        self.is_fitted.fill_(True)
        self.linear.weight.copy_(weight.T * (factor / self.fitted_gain))
        self.linear.bias.copy_(bias * (factor / self.fitted_gain))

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


def collect_windows(batches: TrainingBatches, feature_count: int) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the float32 features, targets and groups on the CPU, of as many windows as the limits allow.

    Beyond them it keeps a random sample, from which the largest classes are thinned first.
    """
    limit = max(1, MAX_FIT_VALUES // feature_count)
    limit = min(limit, MAX_GRAM_SIZE) if feature_count > MAX_GRAM_SIZE else limit
    chunks: list[tuple[Tensor, ...]] = []  # each holds features, targets, window indices and random keys
    generator, window_count, stored_count = torch.Generator().manual_seed(0), 0, 0
    for x, targets in batches:
        indices = torch.arange(window_count, window_count := window_count + len(x))
        keys = torch.rand(len(x), generator=generator)
        chunks.append((x.flatten(1).cpu().float(), targets.cpu(), indices, keys))
        if (stored_count := stored_count + len(x)) > 1.5 * limit:
            chunks, stored_count = [_sample_windows(chunks, limit)], limit
    features, targets, indices, _ = _sample_windows(chunks, limit)
    if not features.isfinite().all():
        raise ValueError(
            "A training window has a feature that is NaN or infinite. Repair or drop the window."
        )
    return features, targets, None if batches.groups is None else batches.groups[indices]


def _sample_windows(chunks: list[tuple[Tensor, ...]], limit: int) -> tuple[Tensor, ...]:
    """Concatenate `chunks`, and keep in order the `limit` windows whose keys rank lowest in their class."""
    columns = tuple(torch.cat(column) for column in zip(*chunks, strict=True))
    _, targets, _, keys = columns
    if len(keys) <= limit:
        return columns
    ranks = keys.argsort().argsort()
    for value in () if targets.is_floating_point() else targets.unique():
        ranks[targets == value] = keys[targets == value].argsort().argsort()
    kept = ranks.argsort(stable=True)[:limit].sort().values
    return tuple(column[kept] for column in columns)
