"""The file of a dataset's windows."""

import pickle

import mne
import numpy as np
import pytest

from stsenet.data.windows.store import write_dataset
from stsenet.study.config import load_study
from stsenet.study.planner import plan_study


@pytest.fixture
def plan(table):
    return plan_study(load_study(table, default_variants=False)).datasets[0].plan


def test_each_stored_window_is_the_one_that_its_metadata_names(plan, tmp_path):
    dataset = write_dataset(plan, plan.windowing, tmp_path)
    for index in (0, 13, len(plan.metadata) - 1):
        row = plan.metadata.iloc[index]
        raw = mne.io.read_raw_edf(row.path, verbose="error")
        start = round(row.onset * 64)
        expected = raw.get_data(list(plan.windowing.channels), start, start + 256, units="uV")
        np.testing.assert_allclose(
            dataset.windows[index], expected - expected.mean(1, keepdims=True), atol=1e-4
        )


def test_a_dataset_pickles_without_its_samples(plan, tmp_path):
    dataset = write_dataset(plan, plan.windowing, tmp_path)
    content = pickle.dumps(dataset)
    assert len(content) < dataset.windows.nbytes / 10
    np.testing.assert_array_equal(pickle.loads(content).windows, dataset.windows)


def test_the_digest_needs_no_file(plan, tmp_path):
    assert (
        write_dataset(plan, plan.windowing, None).digest
        == write_dataset(plan, plan.windowing, tmp_path).digest
    )
