"""A store computes each window once, and survives other writers, truncation and a full disk."""

import errno
import os
import signal
import sys
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from loky import ProcessPoolExecutor

from stsenet.data.windows.dataset import WindowDataset
from stsenet.training.feature_store import MAX_SLOT_COUNT, FeatureStore, has_feature_store

WINDOW_COUNT = 6400
INDICES = np.arange(WINDOW_COUNT)
WINDOWS = np.random.default_rng(0).standard_normal((WINDOW_COUNT, 2, 8), dtype=np.float32)


class CountedSquare:
    window_count = 0

    def __call__(self, windows):
        self.window_count += len(windows)
        return windows**2


@pytest.fixture
def dataset(tmp_path):
    np.save(tmp_path / "windows.npy", WINDOWS)
    return WindowDataset(tmp_path / "windows.npy", None, 8, None, digest="samples")


def read_features(dataset, indices, compute=np.square, key="key"):
    return np.concatenate(
        list(FeatureStore(dataset, key, compute).iterate_features(np.array_split(indices, 7)))
    )


def count_computed_windows(dataset, indices, **options):
    """Check the features, and return the number of windows computed besides the probe."""
    compute = CountedSquare()
    assert np.array_equal(read_features(dataset, indices, compute, **options), WINDOWS[indices] ** 2)
    return compute.window_count - 1


def test_windows_are_computed_once_for_each_key_and_digest(dataset):
    assert count_computed_windows(dataset, INDICES[:1600]) == 1600
    assert count_computed_windows(dataset, INDICES[::-1]) == WINDOW_COUNT - 1600
    assert count_computed_windows(dataset, np.array([5, 5, 3])) == 0
    assert count_computed_windows(dataset, INDICES, key="other") == WINDOW_COUNT
    assert count_computed_windows(replace(dataset, digest="other"), INDICES) == WINDOW_COUNT


def test_another_function_under_the_same_key_gets_another_file(dataset):
    read_features(dataset, INDICES)
    assert np.array_equal(read_features(dataset, INDICES, np.negative), -WINDOWS)


@pytest.mark.parametrize("stride", [7, MAX_SLOT_COUNT, 30])
def test_evenly_spaced_windows_cost_less_than_twice_their_number(dataset, stride):
    assert count_computed_windows(dataset, INDICES[::stride]) < 2 * WINDOW_COUNT / stride


def test_a_window_has_the_same_batch_position_and_size_in_every_request(dataset):
    def describe_position(windows):
        return np.array([[position, len(windows)] for position in range(len(windows))])

    expected = read_features(dataset, INDICES, describe_position, "all")
    assert np.array_equal(read_features(dataset, INDICES[5::37], describe_position), expected[5::37])


def test_truncated_and_overwritten_records_are_computed_again(dataset):
    read_features(dataset, INDICES)
    (path,) = dataset.source.parent.glob("*.features")
    os.truncate(path, path.stat().st_size // 2 + 5)
    with path.open("r+b") as file:
        file.write(bytes(10))
    assert WINDOW_COUNT / 2 < count_computed_windows(dataset, INDICES) <= WINDOW_COUNT / 2 + MAX_SLOT_COUNT
    assert count_computed_windows(dataset, INDICES) == 0


def test_a_file_may_be_truncated_between_batches(dataset):
    store = FeatureStore(dataset, "key", np.square)
    batches = store.iterate_features([INDICES[:9], INDICES[9:50]])
    next(batches)
    os.truncate(store.path, 0)
    assert np.array_equal(next(batches), WINDOWS[9:50] ** 2)


def test_concurrent_processes_complete_one_file(dataset):
    def write_together(barrier, indices):
        store = FeatureStore(dataset, "key", np.square)
        barrier.wait(timeout=120)
        return next(store.iterate_features([indices]))

    requests = [INDICES, INDICES[::-3]]
    with get_context("spawn").Manager() as manager, ProcessPoolExecutor(2) as pool:
        results = list(pool.map(write_together, [manager.Barrier(2)] * 2, requests))
    for indices, features in zip(requests, results, strict=True):
        assert np.array_equal(features, WINDOWS[indices] ** 2)
    assert count_computed_windows(dataset, INDICES) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failed_write_names_the_directory_and_leaves_a_usable_file(dataset):
    import resource

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_001, limits[1]))
    try:
        with pytest.raises(ValueError, match=os.strerror(errno.EFBIG)) as error:
            read_features(dataset, INDICES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert str(dataset.source.parent) in str(error.value)
    assert count_computed_windows(dataset, INDICES) > 0


def test_only_a_file_with_a_digest_has_a_store():
    dataset = WindowDataset(Path("windows.npy"), None, 8, None, digest="samples")
    assert has_feature_store(dataset)
    assert not has_feature_store(replace(dataset, source=WINDOWS))
    assert not has_feature_store(replace(dataset, digest=""))
