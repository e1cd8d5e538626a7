"""Learn the preictal interval and the threshold from time that the scoring model has not trained on."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.alarms import AlarmRule, compute_scores
from stsenet.seizures.labels import Labels

Scorer = Callable[[np.ndarray], np.ndarray]  # window indices -> probability of preictal
Learner = Callable[[np.ndarray, np.ndarray], Scorer]  # (window indices, 0/1 labels) -> a fitted model
Intervals = Mapping[Seizure, float]  # minutes

SEGMENT_MIN = 30  # interictal time is validated in contiguous segments of about this length
BASELINE_MIN = 30  # the time just before a seizure's pool, which gives the local level of any drift
INTERICTAL_QUANTILE = 0.95  # of the interictal blocks; a preictal block must exceed it


class FoldTrainer:
    """Fits and validates models on a fold's training windows, and reads no other window."""

    def __init__(self, learner: Learner, labels: Labels, train: np.ndarray, seed: int) -> None:
        self.learner, self.labels, self.protocol = learner, labels, labels.protocol
        self.seizures = labels.find_leads(train)
        self._is_train = np.bincount(train, minlength=len(labels.starts)) > 0
        self.interictal = labels.interictal[self._is_train[labels.interictal]]
        self._rng = np.random.default_rng(seed)
        # Validation skips windows that overlap, which cost as much as others and add little.
        self._stride = max(1, round(labels.window_s / labels.step_s))
        self.validation_step_s = self._stride * labels.step_s

    def select_preictal(self, seizure: Seizure, far_min: float, near_min: float = 0) -> np.ndarray:
        """Return the training windows from `far_min` to `near_min` minutes before a seizure's horizon."""
        windows = self.labels.select_preictal(seizure, far_min, near_min)
        return windows[self._is_train[windows]]

    def fit_model(self, intervals: Intervals, interictal: np.ndarray) -> Scorer:
        """Fit on these seizures and this interictal time, with each class subsampled evenly."""
        preictal = np.concatenate([self.select_preictal(*interval) for interval in intervals.items()])
        classes = [
            members[self._sample_indices(len(members), self.protocol.max_class_windows)]
            for members in (interictal, preictal)
        ]
        windows = np.sort(np.concatenate(classes))
        return self.learner(windows, np.isin(windows, preictal).astype(np.int64))

    def cross_validate(self, intervals: Intervals) -> "Validation":
        """Fit twice, each on every other seizure and quarter of the interictal time, and score the rest."""
        quarters = np.array_split(self.interictal, 4)
        far_min = self.protocol.longest_min + (BASELINE_MIN if self.protocol.preictal_min == "learn" else 0)
        budget = self.protocol.max_validation_windows // 2
        probability = np.full(len(self.labels.starts), np.nan)
        segments = []
        for side in (0, 1):
            held_out = self.seizures[side::2] if len(self.seizures) > 1 else ()
            side_segments = self._sample_segments(np.concatenate(quarters[side::2]), budget)
            pools = [self.select_preictal(seizure, far_min)[:: self._stride] for seizure in held_out]
            stride = math.ceil(sum(map(len, pools)) / budget)
            scored = np.unique(np.concatenate([*side_segments, *(pool[::stride] for pool in pools)]))
            interictal = self.labels.select_distant(np.concatenate(quarters[1 - side :: 2]), scored)
            if not interictal.size:
                raise ValueError(
                    "Too little interictal time to choose a threshold. Lower prediction.margin_min or "
                    "prediction.interictal_distance_min, or add recordings."
                )
            trained = {seizure: intervals[seizure] for seizure in self.seizures if seizure not in held_out}
            probability[scored] = self.fit_model(trained, interictal)(scored)
            segments += side_segments
        return Validation(self, probability, segments)

    def _sample_segments(self, interictal: np.ndarray, budget: int) -> list[np.ndarray]:
        """Return evenly spaced segments of about `budget` windows in total."""
        windows = interictal[:: self._stride]
        length = min(budget, math.ceil(60 * SEGMENT_MIN / self.validation_step_s))
        segments = np.array_split(windows, math.ceil(len(windows) / length))
        return [segments[index] for index in self._sample_indices(len(segments), budget // length)]

    def _sample_indices(self, total: int, max_count: int) -> np.ndarray:
        """Return at most `max_count` of `range(total)`, evenly spaced from a random start."""
        count = min(total, max_count)
        return (np.arange(count) * total + self._rng.integers(total)) // count


@dataclass(frozen=True)
class Validation:
    """Probabilities from models that trained on neither that seizure nor that interictal time."""

    trainer: FoldTrainer
    probability: np.ndarray  # (windows,), NaN where not scored
    segments: Sequence[np.ndarray]  # of interictal windows

    def grow_intervals(self, intervals: Intervals) -> Intervals:
        """Extend each interval block by block, while the blocks score nearer to it than to the baseline."""
        protocol = self.trainer.protocol
        per_block = math.ceil(60 * protocol.block_min / self.trainer.validation_step_s)
        levels = [
            self.probability[block].mean()
            for segment in self.segments
            for block in np.array_split(segment, max(1, len(segment) // per_block))
        ]
        interictal_level, far_min = np.quantile(levels, INTERICTAL_QUANTILE), protocol.longest_min
        extended = {}
        for seizure, minutes in intervals.items():
            baseline = self._average_probability(seizure, far_min + BASELINE_MIN, far_min)
            level = self._average_probability(seizure, protocol.shortest_min)
            if (cutoff := self._find_midpoint(np.fmax(interictal_level, baseline), level)) is not None:
                extended[seizure] = self._extend_interval(seizure, minutes, cutoff)
        # Drift can explain one seizure that is recognised, but rarely most of them.
        return {**intervals, **extended} if 2 * len(extended) > len(intervals) else intervals

    def choose_alarm_rule(self, intervals: Intervals) -> AlarmRule:
        """Return the rule with a threshold midway between the interictal peaks and the preictal level."""
        labels, protocol = self.trainer.labels, self.trainer.protocol

        def create_rule(threshold: float, step_s: float) -> AlarmRule:
            min_windows = max(1, math.ceil(30 * protocol.smoothing_min / step_s))
            minutes = fmean(intervals.values())
            return AlarmRule(threshold, minutes, protocol.horizon_min, protocol.smoothing_min, min_windows)

        smoothing_rule = create_rule(math.inf, self.trainer.validation_step_s)
        scores = [
            compute_scores(labels.ends[segment], self.probability[segment], smoothing_rule)
            for segment in self.segments
        ]
        peaks = sorted((np.nan_to_num(score).max() for score in scores), reverse=True)
        hours = sum(map(len, self.segments)) * self.trainer.validation_step_s / 3600
        interictal_peak = float(peaks[int(protocol.false_alarms_per_hour * hours)])
        levels = [self._average_probability(seizure, protocol.shortest_min) for seizure in intervals]
        threshold = self._find_midpoint(interictal_peak, np.median(levels)) or max(interictal_peak, 0.5)
        return create_rule(threshold, labels.step_s)

    def _extend_interval(self, seizure: Seizure, minutes: float, cutoff: float) -> float:
        protocol = self.trainer.protocol
        while minutes < protocol.longest_min:
            extended = min(minutes + protocol.block_min, protocol.longest_min)
            block = self.trainer.select_preictal(seizure, extended, minutes)
            is_recorded = 2 * 60 * self.trainer.labels.sum_hours(block) >= extended - minutes
            if not (is_recorded and self._average_probability(seizure, extended, minutes) > cutoff):
                break
            minutes = extended
        return minutes

    def _find_midpoint(self, low: float, high: float) -> float | None:
        """Return the midpoint of two probabilities, or None if they are less than `certainty` apart."""
        return float(low + high) / 2 if high - low >= self.trainer.protocol.certainty else None

    def _average_probability(self, seizure: Seizure, far_min: float, near_min: float = 0) -> float:
        """Return the mean probability of a period before a seizure's horizon; NaN if none was scored."""
        values = self.probability[self.trainer.select_preictal(seizure, far_min, near_min)]
        return math.nan if np.isnan(values).all() else float(np.nanmean(values))
