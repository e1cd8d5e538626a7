"""EOG, EMG and ECG channels, which are used only if `data.channels` lists them."""

from dataclasses import replace

import edfio
import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

import stsenet
from helpers import create_tiny_variant
from input_files import create_raw, create_signal, plan_entries, write_edf
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.setup import cancels_reference
from stsenet.data.io.readers import open_recording
from stsenet.data.signals.creation import exclude_marked_spans
from stsenet.data.signals.recording import Annotation
from stsenet.registry.variants import resolve_steps

DURATION_S = 60
# The rate, the unit and the standard deviation of each signal, as in Sleep-EDF but with a faster ECG.
SIGNALS = {
    "EEG F3": (100, "uV", 20),
    "EEG C3": (100, "uV", 20),
    "EOG horizontal": (100, "uV", 80),
    "EMG submental": (1, "uV", 0.1),
    "ECG": (250, "mV", 0.3),
}
LABELS = list(SIGNALS)


def write_psg(path, seed=0, change=lambda samples: None):
    rng = np.random.default_rng(seed)
    samples = {label: rng.normal(0, std, DURATION_S * sfreq) for label, (sfreq, _, std) in SIGNALS.items()}
    change(samples)
    signals = [
        edfio.EdfSignal(samples[label], sfreq, label=label, physical_dimension=unit)
        for label, (sfreq, unit, _) in SIGNALS.items()
    ]
    edfio.Edf(signals).write(path)
    return path


def create_windowing(recording, *steps, channels=LABELS):
    windowing = choose_windowing([recording], window_s=2, sfreq=100, channels=channels)
    return windowing.add_steps(resolve_steps(steps), causal=False)


def read_windows(recording, windowing):
    return np.concatenate([windows for _, windows in windowing.read(recording)])


@pytest.fixture
def recording(tmp_path):
    return open_recording(write_psg(tmp_path / "psg.edf"))


def test_they_are_used_only_if_listed(recording):
    assert choose_windowing([recording], window_s=2).channels == ("C3", "F3")
    windowing = create_windowing(recording)
    assert windowing.auxiliary_channels == ("EOG HORIZONTAL", "EMG SUBMENTAL", "ECG")
    assert recording.list_unused_channels(windowing.channels) == {}
    with pytest.raises(ValueError, match="Did you mean 'EMG submental'"):
        create_windowing(recording, channels=["C3", "EMG subment"])


@pytest.mark.parametrize(("label", "to_uv"), [("EOG horizontal", 1), ("EMG submental", 1), ("ECG", 1e3)])
def test_resampling_agrees_with_scipy_in_any_block(recording, label, to_uv):
    stored = to_uv * edfio.read_edf(recording.path).get_signal(label).data
    expected = resample_poly(stored, 100, SIGNALS[label][0], padtype="edge")
    actual = recording.read(["C3", label], 0, 6000)[1]
    np.testing.assert_allclose(actual, expected, atol=2e-3 * np.abs(stored).max())
    for start, stop in ((0, 1), (1234, 2345), (5999, 6000)):
        np.testing.assert_allclose(recording.read([label], start, stop)[0], actual[start:stop], atol=1e-9)


def test_resampling_does_not_cross_a_bad_span(tmp_path):
    def add_artefact(samples):
        samples["EMG submental"][20:30] = 100

    recording = open_recording(write_psg(tmp_path / "psg.edf", change=add_artefact))
    recording = exclude_marked_spans(recording, [Annotation(20, 9.5, "BAD")])
    for _, start, stop in recording.segments:
        assert np.abs(recording.read(["EMG submental"], start, stop)).max() < 1


@pytest.mark.parametrize("channel_type", ["eog", "emg", "ecg"])
def test_a_stated_type_must_be_the_same_in_all_recordings(channel_type):
    signal = create_signal()
    typed, untyped = (
        open_recording(create_raw(signal, ["C3", "C4", "X"], ["eeg", "eeg", name]))
        for name in (channel_type, "eeg")
    )
    assert choose_windowing([typed], window_s=2, channels=["C3", "X"]).auxiliary_channels == ("X",)
    np.testing.assert_allclose(typed.read(["X"], 0, 99), signal[2:, :99])
    with pytest.raises(ValueError, match=f"gives X the type {channel_type}"):
        choose_windowing([typed, untyped], window_s=2, channels=["C3", "X"]).read(typed)


def test_a_bad_or_ambiguous_channel_is_refused(tmp_path):
    raw = create_raw(create_signal(), ["C3", "C4", "ECG"], ["eeg", "eeg", "ecg"])
    raw.info["bads"] = ["ECG"]
    with pytest.raises(ValueError, match="ECG was dropped"):
        open_recording(raw).read(["ECG"], 0, 99)
    with pytest.raises(ValueError, match="two different signals under the name EMG"):
        open_recording(write_edf(tmp_path / "a.edf", labels=["C3", "EMG", "EMG"])).read(["EMG"], 0, 99)


