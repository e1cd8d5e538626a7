"""Each splitter on metadata alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stsenet.interfaces.splitter import Fold
from stsenet.splits.margin import remove_neighbours
from stsenet_plugins.splitters.chronological import Chronological
from stsenet_plugins.splitters.columns import CrossSession, Predefined
from stsenet_plugins.splitters.subjects import CrossSubject, WithinSubject


def make_folds(splitter_type, metadata, fold_count=None):
    return splitter_type().split(metadata.assign(stratum=metadata.target), fold_count)


def create_metadata(subject_count=3, session_count=2, window_count=20, step_s=2.0):
    index = pd.MultiIndex.from_product(
        [
            [f"s{i}" for i in range(subject_count)],
            map(str, range(session_count)),
            step_s * np.arange(window_count),
        ],
        names=["subject", "session", "onset"],
    )
    metadata = index.to_frame(index=False).assign(split="", fold="")
    metadata["path"] = metadata.subject + "-" + metadata.session
    return metadata.assign(recording=pd.factorize(metadata.path)[0], target=np.arange(len(metadata)) % 2)


@pytest.mark.parametrize(
    ("splitter", "fold_count"), [(CrossSubject, 3), (WithinSubject, 4), (CrossSession, None)]
)
def test_every_window_is_tested_once_and_never_by_a_model_that_trained_on_it(splitter, fold_count):
    metadata = create_metadata()
    folds = make_folds(splitter, metadata, fold_count)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(metadata.index)
    for fold in folds:
        assert not np.intersect1d(fold.train, fold.test).size
        trained, tested = (set(metadata.subject[rows]) for rows in (fold.train, fold.test))
        assert trained.isdisjoint(tested) if splitter is CrossSubject else trained == tested


def test_subjects_with_one_class_are_spread_over_the_folds():
    metadata = create_metadata(subject_count=8)
    metadata["target"] = metadata.subject.isin(["s0", "s1", "s4", "s5"]) * 1
    assert [metadata.target[fold.test].mean() for fold in make_folds(CrossSubject, metadata, 4)] == [0.5] * 4


def test_blocks_within_a_subject_are_contiguous():
    assert all((np.diff(fold.test) == 1).all() for fold in make_folds(WithinSubject, create_metadata(), 5))


def test_a_subject_with_a_file_for_each_class_has_both_in_every_block():
    metadata = create_metadata(subject_count=1)
    metadata["target"] = metadata.recording
    for fold in make_folds(WithinSubject, metadata, 4):
        assert metadata.target[fold.test].tolist() == [0] * 5 + [1] * 5
        assert (np.diff(fold.test) > 1).sum() == 1


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(0, 2**32 - 1), st.floats(0.1, 20))
def test_the_margin_equals_its_definition(seed, distance_s):
    rng, metadata = np.random.default_rng(seed), create_metadata(subject_count=1)
    metadata["onset"] = rng.uniform(0, 100, len(metadata))
    is_test = rng.random(len(metadata)) < 0.15
    fold = Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))
    ranks, onsets = metadata.groupby("recording").onset.rank(), metadata.onset
    expected = [
        row
        for row in fold.train
        if all(
            abs(onsets[row] - onsets[other]) >= distance_s and abs(ranks[row] - ranks[other]) > 1
            for other in fold.test
            if metadata.recording[row] == metadata.recording[other]
        )
    ]
    assert remove_neighbours(metadata, fold, distance_s).train.tolist() == expected


def test_predefined_folds_keep_their_numbers():
    metadata = create_metadata()
    folds = make_folds(
        Predefined, metadata.assign(fold=metadata.subject.map({"s0": "10", "s1": "2", "s2": "2"}))
    )
    assert [(fold.number, len(fold.test)) for fold in folds] == [(2, 80), (10, 40)]
    [fold] = make_folds(
        Predefined, metadata.assign(split=np.where(metadata.subject == "s1", "test", "train"))
    )
    assert set(metadata.subject[fold.test]) == {"s1"}


@pytest.mark.parametrize(
    ("splitter", "fold_count", "changes", "message"),
    [
        (CrossSubject, 4, {}, r"fewer subjects \(3\) than folds \(4\)"),
        (CrossSubject, 2, {"subject": "s"}, "within-subject"),
        (WithinSubject, 50, {}, r"'s0' has too few windows \(40\)"),
        (Chronological, 2, {"time": np.nan}, "recordings of 's0' is unknown"),
        (Chronological, 2, {"time": range(120), "target": ([0] * 39 + [1]) * 3}, "nothing left to test"),
        (CrossSession, None, {"session": ""}, "column called 'session'"),
        (CrossSession, None, {"session": "1"}, "'s0' has one"),
        (Predefined, None, {}, "neither"),
        (Predefined, None, {"split": "test", "fold": "1"}, "both"),
        (Predefined, None, {"split": "train"}, "every window is 'train'"),
        (Predefined, None, {"fold": ["1", "2", ""] * 40}, "fold of s0-0 is empty"),
    ],
)
def test_a_split_that_cannot_work_is_refused(splitter, fold_count, changes, message):
    with pytest.raises(ValueError, match=message):
        make_folds(splitter, create_metadata().assign(**changes), fold_count)


def test_chronological_folds_train_only_on_the_past_once_it_has_each_class():
    metadata = create_metadata()
    metadata["time"] = metadata.onset + 100 * (metadata.session == "0")  # the second file comes first
    metadata["target"] = (metadata.time >= 30) * 1
    folds = make_folds(Chronological, metadata, 3)
    assert [len(fold.train) for fold in folds] == [16, 24, 32] * 3
    assert all(metadata.time[fold.train].max() < metadata.time[fold.test].min() for fold in folds)
    by_name = make_folds(partial(Chronological, by_name=True), create_metadata().assign(time=np.nan), 3)
    assert [fold.test[0] for fold in by_name[:3]] == [10, 20, 30]


def test_whole_recordings_need_each_class_in_two_of_them():
    metadata, splitter_type = create_metadata(1, 6), partial(WithinSubject, whole_recordings=True)
    metadata["target"] *= metadata.recording.isin([0, 2])
    assert [metadata.target[fold.test].sum() for fold in make_folds(splitter_type, metadata, 2)] == [10, 10]
    with pytest.raises(ValueError, match="only one recording"):
        make_folds(splitter_type, metadata[metadata.recording > 0], 2)
