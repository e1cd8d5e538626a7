"""SzCORE's event scores (Dan et al. 2024) on masks of 1 Hz, and their distribution under random alarms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from stsenet.seizures.controls import DAY_S
from stsenet.seizures.detections import merge_events

MAX_EVENT_S, TOLERANCE_BEFORE_S, TOLERANCE_AFTER_S = 300, 30, 60
NO_SHIFT = np.zeros(1, int)
COUNT_NAMES = ["seizures", "detected", "false_alarms", "days"]
SCORE_NAMES = ["f1", "sensitivity", "precision", "false_alarms_per_day"]


@dataclass(frozen=True, eq=False)
class Stretch:
    """Contiguous time of one recording, which is scored as SzCORE scores a file.

    `rows` index the window table. `start`, `end`, the (onset, end) of the recording's `annotations`, and the
    events that the methods take, are seconds from the recording's start.
    """

    subject: str
    path: str
    rows: np.ndarray
    start: int
    end: int
    annotations: Sequence[Sequence[float]]

    @cached_property
    def seizures(self) -> np.ndarray:
        """The (n, 2) reference events, merged and cut."""
        return self.cut_events(np.reshape(self.annotations, (-1, 2)))

    @cached_property
    def tolerances(self) -> np.ndarray:
        """The (n, 2) periods in which a detection finds each seizure."""
        return np.add(self.seizures, [-TOLERANCE_BEFORE_S, TOLERANCE_AFTER_S]).clip(self.start, self.end)

    def cut_events(self, events: np.ndarray) -> np.ndarray:
        """Round events to seconds within the stretch, merge near ones, and cut long ones into pieces."""
        bounds = np.rint(events[events[:, 0].argsort(), :2])
        bounds[:, 1] = np.maximum(bounds[:, 1], bounds[:, 0] + 1)
        bounds = bounds.clip(self.start, self.end).astype(int)
        pieces = [
            (start, min(start + MAX_EVENT_S, end))
            for onset, end in merge_events(bounds[bounds[:, 0] < bounds[:, 1]])[0]
            for start in range(onset, end, MAX_EVENT_S)
        ]
        return np.array(pieces, int).reshape(-1, 2)

    def match_events(self, events: np.ndarray, shifts: np.ndarray = NO_SHIFT) -> tuple[np.ndarray, ...]:
        """Return the masks (seizures, shifts) of the detected, and (pieces, shifts) of the false alarms.

        The detections are rotated within the stretch by each of `shifts`, in seconds.
        """
        pieces = self.cut_events(events)
        is_detected = self._overlap(self.tolerances, pieces, -shifts)
        return is_detected, ~self._overlap(pieces, self.tolerances, shifts)

    def count_events(self, events: np.ndarray, *, is_shifted: bool = False) -> list[float]:
        """Return `COUNT_NAMES`. With `is_shifted`, they are the means over all circular shifts."""
        shifts = np.arange(self.end - self.start) if is_shifted and len(self.seizures) else NO_SHIFT
        counts = [mask.sum() / len(shifts) for mask in self.match_events(events, shifts)]
        return [len(self.seizures), *counts, (self.end - self.start) / DAY_S]

    def measure_latencies(self, events: np.ndarray) -> list[float]:
        """Return the seconds from each detected seizure's onset to the first detection of its event."""
        return [
            max(alarms.min(), period[0]) - onset
            for (onset, _), period in zip(self.seizures, self.tolerances, strict=True)
            if len(alarms := select_overlapping(events, period)[:, 3])
        ]

    def _overlap(self, events: np.ndarray, others: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        if not len(events) or not len(others):
            return np.zeros((len(events), len(shifts)), bool)
        mask = np.zeros(self.end - self.start, bool)
        for onset, end in others - self.start:
            mask[onset:end] = True
        sums = np.append(0, np.tile(mask, 2).cumsum())
        onsets = (events[:, :1] - self.start + shifts) % len(mask)
        return sums[onsets + np.diff(events)] > sums[onsets]


def list_stretches(table: pd.DataFrame, attributes: Mapping[str, Any], indices: np.ndarray) -> list[Stretch]:
    """Return the time that the ascending rows `indices` stand for. It includes the gaps between them."""
    paths, onsets, stretches = table.path.to_numpy(), table.onset.to_numpy(), []
    is_first = np.concatenate([[True], paths[1:] != paths[:-1], [True]])
    for rows in np.split(indices, np.flatnonzero((np.diff(indices) > 1) | is_first[indices[1:]]) + 1):
        path, stop = paths[rows[0]], rows[-1] + 1
        start = 0 if is_first[rows[0]] else round(onsets[rows[0]])
        end = max(start + 1, round(attributes["durations"][path] if is_first[stop] else onsets[stop]))
        stretches.append(
            Stretch(attributes["subjects"][path], path, rows, start, end, attributes["seizures"][path])
        )
    return stretches


def score_subjects(
    stretches: Sequence[Stretch], events: Iterable[np.ndarray], *, is_shifted: bool = False
) -> pd.DataFrame:
    """Return each subject's counts and scores, from the events of each stretch. 0 / 0 is NaN."""
    rows = [
        stretch.count_events(found, is_shifted=is_shifted)
        for stretch, found in zip(stretches, events, strict=True)
    ]
    codes, subjects = pd.factorize(np.array([stretch.subject for stretch in stretches], object))
    seizures, detected, false_alarms, days = counts = [
        np.bincount(codes, column) for column in np.transpose(rows)
    ]
    with np.errstate(invalid="ignore"):
        f1 = 2 * detected / (detected + false_alarms + seizures)
        scores = [f1, detected / seizures, detected / (detected + false_alarms), false_alarms / days]
    return pd.DataFrame(np.transpose([*counts, *scores]), subjects, [*COUNT_NAMES, *SCORE_NAMES])


def compute_shift_p_value(stretches: Sequence[Stretch], events: Sequence[Sequence[np.ndarray]]) -> float:
    """Return the probability of detecting as many seizures if each stretch's events are rotated at random.

    `events` has those of each seed for each stretch. Seeds share a rotation, so they add no evidence. The
    distribution is exact: the convolution of each stretch's counts over all its rotations.
    """
    counts = [
        np.vstack(
            [stretch.match_events(found, np.arange(stretch.end - stretch.start))[0] for found in seeds]
        ).sum(0)
        for stretch, seeds in zip(stretches, events, strict=True)
        if len(stretch.seizures)
    ]
    distribution = reduce(np.convolve, (np.bincount(row) / len(row) for row in counts), np.ones(1))
    return min(1.0, distribution[sum(row[0] for row in counts) :].sum())


def select_overlapping(events: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Return the rows of `events` that overlap `period`. Each begins with its onset and its end."""
    return events[(events[:, 0] < period[1]) & (events[:, 1] > period[0])]
