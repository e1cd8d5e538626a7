"""Neuroscan's CNT and Curry, ANT Neuro and BCI2000."""

import struct
import sys

import mne
import numpy as np
import pytest

import stsenet
from input_files import CHANNELS, SFREQ, create_raw, create_signal, read_samples, write_text
from stsenet.data.io.readers import open_recording
from stsenet.data.io.triggers import read_triggers

EEG = create_signal(duration_s=10).round()


def write_cnt(path, dtype, stated_count, labels=CHANNELS, steps_per_uv=1):
    data = (steps_per_uv * EEG.T).astype(dtype).tobytes()
    channels = b"".join(
        struct.pack("<10s9x2f32xf8xf", label.encode(), index + 1, index**2, 1, 204.8 / steps_per_uv)
        for index, label in enumerate(labels)
    )
    table_offset = 900 + len(channels) + len(data)
    header = struct.pack("<370sH4xH486xi18xi10x", b"Version 3.0", 3, SFREQ, stated_count, table_offset)
    path.write_bytes(header + channels + data + b"\2" + bytes(8))
    return path


@pytest.mark.parametrize("stated_count", [0, 640])
@pytest.mark.parametrize(("dtype", "steps_per_uv"), [("<i2", 1), ("<i2", 50), ("<i4", 1), ("<i4", 10_000)])
def test_neuroscan_samples_of_either_width(tmp_path, dtype, steps_per_uv, stated_count):
    path = write_cnt(tmp_path / "a.cnt", dtype, stated_count, steps_per_uv=steps_per_uv)
    np.testing.assert_allclose(read_samples(path), EEG, atol=1e-4)


def test_neuroscan_eye_channels_are_no_eeg(tmp_path):
    recording = open_recording(write_cnt(tmp_path / "a.cnt", "<i2", 640, ["VEOU", "Cz", "HEO"]))
    assert recording.dropped == {"VEOU": "not EEG (eyes)", "HEO": "not EEG (eyes)"}


def test_only_an_ant_file_is_given_to_antio(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "antio", None)
    with pytest.raises(ValueError, match="pip install antio"):
        open_recording(write_text(tmp_path / "ant.cnt", "RIFF"))
    opened = []
    monkeypatch.setattr(mne.io, "read_raw_ant", lambda path, **_: opened.append(path))
    with pytest.raises(ValueError, match="damaged"):
        open_recording(write_text(tmp_path / "neuroscan.cnt", "Version 3.0"))
    assert not opened


@pytest.mark.parametrize("marker", ["impedance", "__", "9001", "Amplifier reconnected"])
def test_no_segment_crosses_a_pause_in_an_ant_file(tmp_path, monkeypatch, marker):
    raw = create_raw(EEG, annotations=[(1, 0, "12"), (3, 0, marker)])
    monkeypatch.setattr(mne.io, "read_raw_ant", lambda *_, **__: raw)
    assert open_recording(write_text(tmp_path / "a.cnt", "RF64")).segments == ((0, 0, 192), (3, 192, 640))


def test_curry_epochs_start_at_their_trigger_offset(tmp_path, monkeypatch):
    events = mne.make_fixed_length_events(raw := create_raw(EEG), duration=2)
    epochs = mne.Epochs(raw, events, tmin=0, tmax=127 / SFREQ, baseline=None, verbose="error")
    monkeypatch.setattr(mne.io, "read_raw", lambda *_, **__: epochs)
    write_text(tmp_path / "a.cdt.dpa", "   TriggerOffsetUsec    = -250000\n")
    recording = open_recording(path := write_text(tmp_path / "a.cdt", "samples"))
    assert (len(recording.segments), recording.contents.epoch_tmin_s) == (5, -0.25)
    np.testing.assert_allclose(read_samples(path), EEG)


@pytest.mark.parametrize(
    ("dtype", "names", "expected"),
    [("int16", "3 C3 C4 Cz", ("C3", "C4", "CZ")), ("float32", "0", ("CH1", "CH2", "CH3"))],
)
def test_bci2000_is_calibrated_and_has_its_stimulus_codes(tmp_path, dtype, names, expected):
    lines = [
        f"BCI2000V= 1.1 HeaderLen= 600 SourceCh= 3 StatevectorLen= 2 DataFormat= {dtype}",
        "Running 1 0 0 0",
        "StimulusCode 8 0 0 5",
        "Source int SamplingRate= 64Hz 256Hz 1 % // rate",
        f"Source list ChannelNames= {names} % % % // names",
        "Source floatlist SourceChOffset= 3 7 7 7 0 % % // offsets",
        "Source floatlist SourceChGain= 3 0.5 0.5muV 0.0005mV 1 % % // gains",
    ]
    frames = np.zeros(640, [("values", dtype, 3), ("states", "<u2")])
    frames["values"], frames["states"] = 2 * EEG.T + 7, 1
    frames["states"][128:140] += 201 << 5
    (path := tmp_path / "a.dat").write_bytes("\r\n".join(lines).ljust(600).encode() + frames.tobytes())
    recording = open_recording(path)
    assert (recording.channels, recording.sfreq) == (expected, 64)
    assert read_triggers(recording).events == [(2, 0, "201")]
    np.testing.assert_allclose(read_samples(path), EEG)


def test_an_unknown_format_is_called_that(tmp_path):
    (path := tmp_path / "a.nwb").write_bytes(b"\x89HDF\r\n")
    with pytest.raises(ValueError, match=r"not in a known format.*plugin for \.nwb"):
        stsenet.inspect(path)
