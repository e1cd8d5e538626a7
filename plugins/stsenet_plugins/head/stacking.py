"""Stacked ridge regressions (Breiman 1996), solved on the CPU. Their combination is one linear map."""

import torch
import torch.nn.functional as F
from torch import Tensor

FOLD_COUNT = 5
MIN_GROUP_COUNT = 3
MAX_ITERATIONS, TOLERANCE = 40, 5e-3
PRIOR_PRECISION = 50.0
"""Of each stacking coefficient, around 1 for the first view and 0 for the others."""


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
    """Ridge regressions on several views of a design matrix, weighted by their out-of-fold predictions.

    `design` is (n, columns) and `targets` is (n, outputs). Both are centred under `sample_weights`, whose
    mean is one. There is a fit without each of the `folds`, and a last one on all rows.
    """

    def __init__(self, design: Tensor, targets: Tensor, sample_weights: Tensor, folds: Tensor) -> None:
        self.design, self.targets, self.sample_weights, self.folds = design, targets, sample_weights, folds
        self.fit_weights = sample_weights * (folds != torch.arange(FOLD_COUNT + 1)[:, None])
        self.weights: list[Tensor] = []
        self.predictions: list[Tensor] = []

    def measure_relevance(self, columns: slice) -> Tensor:
        """Return (fits, columns) squared covariances with the targets."""
        return (self.fit_weights[:, None] * self.targets.T @ self.design[:, columns]).square().sum(1)

    def add_view(
        self, columns: slice | Tensor, penalty: float, scales: Tensor, basis: Tensor | None = None
    ) -> None:
        """Fit on the `columns`, after a square `basis`. `scales` is as in `solve_ridge`."""
        x = self.design[:, columns] if basis is None else self.design[:, columns] @ basis
        weights = solve_ridge(x, self.targets, self.fit_weights, penalty, scales)
        self.predictions.append((weights @ x.T)[self.folds, :, torch.arange(len(x))])
        self.weights.append(self.design.new_zeros(self.design.shape[1], self.targets.shape[1]))
        self.weights[-1][columns] = weights[-1].T if basis is None else basis @ weights[-1].T

    def add_weight(self, weight: Tensor) -> None:
        """Add the (columns, outputs) result of a fit on other data."""
        self.weights.append(weight)
        self.predictions.append(self.design @ weight)

    def combine_views(self) -> tuple[Tensor, Tensor]:
        """Return the (columns, outputs) weight, and the (n, outputs) out-of-fold predictions."""
        from scipy.optimize import nnls

        weights, predictions = torch.stack(self.weights), torch.stack(self.predictions)
        root_weights = self.sample_weights.sqrt()[:, None]
        design = (predictions * root_weights).flatten(1).T.double()
        response = (self.targets * root_weights).flatten().double()
        residual_norm = nnls(design.numpy(), response.numpy())[1]
        prior_scale = max(residual_norm, 1e-6) * (PRIOR_PRECISION / len(self.folds)) ** 0.5
        prior = prior_scale * torch.eye(len(weights), dtype=torch.float64)
        solution, _ = nnls(torch.cat((design, prior)).numpy(), torch.cat((response, prior[0])).numpy())
        coefficients = torch.as_tensor(solution).to(weights)
        return torch.tensordot(coefficients, weights, 1), torch.tensordot(coefficients, predictions, 1)


def solve_ridge(x: Tensor, y: Tensor, sample_weights: Tensor, penalty: float, scales: Tensor) -> Tensor:
    """Minimise ``sum(sample_weights * (y - x @ w)²) + penalty * |w / scales|²`` by conjugate gradients.

    Each row of the (fits, n) `sample_weights` is a problem, and all share the passes over `x`, so the time is
    proportional to its size. `scales` broadcasts to (fits, columns). The result is (fits, outputs, columns).
    """
    scales, sample_weights = scales[..., None, :].to(x), sample_weights[:, None]
    direction = residual = scales * (sample_weights * y.T @ x)
    solution, norm = torch.zeros_like(residual), residual.square().sum(2, keepdim=True)
    threshold = TOLERANCE**2 * norm
    for _ in range(MAX_ITERATIONS):
        if (norm <= threshold).all():
            break
        product = scales * (sample_weights * (scales * direction @ x.T) @ x) + penalty * direction
        step = norm / (direction * product).sum(2, keepdim=True).clamp_min(1e-30)
        solution, residual = solution + step * direction, residual - step * product
        previous_norm, norm = norm, residual.square().sum(2, keepdim=True)
        direction = residual + norm / previous_norm.clamp_min(1e-30) * direction
    return scales * solution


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
