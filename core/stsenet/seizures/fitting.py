"""Fit one fold of seizure prediction, with any model."""

from typing import NamedTuple

import numpy as np

from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.interval import FoldTrainer, Intervals, Learner, Scorer
from stsenet.seizures.labels import Labels


class FittedFold(NamedTuple):
    """A model with its alarm rule."""

    scorer: Scorer  # as the learner returned it from its last call
    rule: AlarmRule
    growth: list[list[float]]  # (1 + rounds that grew, training seizures): the intervals in minutes


def fit_seizure_fold(learner: Learner, labels: Labels, train: np.ndarray, seed: int) -> FittedFold:
    """Fit a model, its preictal interval and its threshold on the windows at `train`.

    `learner` is called at most ``2 * max_rounds + 1`` times. `seed` decides the subsampling of the windows.
    """
    protocol, trainer = labels.protocol, FoldTrainer(learner, labels, train, seed)
    history: list[Intervals] = [dict.fromkeys(trainer.seizures, float(protocol.shortest_min))]
    for _ in range(protocol.max_rounds):
        validation = trainer.cross_validate(history[-1])
        grown = validation.grow_intervals(history[-1]) if protocol.preictal_min == "learn" else history[-1]
        if grown == history[-1]:
            break
        history.append(grown)
    scorer = trainer.fit_model(history[-1], trainer.interictal)
    growth = [list(intervals.values()) for intervals in history]
    return FittedFold(scorer, validation.choose_alarm_rule(history[-1]), growth)
