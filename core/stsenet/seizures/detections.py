"""From seizure probabilities to detections. Files, streams and studies share this rule."""

import math
from dataclasses import dataclass

import numpy as np

RULE_KIND = "detection"
MERGE_GAP_S = 90


@dataclass(frozen=True)
class DetectionRule:
    """A window is a detection once the median probability has exceeded `threshold` for `min_duration_s`.

    The median covers the last `smoothing_s`, and time without a scored window counts in it as probability 0.
    All times are the ends of windows of `window_s`, in seconds, ascending.
    """

    smoothing_s: float
    threshold: float
    min_duration_s: float
    window_s: float
    step_s: float

    def __post_init__(self) -> None:
        is_valid = all(0 <= value < math.inf for value in vars(self).values())
        if not (is_valid and self.threshold <= 1 and self.step_s > 0):
            raise ValueError(f"{self} needs finite durations from 0, and a threshold from 0 to 1.")

    @property
    def lags_s(self) -> np.ndarray:
        """The ages of the windows in the median. Their number is odd."""
        return self.step_s * np.arange(self.smoothing_s / self.step_s // 2 * 2 + 1)

    def create_stream(self) -> "DetectionStream":
        """Return the state of one recording, before its first window."""
        return DetectionStream(self)

    def smooth_probabilities(self, times: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the score of each window. A probability holds until the next one, or for `window_s`."""
        queries = times[:, None] - self.lags_s + self.step_s / 4  # onsets are rounded to samples
        rows = np.minimum(np.searchsorted(times, queries) - 1, np.arange(len(times))[:, None])
        is_covered = (rows >= 0) & (queries - times[rows] < self.window_s)
        return np.median(np.where(is_covered, probabilities[rows], 0), axis=1)

    def mark_detections(self, times: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return a mask of the windows that are detections. A gap restarts the duration."""
        is_above, tolerance_s = scores > self.threshold, self.step_s / 4
        is_continued = np.append(False, is_above[:-1] & (np.diff(times) < self.window_s + tolerance_s))
        starts = np.maximum.accumulate(np.where(is_continued, -np.inf, times))
        return is_above & (times - starts + self.step_s + tolerance_s > self.min_duration_s)

    def find_events(self, times: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return (events, 4): the onset, the end, the highest score, and the time of the first detection.

        The onset and the end are whole seconds, corrected for the rule's delay. As in SzCORE, events less
        than `MERGE_GAP_S` apart are one.
        """
        is_detection = self.mark_detections(times, scores)
        times, scores = times[is_detection], scores[is_detection]
        ends = times - (self.lags_s[-1] + self.window_s - self.step_s) / 2
        onsets = np.floor(ends - max(self.min_duration_s, self.step_s)).clip(min=0)
        events, first_rows = merge_events(np.column_stack([onsets, np.maximum(np.floor(ends), onsets + 1)]))
        return np.column_stack([events, np.maximum.reduceat(scores, first_rows), times[first_rows]])


class DetectionStream:
    """Applies a rule to consecutive chunks of windows. It keeps those that later results depend on."""

    def __init__(self, rule: DetectionRule) -> None:
        self._rule, self._history = rule, np.empty((2, 0))

    def tabulate(self, end_times: np.ndarray, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns ``score`` and ``detection`` of (n, 2) outputs. A row of NaN is a gap."""
        rule, is_scored, known_count = self._rule, ~np.isnan(outputs[:, 1]), self._history.shape[1]
        scores, detections = np.full(len(outputs), np.nan), np.zeros(len(outputs), np.int8)
        if is_scored.any():
            history = np.hstack([self._history, [end_times[is_scored], outputs[is_scored, 1]]])
            times, smoothed = history[0], rule.smooth_probabilities(*history)
            scores[is_scored] = smoothed[known_count:]
            detections[is_scored] = rule.mark_detections(times, smoothed)[known_count:]
            memory_s = rule.smoothing_s + rule.min_duration_s + 3 * rule.window_s
            self._history = history[:, times > times[-1] - memory_s]
        return {"score": scores, "detection": detections}


def merge_events(events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge the (onset, end) rows, sorted by onset, that are less than `MERGE_GAP_S` apart.

    Returns the merged events, and the index of the first row of each.
    """
    previous_ends = np.append(-np.inf, np.maximum.accumulate(events[:, 1]))[:-1]
    first_rows = np.flatnonzero(events[:, 0] - previous_ends >= MERGE_GAP_S)
    return np.column_stack([events[first_rows, 0], np.maximum.reduceat(events[:, 1], first_rows)]), first_rows
