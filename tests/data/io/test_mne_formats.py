"""The formats that MNE reads, and the rule that all formats share."""

import sys

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from input_files import SFREQ, create_raw, create_signal, read_samples, write_brainvision, write_text
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import SUFFIXES, open_recording
from stsenet.data.overview import describe_recording

EEG = create_signal(duration_s=10)


def cut_windows(source, window_s=1):
    recording = open_recording(source)
    return map(
        np.concatenate, zip(*choose_windowing([recording], window_s=window_s).read(recording), strict=True)
    )


@pytest.fixture
def raw():
    labels, types = ["Fp1", "T3", "Cz", "X", "Oz"], ["eeg", "eeg", "eeg", "eog", "eeg"]
    raw = create_raw(np.vstack([EEG, EEG[:2]]), labels, types, first_samp=128)
    raw.info["bads"] = ["Oz"]
    return raw


def test_raw_and_fif(raw, tmp_path):
    raw.set_annotations(mne.Annotations([1, 4, 8], [2, 1, 0], ["rest", "BAD_move", "EDGE boundary"]))
    raw.save(tmp_path / "a_raw.fif", verbose="error")
    for source in (raw, tmp_path / "a_raw.fif"):
        recording = open_recording(source)
        assert recording.channels == ("FP1", "T7", "CZ")
        assert recording.dropped == {"X": "not EEG (eog)", "Oz": "marked as bad"}
        assert (recording.annotations, recording.bad_spans) == (((1, 2, "rest"),), ((4, 1, "BAD_move"),))
        assert recording.segments == ((0, 0, 256), (5, 320, 512), (8, 512, 640))
        np.testing.assert_allclose(read_samples(source), EEG, atol=1e-4)


@pytest.mark.parametrize(("suffix", "add_ch_type"), [(".edf", False), (".edf", True), (".bdf", True)])
def test_an_export_equals_the_raw(tmp_path, suffix, add_ch_type):
    labels, types = ["C3", "EEG 002", "A1", "X1", "X2"], ["eeg", "eeg", "seeg", "misc", "stim"]
    parts = [create_signal(seed, duration_s, 5) for seed, duration_s in enumerate([7.5, 6.25])]
    raw = mne.concatenate_raws([create_raw(part, labels, types) for part in parts], verbose="error")
    raw.annotations.append(
        [1, 2.5, 9], [1, 1.25, 3], ["bad blink", "rest", "task"], [["C3", "A1"], ["C3", "A1"], []]
    )
    raw.export(tmp_path / f"a{suffix}", add_ch_type=add_ch_type, verbose="error")
    expected, actual = open_recording(raw), open_recording(tmp_path / f"a{suffix}")
    assert actual.channels == expected.channels == ("C3", "002", "A1")
    assert actual.segments == expected.segments == ((0, 0, 64), (2, 128, 480), (7.5, 480, 880))
    assert (actual.duration, actual.annotations) == (13.75, expected.annotations)
    for exported, original in zip(cut_windows(tmp_path / f"a{suffix}"), cut_windows(raw), strict=True):
        np.testing.assert_allclose(exported, original, atol=0.01)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 600), st.integers(0, 39)), min_size=1, max_size=4))
def test_usable_samples_are_those_that_mne_keeps(spans):
    raw = create_raw(EEG, annotations=[(start / SFREQ, length / SFREQ, "BAD") for start, length in spans])
    recording = open_recording(raw)
    usable = np.hstack(
        [recording.read(recording.channels, start, stop) for _, start, stop in recording.segments]
    )
    np.testing.assert_allclose(usable, raw.get_data(reject_by_annotation="omit", units="uV", verbose="error"))


def test_epochs_are_segments_with_the_samples_of_the_raw(raw, tmp_path):
    events = np.array([[128, 0, 1], [384, 0, 2]])
    epochs = mne.Epochs(raw, events, {"bad": 1, "good": 2}, 0, 127 / SFREQ, baseline=None, verbose="error")
    epochs.copy().save(tmp_path / "a-epo.fif", verbose="error")
    _, raw_windows = cut_windows(raw, 2)
    for source in (epochs, tmp_path / "a-epo.fif"):
        recording = open_recording(source)
        assert recording.segments == ((0, 0, 128), (2, 128, 256))
        assert recording.annotations == ((0, 2, "bad"), (2, 2, "good"))
        np.testing.assert_allclose([*cut_windows(source, 2)][1], raw_windows[[0, 2]], atol=1e-4)
    assert not epochs.preload


