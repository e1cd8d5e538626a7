"""Release 0.2.0 wrote the files in format-2, from simulated EEG. Do not regenerate them."""

import pickle
import runpy
import sys
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import ROOT

FORMAT_2 = Path(__file__).with_name("format-2")


def create_signal(channel_count, sample_count):
    """A broadband signal in volts that does not depend on a random number generator's version."""
    indices = np.arange(channel_count * sample_count, dtype=float).reshape(channel_count, -1)
    return 1e-6 * (25 * np.sin(indices**2 % 1009) + 12 * np.sin(indices / 3) * np.sin(indices / 997))


def create_raw(volts, channels):
    return mne.io.RawArray(volts, mne.create_info(channels, 100, "eeg"), verbose="error")


WINDOWS = create_signal(48, 128).reshape(24, 2, 128)


@pytest.fixture(params=["as written", "saved again"])
def load_model(request, tmp_path):
    def load_model(name):
        if request.param == "as written":
            return stsenet.load(FORMAT_2 / name)
        stsenet.save(stsenet.load(FORMAT_2 / name), tmp_path)
        return stsenet.load(tmp_path)

    return load_model


@pytest.fixture
def convert_pickle(tmp_path, monkeypatch):
    def convert_pickle(path):
        monkeypatch.setattr(sys, "argv", ["convert_classifier.py", str(path), str(tmp_path / "model")])
        runpy.run_path(ROOT / "docs/examples/convert_classifier.py", run_name="__main__")
        return stsenet.load(tmp_path / "model")

    return convert_pickle


def assert_same_predictions(model, raw, name):
    expected = pd.read_csv(FORMAT_2 / name / "expected.csv")
    actual = stsenet.predict(model, raw)[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["paper", "recommended", "filters", "wide-transitions", "regression", "eegnet"]
)
def test_a_model_gives_the_same_predictions(load_model, name):
    assert_same_predictions(load_model(name), create_raw(create_signal(2, 1200), ["C3", "C4"]), name)


def test_a_seizure_predictor_with_ica_gives_the_same_alarms(load_model):
    seconds = np.arange(42_000) / 100
    volts = create_signal(2, len(seconds)) + 60e-6 * np.sin(2 * np.pi * 6 * seconds) * seconds / 420
    assert_same_predictions(load_model("ica-alarm"), create_raw(volts, ["C3", "CZ"]), "ica-alarm")


def test_a_classifier_of_arrays_keeps_its_unit(load_model):
    model, expected = load_model("arrays"), np.loadtxt(FORMAT_2 / "arrays/expected.csv", delimiter=",")
    np.testing.assert_allclose(model.predict_proba(WINDOWS[:6]), expected, atol=1e-5)
    assert model.labels == [0, 1, 2]
    with pytest.raises(ValueError, match="unit"):
        model.predict(1e6 * WINDOWS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["riemann-arrays.pickle", "riemann-epochs.pickle", "network-arrays.joblib"])
def test_a_pickled_classifier_is_converted(convert_pickle, name):
    path, inputs = FORMAT_2 / "pickles" / name, WINDOWS
    if "epochs" in name:  # with named bands and ICA
        inputs = mne.EpochsArray(WINDOWS, mne.create_info(["C3", "C4"], 64, "eeg"), verbose="error")
    model, expected = convert_pickle(path), np.loadtxt(path.with_suffix(".csv"), delimiter=",")
    np.testing.assert_allclose(model.predict_proba(inputs)[:6], expected, atol=1e-5)
    assert model.labels == ["a", "b", "c"]


def test_a_pickle_of_something_else_is_refused(convert_pickle, tmp_path):
    (tmp_path / "list.pickle").write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="holds no fitted Classifier"):
        convert_pickle(tmp_path / "list.pickle")
