"""Predict one fold, and count its events from the probabilities at any threshold."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.alarms import (
    TOLERANCE_S,
    AlarmRule,
    check_probabilities,
    compute_scores,
    find_alarms,
    find_refractory_periods,
    find_warnings,
    mark_periods,
)
from stsenet.seizures.controls import Controls, select_controls
from stsenet.seizures.interval import Scorer
from stsenet.seizures.labels import Labels


class FoldPredictions(NamedTuple):
    """What one fold's model predicted. Probabilities are those of being preictal, one for each window."""

    seizure: Seizure  # the held-out one
    rule: AlarmRule
    test_indices: np.ndarray
    test_probabilities: np.ndarray
    controls: Controls
    control_probabilities: np.ndarray


def predict_seizure_fold(
    scorer: Scorer, rule: AlarmRule, labels: Labels, windows: np.ndarray
) -> FoldPredictions:
    """Predict all of a fold's test `windows` and its control windows, each once."""
    [seizure] = labels.find_leads(windows)
    controls = select_controls(labels, seizure, rule)
    indices = np.union1d(windows, controls.indices)
    probabilities = scorer(indices).astype(np.float32)
    check_probabilities(probabilities)
    test, control = (probabilities[indices.searchsorted(part)] for part in (windows, controls.indices))
    return FoldPredictions(seizure, rule, windows, test, controls, control)


class FoldScorer:
    """Scores one fold. `times` are its test windows' ends in seconds, and `scores` the moving mean there."""

    def __init__(self, labels: Labels, predictions: FoldPredictions) -> None:
        self.seizure, self.rule, indices, self._probabilities, controls, control_probabilities = predictions
        self.times = labels.ends[indices]
        self.scores = compute_scores(self.times, self._probabilities, self.rule)
        self.is_interictal = labels.is_interictal[indices]
        self.is_preictal = np.isin(indices, labels.select_preictal(self.seizure, self.rule.preictal_min))
        self.durations = labels.durations[indices]
        hours = self.durations / 3600
        self._cumulative_hours = np.append(0, hours.cumsum())
        self._cumulative_interictal_hours = np.append(0, (hours * self.is_interictal).cumsum())

        self._control_times = labels.ends[controls.indices]
        self._control_scores = compute_scores(self._control_times, control_probabilities, self.rule)
        self._control_moments = [self._control_times[period] for period in controls.periods[:-1]]
        self._recovery_scores = self._control_scores[controls.periods[-1]]

    def count_events(self, threshold: float) -> dict[str, float]:
        """Return the counts and hours that `pool_event_scores` sums, for alarms at `threshold`."""
        rule, onset = self.rule, self.seizure.onset
        triggers = self.times[self.scores > threshold]
        alarms, (opened, closed) = find_alarms(triggers, rule), find_warnings(triggers, rule)
        horizon_s = 60 * rule.horizon_min
        is_predicted = mark_periods(np.array(onset), opened + horizon_s, closed).item()
        is_strict = mark_periods(np.array(onset), alarms + horizon_s, alarms + rule.refractory_s)
        opening = opened[closed.searchsorted(onset - TOLERANCE_S)] if is_predicted else np.nan
        refractory_periods = find_refractory_periods(alarms, rule)
        return {
            "predicted": int(is_predicted),
            "strict_predicted": int(is_strict),
            "false_alarms": int(self.is_interictal[self.times.searchsorted(alarms)].sum()),
            "interictal_hours": self._cumulative_interictal_hours[-1],
            "refractory_hours": self._sum_periods(self._cumulative_interictal_hours, *refractory_periods),
            "tested_hours": self._cumulative_hours[-1],
            "warning_hours": self._sum_periods(self._cumulative_hours, opened, closed),
            "warning_min": (onset - opening) / 60,
            "preictal_min": rule.preictal_min,
            "control_share": self._measure_control_share(threshold),
        }

    def score_windows(self) -> dict[str, float]:
        """Return ``auc`` and ``balanced_accuracy`` of single windows. They are NaN if a class is absent."""
        preictal, interictal = self._probabilities[self.is_preictal], self._probabilities[self.is_interictal]
        if not (preictal.size and interictal.size):
            return {"auc": np.nan, "balanced_accuracy": np.nan}
        mean_rank = pd.Series(np.append(preictal, interictal)).rank().iloc[: preictal.size].mean()
        return {
            "auc": (mean_rank - (preictal.size + 1) / 2) / interictal.size,
            "balanced_accuracy": ((preictal > 0.5).mean() + (interictal <= 0.5).mean()) / 2,
        }

    def _sum_periods(self, cumulative: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> float:
        """Sum a quantity, given as its cumulative sum, over the test windows that end in disjoint periods."""
        before = cumulative[self.times.searchsorted(starts - TOLERANCE_S)]
        return (cumulative[self.times.searchsorted(stops + TOLERANCE_S, "right")] - before).sum()

    def _measure_control_share(self, threshold: float) -> float:
        """Return the largest share of a control period in which a seizure would have counted as predicted.

        In the recovery period the seizure's own warning is still open, so the score itself is counted. A
        slow drift that covers a whole cluster of seizures shows there, and in no other period.
        """
        opened, closed = find_warnings(self._control_times[self._control_scores > threshold], self.rule)
        opened = opened + 60 * self.rule.horizon_min
        marks = [mark_periods(moments, opened, closed) for moments in self._control_moments]
        marks.append(self._recovery_scores > threshold)
        return max((np.count_nonzero(mark) / mark.size for mark in marks if mark.size), default=0.0)
