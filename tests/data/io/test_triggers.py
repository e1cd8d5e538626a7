"""Events on a stimulus channel."""

import edfio
import numpy as np
import pytest

from input_files import SFREQ, create_raw, create_signal
from stsenet.data.io import triggers
from stsenet.data.io.readers import open_recording


def list_triggers(source):
    events, falling_steps = triggers.read_triggers(open_recording(source))
    return [(round(onset * SFREQ), int(text)) for onset, _, text in events + falling_steps]


@pytest.mark.parametrize("block_size", [3, 2**19])
@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ([0, 1, 3, 3, 0], [(2, 3)]),
        ([0, 4, 6, 7, 7, 0], [(3, 7)]),
        ([0, 3, 3, 2, 0], [(1, 3)]),
        ([0, 3, 3, 1, 3, 3], [(1, 3)]),
        ([0, 1, 1, 3, 2, 2], [(1, 1), (4, 2)]),
        ([0, 1, 0, 1, 0, 3, 3], [(1, 1), (3, 1), (5, 3)]),
        ([0, 1, 2, 2, 0], [(1, 1), (2, 2)]),
        ([5, 5, 0, 1, 1, 3, 3], [(3, 1), (5, 3)]),
    ],
)
def test_a_transition_is_no_event_and_a_short_pulse_is(monkeypatch, codes, expected, block_size):
    monkeypatch.setattr(triggers, "BLOCK_VALUES", block_size)
    signal = np.vstack([create_signal(duration_s=1, channel_count=1), np.pad(codes, (0, SFREQ - len(codes)))])
    assert list_triggers(create_raw(signal, ["Cz", "STI 014"], ["eeg", "stim"])) == expected


@pytest.mark.parametrize("label", ["Status", "STATUS"])
def test_the_calibration_of_the_eeg_does_not_apply_to_the_status(tmp_path, label):
    signals = [
        edfio.BdfSignal(row, SFREQ, label=name, physical_dimension="uV", physical_range=(-262144, 262143))
        for row, name in zip(create_signal(channel_count=2), ["Cz", label], strict=True)
    ]
    signals[1].digital[:] = 1 << 20
    signals[1].digital[100:110] += 13
    edfio.Bdf(signals).write(tmp_path / "a.bdf")
    assert list_triggers(tmp_path / "a.bdf") == [(100, 13)]
