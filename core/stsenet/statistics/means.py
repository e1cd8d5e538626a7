"""Tests and intervals for a mean over held-out units, of which those in one cluster share a trained model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

ALPHA = 0.05
POWER = 0.8
MINIMUM_UNIT_COUNT = 6  # with fewer, even a win on every unit has a two-sided p above ALPHA
OVERLAP_FACTOR = 2.0  # see compute_overlap_factor
ROUNDING_ERROR = 1e-12


class Variance(NamedTuple):
    """An estimate of the variance of a mean, with its degrees of freedom. NaN if there is none."""

    value: np.ndarray
    degrees_of_freedom: np.ndarray

    def add(self, other: "Variance") -> "Variance":
        """Return the variance of the sum of two independent errors, by Satterthwaite's approximation."""
        total = self.value + other.value
        first, second = (np.maximum(part.value, ROUNDING_ERROR**2) for part in (self, other))
        dispersion = first**2 / self.degrees_of_freedom + second**2 / other.degrees_of_freedom
        return Variance(total, (first + second) ** 2 / dispersion)


class MeanEstimate(NamedTuple):
    """Weighted means, each with several variance estimates. Every method uses the least favourable one."""

    mean: np.ndarray
    variances: Sequence[Variance]

    def inflate(self, factor: float | np.ndarray) -> "MeanEstimate":
        """Multiply the variances by `factor`."""
        return MeanEstimate(self.mean, [Variance(value * factor, df) for value, df in self.variances])

    def add_seed_variance(self, seed_means: np.ndarray) -> "MeanEstimate":
        """Add the variance between the (..., seeds) `seed_means`, for units that all share their models."""
        seed_count = seed_means.shape[-1]
        if seed_count < 2:
            return self
        seeds = estimate_variance(seed_means, np.full(seed_count, 1 / seed_count))
        return MeanEstimate(self.mean, [*(variance.add(seeds) for variance in self.variances), seeds])

    def compute_p_value(self) -> np.ndarray:
        """Return the largest two-sided p of the t-tests for a mean of zero, or 1 without a variance."""
        p_values = [
            2 * special.stdtr(df, -np.abs(self.mean) / np.maximum(np.sqrt(value), ROUNDING_ERROR))
            for value, df in self.variances
        ]
        return np.nan_to_num(np.max(p_values, axis=0), nan=1.0)

    def compute_margin(self, alpha: float | np.ndarray = ALPHA, power: float = 0.5) -> np.ndarray:
        """Return the mean that a two-sided test at `alpha` detects with probability `power`.

        With the defaults, this is half the width of the 95% interval.
        """
        margins = [
            np.sqrt(value) * (special.stdtrit(df, 1 - alpha / 2) + special.stdtrit(df, power))
            for value, df in self.variances
        ]
        return np.max(margins, axis=0).round(12)


def estimate_mean(values: ArrayLike, clusters: ArrayLike, weights: ArrayLike | None = None) -> MeanEstimate:
    """Estimate a weighted mean, with one variance over the units and one over their clusters.

    A lucky run moves all the units of its cluster at once, which only the variance over clusters shows.
    Few clusters can agree by chance, which the variance over units corrects.

    Parameters
    ----------
    values : array_like, shape (..., units)
        Scores, or paired differences between scores.
    clusters : array_like, shape (units,)
        Each unit's cluster. With a single cluster there is only the variance over units, which treats the
        trained model as fixed.
    weights : array_like, shape (units,), optional
        Positive weights. By default they are equal.

    Returns
    -------
    MeanEstimate
        Its arrays have the shape (...).
    """
    values = np.asarray(values, float)
    shares = np.ones(values.shape[-1]) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    mean = values @ shares
    variances = [estimate_variance(values, shares)]
    _, codes, sizes = np.unique(np.asarray(clusters), return_inverse=True, return_counts=True)
    if 1 < len(sizes) < len(shares):
        order, cluster_shares = np.argsort(codes, kind="stable"), np.bincount(codes, shares)
        sums = np.add.reduceat((values * shares)[..., order], np.cumsum(sizes) - sizes, axis=-1)
        variances.append(estimate_variance(sums / cluster_shares, cluster_shares))
    return MeanEstimate(np.where(np.abs(mean) < ROUNDING_ERROR, 0.0, mean), variances)


def estimate_variance(values: np.ndarray, shares: np.ndarray) -> Variance:
    """Estimate the variance of ``values @ shares`` from independent values.

    With n equal shares, the result is the usual s² / n with n - 1 degrees of freedom. Otherwise a heavy
    value pulls the mean towards itself, so each squared residual is divided by its expectation. The values
    then count as the inverse of a typical share, weighted by its part in the variance. Simulations with
    unequal folds chose that count: the more usual 1 / sum(shares²) made up to 7% false claims.

    Parameters
    ----------
    values : numpy.ndarray, shape (..., n)
    shares : numpy.ndarray, shape (n,)
        Weights that sum to 1.
    """
    if len(shares) < 2:
        return Variance(np.full(values.shape[:-1], np.nan), np.array(np.nan))
    residuals = values - (values @ shares)[..., None]
    coefficients = shares**2 / (1 - 2 * shares + shares @ shares)
    effective_count = shares @ shares / np.sum(shares**3)
    return Variance(residuals**2 @ coefficients, np.maximum(effective_count - 1, 1))


def compute_sign_p_value(unit_count: int) -> float:
    """Return the probability that all units agree in sign by chance. No comparison has a smaller p."""
    return 2.0 ** (1 - unit_count)


def adjust_holm(p_values: ArrayLike) -> np.ndarray:
    """Correct the (..., comparisons) `p_values`, so that the level bounds the chance of any false claim."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values)
    scaled = np.take_along_axis(p_values, order, -1) * np.arange(p_values.shape[-1], 0, -1)
    return np.take_along_axis(np.maximum.accumulate(scaled, -1), np.argsort(order), -1).clip(max=1)


def compute_overlap_factor(advantage: MeanEstimate, maximum: float = OVERLAP_FACTOR) -> np.ndarray:
    """Return the factor on a variance for folds that train on each other's held-out units.

    If two folds happen to share a spurious pattern, each learns it from the other and both score higher.
    That doubles the variance of a score at chance, and no spread between folds shows it. The effect fades
    as a real pattern takes over. So the factor falls from `maximum`, where the `advantage` over chance is
    just significant, to 1, where it is twice that.
    """
    margin = np.maximum(advantage.inflate(OVERLAP_FACTOR).compute_margin(), ROUNDING_ERROR)
    return np.interp(advantage.mean / margin, [1, 2], [maximum, 1])
