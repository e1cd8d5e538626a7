"""What a score means: its name, range and direction, and its own interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stsenet.statistics.means import ALPHA, ROUNDING_ERROR, MeanEstimate, estimate_mean


@dataclass(frozen=True)
class Score:
    """A column of ``summary.csv`` that measures predictions.

    Attributes
    ----------
    name, heading : str
        The column's name, and the score's name in a sentence.
    minimum, maximum : float
        The possible range.
    higher_is_better : bool
    chance : float
        The expected score of random predictions. NaN if it has no fixed value.
    format_spec : str
        How a value is shown.
    """

    name: str
    heading: str
    minimum: float = 0.0
    maximum: float = 1.0
    higher_is_better: bool = True
    chance: float = np.nan
    format_spec: str = ".3f"

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and otherwise -1."""
        return 1 if self.higher_is_better else -1

    @property
    def perfect_value(self) -> float:
        """The score of predictions without any error."""
        return self.maximum if self.higher_is_better else self.minimum

    @property
    def interval_names(self) -> tuple[str, str]:
        """The columns of the score's 95% interval."""
        return f"{self.name}_ci_low", f"{self.name}_ci_high"

    @property
    def column_names(self) -> list[str]:
        """The columns of the score and its interval."""
        return [self.name, *self.interval_names]

    def summarize(
        self, values: ArrayLike, clusters: ArrayLike, weights: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return the weighted mean of the units' `values`, and its 95% interval, by column name.

        The parameters are those of `estimate_mean`, each of shape (units,). Without units, all are NaN.
        """
        if not (unit_count := np.size(values)):
            return dict.fromkeys(self.column_names, np.nan)
        return self.summarize_estimate(estimate_mean(values, clusters, weights), unit_count)

    def summarize_estimate(self, estimate: MeanEstimate, unit_count: int) -> dict[str, float]:
        """As `summarize`, for a mean that has been estimated from `unit_count` units."""
        mean, margin = float(estimate.mean), float(estimate.compute_margin())
        low, high = mean - margin, mean + margin
        error = abs(mean - self.perfect_value)
        if np.isinf(self.maximum - self.minimum) and ROUNDING_ERROR < error < np.inf:
            # An error without an upper limit is skewed, so the interval is symmetric about its square root.
            roots = np.sqrt(error) + np.array([-margin, margin]) / (2 * np.sqrt(error))
            low, high = np.sort(self.perfect_value - self.sign * roots.clip(min=0) ** 2)
        if mean > self.chance + ROUNDING_ERROR:
            # Equal scores have no variance, yet a sample can miss a minority of units that are at chance.
            majority = (ALPHA / 2) ** (1 / unit_count)
            low = np.minimum(low, self.chance + majority * (mean - self.chance))
        values = np.clip([mean, low, high], self.minimum, self.maximum).round(12)
        return dict(zip(self.column_names, values.tolist(), strict=True))

    def widen_interval(self, summary: dict[str, float], bounds: tuple[float, float]) -> dict[str, float]:
        """Return `summary` with an interval that also covers `bounds`. A NaN on either side is ignored."""
        (low_name, high_name), (low, high) = self.interval_names, bounds
        return summary | {
            low_name: np.fmin(summary[low_name], low),
            high_name: np.fmax(summary[high_name], high),
        }


AUC = Score("auc", "AUC", chance=0.5)