@pytest.mark.parametrize("step", ["average-reference", "bipolar"])
def test_montage_steps_pass_them_on(recording, step):
    windowing = create_windowing(recording, step)
    windows = read_windows(recording, windowing)
    eeg = read_windows(recording, create_windowing(recording, step, channels=LABELS[:2]))
    np.testing.assert_array_equal(windows[:, :-3], eeg)
    np.testing.assert_array_equal(
        windows[:, -3:], read_windows(recording, create_windowing(recording))[:, 2:]
    )
    assert windowing.output_channels[-3:] == windowing.auxiliary_channels
    assert cancels_reference(windowing)


def test_montage_steps_need_eeg(recording):
    with pytest.raises(ValueError, match="Pair only EEG"):
        create_windowing(recording, {"use": "bipolar", "pairs": ["C3-ECG"]})
    with pytest.raises(ValueError, match="two channels or more of EEG"):
        create_windowing(recording, "average-reference", channels=["C3", "ECG"])


def test_only_the_eeg_makes_a_window_bad(tmp_path):
    def add_constant_spans(samples):
        samples["EOG horizontal"][1000:1500] = 300
        samples["EEG F3"][4050:4100] = samples["EEG C3"][4050:4100] = 0

    recording = open_recording(write_psg(tmp_path / "psg.edf", change=add_constant_spans))
    for channels, expected in ((LABELS, [20]), (["ECG"], [])):
        windowing = create_windowing(recording, channels=channels)
        deviations = windowing.measure_deviations(recording)
        assert (
            np.flatnonzero(windowing.fit_quality(deviations).find_bad_windows(deviations)).tolist()
            == expected
        )


def test_a_model_of_an_earlier_release_keeps_its_average_reference(tmp_path):
    recording = open_recording(write_edf(tmp_path / "a.edf", labels=["C3", "C4", "E1-M2"]))
    windowing = create_windowing(recording, "average-reference", channels=["C3", "C4", "E1-M2"])
    windows = read_windows(recording, replace(windowing, auxiliary_channels=()))
    np.testing.assert_allclose(windows.sum(axis=1), 0, atol=1e-3)


def test_ablate_train_predict_and_streams(tmp_path):
    rows = [
        (write_psg(tmp_path / f"{index}.edf", index).name, f"s{index // 2}", "ab"[index % 2])
        for index in range(6)
    ]
    pd.DataFrame(rows, columns=["path", "subject", "label"]).to_csv(tmp_path / "table.csv", index=False)
    study = {
        "data": {"path": str(tmp_path / "table.csv"), "channels": LABELS, "window_s": 4},
        "preprocess": ["average-reference"],
        "variants": [create_tiny_variant()],
        "train": {"epochs": 1},
    }
    assert len(stsenet.ablate(study, tmp_path / "results", progress=False))
    entries, _, exclusions = plan_entries(tmp_path / "table.csv", 4, channels=LABELS)
    assert len(entries) == 6 and not exclusions
    stsenet.train(study, tmp_path / "model", progress=False)
    expected = stsenet.predict(tmp_path / "model", tmp_path / "0.edf").p_a
    assert len(expected) == 15 and expected.notna().all()

    samples = open_recording(tmp_path / "0.edf").read(LABELS, 0, 6000)
    stream = stsenet.StreamingPredictor(tmp_path / "model", sfreq=100, channels=LABELS)
    actual = pd.concat([*map(stream.push, np.array_split(samples, 7, axis=1)), stream.flush()]).p_a
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_only_the_eeg_decides_the_unit_check_and_a_small_emg_is_scaled(tmp_path):
    labels, signal = ["C3", "EMG1", "EMG2"], create_signal() * [[1], [0.005], [0.005]]
    rows = []
    for index in range(4):
        write_edf(tmp_path / f"{index}.edf", create_signal(index + 1) * [[1], [0.005], [0.005]], labels)
        rows.append((f"{index}.edf", f"s{index // 2}", "ab"[index % 2]))
    pd.DataFrame(rows, columns=["path", "subject", "label"]).to_csv(tmp_path / "table.csv", index=False)
    data = {"path": str(tmp_path / "table.csv"), "channels": labels, "window_s": 2}
    study = {"data": data, "variants": [create_tiny_variant()], "train": {"epochs": 1}}
    model = stsenet.train(study, progress=False)
    active = write_edf(tmp_path / "active.edf", signal * [[1], [100], [100]], labels)
    assert stsenet.predict(model, active).p_a.notna().all()
    with pytest.raises(ValueError, match="unit is probably different"):
        stsenet.predict(model, write_edf(tmp_path / "wrong.edf", signal * [[1000], [1], [1]], labels))
    assert model.spatial[1, 1] > 50 * model.spatial[0, 0]
