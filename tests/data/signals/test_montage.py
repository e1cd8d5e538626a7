import mne
import numpy as np
import pytest

from input_files import create_raw, create_signal, write_edf
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import open_recording
from stsenet.data.signals.montage import BIPOLAR_CHANNELS, choose_detection_montage, create_montage_matrix

ELECTRODES = [
    "Fp1",
    "F7",
    "T3",
    "T5",
    "O1",
    "F3",
    "C3",
    "P3",
    "Fp2",
    "F4",
    "C4",
    "P4",
    "O2",
    "F8",
    "T4",
    "T6",
    "Fz",
    "Cz",
    "Pz",
]


def open_signal(labels, types="eeg", signal=None):
    signal = create_signal(channel_count=len(labels)) if signal is None else signal
    return open_recording(create_raw(signal, labels, types)), signal


@pytest.mark.parametrize("template", ["{}", "EEG {}-REF", "{}-LE", "{}-Avg", "{}-CS2"])
def test_the_double_banana_equals_that_of_mne(template):
    labels = [template.format(name) for name in ELECTRODES]
    recording, signal = open_signal(labels)
    modern = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
    raw = create_raw(signal, [modern.get(name, name.upper()) for name in ELECTRODES])
    anodes, cathodes = map(list, zip(*(name.split("-") for name in BIPOLAR_CHANNELS), strict=True))
    expected = mne.set_bipolar_reference(raw, anodes, cathodes, verbose="error").get_data(units="uV")
    assert len(BIPOLAR_CHANNELS) == 18
    np.testing.assert_allclose(recording.read(BIPOLAR_CHANNELS, 5, 99), expected[:, 5:99], atol=1e-9)
    np.testing.assert_allclose(create_montage_matrix(labels, BIPOLAR_CHANNELS) @ signal, expected, atol=1e-9)
    assert {channel.reference for channel in recording.require_channels(BIPOLAR_CHANNELS)} == {""}
    assert recording.list_unused_channels(BIPOLAR_CHANNELS) == {}


def test_a_stored_channel_is_preferred_and_a_reversed_one_is_negated():
    labels = ["F7", "T7", "F7-T7", "T5-T3"]
    recording, signal = open_signal(labels)
    names, expected = ["F7-T7", "T7-P7", "P7-T7", "T7"], [signal[2], -signal[3], signal[3], signal[1]]
    np.testing.assert_allclose(recording.read(names, 0, signal.shape[1]), expected)
    np.testing.assert_allclose(create_montage_matrix(labels, names) @ signal, expected)


@pytest.mark.parametrize(
    "labels", [["C3-REF", "C4-LE"], ["C3-A1", "C4-A2"], ["C3", "C4-A1"], ["C3", "C4-Avg"], ["C3", "Cz"]]
)
def test_electrodes_without_a_common_reference_give_no_derivation(labels):
    with pytest.raises(ValueError, match="has no EEG channel C3-C4"):
        open_signal(labels)[0].read(["C3-C4"], 0, 10)
    with pytest.raises(ValueError, match="neither include nor give C3-C4"):
        create_montage_matrix(labels, ["C3-C4"])


def test_bad_channels_and_unnamed_arrays_give_no_derivation(tmp_path):
    raw = create_raw(create_signal())
    raw.info["bads"] = ["C4"]
    assert open_recording(raw).get_channel("C3-C4") is None
    np.save(tmp_path / "a.npy", create_signal())
    assert open_recording(tmp_path / "a.npy", sfreq=64).get_channel("CH1-CH2") is None


def test_a_derivation_from_two_signals_of_one_name_is_refused(tmp_path):
    recording = open_recording(write_edf(tmp_path / "a.edf", labels=["C3", "C4", "C4"]))
    with pytest.raises(ValueError, match="two different signals under the name C3-C4"):
        recording.read(["C3-C4"], 0, 10)


def test_contacts_are_not_matched_by_scalp_aliases():
    recording, signal = open_signal(["T3", "T4", "T7", "T8"], "seeg")
    channels = choose_windowing([recording], window_s=1, channels=["T3-T4"]).channels
    np.testing.assert_allclose(recording.read(channels, 0, 10)[0], (signal[0] - signal[1])[:10])
    assert open_signal(["T7", "T8"], "seeg")[0].get_channel("T3-T4") is None


@pytest.mark.parametrize(
    ("labels", "types", "expected"),
    [
        (ELECTRODES, "eeg", BIPOLAR_CHANNELS),
        (ELECTRODES[:5], "eeg", BIPOLAR_CHANNELS[:4]),
        (ELECTRODES[:4], "eeg", ("FP1", "F7", "T7", "P7")),
        (["F3", "C3", "P3", "F4", "C4", "P4"], "ecog", ("F3", "C3", "P3", "F4", "C4", "P4")),
    ],
)
def test_detection_uses_the_bipolar_montage_if_it_has_four_derivations(labels, types, expected):
    assert choose_detection_montage([open_signal(labels, types)[0]], None) == list(expected)
