"""Which columns of a text file are EEG, the exports of consumer headsets, and their timestamps."""

import numpy as np
import pandas as pd
import pytest

from input_files import create_signal, read_samples
from stsenet.data.io.readers import open_recording
from stsenet.data.io.readers.timestamps import interpret_timestamps
from stsenet.data.io.triggers import read_triggers
from stsenet.data.labels.entries import is_recordings_table

SAMPLE_COUNT = 3000
EEG = create_signal(duration_s=12, channel_count=16, sfreq=250).round(2)
INDICES = np.arange(SAMPLE_COUNT)
ACCELERATION = EEG[:3, ::-1] / 4000
UNIX_TIME_S = 1.65e9


def write_columns(path, columns, comments="", **options):
    frame = pd.DataFrame(columns if isinstance(columns, dict) else dict(enumerate(columns)))
    path.write_text(comments + frame.to_csv(index=False, header=isinstance(columns, dict), **options))
    assert not is_recordings_table(path)
    return path


def create_arrival_times(sfreq, burst_size):
    """Return the times of samples that arrive in bursts, each after a random delay."""
    delays = np.random.default_rng(1).exponential(0.004, SAMPLE_COUNT)
    bursts = INDICES // burst_size
    return UNIX_TIME_S + bursts * burst_size / sfreq + delays[bursts] + INDICES % burst_size * 4e-6


def format_times(times, layout):
    return pd.to_datetime(times, unit="s").strftime(layout).str[:-3]


@pytest.mark.parametrize("label", ["FCz", "Fp1-F7", "AFF5h", "EEG T3-REF", "E117", "B32", "ch_2", "EEG 001"])
def test_only_a_column_with_an_eeg_name_is_used(tmp_path, label):
    others = {"tick": INDICES % 128, "tilt": ACCELERATION[0], "Alpha_C3": EEG[1] ** 2, "left (uV)": EEG[2]}
    path = write_columns(tmp_path / "a.csv", others | {label: EEG[0]})
    recording = open_recording(path, sfreq=250)
    assert list(recording.dropped) == ["tick", "tilt", "Alpha_C3", "left"]
    np.testing.assert_allclose(read_samples(path, sfreq=250), EEG[:1])
    np.testing.assert_allclose(recording.read(["LEFT"], 0, SAMPLE_COUNT), EEG[2:3])


def test_a_file_without_eeg_names_needs_its_channels_listed(tmp_path):
    path = write_columns(tmp_path / "a.csv", {"theta": EEG[0] ** 2, "forehead": EEG[1]})
    with pytest.raises(ValueError, match=r"no EEG.*theta.*forehead.*Name each EEG column"):
        open_recording(path, sfreq=250)
    np.testing.assert_allclose(read_samples(path, sfreq=250, channels=["Forehead"]), EEG[1:2])


@pytest.mark.parametrize("column", [INDICES % 256, ACCELERATION[0], create_arrival_times(250, 10).round(2)])
def test_unnamed_columns_of_several_kinds_are_refused(tmp_path, column):
    path = write_columns(tmp_path / "a.csv", [*EEG[:4], column])
    with pytest.raises(ValueError, match=r"not all one kind.*; 5: .*Add a header"):
        open_recording(path, sfreq=250)


@pytest.mark.parametrize("channel_count", [4, 8, 16])
@pytest.mark.parametrize("version", [1, 2, 4, 5])
def test_every_version_of_the_openbci_gui(tmp_path, version, channel_count):
    times = create_arrival_times(250.4, 60)
    clock = format_times(times, "%H:%M:%S.%f")
    columns = [INDICES % 256, *EEG[:channel_count], *ACCELERATION]
    columns += {1: [], 2: [clock], 4: [clock, (1000 * times).round()], 5: [times, clock]}[version]
    comments = "%OpenBCI Raw EEG Data\n%Sample Rate = 250.0 Hz\n"
    comments += f"%Number of channels = {channel_count}\n" * (version >= 4)
    labels = [f"EXG Channel {index}" for index in range(channel_count)]
    if version == 5:
        others = [*(f"Accel Channel {index}" for index in range(3)), "Timestamp", "Timestamp (Formatted)"]
        comments += ", ".join(["Sample Index", *labels, *others]) + "\n"
    recording = open_recording(path := write_columns(tmp_path / "a.txt", columns, comments))
    assert recording.channels == tuple(map(str.upper, labels))
    assert (recording.sfreq, recording.segments) == (250, ((0, 0, SAMPLE_COUNT),))
    np.testing.assert_allclose(read_samples(path), EEG[:channel_count])


@pytest.mark.parametrize(
    ("channel_count", "other_count", "sfreq"), [(4, 8, 200), (8, 13, 250), (16, 13, 125)]
)
def test_brainflow(tmp_path, channel_count, other_count, sfreq):
    others = [ACCELERATION[0]] * other_count
    markers = 7 * (2 * sfreq == INDICES)
    columns = [INDICES % 200, *EEG[:channel_count], *others, create_arrival_times(sfreq * 1.001, 20), markers]
    recording = open_recording(path := write_columns(tmp_path / "a.csv", columns, sep="\t"))
    assert (recording.sfreq, len(recording.segments)) == (sfreq, 1)
    assert read_triggers(recording).events == [(2, 0, "7")]
    np.testing.assert_allclose(read_samples(path), EEG[:channel_count])


