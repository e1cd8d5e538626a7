"""Signals in .npy, .mat and text files."""

import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from input_files import CHANNELS, create_signal, read_samples, write_text
from stsenet.data.io.readers import open_recording
from stsenet.data.labels.entries import is_recordings_table

EEG = create_signal(duration_s=10, sfreq=128)
EPOCHS = np.stack(np.split(EEG, 10, axis=1))
TIMES = np.arange(1280) / 128


def write_mat(directory, **variables):
    savemat(directory / "a.mat", variables)
    return directory / "a.mat"


def write_hdf5_mat(path, variables):
    """Write MATLAB's v7.3 layout: transposed datasets, text as UTF-16 codes, and cells as references."""

    def write_value(group, key, value):
        if isinstance(value, dict):
            node, matlab_class = group.create_group(key), "struct"
            for field, item in value.items():
                write_value(node, field, item)
        elif isinstance(value, list):
            items = [
                write_value(file.require_group("#refs#"), f"{key}{i}", item) for i, item in enumerate(value)
            ]
            return group.create_dataset(key, data=[[item.ref] for item in items], dtype=h5py.ref_dtype)
        elif isinstance(value, str):
            node, matlab_class = group.create_dataset(key, data=np.uint16([[ord(c)] for c in value])), "char"
        else:
            node, matlab_class = group.create_dataset(key, data=np.atleast_2d(np.float64(value)).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in variables.items():
            write_value(file, key, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


@pytest.mark.parametrize("data", [EEG, EEG.T, EEG / 1e3, EEG / 1e6], ids=["uV", "transposed", "mV", "V"])
def test_any_orientation_and_unit(tmp_path, data):
    np.save(tmp_path / "a.npy", data)
    np.savetxt(tmp_path / "a.txt", data)
    write_mat(tmp_path, eeg=data, fs=128, times=np.arange(1280), note="text")
    for name in ("a.npy", "a.mat", "a.txt"):
        np.testing.assert_allclose(read_samples(tmp_path / name, sfreq=128), EEG)


@pytest.mark.parametrize("scale", [1, 1e-3, 1e-6])
def test_drift_does_not_change_the_unit(tmp_path, scale):
    drifting = EEG + 30_000 + 2000 * TIMES + 5000 * np.sin(2 * np.pi * 0.1 * TIMES)
    np.save(tmp_path / "a.npy", scale * drifting)
    np.testing.assert_allclose(read_samples(tmp_path / "a.npy", sfreq=128), drifting)


def test_unit_settles_an_ambiguous_amplitude(tmp_path):
    np.save(tmp_path / "a.npy", EEG / 2e4)
    np.testing.assert_allclose(read_samples(tmp_path / "a.npy", sfreq=128, unit="V"), EEG * 50)
    with pytest.raises(ValueError, match="must be a voltage"):
        open_recording(tmp_path / "a.npy", sfreq=128, unit="Hz")


def test_an_array_of_epochs(tmp_path):
    np.save(tmp_path / "a.npy", EPOCHS)
    recording = open_recording(tmp_path / "a.npy", sfreq=128)
    assert [segment.onset for segment in recording.segments] == list(range(10))
    np.testing.assert_array_equal(recording.read(["CH2"], 200, 600), EEG[1:2, 200:600])


@pytest.mark.parametrize(
    ("data", "sfreq", "cause"),
    [
        (EEG, None, "sampling rate"),
        (EEG, 0, "impossible"),
        (np.ones((64, 128)), 128, "which axis is time"),
        (np.array([{}, {}]), 128, "array of numbers"),
        (EEG * 1j, 128, "real numbers"),
        (EEG / 2e4, 128, "data.unit"),
        (EEG * 1e3, 128, "data.unit"),
    ],
)
def test_unclear_arrays_are_refused(tmp_path, data, sfreq, cause):
    np.save(tmp_path / "a.npy", data)
    with pytest.raises(ValueError, match=rf"a\.npy.*{cause}"):
        open_recording(tmp_path / "a.npy", sfreq=sfreq)


@pytest.mark.parametrize(
    "variables",
    [
        {"Fs": 128},
        {"sampling_rate": "128 Hz"},
        {"srate": [128, 128, 128], "freq": 13},
        {"info": {"SampleRate": np.uint8(128)}},
    ],
)
def test_a_stated_rate_is_used_and_never_overridden(tmp_path, variables):
    path = write_mat(tmp_path, data=EEG, **variables)
    assert open_recording(path).sfreq == 128
    with pytest.raises(ValueError, match="128, but sfreq is 256"):
        open_recording(path, sfreq=256)


def test_a_time_vector_states_the_rate(tmp_path):
    path = write_mat(tmp_path, data=EEG, t=TIMES)
    assert open_recording(path).sfreq == 128
    with pytest.raises(ValueError, match="not a rate of 256 Hz"):
        open_recording(path, sfreq=256)


def test_two_stated_rates_need_a_choice(tmp_path):
    path = write_mat(tmp_path, data=EEG, fs=128, sampling_rate=512)
    with pytest.raises(ValueError, match="several rates"):
        open_recording(path)
    assert open_recording(path, sfreq=128).duration == 10


@pytest.mark.parametrize(
    "variables", [{"eeg": EEG, "clean": -EEG}, {"eeg": EEG[0], "events": np.ones((40, 3))}]
)
def test_the_matrix_is_chosen_by_the_path(tmp_path, variables):
    path = write_mat(tmp_path, fs=128, **variables)
    with pytest.raises(ValueError, match=r"several arrays.*a\.mat#eeg"):
        open_recording(path)
    np.testing.assert_allclose(read_samples(f"{path}#eeg"), np.atleast_2d(variables["eeg"]))
    with pytest.raises(ValueError, match="Did you mean 'eeg'"):
        open_recording(f"{path}#egg")


def test_a_long_vector_is_preferred_to_a_negligible_matrix(tmp_path):
    np.testing.assert_allclose(
        read_samples(write_mat(tmp_path, x=EEG[0], marks=np.ones((4, 2)), fs=128)), EEG[:1]
    )


def test_structures_state_names_and_rate(tmp_path):
    chanlocs = np.array([(label,) for label in CHANNELS], dtype=[("labels", object)])
    eeglab = {"data": EEG, "srate": 128, "nbchan": 3, "pnts": 1280, "chanlocs": chanlocs, "icaact": -EEG}
    trials = np.empty(10, object)
    trials[:] = list(EPOCHS)
    fieldtrip = {"trial": trials, "fsample": 128, "label": np.array(CHANNELS, object)}
    for structure in (eeglab, fieldtrip, {"X": EEG.T, "fs": 128, "channels": list(CHANNELS)}):
        path = write_mat(tmp_path, EEG=structure)
        recording = open_recording(path)
        assert (recording.channels, recording.sfreq) == (("C3", "C4", "CZ"), 128)
        np.testing.assert_allclose(read_samples(path), EEG)
        np.testing.assert_allclose(recording.read(["CH2"], 0, 9), EEG[1:2, :9])


@pytest.mark.parametrize(
    ("order", "variables", "selector"),
    [
        ((0, 1, 2), {}, ""),
        ((1, 2, 0), {}, ""),
        ((2, 1, 0), {"ch_names": list(CHANNELS)}, ""),
        ((0, 2, 1), {}, "#data:epochs-time-channels"),
    ],
)
def test_epochs_in_a_mat_file(tmp_path, order, variables, selector):
    path = write_mat(tmp_path, data=EPOCHS.transpose(order), fs=128, **variables)
    assert len(open_recording(f"{path}{selector}").segments) == 10
    np.testing.assert_allclose(read_samples(f"{path}{selector}"), EEG)
    if selector:
        with pytest.raises(ValueError, match="which axis is time"):
            open_recording(path)


def test_the_epochs_of_one_channel_are_no_channels(tmp_path):
    variables = {"record": {"data": EPOCHS[:, :1], "fs": 128}}
    for path in (write_mat(tmp_path, **variables), write_hdf5_mat(tmp_path / "b.mat", variables)):
        np.testing.assert_allclose(read_samples(path), EEG[:1])


def test_a_position_selects_any_row(tmp_path):
    recording = open_recording(write_mat(tmp_path, data=EEG / 1e6, fs=128, channels=["C3", "ECG", "Cz"]))
    assert recording.channels == ("C3", "CZ")
    np.testing.assert_allclose(recording.read(["CH1", "CH2", "CH3"], 0, 1280), EEG)


def test_a_label_vector_annotates_the_epochs(tmp_path):
    recording = open_recording(write_mat(tmp_path, X=EPOCHS, y=np.arange(10.0) % 2, fs=128))
    assert recording.annotations[:2] == ((0, 1, "0"), (1, 1, "1"))


def test_hdf5_files_of_matlab_and_eeglab(tmp_path, monkeypatch):
    fields = {"data": EEG, "srate": 128, "nbchan": 3, "pnts": 1280, "trials": 1, "xmin": 0}
    for name in ("a.mat", "a.set"):
        path = write_hdf5_mat(tmp_path / name, {"EEG": fields | {"chanlocs": {"labels": list(CHANNELS)}}})
        assert open_recording(path).channels == ("C3", "C4", "CZ")
        np.testing.assert_allclose(read_samples(path), EEG, atol=1e-4)
    monkeypatch.setitem(sys.modules, "pymatreader", None)
    with pytest.raises(ValueError, match=r"stsenet\[mat\]"):
        open_recording(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("extra_columns", "options", "sfreq"),
    [
        ({}, {"index": False}, 128),
        ({}, {"quoting": 1}, 128),
        ({"time": TIMES.round(3)}, {"index": False, "sep": ";", "decimal": ","}, None),
        ({"Time (ms)": TIMES * 1e3, "note": "rest"}, {"index": False, "sep": "\t"}, None),
        ({"timestamp": TIMES + 1.6e9, "eyeDetection": TIMES // 5}, {"encoding": "utf-8-sig"}, None),
        ({"t": np.arange(1280), "label": 3}, {"index": False}, 128),
    ],
)
def test_signals_in_a_csv_file(tmp_path, extra_columns, options, sfreq):
    path = tmp_path / "a.csv"
    pd.DataFrame(extra_columns | {"C3": EEG[0], "C4 (uV)": EEG[1], "Cz [mV]": EEG[2] / 1e3}).to_csv(
        path, **options
    )
    recording = open_recording(path, sfreq=sfreq)
    assert (recording.channels, recording.sfreq, len(recording.segments)) == (("C3", "C4", "CZ"), 128, 1)
    np.testing.assert_allclose(read_samples(path, sfreq=sfreq), EEG)
    assert not is_recordings_table(path)


@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"header": False}, {"header": False, "index": False}]
)
def test_row_and_column_numbers_are_no_samples(tmp_path, options):
    pd.DataFrame(EEG.T).to_csv(tmp_path / "a.csv", **options)
    np.testing.assert_allclose(read_samples(tmp_path / "a.csv", sfreq=128), EEG)


def test_a_time_column_states_the_gaps_and_the_rate(tmp_path):
    pd.DataFrame({"time": TIMES + 3 * (TIMES >= 4), "Cz": EEG[0]}).to_csv(tmp_path / "a.csv", index=False)
    assert open_recording(tmp_path / "a.csv").segments == ((0, 0, 512), (7, 512, 1280))
    with pytest.raises(ValueError, match="timestamps"):
        open_recording(tmp_path / "a.csv", sfreq=256)


def test_a_cell_that_is_no_number_is_refused(tmp_path):
    path = write_text(tmp_path / "a.csv", "C3,C4\n" + "1.5,20.5\n-30.5,9.5\n" * 99 + "oops,1\n")
    with pytest.raises(ValueError, match="C3 is nan"):
        read_samples(path, sfreq=128)


@pytest.mark.parametrize("text", ["path,subject,label,onset\na.edf,1,2,3\n", "file,patient\na.edf,1\n", ""])
def test_a_table_is_no_signal(tmp_path, text):
    assert is_recordings_table(write_text(tmp_path / "a.csv", text))


def test_a_time_vector_states_where_the_event_of_an_epoch_is(tmp_path):
    times = TIMES[:128] - 0.25
    eeglab = write_mat(tmp_path, data=EPOCHS.transpose(1, 2, 0), srate=128, times=1000 * times)
    assert open_recording(eeglab).contents.epoch_tmin_s == -0.25
    trials, trial_times = np.empty((2, 10), object)
    trials[:], trial_times[:] = list(EPOCHS), [times] * 10
    fieldtrip = write_mat(tmp_path, data={"trial": trials, "time": trial_times, "fsample": 128})
    assert open_recording(fieldtrip).contents.epoch_tmin_s == -0.25


def test_the_rate_of_intracranial_eeg_is_not_overridden(tmp_path):
    with pytest.raises(ValueError, match="iEEGsamplingRate = 128"):
        open_recording(write_mat(tmp_path, dataStruct={"data": EEG, "iEEGsamplingRate": 128}), sfreq=256)


def test_a_text_file_without_a_header_may_have_times_and_labels(tmp_path):
    np.savetxt(path := tmp_path / "a.csv", np.vstack([TIMES, EEG, TIMES > 5]).T, delimiter=",")
    np.testing.assert_allclose(read_samples(path), EEG)
    with pytest.raises(ValueError, match="not a rate of 256 Hz"):
        open_recording(path, sfreq=256)


def test_dates_in_a_time_column_state_the_rate(tmp_path):
    dates = pd.Timestamp("2020-01-01 23:59:55") + pd.to_timedelta(TIMES, "s")
    pd.DataFrame({"TimeStamp": dates, "Cz": EEG[0]}).to_csv(path := tmp_path / "a.csv", index=False)
    assert open_recording(path).sfreq == 128
    with pytest.raises(ValueError, match="not a rate of 256 Hz"):
        open_recording(path, sfreq=256)


@pytest.mark.parametrize("header", [True, False])
def test_named_channels_in_rows_are_refused(tmp_path, header):
    pd.DataFrame(EEG[:, :100], index=CHANNELS).to_csv(tmp_path / "a.csv", header=header)
    with pytest.raises(ValueError, match="Transpose it"):
        open_recording(tmp_path / "a.csv", sfreq=128)


def test_labels_beside_a_matrix_name_its_channels(tmp_path):
    path = write_mat(tmp_path, x=EEG.T, fs=128, labels=np.array(["Cz", "ECG", "C3"], object))
    assert open_recording(path).channels == ("CZ", "C3")
