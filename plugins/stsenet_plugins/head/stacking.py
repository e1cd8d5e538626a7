"""Stacked ridge regressions (Breiman 1996), solved on the CPU. Their combination is one linear map."""

import torch
import torch.nn.functional as F
from torch import Tensor

FOLD_COUNT = 5
MIN_GROUP_COUNT = 3
SCREENED_FEATURE_COUNT = 1024
PRIOR_PRECISION = 50.0
"""Of each stacking coefficient, around 1 for the regression on all features and 0 for the others."""


def assign_folds(targets: Tensor, groups: Tensor | None) -> Tensor:
    """Return each window's fold for cross-validation within the training windows.

    Groups stay whole, and are dealt to the folds in the order of their mean target. The folds are contiguous
    blocks of each class if the groups are too few or are single windows, or if a class would lie in one fold.

    Parameters
    ----------
    targets : torch.Tensor of shape (n,)
        Class indices as integers, or regression targets as floats.
    groups : torch.Tensor of shape (n,), or None
    """
    classes = torch.zeros(len(targets)) if targets.is_floating_point() else targets
    class_masks = [classes == value for value in classes.unique()]
    if groups is not None and MIN_GROUP_COUNT <= len(groups.unique()) < len(groups):
        _, indices, sizes = groups.unique(return_inverse=True, return_counts=True)
        ranks = (indices.bincount(targets.double()) / sizes).argsort(stable=True).argsort()
        folds = ranks[indices] % FOLD_COUNT
        if all(len(folds[mask].unique()) > 1 for mask in class_masks):
            return folds
    folds = torch.empty(len(targets), dtype=torch.long)
    for mask in class_masks:
        count = int(mask.sum())
        folds[mask] = torch.arange(count) * FOLD_COUNT // count
    return folds


class RidgeStack:
    """Ridge regressions on several views of the features, weighted by their out-of-fold predictions.

    The views are all features, each branch alone, and the features weighted by the fourth power of their
    correlation with the targets, which finds an effect that is confined to a few of them.

    Parameters
    ----------
    features : torch.Tensor of shape (n, features)
    targets : torch.Tensor of shape (n, outputs)
        Centred under `sample_weights`.
    sample_weights : torch.Tensor of shape (n,)
        With a mean of one.
    branches : torch.Tensor of shape (features,)
        The branch of each feature. Each branch is scaled to the same total variance.
    penalty : float
        The ridge penalty, as a multiple of a view's total variance.
    """

    def __init__(
        self, features: Tensor, targets: Tensor, sample_weights: Tensor, branches: Tensor, penalty: float
    ) -> None:
        self.features, self.targets, self.sample_weights = features, targets, sample_weights
        self.branches, self.penalty = branches, penalty

    def fit(self, folds: Tensor, initial_weight: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the (features, outputs) weight, and the (n, outputs) out-of-fold predictions of the stack.

        `initial_weight`, from a fit on other data, joins the stack as one more regression.
        """
        from scipy.optimize import nnls

        extra = [] if initial_weight is None else [initial_weight]
        weights = torch.stack(self._fit_views(torch.ones_like(folds, dtype=torch.bool))[0] + extra)
        predictions = self.targets.new_zeros(len(weights), *self.targets.shape)
        for fold in folds.unique() if len(folds.unique()) > 1 else ():
            fold_weights, mean = self._fit_views(folds != fold)
            predictions[:, folds == fold] = (self.features[folds == fold] - mean) @ torch.stack(
                fold_weights + extra
            )

        root_weights = self.sample_weights.sqrt()[:, None]
        design = (predictions * root_weights).flatten(1).T.double()
        response = (self.targets * root_weights).flatten().double()
        residual_norm = nnls(design.numpy(), response.numpy())[1]
        prior_scale = max(residual_norm, 1e-6) * (PRIOR_PRECISION / len(folds)) ** 0.5
        prior = prior_scale * torch.eye(len(weights), dtype=torch.float64)
        solution, _ = nnls(torch.cat((design, prior)).numpy(), torch.cat((response, prior[0])).numpy())
        coefficients = torch.as_tensor(solution).to(weights)
        return torch.tensordot(coefficients, weights, 1), torch.tensordot(coefficients, predictions, 1)

    def _fit_views(self, mask: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return each view's (features, outputs) weight, and the features' mean, on the masked windows."""
        x, y, sample_weights = self.features[mask], self.targets[mask], self.sample_weights[mask, None]
        mean = (sample_weights.T @ x)[0] / sample_weights.sum()
        x, y = x.sub_(mean).mul_(sample_weights.sqrt()), y * sample_weights.sqrt()
        variances = torch.linalg.vector_norm(x, dim=0).square() / len(x) + 1e-8
        scales = self.branches.bincount(variances).to(x).rsqrt()[self.branches]
        relevance = (x.T @ y).square().sum(1) / variances
        relevance = relevance / relevance.max().clamp_min(1e-20)
        screened = relevance.topk(min(SCREENED_FEATURE_COUNT, len(relevance))).indices
        views = [(torch.arange(len(scales)), scales), (screened, scales * relevance)]
        if len(self.branches.unique()) > 1:
            views += [
                ((self.branches == branch).nonzero()[:, 0], scales) for branch in self.branches.unique()
            ]

        weights = []
        for columns, view_scales in views:
            scale = view_scales[columns]
            penalty = self.penalty * float(variances[columns] @ scale.square()) + 1e-20
            weight = x.new_zeros(x.shape[1], y.shape[1])
            weight[columns] = scale[:, None] * solve_ridge(x.index_select(1, columns).mul_(scale), y, penalty)
            weights.append(weight)
        return weights, mean


def solve_ridge(x: Tensor, y: Tensor, penalty: float) -> Tensor:
    """Minimise ``|y - x @ weight|² + penalty * |weight|²``, through the smaller of the two Gram matrices."""
    is_dual = x.shape[0] < x.shape[1]
    gram = x @ x.T if is_dual else x.T @ x
    gram.diagonal().add_(max(penalty, 1e-6 * float(gram.trace())))  # float32 needs a bounded condition number
    factor = torch.linalg.cholesky(gram)
    return x.T @ torch.cholesky_solve(y, factor) if is_dual else torch.cholesky_solve(x.T @ y, factor)


def fit_logit_scale(predictions: Tensor, classes: Tensor, sample_weights: Tensor) -> float:
    """Return the factor that turns (n, classes) out-of-fold predictions into calibrated logits.

    The labels are smoothed by one window a class (Platt 1999), so it is finite for separable classes. Its
    lower bound is positive, so it never changes which class is the most probable.
    """
    from scipy.optimize import minimize_scalar

    window_count, class_count = predictions.shape
    smoothing = class_count / (window_count + class_count)

    def compute_loss(scale: float) -> float:
        logits = scale * predictions.double()
        losses = F.cross_entropy(logits, classes, reduction="none", label_smoothing=smoothing)
        return float(losses @ sample_weights.double())

    return float(minimize_scalar(compute_loss, bounds=(class_count / 4, 25 * class_count)).x)
