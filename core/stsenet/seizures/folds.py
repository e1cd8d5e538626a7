"""Split a patient's windows into training and test time.

A fold's attributes are ``held_out``, the (onset, end) of its test seizure, and ``train_seizures``.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.splits.splitter import Fold, Splitter

MIN_INTERICTAL_HOURS = 1.0  # to train on, in each fold
INTERICTAL_HINT = "Lower prediction.interictal_distance_min, or add recordings."


@dataclass(frozen=True)
class SeizureSplitter(Splitter):
    """Makes a fold for each lead seizure that can be tested.

    The metadata needs the column ``time``: when each window starts, in seconds on the clock of `seizures`.
    """

    seizures: Sequence[Seizure]
    window_s: float
    protocol: Protocol

    def split(self, metadata: pd.DataFrame) -> list[Fold]:
        labels = Labels(self.seizures, metadata["time"].to_numpy(), self.window_s, self.protocol)
        _check_data(labels, seizure_count=2)
        return self._create_folds(labels)

    @abstractmethod
    def _create_folds(self, labels: Labels) -> list[Fold]: ...


class LeaveOneSeizureOutSplitter(SeizureSplitter):
    """Tests on one seizure and one contiguous share of the interictal time, and trains on the rest."""

    def _create_folds(self, labels: Labels) -> list[Fold]:
        all_windows = np.arange(len(labels.starts))
        shares = np.array_split(labels.interictal, len(labels.usable_leads))
        folds = [
            _create_fold(labels, lead, share, all_windows)
            for lead, share in zip(labels.usable_leads, shares, strict=True)
        ]
        if (hours := min(_sum_interictal_hours(labels, fold.train) for fold in folds)) < MIN_INTERICTAL_HOURS:
            raise ValueError(
                f"Too little interictal time: {labels.sum_hours(labels.interictal):.2f} h leave a fold "
                f"{hours:.2f} h to train on, and it takes {MIN_INTERICTAL_HOURS:g} h. {INTERICTAL_HINT}"
            )
        return folds


class ChronologicalSplitter(SeizureSplitter):
    """Trains up to a seizure, and tests from there to the next one. The last fold tests to the end."""

    def _create_folds(self, labels: Labels) -> list[Fold]:
        folds, leads = [], labels.usable_leads
        for previous, lead in pairwise(leads):
            stop = np.inf if lead == leads[-1] else lead.onset
            share = np.intersect1d(labels.interictal, labels.select_between(previous.end, stop))
            fold = _create_fold(labels, lead, share, labels.select_between(-np.inf, previous.onset))
            if _sum_interictal_hours(labels, fold.train) >= MIN_INTERICTAL_HOURS:
                folds.append(fold)
        if not any(_sum_interictal_hours(labels, fold.test) for fold in folds):
            raise ValueError(
                "No seizure has an earlier seizure and an hour of interictal time before that to train on, "
                f"with interictal time left to test on. {INTERICTAL_HINT}"
            )
        return folds


SPLITTERS: dict[str, type[SeizureSplitter]] = {
    "leave-one-seizure-out": LeaveOneSeizureOutSplitter,
    "chronological": ChronologicalSplitter,
}


def make_folds(
    seizures: Sequence[Seizure], times: np.ndarray, window_s: float, protocol: Protocol
) -> list[Fold]:
    """Split with the splitter that `protocol.folds` names. The parameters are those of `Labels`."""
    return SPLITTERS[protocol.folds](seizures, window_s, protocol).split(pd.DataFrame({"time": times}))


def create_training_fold(labels: Labels) -> Fold:
    """Return the fold that trains on all windows, and has no test time."""
    _check_data(labels, seizure_count=1)
    train_seizures = [list(lead) for lead in labels.usable_leads]
    return Fold(np.arange(len(labels.starts)), np.arange(0), {"train_seizures": train_seizures})


def _check_data(labels: Labels, seizure_count: int) -> None:
    if len(labels.usable_leads) < seizure_count:
        raise ValueError(
            f"Too few seizures: {len(labels.usable_leads)} of {len(labels.leads)} lead seizures have "
            f"preictal time on record, and it takes {seizure_count}. Check that the seizures are marked, or "
            "add recordings."
        )
    if (hours := labels.sum_hours(labels.interictal)) < MIN_INTERICTAL_HOURS:
        raise ValueError(
            f"Too little interictal time: {hours:.2f} h, and training alone takes "
            f"{MIN_INTERICTAL_HOURS:g} h. {INTERICTAL_HINT}"
        )


def _create_fold(labels: Labels, lead: Seizure, share: np.ndarray, available: np.ndarray) -> Fold:
    test = np.union1d(labels.select_preseizure(lead), share)
    train = labels.select_distant(available, test)
    is_train = np.bincount(train, minlength=len(labels.starts)) > 0
    train_seizures = [
        list(other)
        for other in labels.usable_leads
        if is_train[labels.select_preictal(other, labels.protocol.shortest_min)].any()
    ]
    if not train_seizures:
        raise ValueError("The margin leaves a fold no seizure to train on. Lower prediction.margin_min.")
    attributes = {"held_out": list(lead), "train_seizures": train_seizures}
    return Fold(train.astype(np.int32), test.astype(np.int32), attributes)


def _sum_interictal_hours(labels: Labels, windows: np.ndarray) -> float:
    return labels.sum_hours(windows[labels.is_interictal[windows]])
