import numpy as np
import pytest

from input_files import create_raw, create_signal, write_edf
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import open_recording
from stsenet.data.signals.channels import find_channel_index, normalize_channel_name
from stsenet.data.signals.selection import select_signals
from stsenet.interfaces.reader import Signal


def select_labels(labels, channel_type=""):
    return select_signals("f", [Signal(label, "uV", 256, channel_type) for label in labels])


@pytest.mark.parametrize(
    ("label", "name"),
    [
        *[(label, "FP2") for label in ("Fp2", "Fp2.", " fp2 ", "EEG FP2-REF", "EEG Fp2-LE", "POL Fp2")],
        ("T3", "T7"),
        ("01", "O1"),
        ("Fp1-F7", "FP1-F7"),
        ("EEG T5 - 01", "P7-O1"),
        ("EEG", "EEG"),
        ("SEEG A1", "A1"),
        ("ECOG 001", "ECOG 001"),
        ("EEG EEG 001", "001"),
    ],
)
def test_canonical_names(label, name):
    assert normalize_channel_name(label) == normalize_channel_name(name) == name


def test_the_most_literal_label_matches():
    assert [find_channel_index(["T7", "t3", "EEG T5-REF"], name) for name in ("T3", "T7", "P7", "Cz")] == [
        1,
        0,
        2,
        None,
    ]


def test_unfamiliar_eeg_is_kept_and_the_rest_dropped():
    eeg = [
        "E1",
        "E128",
        "Ch1",
        "A1",
        "B32",
        "EEG 001",
        "Temporal1",
        "M1",
        "HR1",
        "ACC1",
        "EXG Channel 0",
        "POz",
    ]
    other = [
        "ECG",
        "EEG EKG1-REF",
        "VEOG",
        "LOC-ROC",
        "EMG chin",
        "VNS",
        "STI 014",
        "Status",
        "Temp",
        "-",
        ".",
    ]
    status = [
        "COUNTER",
        "INTERPOLATED",
        "RAW_CQ",
        "CQ_AF3",
        "TIME_STAMP_ms",
        "Battery Level",
        "POL $A1",
        "OSAT",
    ]
    status += [
        "PR",
        "x_dir",
        "Validation Indicator",
        "Sample Index",
        "MKR+",
        "MISC X1",
        "BIO X2",
        "Impedance",
    ]
    selection = select_labels(eeg + other + status)
    assert [channel.label for channel in selection.kept.values()] == eeg
    assert list(selection.dropped) == other + status


@pytest.mark.parametrize(
    ("unit", "to_uv"),
    [("V", 1e6), ("mV", 1e3), ("µV", 1), ("μV", 1), ("ÂµV", 1), ("UV", 1), ("Microvolts", 1), ("", 1)],
)
def test_units(unit, to_uv):
    assert select_signals("f", [Signal("Cz", unit, 256)]).kept["CZ"].to_uv == to_uv


def test_an_unfamiliar_signal_without_the_unit_of_the_eeg_is_dropped():
    signals = [Signal("Cz", "uV", 256), Signal("X1", "", 256), Signal("Pz", "", 256)]
    assert list(select_signals("f", signals).kept) == ["CZ", "PZ"]


def test_scalp_names_decide_the_rate():
    signals = [
        Signal("X1", "uV", 512),
        Signal("X2", "uV", 512),
        Signal("Cz", "uV", 256),
        Signal("Y", "%", 256),
    ]
    selection = select_signals("f", signals)
    assert (list(selection.kept), selection.sfreq) == (["CZ"], 256)
    assert "512 Hz" in selection.dropped["X1"]
    assert "not a voltage" in selection.dropped["Y"]


def test_no_eeg_is_refused():
    with pytest.raises(ValueError, match=r"f holds no EEG.*ECG"):
        select_labels(["ECG"])


@pytest.mark.parametrize(
    ("labels", "channel_type", "expected"),
    [
        (["T3", "T7", "LOC1", "TEMP2", "ECG1"], "seeg", ["T3", "T7", "LOC1", "TEMP2"]),
        (["SEEG T3", "SEEG ROC1", "EEG T4"], "", ["T3", "ROC1", "T8"]),
        (
            ["T1", "T2", "T3", "T4", "LOC1", "LOC2", "LOC3"],
            "",
            ["T1", "T2", "T3", "T4", "LOC1", "LOC2", "LOC3"],
        ),
        (["T1-T2", "T2-T3", "T3-T4"], "", ["T1-T2", "T2-T3", "T3-T4"]),
        (["T1", "T2", "T3", "Cz", "LOC1"], "", ["T1", "T2", "T7", "CZ"]),
        (["DBS L1", "ECOG L1"], "", ["DBS L1", "ECOG L1"]),
    ],
)
def test_contacts_keep_their_names(labels, channel_type, expected):
    assert list(select_labels(labels, channel_type).kept) == expected


@pytest.mark.parametrize(
    ("labels", "stored_names"),
    [
        (["SEEG T3", "SEEG A1", "MISC X1"], ["SEEG T3", "SEEG A1", "MISC X1"]),
        (["T1", "T2", "T3"], ["T1", "T2", "T7"]),
        (["T8-P8-0", "T8-P8-1", "COUNTER"], ["T8-P8-0", "T8-P8-1", "COUNTER"]),
    ],
)
def test_names_in_models_of_the_first_release_match(tmp_path, labels, stored_names):
    signal = create_signal()
    recording = open_recording(write_edf(tmp_path / "a.edf", signal, labels))
    np.testing.assert_allclose(recording.read(stored_names, 0, 99), signal[:, :99], atol=0.01)


def test_a_contact_does_not_stand_in_for_another():
    long, short = (
        open_recording(create_raw(create_signal(channel_count=len(labels)), labels, "seeg"))
        for labels in (["T3", "T7"], ["T3"])
    )
    assert choose_windowing([long, short], window_s=1, channels=["t3"]).channels == ("T3",)
    with pytest.raises(ValueError, match="no contact T7"):
        choose_windowing([long, short], window_s=1, channels=["T7"])
    with pytest.raises(ValueError, match="no EEG channel T7"):
        short.read(["T3", "T7"], 0, 9)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("T3 T4 T5 T6 T7 T8", "T3 T4 T5 T6 T7 T8"),
        ("LOC1 LOC2 LOC4 LH1", "LOC1 LOC2 LOC4 LH1"),
        ("T3 T4 T5 T6", "T7 T8 P7 P8"),
        ("C3-M2 E1-M2 E2-M2 LAT RAT Thor ABD PTAF LAT1", "C3-M2 LAT1"),
    ],
)
def test_incomplete_shafts_and_sleep_sensors(tmp_path, labels, expected):
    recording = open_recording(write_edf(tmp_path / "a.edf", labels=labels.split()))
    assert recording.channels == tuple(expected.split())
