"""Split a patient's windows into training and test time, with a fold for each lead seizure."""

from itertools import pairwise

import numpy as np
import pandas as pd

from stsenet.data.labels.seizures.chbmit import identify_person
from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.interfaces.splitter import Fold, Splitter
from stsenet.seizures.labels import Labels

MIN_INTERICTAL_HOURS = 1.0  # to train on, in each fold
INTERICTAL_HINT = "Lower prediction.interictal_distance_min, or add recordings."


class SeizureSplitter(Splitter):
    """Makes a fold for each lead seizure that can be tested. `labels` describe the rows of the table."""

    def __init__(self, labels: Labels) -> None:
        check_data(labels, seizure_count=2)
        self.labels = labels


class LeaveOneSeizureOutSplitter(SeizureSplitter):
    """Tests on one seizure and one contiguous share of the interictal time, and trains on the rest."""

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        labels = self.labels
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

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        labels = self.labels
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


class PooledSplitter(SeizureSplitter):
    """Divides each fold that `splitter` makes of several patients into a fold for each held-out seizure."""

    def __init__(self, labels: Labels, splitter: Splitter) -> None:
        super().__init__(labels)
        self.splitter, self.description = splitter, splitter.description

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        labels, folds = self.labels, []
        for train, test, _ in self.splitter.split(merge_cases(table), fold_count):
            for _, windows in pd.Series(np.sort(test)).groupby(labels.subjects[np.sort(test)]):
                leads = labels.find_leads(windows.to_numpy())
                shares = np.array_split(np.intersect1d(labels.interictal, windows), len(leads) or 1)
                pairs = zip(leads, shares, strict=False)
                folds += [_create_fold(labels, lead, share, np.sort(train)) for lead, share in pairs]
        return folds


SPLITTERS: dict[str, type[SeizureSplitter]] = {
    "leave-one-seizure-out": LeaveOneSeizureOutSplitter,
    "chronological": ChronologicalSplitter,
}


def merge_cases(table: pd.DataFrame) -> pd.DataFrame:
    """Give the patients who are one person one subject, so that a splitter holds them out together."""
    return table.assign(subject=table.subject.map(identify_person))


def check_data(labels: Labels, seizure_count: int) -> None:
    """Refuse a patient with under `seizure_count` usable lead seizures, or too little interictal time."""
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
    if not labels.find_leads(train):
        raise ValueError("The margin leaves a fold no seizure to train on. Lower prediction.margin_min.")
    return Fold(train.astype(np.int32), test.astype(np.int32))


def _sum_interictal_hours(labels: Labels, windows: np.ndarray) -> float:
    return labels.sum_hours(windows[labels.is_interictal[windows]])
