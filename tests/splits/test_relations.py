"""What follows from the indices of any splitter's folds."""

import numpy as np
import pandas as pd
import pytest

from stsenet.interfaces.splitter import Fold
from stsenet.splits.checks import check_folds
from stsenet.splits.relations import relate_folds
from stsenet_plugins.splitters.subjects import CrossSubject, WithinSubject


def create_table(targets, subject_count=4):
    table = pd.DataFrame({"subject": range(subject_count)}).merge(
        pd.DataFrame({"target": targets}), how="cross"
    )
    onsets = table.groupby("subject").cumcount().astype(float)
    return table.assign(session="", recording=table.subject, onset=onsets, time=onsets, stratum=table.target)


def hold_out(masks):
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]


def test_overlap_follows_from_the_indices():
    table = create_table(np.arange(40) % 2)
    for folds, expected in [
        (CrossSubject().split(table, 2), True),
        (WithinSubject().split(table, 5), False),
        (hold_out([table.subject == 0]), False),
        (hold_out([table.onset < 20, table.onset >= 20]), True),
    ]:
        assert relate_folds(table, folds)["has_overlap"] == expected


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (np.repeat([0, 1], 50), True),
        (np.repeat([0, 1, 0, 1], 25), True),
        (np.random.default_rng(0).integers(2, size=100), False),
        (np.arange(100) // 5 % 2, False),
    ],
)
def test_blocks_of_time_confound_folds_within_a_subject_alone(targets, expected):
    table = create_table(targets)
    assert relate_folds(table, WithinSubject().split(table, 5))["is_confounded_with_time"] == expected
    assert not relate_folds(table, CrossSubject().split(table, 2))["is_confounded_with_time"]


@pytest.mark.parametrize("has_clock", [True, False])
def test_consecutive_files_form_one_block(has_clock):
    table = create_table(np.repeat([0, 1], 50), 1)
    table = table.assign(recording=table.onset // 5, onset=table.onset % 5)
    table["time"] = table.time if has_clock else np.nan
    assert relate_folds(table, WithinSubject().split(table, 5))["is_confounded_with_time"]


def test_a_number_that_grows_with_time_is_confounded():
    for targets, expected in [(np.arange(100.0), True), (np.random.default_rng(0).random(100), False)]:
        table = create_table(targets).assign(stratum=0)
        assert relate_folds(table, WithinSubject().split(table, 5))["is_confounded_with_time"] == expected


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([], "one Fold or more"),
        ([Fold([0, 1], [1, 2])], "both trains and tests"),
        ([Fold([0], [1]), Fold([2], [1])], "held out twice"),
        ([Fold([0], [4])], "from 0 to 3"),
        ([Fold([True, False], [2])], "integer"),
        ([Fold(np.arange(0), [2])], "no window to train"),
        ([Fold([0], [1], 1), Fold([1], [0])], "same number"),
    ],
)
def test_invalid_folds_are_refused(folds, message):
    with pytest.raises(ValueError, match=message):
        check_folds(folds, 4)
