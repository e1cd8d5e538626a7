"""The steps on channels against MNE."""

import mne
import numpy as np
import pytest

from stsenet.data.io.readers import open_recording
from stsenet.data.windows.windowing import Windowing

NAMES = ["Fp1", "F7", "T3", "Cz", "Pz"]
SAMPLES = np.random.default_rng(0).normal(0, 20, (5, 128))


def create_raw():
    return mne.io.RawArray(SAMPLES * 1e-6, mne.create_info(NAMES, 64, "eeg"), verbose="error")


def apply_steps(*steps):
    recording = open_recording(create_raw())
    windowing = Windowing(recording.channels, 64, 2, 2, steps)
    [(_, [window])] = windowing.read(recording)
    return windowing.output_channels, window


def assert_equals_raw(window, raw):
    expected = raw.get_data(units="uV")
    np.testing.assert_allclose(window, expected - expected.mean(axis=1, keepdims=True), atol=1e-4)


def test_average_reference():
    _, window = apply_steps({"use": "average-reference"})
    assert_equals_raw(window, create_raw().set_eeg_reference("average", verbose="error"))


@pytest.mark.parametrize("pairs", [None, ["fp1-F7", ["F7", "T3"], "Cz - Pz"]])
def test_bipolar(pairs):
    channels, window = apply_steps({"use": "bipolar", "pairs": pairs})
    assert channels == ("FP1-F7", "F7-T7", "CZ-PZ")
    anodes, cathodes = ["Fp1", "F7", "Cz"], ["F7", "T3", "Pz"]
    assert_equals_raw(window, mne.set_bipolar_reference(create_raw(), anodes, cathodes, verbose="error"))


def test_steps_run_in_order():
    selection, reference = {"use": "select-channels", "channels": ["Cz", "T3"]}, {"use": "average-reference"}
    channels, window = apply_steps(selection, reference)
    assert channels == ("CZ", "T7")
    assert_equals_raw(window, create_raw().pick(["Cz", "T3"]).set_eeg_reference(verbose="error"))
    _, window = apply_steps(reference, {"use": "select-channels", "exclude": ["Fp1", "F7", "Pz"]})
    assert_equals_raw(window, create_raw().set_eeg_reference(verbose="error").pick(["T3", "Cz"]))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"use": "select-channels", "channels": ["Czz"]}], "no channel 'Czz'. Did you mean 'CZ'"),
        ([{"use": "select-channels", "channels": ["Cz", "CZ"]}], "each once"),
        ([{"use": "select-channels", "exclude": NAMES}], "one channel or more"),
        ([{"use": "select-channels"}], "either"),
        ([{"use": "bipolar", "pairs": ["Cz", "Pz"]}], "no pair"),
        ([{"use": "bipolar", "pairs": ["Cz-Cz"]}], "twice"),
        ([{"use": "bipolar"}, {"use": "bipolar"}], "no pair of the longitudinal"),
        ([{"use": "select-channels", "channels": ["Cz"]}, {"use": "average-reference"}], "two channels"),
    ],
)
def test_invalid_options(steps, message):
    with pytest.raises(ValueError, match=message):
        apply_steps(*steps)