def test_brainvision_pauses_shift_the_markers_after_them(tmp_path):
    markers = ["New Segment,,1,1,0,20200101100000000000", "New Segment,,257,1,0,20200101100104500000"]
    path = write_brainvision(
        tmp_path / "a.vhdr", EEG, [*markers, "Stimulus,S  1,321,1,0", "New Segment,,513,1,0"]
    )
    recording = open_recording(path)
    assert recording.segments == ((0, 0, 256), (64.5, 256, 512), (68.5, 512, 640))
    assert [annotation.onset for annotation in recording.annotations] == [65.5]
    assert describe_recording(recording)["gaps"] == [{"onset_s": 4, "duration_s": 60.5}]
    np.testing.assert_allclose(read_samples(path), EEG, atol=1e-4)
    with pytest.raises(ValueError, match=r"Give a\.vhdr"):
        open_recording(path.with_suffix(".eeg"))


def test_brainvision_comments_follow_the_common_rule(tmp_path):
    markers = ["Comment,rest,1,64,0", "Comment,BAD_move,129,64,0", "Comment,EDGE boundary,321,0,0"]
    recording = open_recording(write_brainvision(tmp_path / "a.vhdr", EEG, markers))
    assert recording.annotations == ((0, 1, "rest"),)
    assert recording.segments == ((0, 0, 128), (3, 192, 320), (5, 320, 640))


def test_eeglab(tmp_path):
    chanlocs = np.array([("C3",), ("C4",), ("Cz",)], dtype=[("labels", object)])
    fields = {"data": EEG, "nbchan": 3, "pnts": 640, "trials": 1, "srate": 64.0, "xmin": 0, "event": []}
    savemat(tmp_path / "a.set", {"EEG": fields | {"chanlocs": chanlocs}}, appendmat=False)
    np.testing.assert_allclose(read_samples(tmp_path / "a.set"), EEG, atol=1e-4)


def test_nicolet_stands_for_the_other_formats_of_mne(tmp_path):
    header = "elec_names=[C3,C4,Cz]\nsample_freq=64\nconversion_factor=0.5\nnum_channels=3\nnum_samples=640\n"
    write_text(tmp_path / "a.head", f"start_ts=2020-01-01 10:00:00.000\n{header}")
    (2 * EEG.T).round().astype("<i2").tofile(tmp_path / "a.data")
    np.testing.assert_allclose(read_samples(tmp_path / "a.data"), EEG, atol=0.25)


def test_every_suffix_of_mne_is_known():
    assert set(mne.io._read_raw._get_supported()) <= set(SUFFIXES)


def test_missing_packages_are_named(tmp_path, monkeypatch):
    for name in ("a.vhdr", "a.cdt"):
        write_text(tmp_path / name, "nonsense")
    with pytest.raises(ValueError, match=r"a\.vhdr cannot be read: it is damaged"):
        open_recording(tmp_path / "a.vhdr")
    monkeypatch.setitem(sys.modules, "curryreader", None)
    with pytest.raises(ValueError, match="pip install curryreader"):
        open_recording(tmp_path / "a.cdt")
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(ValueError, match=r"a\.vhdr.*stsenet\[mne\]"):
        open_recording(tmp_path / "a.vhdr")


def test_other_mistakes(tmp_path, raw):
    for source, cause in [
        (write_text(tmp_path / "a.doc", ""), "known format"),
        (tmp_path / "b.edf", "does not exist"),
        (tmp_path, "directory"),
        (EEG, "not a ndarray"),
        (raw, "64 Hz, not 256"),
    ]:
        with pytest.raises(ValueError, match=cause):
            open_recording(source, sfreq=256)


def test_a_projector_that_is_not_applied_is_refused():
    raw = create_raw(signal := create_signal()).set_eeg_reference(projection=True, verbose="error")
    with pytest.raises(ValueError, match=r"Average EEG reference.*apply_proj"):
        open_recording(raw)
    actual = read_samples(raw.apply_proj(verbose="error"))
    np.testing.assert_allclose(actual, signal - signal.mean(axis=0), atol=1e-6)
