"""The scores of the task `regression`."""

import numpy as np

from stsenet.metrics.holdout import HeldOutFold, Holdout
from stsenet.metrics.scorer import Scorer, SubjectValues, Sums
from stsenet.statistics.scores import Score

R2 = Score("r2", "R²", minimum=-np.inf)


class RegressionScorer(Scorer):
    """The mean absolute error and R², with the same weight for each subject."""

    def __init__(self, holdout: Holdout) -> None:
        super().__init__(holdout)
        subjects, targets = holdout.concatenate_folds()
        self._window_counts = np.bincount(subjects)
        self.weights = np.ones(len(holdout.subjects))
        mean = np.average(targets, weights=1 / self._window_counts[subjects])
        self._target_variances = np.bincount(subjects, (targets - mean) ** 2) / self._window_counts
        self._is_constant = np.ptp(targets) == 0
        # Targets have any unit: show about three significant digits of their spread.
        spread = 1 if self._is_constant else np.sqrt(self._target_variances.mean())
        decimals = max(0, 2 - int(np.floor(np.log10(spread))))
        format_spec = f".{decimals}f" if decimals <= 6 else ".2e"
        self.scores = (Score("mae", "MAE", 0, np.inf, higher_is_better=False, format_spec=format_spec), R2)

    def weigh_windows(self, fold: HeldOutFold) -> np.ndarray:
        return 1 / self._window_counts[fold.subjects[fold.groups]]

    def score_windows(self, fold: HeldOutFold, outputs: np.ndarray) -> np.ndarray:
        return np.abs(outputs[:, 0] - fold.targets.astype(float))

    def score_run(self, fold: HeldOutFold, outputs: np.ndarray) -> tuple[dict[str, float], Sums]:
        errors = self.score_windows(fold, outputs)
        r2 = 1 - np.mean(errors**2) / np.var(fold.targets) if np.ptp(fold.targets) else np.nan
        return {"mae": errors.mean(), "r2": r2}, {"squared_error": fold.sum_by_subject(errors**2)}

    def linearize(self, sums: Sums) -> dict[str, SubjectValues]:
        if self._is_constant:
            return {}
        errors, variance = sums["squared_error"] / self._window_counts, self._target_variances.mean()
        ratio = errors.mean(axis=1, keepdims=True) / variance
        effects = (ratio * self._target_variances - errors) / variance
        return {"r2": SubjectValues(1 - ratio + effects, self.weights)}
