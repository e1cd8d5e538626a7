"""Refuse folds that would leak, or that a model could not learn from."""

from collections.abc import Sequence

import numpy as np

from stsenet.data.windows.plan import DatasetPlan
from stsenet.interfaces.splitter import Fold


def check_folds(folds: Sequence[Fold], window_count: int) -> None:
    """Raise ``ValueError`` unless `folds` index the windows, and hold each out once at most."""
    if not (isinstance(folds, list) and folds and all(isinstance(fold, Fold) for fold in folds)):
        raise ValueError(f"A splitter must return a list of one Fold or more, not {folds!r:.60}.")
    for index, (train, test, _) in enumerate(folds):
        for rows in map(np.asarray, (train, test)):
            if (
                rows.ndim != 1
                or rows.dtype.kind not in "iu"
                or not ((rows >= 0) & (rows < window_count)).all()
            ):
                raise ValueError(f"Fold {index} must hold integer row indices from 0 to {window_count - 1}.")
        if not len(train) or not len(test):
            raise ValueError(f"Fold {index} has no window to {'test' if len(train) else 'train'} on.")
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(f"Fold {index} both trains and tests on the window {shared[0]}.")
    test_counts = np.bincount(np.concatenate([fold.test for fold in folds]).astype(int))
    if test_counts.max() > 1:
        raise ValueError(f"The window {test_counts.argmax()} is held out twice, so it would count twice.")
    numbers = [index if fold.number is None else fold.number for index, fold in enumerate(folds)]
    if len(set(numbers)) < len(numbers):
        raise ValueError("Two folds have the same number.")


def check_training_targets(plan: DatasetPlan, fold: Fold, margin_s: float) -> None:
    """Refuse a fold that lacks a class, or any difference between targets, to train on."""
    targets = set(plan.metadata.target.iloc[fold.train])
    absent = [label for index, label in enumerate(plan.objective.labels) if index not in targets]
    if absent or len(targets) < 2:
        subjects = ", ".join(plan.metadata.subject.iloc[fold.test].unique()[:8])
        lacking = f"no window of the class {absent[0]!r}" if absent else "fewer than two different labels"
        raise ValueError(
            f"{f'The fold that tests {subjects}' if subjects else 'The study'} has {lacking} to train on, so "
            "its model could not learn. Add recordings, leave out that class or subject, or choose another "
            f"`split` or `folds`. Windows within {margin_s:g} s of a test window do not count."
        )
