"""Convert probabilities to alarms causally. Times are in seconds.

`AlarmStream` and the scoring of stored predictions share the vectorised functions of this module.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE_S = 1e-4  # times that differ by less are equal, so that rounding cannot move an alarm


@dataclass(frozen=True)
class AlarmRule:
    """Alarm when the mean probability of the last `smoothing_min` is above `threshold`.

    The preictal interval, the prediction horizon and the smoothing are in minutes. With fewer than
    `min_windows` in the moving mean, as at the start or after a gap, there is no score.
    """

    threshold: float
    preictal_min: float
    horizon_min: float = 5
    smoothing_min: float = 5
    min_windows: int = 1

    @property
    def refractory_s(self) -> float:
        """How long an alarm blocks the next, and a warning outlasts the last score above the threshold."""
        return 60 * (self.horizon_min + self.preictal_min)

    def create_stream(self) -> "AlarmStream":
        """Return the state for one clock."""
        return AlarmStream(self)


class Alarms(NamedTuple):
    """The state at the end of each window. Each field has the shape (windows,)."""

    score: np.ndarray  # the moving mean, or NaN while there are too few windows
    alarm: np.ndarray
    warning: np.ndarray  # whether a warning is open
    refractory: np.ndarray  # whether the window lies in an earlier alarm's refractory time


def compute_scores(
    end_times: np.ndarray, probabilities: np.ndarray, rule: AlarmRule, history_count: int = 0
) -> np.ndarray:
    """Return the trailing mean probability at each window, or NaN where it has too few windows.

    `end_times` are ascending. The first `history_count` windows enter the means and get no score themselves.
    """
    stops = np.arange(history_count, len(end_times)) + 1
    starts = np.minimum(_find_mean_starts(end_times, end_times[history_count:], rule), stops - 1)
    # Each mean is summed separately: a cumulative sum would round differently for different chunks.
    bounds = np.column_stack([starts, stops]).ravel()
    sums = np.add.reduceat(np.append(probabilities, 0.0), bounds)[::2]
    return np.where(stops - starts >= rule.min_windows, sums / (stops - starts), np.nan)


def _find_mean_starts(end_times: np.ndarray, times: np.ndarray, rule: AlarmRule) -> np.ndarray:
    return np.searchsorted(end_times, times - 60 * rule.smoothing_min + TOLERANCE_S, "right")


def find_alarms(trigger_times: np.ndarray, rule: AlarmRule, last_alarm: float = -math.inf) -> np.ndarray:
    """Return those of the ascending `trigger_times` that are outside the previous alarm's refractory time.

    A trigger is a window whose score is above the threshold.
    """
    alarms = []
    index = trigger_times.searchsorted(last_alarm + rule.refractory_s - TOLERANCE_S)
    while index < len(trigger_times):
        alarms.append(trigger_times[index])
        index = max(index + 1, trigger_times.searchsorted(alarms[-1] + rule.refractory_s - TOLERANCE_S))
    return np.array(alarms, dtype=float)


def find_warnings(trigger_times: np.ndarray, rule: AlarmRule) -> tuple[np.ndarray, np.ndarray]:
    """Return the opening and the closing times of the warnings that ascending `trigger_times` cause."""
    if not trigger_times.size:
        return trigger_times, trigger_times
    last = np.flatnonzero(trigger_times[1:] - trigger_times[:-1] > rule.refractory_s + TOLERANCE_S)
    return trigger_times[np.append(0, last + 1)], trigger_times[np.append(last, -1)] + rule.refractory_s


def find_refractory_periods(alarm_times: np.ndarray, rule: AlarmRule) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of each alarm's refractory time, which excludes the alarm itself."""
    return alarm_times + 3 * TOLERANCE_S, alarm_times + rule.refractory_s


def mark_periods(times: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return whether each of `times` lies in a closed period. `starts` and `stops` are ascending."""
    return starts.searchsorted(times + TOLERANCE_S, "right") > stops.searchsorted(times - TOLERANCE_S)


class AlarmStream:
    """Applies a rule to successive chunks of windows. The result does not depend on the chunk sizes."""

    def __init__(self, rule: AlarmRule) -> None:
        self.rule = rule
        self._times = self._probabilities = np.empty(0)  # the windows that later means include
        self._last_trigger = self._last_alarm = -math.inf
        self._warnings = find_warnings(np.empty(0), rule)

    def push(self, end_times: ArrayLike, probabilities: ArrayLike) -> Alarms:
        """Process the next windows, given when each ends and its probability of being preictal."""
        times, values = np.asarray(end_times, dtype=float), np.asarray(probabilities, dtype=float)
        if times.ndim != 1 or times.shape != values.shape:
            raise ValueError(f"Give one probability a window, not {values.shape} for times {times.shape}.")
        all_times, all_values = np.append(self._times, times), np.append(self._probabilities, values)
        if not (np.diff(all_times, prepend=-math.inf) > 0).all():
            raise ValueError("Windows must come in time order. Start a new stream for another clock.")
        check_probabilities(values)

        scores = compute_scores(all_times, all_values, self.rule, len(self._times))
        triggers = np.append(self._last_trigger, times[scores > self.rule.threshold])
        alarms = np.append(self._last_alarm, find_alarms(triggers[1:], self.rule, self._last_alarm))
        self._last_trigger, self._last_alarm = triggers[-1], alarms[-1]
        self._warnings = find_warnings(triggers, self.rule)
        if times.size:
            start = min(_find_mean_starts(all_times, times[-1:], self.rule)[0], len(all_times) - 1)
            self._times, self._probabilities = all_times[start:], all_values[start:]
        return Alarms(
            scores,
            mark_periods(times, alarms, alarms),
            self.mark_warnings(times),
            mark_periods(times, *find_refractory_periods(alarms, self.rule)),
        )

    def tabulate(self, end_times: np.ndarray, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Push (windows, 2) outputs, and return columns. NaN is a gap, through which a warning stays open."""
        is_scored = ~np.isnan(outputs[:, 1])
        alarms = self.push(end_times[is_scored], outputs[is_scored, 1])
        score, alarm = np.full(len(end_times), np.nan), np.zeros(len(end_times), int)
        score[is_scored], alarm[is_scored] = alarms.score, alarms.alarm
        return {"score": score, "alarm": alarm, "warning": self.mark_warnings(end_times).astype(int)}

    def mark_warnings(self, times: np.ndarray) -> np.ndarray:
        """Return whether a warning is open at `times`, which follow the windows before the latest push."""
        return mark_periods(times, *self._warnings)


def check_probabilities(probabilities: np.ndarray) -> None:
    """Raise ``ValueError`` unless all `probabilities` are finite."""
    if not np.isfinite(probabilities).all():
        raise ValueError("A probability is not a number. Check the signal, and the model's training.")
