"""Splitters that make any number of folds, across subjects or within each."""

import numpy as np
import pandas as pd

from stsenet.interfaces.splitter import Fold, Splitter, assign_blocks

CROSS_SUBJECT_FOLD_COUNT = 10  # docs/statistics.md gives the simulation that chose it
WITHIN_SUBJECT_FOLD_COUNT = 5


class CrossSubject(Splitter):
    """Sorts the subjects by their targets, and assigns the i-th to fold i mod `folds`.

    That spreads each class, or the range of a continuous target, over the folds.
    """

    description = (
        "Models were evaluated by {fold_count}-fold cross-validation across subjects, so that no subject "
        "was in both the training set and the test set."
    )

    def get_default_fold_count(self, table: pd.DataFrame) -> int:
        return max(2, min(CROSS_SUBJECT_FOLD_COUNT, table.subject.nunique()))

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        assert fold_count is not None
        targets = {
            subject: sorted(set(rows)) for subject, rows in table.groupby("subject", sort=False).target
        }
        if len(targets) < fold_count:
            raise ValueError(
                f"There are fewer subjects ({len(targets)}) than folds ({fold_count}), and a fold holds "
                "out whole subjects. "
                + ("Lower `folds`." if len(targets) > 1 else "Add subjects, or use `split: within-subject`.")
            )
        subjects = sorted(targets, key=targets.__getitem__)
        masks = (table.subject.isin(subjects[index::fold_count]) for index in range(fold_count))
        return [Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]


class WithinSubject(Splitter):
    """Cuts each subject's windows, in time order, into `folds` contiguous blocks.

    If a block would lack one of the subject's classes, the windows of each class are cut separately. With
    `whole_recordings`, each fold holds out whole recordings instead, and there are at most `folds`.
    """

    description = (
        "Models were evaluated within each subject by cross-validation over {fold_count} contiguous blocks "
        "of time, and windows next to a test block were left out of training."
    )

    def __init__(self, *, whole_recordings: bool = False) -> None:
        self.whole_recordings = whole_recordings
        if whole_recordings:
            self.description = (
                "Models were tested on whole recordings after training on the same subject's others."
            )

    def get_default_fold_count(self, table: pd.DataFrame) -> int:
        return WITHIN_SUBJECT_FOLD_COUNT

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        assert fold_count is not None
        folds = []
        for subject, rows in table.groupby("subject", sort=False):
            if self.whole_recordings:
                folds += _hold_out_recordings(rows, fold_count)
                continue
            rows = rows.sort_values(["recording", "onset"], kind="stable")
            blocks = assign_blocks(np.zeros(len(rows)), fold_count)
            if rows.stratum.groupby(blocks).nunique().min() < rows.stratum.nunique():
                blocks = assign_blocks(rows.stratum.to_numpy(), fold_count)
            if len(set(blocks)) < fold_count:
                raise ValueError(
                    f"The subject {subject!r} has too few windows ({len(rows)}) for {fold_count} folds. "
                    "Lower `folds` or data.window_s, or leave the subject out."
                )
            folds += [
                Fold(np.sort(rows.index[blocks != block]), np.sort(rows.index[blocks == block]))
                for block in range(fold_count)
            ]
        return folds


def _hold_out_recordings(rows: pd.DataFrame, fold_count: int) -> list[Fold]:
    """Return the folds of one subject."""
    recordings = rows.groupby("recording").stratum.max().sort_values(kind="stable").index
    if rows.groupby("stratum").recording.nunique().min() < 2:
        raise ValueError(
            f"The subject {rows.subject.iloc[0]!r} has a class in only one recording, so no model could both "
            "learn it and be tested on it. Leave that subject out, or write "
            "`split: {use: within-subject, whole_recordings: false}`."
        )
    masks = (
        rows.recording.isin(recordings[index::fold_count])
        for index in range(min(fold_count, len(recordings)))
    )
    return [Fold(np.asarray(rows.index[~is_test]), np.asarray(rows.index[is_test])) for is_test in masks]