def test_muse_lsl_has_its_nominal_rate(tmp_path):
    columns = {"timestamps": (UNIX_TIME_S + INDICES / 256.03).round(3)}
    columns |= dict(zip(["TP9", "AF7", "AF8", "TP10", "Right AUX"], EEG, strict=False))
    recording = open_recording(write_columns(tmp_path / "a.csv", columns))
    assert (recording.channels, recording.sfreq) == (("TP9", "AF7", "AF8", "TP10"), 256)


def write_mind_monitor(path, times):
    columns = {"TimeStamp": format_times(times, "%Y-%m-%d %H:%M:%S.%f"), "Delta_TP9": ACCELERATION[0]}
    columns |= {"RAW_TP9": 800 + EEG[0], "RAW_AF7": 800 + EEG[1], "AUX_RIGHT": EEG[2], "Elements": None}
    events = {"TimeStamp": columns["TimeStamp"][[0, 512]], "Elements": ["/muse/event/connected", "/Marker/1"]}
    frame = pd.concat([pd.DataFrame(columns), pd.DataFrame(events, index=[-0.5, 511.5])]).sort_index()
    return write_columns(path, dict(frame))


def test_mind_monitor_events_are_no_samples(tmp_path):
    recording = open_recording(path := write_mind_monitor(tmp_path / "a.csv", create_arrival_times(256, 12)))
    assert (recording.channels, recording.sfreq, len(recording.segments)) == (("TP9", "AF7"), 256, 1)
    assert recording.annotations == ((0, 0, "/muse/event/connected"), (2, 0, "/Marker/1"))
    np.testing.assert_allclose(read_samples(path), 800 + EEG[:2])


def test_mind_monitor_with_one_row_a_second_is_refused(tmp_path):
    with pytest.raises(ValueError, match="steps of 1 s, which is not EEG"):
        open_recording(write_mind_monitor(tmp_path / "a.csv", UNIX_TIME_S + INDICES))


def test_emotiv_pro_and_testbench(tmp_path):
    columns = [INDICES % 128, *(4200 + EEG[:2]), 500 + EEG[2].round(), np.where(INDICES == 256, 3, np.nan)]
    labels = ["EEG.Counter", "EEG.AF3", "EEG.T7", "EEG.RawCq", "MarkerValueInt"]
    pro = "title:a, start timestamp:1650000000.1, sampling rate:eeg_128;mot_64, samples:3000\n"
    testbench = (
        "title:a, sampling:128, subject:b, labels:COUNTER AF3 T7 RAW_CQ MARKER, chan:5, units:emotiv\n"
    )
    for path in (
        write_columns(tmp_path / "pro.csv", dict(zip(labels, columns, strict=True)), pro),
        write_columns(tmp_path / "testbench.csv", columns, testbench),
    ):
        recording = open_recording(path)
        assert (recording.channels, recording.sfreq) == (("AF3", "T7"), 128)
        assert read_triggers(recording).events == [(2, 0, "3")]
        np.testing.assert_allclose(read_samples(path), 4200 + EEG[:2])


@pytest.mark.parametrize("burst_size", [1, 12, 50, 120, 250])
def test_a_pause_is_a_gap_and_jitter_is_none(burst_size):
    times = create_arrival_times(250, burst_size)
    sfreq, gaps = interpret_timestamps("a", times, "", None)
    assert (sfreq, gaps) == (pytest.approx(250, rel=0.01), [])
    _, gaps = interpret_timestamps("a", times + 5 * (1200 // burst_size * burst_size <= INDICES), "", 250)
    assert [gap.position_s for gap in gaps] == [1200 // burst_size * burst_size / 250]
    assert gaps[0].duration_s == pytest.approx(5, abs=0.05)


def test_regular_timestamps_show_one_lost_sample_and_every_restart():
    sfreq, gaps = interpret_timestamps("a", np.delete(INDICES / 256, 1024).round(3), "", None)
    assert (sfreq, gaps) == (256, [(4, pytest.approx(1 / 256, abs=1e-3))])
    sfreq, gaps = interpret_timestamps("a", INDICES % 50 / 100, "", None)
    assert (sfreq, gaps) == (100, [(index / 2, 0) for index in range(1, 60)])


def test_a_stated_rate_wins_over_timestamps(tmp_path):
    path = write_columns(tmp_path / "a.csv", {"time": INDICES / 240, "Cz": EEG[0]}, "# sfreq: 250\n")
    assert open_recording(path).sfreq == 250
    with pytest.raises(ValueError, match="250 Hz, not 240"):
        open_recording(path, sfreq=240)


@pytest.mark.parametrize("header", ["Session 3,,\ntime,C3,C4\n", "time,C3,C4\ns,uV,uV\n"])
def test_a_second_header_line_is_named(tmp_path, header):
    path = write_columns(tmp_path / "a.csv", [INDICES / 250, *EEG[:2]], header)
    with pytest.raises(ValueError, match="line 2 is a second title or header"):
        open_recording(path)


def test_a_thousands_separator_is_no_decimal_comma(tmp_path):
    path = write_columns(
        tmp_path / "a.csv", {"Cz": [f"{value:,.0f}" for value in 990 + EEG[0]], "C3": EEG[1]}
    )
    with pytest.raises(ValueError, match="CZ is nan"):
        read_samples(path, sfreq=250)
